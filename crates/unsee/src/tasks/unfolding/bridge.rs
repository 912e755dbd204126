//! The construction of the Funnels talk: augmentation, a flow and a funnel, with a fitted flow as the base on each side.

use candle_core::Tensor;
use faer::Mat;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::Way;
use crate::coordinates::{Support, Warp, Warps};
use crate::flow::{Flow, FlowShape, LayerShape, Map, Tie};
use crate::matrix::{from_tensor, to_tensor};
use crate::nn::{Examples, Schedule, Training};
use crate::run::random;
use crate::{Result, Rng, Run};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Bridge {
    /// What each [`Way`] draws.
    ends: [End; 2],
    flow: Flow,
}

/// The coordinates of one side, in which each column is about standard normal.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct End {
    supports: Vec<Support>,
    normalising: Warps,
}

impl End {
    fn fit(x: &Mat<f64>, rng: &mut Rng) -> Self {
        let supports = (0..x.ncols()).map(|j| Support::of(x.col_as_slice(j))).collect();
        let end = Self { supports, normalising: Warps::default() };
        Self { normalising: Warps::fit(&end.spread(x, rng), Warp::normalising), ..end }
    }

    /// Rounded values, moved about within their intervals.
    fn spread(&self, x: &Mat<f64>, rng: &mut Rng) -> Mat<f64> {
        let steps: Vec<_> = self.supports.iter().map(Support::step).collect();
        Mat::from_fn(x.nrows(), steps.len(), |i, j| x[(i, j)] + steps[j] * rng.random_range(-0.5..0.5))
    }

    fn enter(&self, x: &Mat<f64>, rng: &mut Rng) -> Result<Tensor> {
        to_tensor(self.normalising.images(self.spread(x, rng).as_ref()).as_ref())
    }

    fn leave(&self, x: &Tensor) -> Result<Mat<f64>> {
        let x = self.normalising.inverse(from_tensor(x)?.as_ref());
        Ok(Mat::from_fn(x.nrows(), x.ncols(), |i, j| self.supports[j].nearest(x[(i, j)])))
    }
}

fn couplings(pairs: usize) -> LayerShape {
    let two = LayerShape::Couplings { count: 2, map: Map::spline(6), hidden: vec![64; 2] };
    LayerShape::Repeat { times: pairs, layers: vec![two, LayerShape::Lu] }
}

impl Bridge {
    /// Takes the training and the validation rows of the truth, and those of what is observed.
    pub fn fit(
        sides: [[Mat<f64>; 2]; 2],
        tie: &Tie,
        steps: Option<usize>,
        run: &Run,
    ) -> Result<(Self, Vec<Training>)> {
        let (rng, [latent, features]) =
            (&mut run.rng(random::WEIGHTS), sides.each_ref().map(|side| side[0].ncols()));
        let steps = steps.unwrap_or((sides[0][0].nrows() / 10).clamp(600, 6000));
        let schedule = Schedule { steps, batch: 256, learning_rate: 5e-3, weight_decay: 0.01 };
        let (ends, mut curves) = (sides.each_ref().map(|side| End::fit(&side[0], rng)), Vec::new());
        let mut base = |side: usize, run: &Run| {
            let [training, validation] = sides[side].each_ref().map(|x| ends[side].enter(x, rng));
            let examples = Examples { training: training?, validation: validation? };
            let shape =
                FlowShape { features: sides[side][0].ncols(), context: 0, layers: vec![couplings(3)] };
            let mut flow = Flow::new(shape, rng)?;
            curves.push(flow.fit(&examples, schedule, run)?);
            Ok::<_, crate::Error>((flow, examples))
        };
        let (of_z, z) = base(0, &run.stage(random::TRUE_BASE, "true base"))?;
        let (of_x, x) = base(1, &run.stage(random::OBSERVED_BASE, "observed base"))?;
        let examples = Examples {
            training: Tensor::cat(&[x.training, z.training], 1)?,
            validation: Tensor::cat(&[x.validation, z.validation], 1)?,
        };
        let layers = vec![
            LayerShape::Augment { added: latent, encoder: Vec::new() },
            LayerShape::Lu,
            couplings(4),
            LayerShape::Funnel { kept: latent, decoder: vec![LayerShape::gaussian(&[64; 2])] },
        ];
        let mut flow = Flow::new(FlowShape { features, context: 0, layers }, rng)?;
        curves.push(flow.fit_two_way([&of_x, &of_z], tie, &examples, schedule, run)?);
        Ok((Self { ends, flow }, curves))
    }

    /// One draw for each row.
    pub fn cross(&self, way: Way, given: &Mat<f64>, rng: &mut Rng) -> Result<Mat<f64>> {
        let given = self.ends[1 - way as usize].enter(given, rng)?;
        self.ends[way as usize].leave(&match way {
            Way::Unfold => self.flow.draw_latent(&given, rng)?,
            Way::Fold => self.flow.draw_data(&given, rng)?,
        })
    }
}
