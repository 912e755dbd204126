//! The spline against known values, and on the inputs that break other implementations.

use candle_core::{Device, Tensor};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unsee_kernels::{Direction, Graph, Spline};

const BOUND: f32 = 4.;

/// The image and log-slope of each value under one 8-bin spline, by the fused kernel.
fn fused(direction: Direction, raw: &[f32], values: &[f32]) -> Vec<Vec<f32>> {
    let (mut graph, [x, parameters]) = Graph::new([1, raw.len()]);
    let outputs = graph.spline(Spline { bins: 8, bound: BOUND.into(), direction }, x, parameters);
    let output = graph.concat(&outputs);
    let rows = values.iter().flat_map(|value| std::iter::once(value).chain(raw)).copied().collect();
    let rows = Tensor::from_vec(rows, (values.len(), 1 + raw.len()), &Device::Cpu).unwrap();
    graph
        .finish(output)
        .apply(&Tensor::new(&[0f32], &Device::Cpu).unwrap(), &rows)
        .unwrap()
        .to_vec2()
        .unwrap()
}

#[test]
fn it_matches_the_formulas_of_nflows() {
    // nflows has no offset on the raw slope.
    let raw = [0.5, -0.5, -0.3, 0.4, 0.2 - (0.999f64.exp() - 1.).ln()];
    let spline = |direction| Spline { bins: 2, bound: 3., direction };
    for (x, y, log_slope) in [(-1., -1.988_727_860, -1.166_204_533), (2., 0.261_870_335, 1.198_163_497)] {
        let forward = spline(Direction::Forward).apply(x, &raw[..], &mut [0.; 23]);
        let inverse = spline(Direction::Inverse).apply(y, &raw[..], &mut [0.; 23]);
        for (found, expected) in forward.into_iter().chain(inverse).zip([y, log_slope, x, -log_slope]) {
            assert!((found - expected).abs() < 1e-8, "{found} against {expected}");
        }
    }
}

#[test]
fn zero_parameters_give_the_identity() {
    let values = [-3.9, -1., 0., 0.3, 3.99];
    for (x, result) in values.iter().zip(fused(Direction::Forward, &[0.; 23], &values)) {
        assert!((result[0] - x).abs() < 1e-5 && result[1].abs() < 1e-5, "{x} gave {result:?}");
    }
}

#[test]
fn a_batch_wholly_in_the_tails_is_unchanged() {
    let values = [5., -6., BOUND, -BOUND, 1e30];
    let raw: Vec<_> = (0..23).map(|i| (i as f32).sin()).collect();
    for direction in [Direction::Forward, Direction::Inverse] {
        assert_eq!(fused(direction, &raw, &values), values.map(|value| vec![value, 0.]));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn it_inverts(raw in prop::collection::vec(-4f64..4., 23), x in -5f64..5.) {
        let spline = |direction| Spline { bins: 8, bound: 4., direction };
        let [y, forward] = spline(Direction::Forward).apply(x, &raw[..], &mut [0.; 23]);
        let [back, inverse] = spline(Direction::Inverse).apply(y, &raw[..], &mut [0.; 23]);
        prop_assert!((back - x).abs() < 1e-7 && (forward + inverse).abs() < 1e-6);
    }

    #[test]
    fn extreme_splines_stay_finite_and_rising_around_their_knots(mut raw in prop::collection::vec(-60f32..60., 23)) {
        // Equal heights put the knots of the inverse on the integers.
        raw[8..16].fill(0.);
        let knots = (-4..=4).map(|knot| knot as f32);
        let values: Vec<_> = knots.flat_map(|knot| [knot.next_down(), knot, knot.next_up()]).collect();
        let results = fused(Direction::Inverse, &raw, &values);
        prop_assert!(results.iter().flatten().all(|number| number.is_finite()));
        prop_assert!(results.is_sorted_by(|a, b| a[0] <= b[0] + 1e-5));
    }
}
