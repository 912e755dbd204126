//! Flow matching against the closed-form field of four Gaussians.

use std::sync::LazyLock;

use unsee::candle::{Device, Tensor};
use unsee::matching::{Field, FieldShape, Journey};
use unsee::nn::{Examples, Schedule};
use unsee::{Result, Run};

use crate::tables::{normal, rms_difference};

const MEANS: [[f64; 2]; 4] = [[3., 3.], [3., -3.], [-3., 3.], [-3., -3.]];
const VARIANCE: f64 = 0.5;
const ROWS: usize = 400;

fn tensor(numbers: &[f64], columns: usize) -> Tensor {
    Tensor::from_iter(numbers.iter().map(|&x| x as f32), &Device::Cpu)
        .unwrap()
        .reshape(((), columns))
        .unwrap()
}

fn numbers(tensor: Tensor) -> Vec<f64> {
    tensor.flatten_all().unwrap().to_vec1::<f32>().unwrap().into_iter().map(f64::from).collect()
}

/// Row `i` has class `i % 4`.
fn classes(rows: usize) -> Tensor {
    tensor(&(0..4 * rows).map(|cell| f64::from(cell / 4 % 4 == cell % 4)).collect::<Vec<_>>(), 4)
}

fn variance_at(t: f64) -> f64 {
    t * t * VARIANCE + (1. - t).powi(2)
}

/// Where the conditional flow is at time `t`, having started from `base`.
fn points_at(t: f64, base: &[f64]) -> Vec<f64> {
    base.iter()
        .enumerate()
        .map(|(cell, z)| t * MEANS[cell / 2 % 4][cell % 2] + variance_at(t).sqrt() * z)
        .collect()
}

fn exact_velocity(x: f64, mean: f64, t: f64) -> f64 {
    mean + (t * VARIANCE - (1. - t)) * (x - t * mean) / variance_at(t)
}

static FIELD: LazyLock<Field> = LazyLock::new(|| {
    let rows = |name, rows| {
        Tensor::cat(&[tensor(&points_at(1., &normal(name, 2 * rows)), 2), classes(rows)], 1).unwrap()
    };
    let examples = Examples { training: rows("training", 40_000), validation: rows("validation", 4000) };
    let shape = FieldShape { features: 2, context: 4, width: 32, blocks: 3, gates: 48, embedding: 16 };
    let mut field = Field::new(shape, &mut Run::default().rng("field")).unwrap();
    let schedule = Schedule { steps: 4000, batch: 512, learning_rate: 1e-2, weight_decay: 0.01 };
    field.fit(&examples, 0.2, schedule, &Run::default()).unwrap();
    field
});

#[test]
fn both_fields_match_the_closed_form() -> Result<()> {
    for t in [0.1, 0.3, 0.6, 0.9] {
        let x = points_at(t, &normal("test", 2 * ROWS));
        let conditional =
            x.iter().enumerate().map(|(cell, &x)| exact_velocity(x, MEANS[cell / 2 % 4][cell % 2], t));
        // The mixture is a product over the axes, each of two Gaussians at ±3.
        let unconditional =
            x.iter().map(|&x| exact_velocity(x, 3. * (3. * t * x / variance_at(t)).tanh(), t));
        for (guidance, exact, tolerance) in
            [(1., conditional.collect::<Vec<_>>(), 0.07), (0., unconditional.collect(), 0.2)]
        {
            let error = rms_difference(
                &numbers(FIELD.velocity(&tensor(&x, 2), &classes(ROWS), t, guidance)?),
                &exact,
            );
            assert!(error < tolerance, "off by {error} at t = {t} and guidance {guidance}");
        }
    }
    Ok(())
}

#[test]
fn guidance_mixes_the_two_fields() -> Result<()> {
    let x = tensor(&normal("test", 2 * ROWS), 2);
    let at = |guidance| FIELD.velocity(&x, &classes(ROWS), 0.4, guidance);
    let mixed = ((at(0.)? * 0.75)? + (at(1.)? * 0.25)?)?;
    assert!(rms_difference(&numbers(at(0.25)?), &numbers(mixed)) < 1e-6);
    Ok(())
}

#[test]
fn the_solver_follows_the_closed_form_paths_both_ways() -> Result<()> {
    let base = normal("test", 2 * ROWS);
    let accuracy = FIELD.choose_steps(&tensor(&points_at(1., &base), 2), &classes(ROWS), 1., 0.01)?;
    assert!(
        accuracy.ode_error <= 0.01 && accuracy.round_trip_error <= 0.01 && accuracy.steps <= 12,
        "{accuracy:?}"
    );
    for (from, to) in [(1., 0.), (0., 1.), (1., 0.37), (0.5, 0.5)] {
        let journey = Journey { from, to, guidance: 1., steps: accuracy.steps };
        let end = FIELD.carry(&tensor(&points_at(from, &base), 2), &classes(ROWS), journey)?;
        let error = rms_difference(&numbers(end), &points_at(to, &base));
        assert!(error < 0.04, "off by {error} from {from} to {to}");
    }
    Ok(())
}
