//! Figures computed from lists of numbers.

/// The most rows that a scale or a shape is estimated from.
pub(crate) const FIT_ROWS: usize = 100_000;

/// The arithmetic mean.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The standard deviation.
pub(crate) fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    // Dividing first keeps the squares within range in any units.
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| largest.max((value - mean).abs()));
    largest
        * (values.iter().map(|value| ((value - mean) / largest).powi(2)).sum::<f64>() / values.len() as f64)
            .sqrt()
}

/// `ln(exp(a) + exp(b))`, without overflow.
pub(crate) fn log_add_exp(a: f64, b: f64) -> f64 {
    a.max(b) + (1. + if a == b { 1. } else { (-(a - b).abs()).exp() }).ln()
}

pub(crate) fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// The finite ones of at most [`FIT_ROWS`] evenly spaced values, sorted.
pub(crate) fn sorted_sample(values: &[f64]) -> Vec<f64> {
    sorted(
        values
            .iter()
            .copied()
            .step_by(values.len().div_ceil(FIT_ROWS).max(1))
            .filter(|value| value.is_finite()),
    )
}

/// The least and the greatest value that is not NaN.
pub(crate) fn range(values: &[f64]) -> Option<[f64; 2]> {
    let numbers = || values.iter().copied().filter(|value| !value.is_nan());
    Some([numbers().reduce(f64::min)?, numbers().reduce(f64::max)?])
}

/// A number to four significant digits.
pub fn figure(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0. || (1e-4..1e7).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// The value at `share` of the way through sorted values, interpolated linearly.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    if low == high { low } else { low * (1. - position.fract()) + high * position.fract() }
}

/// The share of the variance of `truth` that `prediction` explains.
pub fn r_squared(truth: &[f64], prediction: &[f64]) -> f64 {
    let errors: Vec<_> = truth.iter().zip(prediction).map(|(a, b)| (a - b).powi(2)).collect();
    let variance = deviation(truth).powi(2);
    if variance > 0. { 1. - mean(&errors) / variance } else { 0. }
}

/// The mean, over the classes that occur in `truth`, of the share of each that `prediction` gets right.
pub fn balanced_accuracy(truth: &[usize], prediction: &[usize]) -> f64 {
    let mut counts = std::collections::BTreeMap::<usize, (f64, f64)>::new();
    for (&class, &guess) in truth.iter().zip(prediction) {
        let (right, all) = counts.entry(class).or_default();
        (*right, *all) = (*right + f64::from(class == guess), *all + 1.);
    }
    mean(&counts.values().map(|(right, all)| right / all).collect::<Vec<_>>())
}

/// The area under the ROC curve: the chance that a signal score is above a background one, ties counting half.
pub fn auc(signal: &[f64], background: &[f64]) -> f64 {
    let rows = [(signal, true), (background, false)].into_iter();
    let rows = rows.flat_map(|(scores, is_signal)| scores.iter().map(move |&score| (score, is_signal, 1.)));
    super::Roc::new(rows).map_or(f64::NAN, |roc| roc.auroc())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The examples in scikit-learn's documentation of each metric.
    #[test]
    fn metrics_match_scikit_learn() {
        assert_eq!(auc(&[0.35, 0.8], &[0.1, 0.4]), 0.75);
        assert_eq!(balanced_accuracy(&[0, 1, 0, 0, 1, 0], &[0, 1, 0, 0, 0, 1]), 0.625);
        assert!((r_squared(&[3., -0.5, 2., 7.], &[2.5, 0., 2., 8.]) - 0.948_608).abs() < 1e-6);
    }

    #[test]
    fn ties_count_half() {
        assert_eq!(auc(&[1., 1.], &[1., 0.]), 0.75);
    }
}
