//! Histograms, and the distances between two of them.

use serde::Serialize;

use super::sorted_sample;

/// The edges between bins, rising. The first and the last bin are open, and a bin holds its lower edge.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cuts(pub Vec<f64>);

impl Cuts {
    /// Up to so many bins, which `values` fill about equally.
    pub fn even(values: &[f64], bins: usize) -> Self {
        Self::at_shares(values, (1..bins).map(|cut| cut as f64 / bins as f64))
    }

    /// A bin for each of so many codes from 0.
    pub(crate) fn of_levels(count: usize) -> Self {
        Self((1..count).map(|level| level as f64).collect())
    }

    /// Below each cut lies about this share of the `values`. No bin is empty.
    pub(crate) fn at_shares(values: &[f64], shares: impl Iterator<Item = f64>) -> Self {
        let values = sorted_sample(values);
        let cuts = shares.filter_map(|share| values.get((share * values.len() as f64) as usize).copied());
        // A cut on the least value moves up to the next, so that the two are told apart.
        let second = values.iter().copied().find(|&value| value > values[0]);
        let mut cuts: Vec<_> = cuts.filter_map(|cut| Some(cut.max(second?))).collect();
        cuts.dedup();
        Self(cuts)
    }

    /// How many bins there are.
    pub fn bins(&self) -> usize {
        self.0.len() + 1
    }

    /// The bin of a value. For NaN it is one past the last.
    pub fn bin(&self, value: f64) -> usize {
        if value.is_nan() { self.bins() } else { self.0.partition_point(|&cut| cut <= value) }
    }

    /// The lower and the upper edge of a bin.
    pub fn edges(&self, bin: usize) -> [f64; 2] {
        let low = bin.checked_sub(1).map_or(f64::NEG_INFINITY, |below| self.0[below]);
        [low, self.0.get(bin).copied().unwrap_or(f64::INFINITY)]
    }

    /// The weight in each bin, from pairs of value and weight.
    pub fn count(&self, values: impl IntoIterator<Item = (f64, f64)>) -> Vec<f64> {
        let mut counts =
            sums(self.bins() + 1, values.into_iter().map(|(value, weight)| (self.bin(value), weight)));
        counts.pop();
        counts
    }
}

/// The total weight in each of so many `bins`, from pairs of bin and weight.
pub(crate) fn sums(bins: usize, weights: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
    let mut sums = vec![0.; bins];
    weights.into_iter().for_each(|(bin, weight)| sums[bin] += weight);
    sums
}

/// Counts as shares of their total. A negative one is taken as zero.
pub fn shares(counts: &[f64]) -> Vec<f64> {
    let total = counts.iter().map(|count| count.max(0.)).sum::<f64>().max(f64::MIN_POSITIVE);
    counts.iter().map(|count| count.max(0.) / total).collect()
}

fn over_bins(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    shares(a).into_iter().zip(shares(b)).filter(|(p, q)| p + q > 0.).map(|(p, q)| term(p, q)).sum()
}

/// The triangular discriminator of two histograms' shapes, times 1000: `500 Σ (p - q)² / (p + q)`.
pub fn triangular(a: &[f64], b: &[f64]) -> f64 {
    500. * over_bins(a, b, |p, q| (p - q).powi(2) / (p + q))
}

/// The Jensen-Shannon divergence of two histograms' shapes, in nats.
pub fn jensen_shannon(a: &[f64], b: &[f64]) -> f64 {
    let half = |own: f64, other: f64| if own > 0. { own * (2. * own / (own + other)).ln() / 2. } else { 0. };
    over_bins(a, b, |p, q| half(p, q) + half(q, p))
}

/// `(Σw)² / Σw²`: how many unweighted rows would tell as much.
pub(crate) fn effective_rows(weights: &[f64]) -> f64 {
    let squares = weights.iter().map(|weight| weight * weight).sum::<f64>();
    weights.iter().sum::<f64>().powi(2) / squares.max(f64::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_match_their_closed_forms() {
        // SciPy's `jensenshannon([1, 0], [0.5, 0.5])` is 0.464501, the root of the divergence.
        assert!((jensen_shannon(&[2., 0.], &[3., 3.]).sqrt() - 0.464_501).abs() < 1e-6);
        assert_eq!(triangular(&[1., 0.], &[0., 7.]), 1000.);
        assert_eq!(triangular(&[1., 3., 0.], &[2., 6., 0.]), 0.);
    }

    #[test]
    fn a_rare_second_value_gets_its_own_bin() {
        let values: Vec<_> = (0..100).map(|i| f64::from(i >= 99)).collect();
        assert_eq!(Cuts::even(&values, 5), Cuts(vec![1.]));
        assert_eq!(Cuts::even(&[2.; 9], 5).count([(2., 3.), (f64::NAN, 1.)]), [3.]);
    }
}
