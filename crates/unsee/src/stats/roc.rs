//! How well a score tells signal from background.

/// A ROC curve, and the figures that are read from it. Between its points it is straight, so ties count as
/// if they were in random order.
#[derive(Clone, Debug)]
pub struct Roc {
    /// From nothing passing to everything.
    points: Vec<RocPoint>,
    /// The whole weight of the signal, and of the background.
    totals: [f64; 2],
}

/// What passes one cut on a score.
#[derive(Clone, Copy, Debug, Default)]
pub struct RocPoint {
    /// The share of the signal, by weight.
    pub signal: f64,
    /// The share of the background, by weight.
    pub background: f64,
    /// How many background rows that is.
    pub background_rows: usize,
}

impl RocPoint {
    /// The significance improvement of the cut: `signal / sqrt(background)`.
    pub fn sic(&self) -> f64 {
        self.signal / self.background.sqrt()
    }
}

impl Roc {
    /// Takes each row's score (higher is more like signal), whether it is signal, and its weight, which may be
    /// negative. Rows without a score or a weight are left out. There is no curve unless the weights of the
    /// signal and of the background each add up to more than zero.
    pub fn new(rows: impl IntoIterator<Item = (f64, bool, f64)>) -> Option<Self> {
        let mut rows: Vec<_> = rows.into_iter().filter(|row| !row.0.is_nan() && row.2 != 0.).collect();
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut sum, mut points) = (RocPoint::default(), vec![RocPoint::default()]);
        for tied in rows.chunk_by(|a, b| a.0 == b.0) {
            for &(_, is_signal, weight) in tied {
                *(if is_signal { &mut sum.signal } else { &mut sum.background }) += weight;
                sum.background_rows += usize::from(!is_signal);
            }
            points.push(sum);
        }
        for point in &mut points {
            (point.signal, point.background) = (point.signal / sum.signal, point.background / sum.background);
        }
        (sum.signal > 0. && sum.background > 0.)
            .then_some(Self { points, totals: [sum.signal, sum.background] })
    }

    /// One point for each distinct score, after the origin.
    pub fn points(&self) -> &[RocPoint] {
        &self.points
    }

    /// The area under the curve.
    pub fn auroc(&self) -> f64 {
        self.steps().map(|[a, b]| (b.background - a.background) * a.signal.midpoint(b.signal)).sum()
    }

    /// The mean, over the signal, of the precision of the cut that just keeps it; as in scikit-learn.
    pub fn average_precision(&self) -> f64 {
        let steps = self.steps().filter(|[_, b]| self.passing(b) > 0.);
        steps.map(|[a, b]| (b.signal - a.signal) * b.signal * self.totals[0] / self.passing(&b)).sum()
    }

    /// The share of the signal among the top rows whose weights add up to `k`.
    pub fn recall_at(&self, k: f64) -> f64 {
        self.crossing(|point| self.passing(point), k).0
    }

    /// One over the share of the background that passes with this share of the signal; R50 is that at 0.5.
    /// There is none if no background passes.
    pub fn rejection_at(&self, signal: f64) -> Option<f64> {
        Some(self.crossing(|point| point.signal, signal).1).filter(|&share| share > 0.).map(f64::recip)
    }

    /// The cut with the highest [SIC](RocPoint::sic) among those that keep at least so many background rows.
    pub fn max_sic(&self, least_background_rows: usize) -> Option<RocPoint> {
        let is_measured =
            |point: &RocPoint| point.background_rows >= least_background_rows && point.background > 0.;
        self.points.iter().copied().filter(is_measured).max_by(|a, b| a.sic().total_cmp(&b.sic()))
    }

    fn steps(&self) -> impl Iterator<Item = [RocPoint; 2]> {
        self.points.windows(2).map(|pair| [pair[0], pair[1]])
    }

    fn passing(&self, point: &RocPoint) -> f64 {
        point.signal * self.totals[0] + point.background * self.totals[1]
    }

    /// The shares of signal and background where `measure` first reaches `level`.
    fn crossing(&self, measure: impl Fn(&RocPoint) -> f64, level: f64) -> (f64, f64) {
        // A sum of weights may fall a rounding short of a level that it meets exactly.
        self.steps().find(|[_, b]| measure(b) >= level * (1. - 1e-9)).map_or((1., 1.), |[a, b]| {
            let part = ((level - measure(&a)) / (measure(&b) - measure(&a))).clamp(0., 1.);
            (a.signal + part * (b.signal - a.signal), a.background + part * (b.background - a.background))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `roc_auc_score` and `average_precision_score` of scikit-learn, with `sample_weight`.
    #[test]
    fn tied_and_weighted_rows_match_scikit_learn() {
        let roc = Roc::new(
            (0..200).map(|i| (f64::from(i * i % 23 + i / 20), i % 7 < i / 50, f64::from(1 + i % 3))),
        );
        let roc = roc.unwrap();
        assert!((roc.auroc() - 0.6325207861).abs() < 1e-9);
        assert!((roc.average_precision() - 0.3100120924).abs() < 1e-9);
    }

    /// With uniform background and signal of density 2x, a cut that keeps `b` of one keeps `2b - b²` of the other.
    #[test]
    fn figures_match_closed_forms() {
        let at = |i: u32| (f64::from(i) + 0.5) / 1e4;
        let roc =
            Roc::new((0..10_000).flat_map(|i| [(at(i), false, 1.), (at(i), true, 2. * at(i))])).unwrap();
        assert!((roc.auroc() - 2. / 3.).abs() < 1e-6);
        assert!((roc.rejection_at(0.5).unwrap() - 1. / (1. - 0.5f64.sqrt())).abs() < 1e-4);
        assert!((roc.recall_at(12_500.) - 0.75).abs() < 1e-6);
        assert!((roc.max_sic(25).unwrap().sic() - (32f64 / 27.).sqrt()).abs() < 1e-6);
        assert_eq!(roc.max_sic(9000).unwrap().background_rows, 9000);
    }

    #[test]
    fn what_cannot_be_measured_is_absent() {
        assert!(Roc::new([(1., true, 1.), (0., false, 1.), (0., false, -1.)]).is_none());
        let perfect = Roc::new([(1., true, 1.), (0., false, 1.)]).unwrap();
        assert!(perfect.rejection_at(0.5).is_none() && perfect.max_sic(25).is_none());
    }
}
