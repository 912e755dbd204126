//! Every operation, at every SIMD level that this processor has, against its portable definition and
//! against finite differences of that definition in double precision; and then its GPU program against that.

use candle_core::{DType, Device, Tensor, Var};
use fearless_simd::{Level, Simd};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::gpu::Precision;
use crate::{
    AdamW, Add, Dense, Descent, Direction, FilmGate, Graph, Mask, Network, Spline, Value, emulator, formula,
};

/// More than two tiles, and not a whole number of them.
const ROWS: usize = 150;

fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let others =
        [best.as_avx2().map(Simd::level), best.as_sse4_2().map(Simd::level), Some(Level::baseline())];
    #[cfg(not(target_arch = "x86_64"))]
    let others = [best.as_neon().map(Simd::level)];
    others.into_iter().flatten().chain([best]).collect()
}

fn uniform(rng: &mut impl RngExt, shape: &[usize], limit: f32) -> Tensor {
    let numbers = (0..shape.iter().product()).map(|_| rng.random_range(-limit..limit)).collect();
    Tensor::from_vec(numbers, shape, &Device::Cpu).unwrap()
}

fn double(tensor: &Tensor) -> Tensor {
    tensor.to_dtype(DType::F64).unwrap()
}

fn largest(tensor: &Tensor) -> f64 {
    let numbers = double(tensor).flatten_all().unwrap().to_vec1::<f64>().unwrap();
    assert!(numbers.iter().all(|number| number.is_finite()));
    numbers.iter().fold(0., |largest, number| number.abs().max(largest))
}

#[track_caller]
fn assert_close(found: &Tensor, expected: &Tensor) {
    let error = largest(&(double(found) - double(expected)).unwrap());
    assert!(error <= 2e-4 * largest(expected) + 5e-6, "off by {error} in {}", largest(expected));
}

pub fn check(build: impl Fn() -> (Graph, Value)) -> candle_core::Result<()> {
    let (graph, output) = build();
    check_network(graph.finish(output))
}

pub fn check_network(network: Network) -> candle_core::Result<()> {
    for level in levels() {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
        let (network, [weights, inputs, outputs]) =
            (Network { level, ..network.clone() }, network.kernel.sizes());
        let weights = Var::from_tensor(&uniform(rng, &[weights.max(1)], 0.3))?;
        let input = Var::from_tensor(&uniform(rng, &[ROWS, inputs], 2.))?;
        let mixture = uniform(rng, &[ROWS, outputs], 1.);
        let exact = [Var::from_tensor(&double(&weights))?, Var::from_tensor(&double(&input))?];
        let exact_loss = |weights: &Tensor, input: &Tensor| {
            (network.apply_portable(weights, input)? * double(&mixture))?.sum_all()
        };

        let fused = network.apply(&weights, &input)?;
        assert_close(&fused, &network.apply_portable(&exact[0], &exact[1])?);

        let fused_gradients = (fused * &mixture)?.sum_all()?.backward()?;
        let exact_gradients = exact_loss(&exact[0], &exact[1])?.backward()?;
        for (which, argument) in [&weights, &input].into_iter().enumerate() {
            let found = fused_gradients.get(argument).unwrap();
            assert_close(found, exact_gradients.get(&exact[which]).unwrap_or(&found.zeros_like()?));

            let direction = double(&uniform(rng, argument.dims(), 1.));
            let loss_at = |step: f64| {
                let mut moved = [exact[0].as_tensor().clone(), exact[1].as_tensor().clone()];
                moved[which] = (&moved[which] + (&direction * step)?)?;
                exact_loss(&moved[0], &moved[1])?.to_scalar::<f64>()
            };
            let numeric = (loss_at(1e-8)? - loss_at(-1e-8)?) / 2e-8;
            let analytic = (double(found) * &direction)?.sum_all()?.to_scalar::<f64>()?;
            assert!(
                (numeric - analytic).abs() <= 1e-3 * numeric.abs().max(1.),
                "{numeric} against {analytic}"
            );
        }

        let (mean, gradient) = network.mean_and_gradient(&weights, &input)?;
        let (exact_mean, exact_gradient) = network.mean_and_gradient(&exact[0], &exact[1])?;
        assert!((mean - exact_mean).abs() < 1e-5);
        assert_close(&gradient, &exact_gradient);
    }
    check_gpu(&network)
}

/// The outputs, and all that three training steps leave behind, against the CPU's.
fn check_gpu(network: &Network) -> candle_core::Result<()> {
    let (rng, [weights, inputs, _]) = (&mut Xoshiro256PlusPlus::seed_from_u64(2), network.kernel.sizes());
    let (weights, input) = (uniform(rng, &[weights.max(1)], 0.3), uniform(rng, &[ROWS / 5, inputs], 2.));
    let results = || {
        let (output, weights) = (network.apply(&weights, &input)?, Var::from_tensor(&weights.copy()?)?);
        let (mut descent, mut losses) =
            (Descent::new(network, (&weights, None), AdamW::new(&weights, 0.1, 0.1)?), Vec::new());
        for _ in 0..3 {
            descent.start(&input, 1e-5)?;
            losses.extend(descent.finish()?);
        }
        let [means, squares] = descent.settle()?.moments.each_ref().map(|own| own.as_tensor().clone());
        Ok::<_, candle_core::Error>([
            output,
            Tensor::new(losses, &Device::Cpu)?,
            (means * 1e3)?,
            (squares * 1e7)?,
        ])
    };
    let found = emulator::gpu(Precision::Single).pool(1)?.install(results)?;
    found.iter().zip(&results()?).for_each(|(found, expected)| assert_close(found, expected));
    Ok(())
}

