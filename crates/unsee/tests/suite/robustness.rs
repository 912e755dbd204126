//! Outliers, clusters and duplicates in the training rows do not change how rows rank.

use std::sync::Arc;

use unsee::arrow::array::{Int64Array, RecordBatch};
use unsee::{Result, Role, Roles, inspect};

use crate::tables::*;

const ROW_COUNT: usize = 1500;

fn compute_ranks(table: &RecordBatch, known: &[&str]) -> Vec<f64> {
    column(&run_discover(table, known).scores, "rank")
}

fn count_within_top(ranks: &[f64], top_count: usize) -> usize {
    ranks.iter().filter(|&&rank| rank <= top_count as f64).count()
}

/// Returns six normal columns whose first `cluster_size` rows lie `distance` from the mean, with this `width`.
fn draw_with_cluster(cluster_size: usize, distance: f64, width: f64) -> Vec<Vec<f64>> {
    let mut columns = draw_normal_columns("cluster", ROW_COUNT, 6);
    for (values, direction) in columns.iter_mut().zip([0.577, -0.577, 0.577, 0.01, 0.02, 0.03]) {
        values[..cluster_size].iter_mut().for_each(|value| *value = distance * direction + width * *value);
    }
    columns
}

#[test]
fn a_distant_cluster_ranks_first_at_any_size_and_width() {
    for (cluster_size, distance, width) in [(15, 8.7, 0.05), (120, 8.7, 1.), (40, 8.7, 0.), (40, 50., 0.)] {
        let ranks = compute_ranks(&build_table(&draw_with_cluster(cluster_size, distance, width)), &[]);
        let found_count = count_within_top(&ranks[..cluster_size], cluster_size + 10);
        assert!(
            found_count + 1 >= cluster_size,
            "{found_count} of {cluster_size} at {distance}, width {width}"
        );
    }
}

#[test]
fn a_cluster_in_a_narrow_range_of_a_factor_ranks_first() {
    let mut factor = draw_uniform("factor", ROW_COUNT);
    factor[..30].iter_mut().for_each(|value| *value = 0.5 + 0.1 * *value);
    let mut columns = draw_with_cluster(30, 10., 0.1);
    columns.iter_mut().for_each(|values| values.iter_mut().zip(&factor).for_each(|(x, z)| *x += 2. * z));
    let ranks = compute_ranks(&with(&build_table(&columns), "z", floats(&factor)), &["z"]);
    assert!(count_within_top(&ranks[..30], 50) >= 27, "{:?}", &ranks[..30]);
}

#[test]
fn a_density_scores_a_cluster_that_it_trained_on_as_outliers() -> Result<()> {
    let table = build_table(&draw_with_cluster(30, 8.7, 0.05));
    let scores = column(&density(&table, &[]).score(&table)?, "score");
    let cluster_minimum = scores[..30].iter().copied().fold(f64::INFINITY, f64::min);
    assert!(share(&scores[30..], |score| score > cluster_minimum) < 0.005);
    Ok(())
}

#[test]
fn duplicates_of_a_central_row_are_ordinary() {
    for duplicate_count in [10, 22, 75] {
        let mut columns = draw_normal_columns("duplicates", ROW_COUNT, 3);
        for (values, center) in columns.iter_mut().zip([0.013, -0.021, 0.034]) {
            values[1..=duplicate_count].fill(center);
        }
        columns[0][0] = 8.;
        let ranks = compute_ranks(&build_table(&columns), &[]);
        assert!(
            ranks[0] == 1. && count_within_top(&ranks[1..=duplicate_count], 300) == 0,
            "{duplicate_count}"
        );
    }
}

#[test]
fn outliers_in_one_column_do_not_mask_each_other() {
    let (mut columns, offsets) = (draw_normal_columns("masking", ROW_COUNT, 4), draw_uniform("offsets", 20));
    (0..20).for_each(|row| columns[0][row] = [-1., 1.][row % 2] * (6. + 2. * offsets[row]));
    assert!(count_within_top(&compute_ranks(&build_table(&columns), &[])[..20], 25) >= 19);
}

#[test]
fn rows_with_missing_values_compete_with_all_rows() {
    // In the second case every row with a missing value is an outlier.
    for (outlier_count, missing_count) in [(15, 35), (30, 30)] {
        let mut columns = draw_with_cluster(outlier_count, 9., 1.);
        columns[5][..missing_count].fill(f64::NAN);
        let ranks = compute_ranks(&build_table(&columns), &[]);
        assert!(count_within_top(&ranks[..outlier_count], outlier_count + 10) + 1 >= outlier_count);
        assert!(count_within_top(&ranks[outlier_count..missing_count], 50) <= 3);
    }
}

#[test]
fn an_unlisted_fill_value_is_missing_and_no_outlier() -> Result<()> {
    let mut columns = draw_normal_columns("fill", ROW_COUNT, 4);
    for fill_value in [-1.6375e30, f64::from(9.969_21e36f32), -55.5] {
        columns[0][..25].fill(fill_value);
        let summary = &inspect(&build_table(&columns), &Roles::default())?[0];
        assert!(
            summary.role == Role::Feature && summary.suspect[0].starts_with("25 × the sentinel"),
            "{summary:?}"
        );
    }
    assert!(count_within_top(&compute_ranks(&build_table(&columns), &[])[..25], 20) <= 2);
    Ok(())
}

#[test]
fn duplicate_outliers_of_integers_and_distant_codes_are_not_fill_values() -> Result<()> {
    let counts = draw_normal_columns("counts", ROW_COUNT, 3).into_iter().zip([400, 30, 300]).map(
        |(values, outlier)| {
            let counts = values
                .iter()
                .enumerate()
                .map(|(row, x)| if row < 10 { outlier } else { (30. + 5. * x) as i64 });
            Arc::new(Int64Array::from_iter_values(counts)) as _
        },
    );
    let codes = each(ROW_COUNT, |row| [11., 13., 22., 211., 2212., 1_000_020_040.][row % 6]);
    let table = table(["a", "b", "c"].into_iter().zip(counts).chain([("pdg", codes)]));
    let summaries = inspect(&table, &settings(&["pdg"], None).roles)?;
    assert!(summaries.iter().all(|column| column.suspect.is_empty() && column.missing == 0), "{summaries:?}");
    Ok(())
}
