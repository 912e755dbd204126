//! Invertible maps of one number, whose parameters a network computes.

use unsee_kernels::{Dense, Direction, Graph, Spline, Value, formula};

use crate::flow::extent::Extent;

#[derive(Clone, Copy)]
pub(in crate::flow) enum Scalar {
    Spline(Spline),
    Affine,
}

/// The logarithm of a scale stays within this, smoothly, so the density stays normalised.
const LOG_SCALE_LIMIT: f64 = 7.;

formula!(pub(super) Standardise: 3 -> 2 = |x, shift, raw_scale| {
    let log_slope = -raw_scale.softly_within(LOG_SCALE_LIMIT);
    [(x - shift) * log_slope.exp(), log_slope]
});

formula!(pub(super) Unstandardise: 3 -> 2 = |z, shift, raw_scale| {
    let log_slope = raw_scale.softly_within(LOG_SCALE_LIMIT);
    [z * log_slope.exp() + shift, log_slope]
});

/// The raw scale that stands for `scale`, or for the nearest that is well within the limit.
pub(super) fn raw_scale(scale: f64) -> f64 {
    let share = (scale.ln() / LOG_SCALE_LIMIT).clamp(-0.9, 0.9);
    LOG_SCALE_LIMIT * share / (1. - share * share).sqrt()
}

impl Scalar {
    pub fn parameters(self) -> usize {
        match self {
            Self::Spline(spline) => spline.parameters(),
            Self::Affine => 2,
        }
    }

    /// The images of `x`, and the log-slopes. Each pixel of `raw` has the parameters of one spline after
    /// another, or else `channels` shifts and then as many scales.
    pub fn apply(
        self,
        graph: &mut Graph,
        x: Value,
        (raw, channels): (Value, usize),
        direction: Direction,
    ) -> [Value; 2] {
        if let Self::Spline(spline) = self {
            return graph.spline(Spline { direction, ..spline }, x, raw);
        }
        let (shift, raw_scale) = Extent::vector(2 * channels).split(graph, raw, channels);
        match direction {
            Direction::Forward => graph.map(Standardise, [x, shift, raw_scale]),
            Direction::Inverse => graph.map(Unstandardise, [x, shift, raw_scale]),
        }
    }

    /// As `apply`, with the parameters that `layer` gives for `features`.
    pub fn apply_after(
        self,
        graph: &mut Graph,
        x: Value,
        (layer, features, channels): (Dense, Value, usize),
        direction: Direction,
    ) -> [Value; 2] {
        if let Self::Spline(spline) = self {
            return graph.conditioned_spline(Spline { direction, ..spline }, x, layer, features);
        }
        let raw = graph.dense(layer, features);
        self.apply(graph, x, (raw, channels), direction)
    }
}
