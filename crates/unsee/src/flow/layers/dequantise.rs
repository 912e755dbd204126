//! From whole numbers to the unit interval, and from there to the real line.

use unsee_kernels::{Formula, Real, Value, formula};

use super::Augment;
use crate::flow::chain::LogNormal;
use crate::flow::layer::{Layer, Pass};

/// `(x + u) / levels`, where `u` is the normal distribution function of what `noise` draws. It is uniform
/// where the encoder has no layers.
pub(in crate::flow) struct Dequantise {
    pub levels: usize,
    pub noise: Augment,
}

formula!(Centre: 2 -> 1 = |x, levels| [(x * 2. + 1.) / levels + -1.]);
formula!(Spread: 3 -> 1 = |x, drawn, levels| [(x + normal_cdf(drawn)) / levels]);
formula!(Quantise: 2 -> 1 = |z, levels| [(z * levels).floor().at_least(z.constant(0.)).at_most(levels + -1.)]);

/// Abramowitz and Stegun's formula 26.2.17, which is right to 1e-7.
#[inline(always)]
fn normal_cdf<R: Real>(x: R) -> R {
    let t = x.constant(1.) / (x.at_least(-x) * 0.231_641_9 + 1.);
    let series = ((((t * 1.330_274_429 + -1.821_255_978) * t + 1.781_477_937) * t + -0.356_563_782) * t
        + 0.319_381_53)
        * t;
    let tail = LogNormal.eval([x])[0].exp() * series;
    x.if_below(x.constant(0.), tail, -tail + 1.)
}

impl Layer for Dequantise {
    fn draws(&self) -> usize {
        self.noise.draws()
    }

    fn to_latent(&self, pass: &mut Pass, x: Value, context: Value) -> Value {
        let levels = pass.graph.constant(&[self.levels as f64]);
        let drawn = if self.noise.encoder.layers.is_empty() {
            pass.draw(x.width())
        } else {
            let [centred] = pass.graph.map(Centre, [x, levels]);
            let drawn = self.noise.draw(pass, centred, context);
            let [log_slopes] = pass.graph.map(LogNormal, [drawn]);
            pass.add_term(log_slopes);
            drawn
        };
        pass.add_constant(-(x.width() as f64) * (self.levels as f64).ln());
        pass.graph.map(Spread, [x, drawn, levels])[0]
    }

    fn to_data(&self, pass: &mut Pass, latent: Value, _: Value) -> Value {
        let levels = pass.graph.constant(&[self.levels as f64]);
        pass.graph.map(Quantise, [latent, levels])[0]
    }
}

/// The logit on the unit interval, kept finite by a margin. Beyond the interval it goes on straight, so it
/// is a bijection of the whole line.
pub(in crate::flow) struct Logit;

const MARGIN: f64 = 1e-5;
const SPAN: f64 = 1. - 2. * MARGIN;
const END_SLOPE: f64 = SPAN / (MARGIN * (1. - MARGIN));

formula!(ToLogit: 1 -> 2 = |x| {
    let inside = x.within(0., 1.);
    let (below, above) = ((inside * SPAN + MARGIN).ln(), ((-inside + 1.) * SPAN + MARGIN).ln());
    [below - above + (x - inside) * END_SLOPE, -(below + above) + SPAN.ln()]
});

formula!(FromLogit: 1 -> 1 = |y| {
    let end = ((1. - MARGIN) / MARGIN).ln();
    let inside = y.within(-end, end);
    [(y.constant(1.) / ((-inside).exp() + 1.) + -MARGIN) * SPAN.recip() + (y - inside) * END_SLOPE.recip()]
});

impl Layer for Logit {
    fn to_latent(&self, pass: &mut Pass, x: Value, _: Value) -> Value {
        let [y, log_slopes] = pass.graph.map(ToLogit, [x]);
        pass.add_term(log_slopes);
        y
    }

    fn to_data(&self, pass: &mut Pass, latent: Value, _: Value) -> Value {
        pass.graph.map(FromLogit, [latent])[0]
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Normal};

    #[test]
    fn the_normal_distribution_function_matches_statrs() {
        for x in (-800..800).map(|step| f64::from(step) / 100.) {
            assert!((super::normal_cdf(x) - Normal::standard().cdf(x)).abs() < 1e-7, "at {x}");
        }
    }
}