#[test]
fn dense_layers_of_awkward_sizes() -> candle_core::Result<()> {
    for (inputs, outputs) in [(0, 3), (1, 1), (5, 7), (17, 64), (64, 13), (70, 33), (150, 6)] {
        check(|| {
            let (mut graph, [_, x]) = Graph::new([1, inputs]);
            let y = graph.dense(Dense { offset: 3, inputs, outputs }, x);
            (graph, y)
        })?;
    }
    Ok(())
}

#[test]
fn a_film_stack_with_shared_weights() -> candle_core::Result<()> {
    check(|| {
        let (mut graph, [mut hidden, context]) = Graph::new([20, 3]);
        let film = Dense { offset: 0, inputs: 3, outputs: 40 };
        let (gain, shift) = graph.dense(film, context).split(20);
        for _ in 0..2 {
            let x = graph.dense(Dense { offset: film.weights(), inputs: 20, outputs: 20 }, hidden);
            [hidden] = graph.map(FilmGate, [x, hidden, gain, shift]);
        }
        let y = graph.activated(Dense { offset: 5, inputs: 20, outputs: 7 }, hidden);
        (graph, y)
    })
}

#[test]
fn every_function_of_a_real_with_broadcasting() -> candle_core::Result<()> {
    formula!(All: 2 -> 2 = |a, b| [(a * b).softplus().sqrt() - a.within(-1., 1.) + b.floor(), (a / b.exp()).softly_within(2.)]);
    check(|| {
        let (mut graph, [a, b]) = Graph::new([4, 1]);
        let outputs = graph.map(All, [a, b]);
        let y = graph.concat(&outputs);
        (graph, y)
    })
}

#[test]
fn learned_inputs_that_overlap_or_repeat() -> candle_core::Result<()> {
    check(|| {
        let (mut graph, [x]) = Graph::new([3]);
        let x = graph.dense(Dense { offset: 0, inputs: 3, outputs: 8 }, x);
        let [y] = graph.map(FilmGate, [x.part(0..6), x.part(1..7), x.part(6..8), x.part(7..8)]);
        (graph, y)
    })
}

#[test]
fn gathers_and_sums() -> candle_core::Result<()> {
    check(|| {
        let (mut graph, [a, nothing, b]) = Graph::new([4, 0, 3]);
        let long = graph.dense(Dense { offset: 0, inputs: 4, outputs: 200 }, a);
        let b = graph.concat(&[long.part(0..2), b.part(0..1)]);
        let both = graph.concat(&[b, nothing, a]);
        let picked = graph.select(both, &[6, 0, 0, 3]);
        let total = graph.sum(&[picked, nothing, long, b]);
        let [y] = graph.map(Add, [picked, total]);
        (graph, y)
    })
}

#[test]
fn splines_in_both_directions() -> candle_core::Result<()> {
    for direction in [Direction::Forward, Direction::Inverse] {
        for bins in [1, 2, 8] {
            check(|| {
                let spline = Spline { bins, bound: 1.5, direction };
                let (mut graph, [x, context]) = Graph::new([3, 4]);
                let raw =
                    graph.dense(Dense { offset: 0, inputs: 4, outputs: 3 * spline.parameters() }, context);
                let outputs = graph.spline(spline, x, raw);
                let y = graph.concat(&outputs);
                (graph, y)
            })?;
        }
    }
    Ok(())
}

#[test]
fn masked_layers_on_several_vectors() -> candle_core::Result<()> {
    let spans: [fn(usize) -> _; 3] = [|row| 0..row, |row| row + 1..80, |row| 0..row / 30 * 7];
    for span in spans {
        check(|| {
            let (mut graph, [x]) = Graph::new([2 * 80]);
            let layer = Dense { offset: 2, inputs: 80, outputs: 75 };
            graph.mask(&Mask::new(layer, (0..75).map(span)));
            let y = graph.activated(layer, x);
            (graph, y)
        })?;
    }
    Ok(())
}

#[test]
fn a_vector_filled_from_parts_of_a_layer() -> candle_core::Result<()> {
    check(|| {
        let (mut graph, [x]) = Graph::new([4]);
        let (layer, y) = (Dense { offset: 0, inputs: 4, outputs: 4 }, graph.reserve(4));
        for row in (0..4).rev() {
            let sum = graph.dense_part(layer, [row..row + 1, row + 1..4], y.part(row + 1..4));
            let [next] = graph.map(Add, [sum, x.part(row..row + 1)]);
            graph.fill(y.part(row..row + 1), next);
        }
        let constant = graph.constant(&[1., -2.]);
        let [shifted] = graph.map(Add, [y, constant]);
        let y = graph.interleave(&[shifted, constant], 2);
        (graph, y)
    })
}

#[test]
fn splines_with_their_layer_and_splines_that_are_shared() -> candle_core::Result<()> {
    for splines in [14, 2, 1] {
        check(|| {
            let spline = Spline { bins: 3, bound: 1.5, direction: Direction::Forward };
            let (mut graph, [x, context]) = Graph::new([14, 4]);
            let layer = Dense { offset: 0, inputs: 4, outputs: splines * spline.parameters() };
            let outputs = graph.conditioned_spline(spline, x, layer, context);
            let y = graph.concat(&outputs);
            (graph, y)
        })?;
    }
    Ok(())
}
