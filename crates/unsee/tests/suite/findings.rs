//! The number of rows that stand out, and their groups.

use std::sync::Arc;

use unsee::arrow::array::{Array, AsArray, UInt64Array};

use crate::tables::*;

const ROW_COUNT: usize = 2000;

#[test]
fn nothing_stands_out_in_background() {
    let [x, y, z] = draw_normal_columns("background", ROW_COUNT, 3).try_into().unwrap();
    let uniform = draw_uniform("uniform", ROW_COUNT);
    let map_rows = |value: &dyn Fn(usize) -> f64| Vec::from_iter((0..ROW_COUNT).map(value));
    let gaussian = vec![x.clone(), y.clone(), z.clone()];
    let heavy_tailed = vec![map_rows(&|i| x[i] / y[i]), map_rows(&|i| (1.5 * z[i]).exp()), uniform.clone()];
    let with_flag = vec![x.clone(), map_rows(&|i| f64::from(uniform[i] < 0.08)), map_rows(&|i| z[i].max(1.))];
    let discrete = vec![map_rows(&|i| x[i].abs().floor()), map_rows(&|i| f64::from(uniform[i] < 0.2))];
    for (index, columns) in [gaussian, heavy_tailed, with_flag, discrete].iter().enumerate() {
        let result = run_discover(&build_table(columns), &[]);
        let findings = &result.summary.findings;
        assert_eq!(findings.to_string(), "Nothing stands out.", "table {index}");
        assert!(findings.groups.is_empty() && result.scores["is_outlier"].as_boolean().true_count() == 0);
        assert_eq!(findings.histogram.iter().map(|bin| bin.row_count).sum::<usize>(), ROW_COUNT);
    }
}

#[test]
fn scattered_outliers_are_counted_and_form_no_group() {
    let mut columns = draw_normal_columns("scattered", ROW_COUNT, 6);
    // Each of the 12 outliers deviates along another half-axis.
    (0..12).for_each(|row| columns[row / 2][row] = [-20., 20.][row % 2] + row as f64 / 10.);
    columns[0][100] = f64::NAN;
    let result = run_discover(&build_table(&columns), &[]);
    assert_eq!(result.summary.findings.to_string(), "12 rows stand out.");
    let [rows, ranks, is_outlier] = ["row", "rank", "is_outlier"].map(|name| column(&result.scores, name));
    assert!((0..ROW_COUNT).all(|row| rows[row] == row as f64 && (is_outlier[row] == 1.) == (row < 12)));
    assert!(ranks[100].is_nan() && is_outlier[100].is_nan());
    assert_eq!(result.scores["group"].null_count(), ROW_COUNT);
    let candidate_ranks = result.summary.candidates.iter().map(|candidate| ranks[candidate.row]);
    assert!(candidate_ranks.eq((1..=100).map(f64::from)));
}

#[test]
fn groups_have_their_drivers_and_members() {
    let (mut columns, factor) =
        (draw_normal_columns("groups", ROW_COUNT, 20), draw_uniform("factor", ROW_COUNT));
    (0..25).for_each(|row| columns[3][row] += 25.);
    (25..35)
        .for_each(|row| (columns[7][row], columns[8][row]) = (columns[7][row] - 25., columns[8][row] + 18.));
    columns[0].iter_mut().zip(&factor).for_each(|(value, factor)| *value += 10. * factor);
    let ids = UInt64Array::from_iter_values((0..ROW_COUNT as u64).map(|row| u64::MAX - row));
    let table = with(&with(&build_table(&columns), "z", floats(&factor)), "source_id", Arc::new(ids));
    let result = run_discover(&table, &["z"]);
    let findings = &result.summary.findings;
    assert_eq!(
        findings.to_string(),
        "35 rows stand out; 25 form one group, high in x3; 10 form another, low in x7 and high in x8."
    );
    let second = &findings.groups[1];
    assert_eq!(
        (&second.drivers, &second.members),
        (&vec!["x7".into(), "x8".into()], &Vec::from_iter(25..35))
    );
    assert_eq!(second.member_ids.as_ref().unwrap()[0], Some((u64::MAX - 25).to_string()));
    assert_eq!(column(&result.scores, "group")[..35], [&[1.; 25][..], &[2.; 10]].concat());
    assert!(result.scores.column_by_name("row").is_none());
    assert_eq!(result.scores["drivers"].slice(0, 35).null_count(), 0);
}
