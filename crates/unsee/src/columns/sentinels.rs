//! Finding fill values: the numbers that surveys write in place of a measurement.
//!
//! Any value is a fill value if it is an isolated spike far from the rest of its column. A value that occurs once has
//! no such behavior, so the conventional codes need less evidence.

use arrow::array::{RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;

use super::cells::read_leading_elements;
use super::is_named_as_id;
use crate::stats::{quantile, sorted_sample};

/// The most distinct fill values on one side of a column.
const MAX_SPIKES: usize = 8;
/// A spike lies this many widths of the remaining values away from them, in a column without and with many ties.
const MIN_DISTANCE: f64 = 1.;
const MIN_TIED_DISTANCE: f64 = 3.;
/// A spike that holds a larger fraction of the rows is a population of its own, such as the zeros of a sparse signal.
const MAX_SPIKE_FRACTION: f64 = 0.125;
/// Beyond this many widths, any repeated value is a fill value.
const EXTREME_DISTANCE: f64 = 1000.;
/// How many rows of a spike, and how many elements of a list, are compared to recognize duplicate rows.
const COMPARED_ROWS: usize = 16;
const COMPARED_ELEMENTS: usize = 64;

/// The conventional codes. Each also stands for its negative.
const NINES: [f64; 12] =
    [99., 999., 9999., 99_999., 999_999., 99.9, 99.99, 99.999, 999.9, 999.99, 9999.9, 9999.99];
const OTHERS: [f64; 8] = [-1., -1000., -32_768., -2_147_483_648., 2_147_483_647., 1e20, 1e30, -1e30];
/// These are sentinels in new data too, wherever they would be isolated.
const USUAL: [f64; 4] = [-9999., -999., -99., 99.];

/// Whether `value` is `sentinel`, in double or in single precision.
pub(super) fn is_same(value: f64, sentinel: f64) -> bool {
    value == sentinel || value == f64::from(sentinel as f32)
}

/// Returns the fill values among `values`, which are one column of `table` or one element of a list column.
pub(super) fn find_fill_values(values: &[f64], table: &RecordBatch) -> Vec<f64> {
    let mut fill_values = find_conventional_codes(values);
    let is_measured = |value: &f64| !fill_values.iter().any(|&code| is_same(*value, code));
    let measured = sorted_sample(&Vec::from_iter(values.iter().copied().filter(is_measured)));
    let spikes = find_isolated_spikes(&measured, |spike| are_duplicate_rows(values, spike, table));
    // A spike is stored as it is printed, so that it matches in single and in double precision.
    let spikes = spikes.into_iter().map(|spike| {
        let is_single = f64::from(spike as f32) == spike && !(spike.fract() == 0. && spike.abs() < 1e15);
        if is_single { (spike as f32).to_string().parse().unwrap_or(spike) } else { spike }
    });
    fill_values.extend(spikes);
    fill_values
}

/// Returns the repeated values that lie further from the remaining `sorted_values` than those are wide.
/// `is_duplicate` tells whether a value is repeated only because its rows are copies of one row.
fn find_isolated_spikes(sorted_values: &[f64], is_duplicate: impl Fn(f64) -> bool) -> Vec<f64> {
    let runs = Vec::from_iter(sorted_values.chunk_by(|a, b| a == b));
    let is_discrete = runs.len() <= 10 + MAX_SPIKES;
    // The outermost runs may be fill values, so they do not count towards the width.
    let trimmed_count = MAX_SPIKES.min(runs.len() / 4);
    let inner_runs = &runs[trimmed_count..runs.len() - trimmed_count];
    let [lowest_run, .., highest_run] = inner_runs else { return Vec::new() };
    let (low, high) = (lowest_run[0], highest_run[0]);
    let has_ties = 2 * inner_runs.len() < inner_runs.iter().map(|run| run.len()).sum();
    let is_spike = |&index: &usize| {
        let (value, count) = (runs[index][0], runs[index].len());
        let distance = (low - value).max(value - high) / (high - low);
        let neighbors = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|other| runs.get(other));
        // A second fill value may lie next to it, but a tail of measurements may not.
        let is_isolated = neighbors.into_iter().all(|run| {
            (run[0] - value).abs() > (high - low) / 2. || (run.len() > 1 && !has_ties && distance > 1.)
        });
        let (min_count, min_distance) = if has_ties { (5, MIN_TIED_DISTANCE) } else { (3, MIN_DISTANCE) };
        let is_rare_spike =
            count >= min_count && count as f64 <= MAX_SPIKE_FRACTION * sorted_values.len() as f64;
        (count >= 2 && distance > EXTREME_DISTANCE)
            || (is_rare_spike
                && distance > min_distance
                && is_isolated
                && !is_discrete
                && !is_duplicate(value))
    };
    let outer_indices = (0..trimmed_count).chain(runs.len() - trimmed_count..runs.len());
    outer_indices.filter(is_spike).map(|index| runs[index][0]).collect()
}

