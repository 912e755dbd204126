//! P-values at the edges of a factor, and in its rare categories.

use unsee::Result;
use unsee::arrow::array::RecordBatch;
use unsee::stats::mean;

use crate::tables::*;

/// Returns rows whose mean and standard deviation grow with `energy`, which is exponential within these `quantiles`.
fn draw_heteroscedastic(seed: &str, row_count: usize, [low, high]: [f64; 2]) -> RecordBatch {
    let quantiles = draw_uniform(seed, row_count).into_iter().map(|u| low + (high - low) * u);
    let energy = Vec::from_iter(quantiles.map(|quantile| -(1. - quantile).ln()));
    let mut columns = draw_normal_columns(seed, row_count, 5);
    columns
        .iter_mut()
        .for_each(|values| values.iter_mut().zip(&energy).for_each(|(x, e)| *x = e + (0.3 + e) * *x));
    with(&build_table(&columns), "energy", floats(&energy))
}

#[test]
fn p_values_are_uniform_at_both_edges_of_a_factor() -> Result<()> {
    let models =
        ["a", "b", "c"].map(|seed| density(&draw_heteroscedastic(seed, 5000, [0., 1.]), &["energy"]));
    for quantiles in [[0., 0.01], [0.98, 0.998]] {
        let test = draw_heteroscedastic("test", 4000, quantiles);
        let p_values = models.each_ref().map(|model| column(&model.score(&test).unwrap(), "p_value"));
        for (cut, expected) in [(0.01, 0.003..0.02), (0.1, 0.06..0.15)] {
            let rate = mean(&p_values.each_ref().map(|p_values| share(p_values, |p| p <= cut)));
            assert!(expected.contains(&rate), "{rate} below {cut} in {quantiles:?}");
        }
    }
    Ok(())
}

#[test]
fn a_rare_category_is_ordinary_but_its_outlier_is_not() {
    for (rare_count, shift, scale) in [(60, 0., 3.), (25, 8., 1.)] {
        let mut columns = draw_normal_columns("rare", 2000, 5);
        columns
            .iter_mut()
            .for_each(|values| values[..rare_count].iter_mut().for_each(|x| *x = shift + scale * *x));
        columns[0][0] = shift + 30. * scale;
        let kinds = texts((0..2000).map(|row| if row < rare_count { "rare" } else { ["a", "b"][row % 2] }));
        let result = run_discover(&with(&build_table(&columns), "kind", kinds), &["kind"]);
        let p_values = column(&result.scores, "p_value");
        assert_eq!((result.summary.findings.outlier_count, result.summary.candidates[0].row), (1, 0));
        let mean_p_value = mean(&p_values[1..rare_count]);
        assert!((mean_p_value - 0.5).abs() < 0.2, "{mean_p_value} with {rare_count} rows");
    }
}