/// Returns whether the rows in which `values` holds `spike` are copies of one outlier. Such rows agree in most
/// numeric columns of `table`, and not only by holding the same fill value there.
fn are_duplicate_rows(values: &[f64], spike: f64, table: &RecordBatch) -> bool {
    let rows = (0..table.num_rows().min(values.len())).filter(|&row| values[row] == spike);
    let rows = UInt64Array::from_iter_values(rows.take(COMPARED_ROWS).map(|row| row as u64));
    let Ok(sample) = take_record_batch(table, &rows) else { return false };
    let fields = sample.schema_ref().fields().iter();
    let fields = fields.filter(|field| {
        (field.data_type().is_numeric() || field.data_type().is_list()) && !is_named_as_id(field.name())
    });
    let columns = fields.flat_map(|field| read_leading_elements(&sample, field.name(), COMPARED_ELEMENTS));
    let shared_values = Vec::from_iter(
        columns
            .take(COMPARED_ELEMENTS)
            .map(|column| column.first().copied().filter(|first| column.iter().all(|value| value == first))),
    );
    2 * shared_values.iter().flatten().count() > shared_values.len()
        && shared_values.iter().flatten().any(|&value| value as f32 != spike as f32)
}

/// Returns the conventional codes that are isolated among `values`. 99 is ordinary in many columns.
pub(super) fn find_conventional_codes(values: &[f64]) -> Vec<f64> {
    let candidates: Vec<_> = NINES.iter().flat_map(|&nines| [nines, -nines]).chain(OTHERS).collect();
    let (mut counts, mut others) = (vec![0; candidates.len()], Vec::with_capacity(values.len()));
    for &value in values.iter().filter(|value| value.is_finite()) {
        let candidate =
            (value.abs() >= 99. || value == -1.).then(|| candidates.iter().position(|&c| is_same(value, c)));
        match candidate.flatten() {
            Some(index) => counts[index] += 1,
            None => others.push(value),
        }
    }
    let sample = sorted_sample(&others);
    let (Some(&low), Some(&high)) = (sample.first(), sample.last()) else { return Vec::new() };
    let span = quantile(&sample, 0.99) - quantile(&sample, 0.01);
    let are_whole = sample.iter().all(|value| value.fract() == 0.);
    let repeats_by_chance =
        are_whole || sample.windows(2).filter(|pair| pair[0] == pair[1]).count() > sample.len() / 2;
    let is_few = sample.chunk_by(|a, b| a == b).nth(10).is_none();
    let is_sentinel = |candidate: f64, count: usize| {
        let is_far = candidate < low - span || candidate > high + span || (candidate < 0. && low >= 0.);
        // A lone positive or huge number can be a true outlier, above all in a column of counts.
        let is_likely = count >= if (-1e10..-1.).contains(&candidate) { 1 } else { 2 }
            || (USUAL.contains(&candidate) && (candidate < 0. || !are_whole));
        let near =
            || others.iter().filter(|other| (*other - candidate).abs() < 0.1 * candidate.abs()).count();
        let towers = count >= 5 && if repeats_by_chance { count > 10 * near() } else { 2 * count > near() };
        // -1 is a level or a bound in many columns, but not in a continuous one that is never negative.
        if candidate == -1. {
            is_likely && low >= 0. && !are_whole && !is_few
        } else {
            (is_far && is_likely) || towers
        }
    };
    let found =
        candidates.into_iter().zip(counts).filter(|&(candidate, count)| is_sentinel(candidate, count));
    found.map(|(candidate, _)| candidate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn present(ordinary: impl Fn(f64) -> f64, extra: &[f64]) -> Vec<f64> {
        let values: Vec<_> =
            (0..1000).map(|i| ordinary(f64::from(i) / 1000.)).chain(extra.iter().copied()).collect();
        find_fill_values(&values, &RecordBatch::new_empty(arrow::datatypes::Schema::empty().into()))
            .into_iter()
            .filter(|sentinel| values.iter().any(|&value| is_same(value, *sentinel)))
            .collect()
    }

    #[test]
    fn isolated_spikes_are_sentinels() {
        assert_eq!(present(|u| 15. + 10. * u, &[99., 99., -9999.]), [99., -9999.]);
        assert_eq!(present(|u| 15. + 10. * u, &[f64::from(99.999f32); 3]), [99.999]);
        assert_eq!(present(|u| 1e5 * u, &[-999.]), [-999.]);
        assert_eq!(present(|u| u, &[-1., -1., -2_147_483_648.]), [-1., -2_147_483_648.]);
        assert_eq!(present(|u| 0.01 / (1.000_001 - u).powi(2), &[99.; 20]), [99.]);
    }

    #[test]
    fn any_isolated_spike_is_a_fill_value() {
        for value in [-1.6375e30, 9.969_21e36, -77., 0., 50., 65_535.] {
            for count in [3, 25, 120] {
                assert_eq!(present(|u| 15. + 10. * u, &vec![value; count]), [value]);
                let single = f64::from(value as f32);
                assert_eq!(present(|u| 15. + 10. * u, &vec![single; count]), [value]);
            }
        }
        assert_eq!(present(|u| u, &[-1.6375e30; 3000]), [-1.6375e30]);
        assert_eq!(present(|u| u, &[-7., -7., -7., -8., -8., -8., 1e9]), [-8., -7.]);
        assert_eq!(present(|u| (u * 5.).floor(), &[65_535.; 2]), [65_535.]);
    }

    #[test]
    fn tails_bounds_and_rare_values_are_not_fill_values() {
        assert!(present(|u| 90. + u, &[0.; 3000]).is_empty());
        assert!(present(|u| (u * 60.).round() / 10. - 3., &[9.; 30]).is_empty());
        assert!(present(|u| u, &[0.; 300]).is_empty());
        assert!(present(|u| 30. + 300. * u, &[0.; 300]).is_empty());
        assert!(present(|u| (u * 3.).floor(), &[22.; 30]).is_empty());
        assert!(present(|u| (u * 30.).floor(), &[90.; 2]).is_empty());
        assert!(present(|u| (1. - u).powi(-2).floor(), &[]).is_empty());
    }

    #[test]
    fn ordinary_nines_are_not() {
        assert!(present(|u| (u * 200.).floor(), &[]).is_empty());
        assert!(present(|u| (u * 100.).floor(), &[99.; 100]).is_empty());
        assert!(present(|u| (u * 10.).floor(), &[99.]).is_empty());
        assert!(present(|u| u, &[9999., -1e30]).is_empty());
        assert!(present(|u| 2. * u - 0.999, &[-1.; 50]).is_empty());
        assert!(present(|u| (u * 50.).floor(), &[-1.; 50]).is_empty());
    }
}
