//! The density of the continuous part of a row: a flow, and the changes of coordinates before it.

use candle_core::Tensor;
use faer::Mat;
use serde::{Deserialize, Serialize};

use super::architecture::Architecture;
use super::scoring::{DECODER, LOG_DENSITY, SCORE};
use crate::coordinates::{Imputer, Warp, Warps, Whitening};
use crate::error::fail;
use crate::flow::Flow;
use crate::matrix::{beside_context, from_tensor};
use crate::nn::{Examples, Schedule, Training};
use crate::run::random;
use crate::stats::sorted;
use crate::{Result, Rng, Run};

/// Standardised columns are whitened if they have a direction with less variance than this.
const DEPENDENT: f64 = 0.05;

/// A usual row that costs more nats than this for each column is nowhere near the flow's mass.
const ABSURD: f64 = 50.;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Continuous {
    imputer: Option<Imputer>,
    standardising: Option<Warps>,
    /// Left out where the columns are far from dependent: turning them would bend their sharp edges.
    whitening: Option<Whitening>,
    normalising: Option<Warps>,
    pub flow: Flow,
}

impl Continuous {
    /// Takes the training and the validation rows, in random order and with NaN for holes, and their contexts.
    pub fn fit(
        mut x: [Mat<f64>; 2],
        may_have_holes: bool,
        contexts: &[Tensor; 2],
        (architecture, schedule): (&Architecture, Schedule),
        run: &Run,
    ) -> Result<(Self, Training)> {
        let rng = &mut run.rng(random::COORDINATES);
        let imputer = may_have_holes.then(|| Imputer::fit(&x[0], rng));
        if let Some(imputer) = &imputer {
            x.iter_mut().for_each(|x| imputer.draw(x, rng));
        }
        let standardising = architecture.standardises().then(|| warped(&mut x, Warp::standardising));
        let width = x[0].ncols();
        let whitening = (!architecture.is_raw()).then(|| Whitening::fit(&x[0])).transpose()?;
        let whitening = whitening.filter(|whitening| whitening.variances()[width - 1] < DEPENDENT);
        if let Some(whitening) = &whitening {
            x = x.map(|x| whitening.forward_spread(&x, rng));
        }
        let normalising = (!architecture.is_raw()).then(|| warped(&mut x, Warp::normalising));
        let examples = |part: usize| beside_context(&x[part], &contexts[part]);
        let kept = whitening.as_ref().map_or(width, Whitening::kept);
        let mut flow = architecture.flow([width, kept], contexts[0].dim(1)?, rng)?;
        if let Some(levels) = flow.levels()
            && let Some((_, _, value)) = x.iter().find_map(|x| off_level(x, levels))
        {
            fail!(
                Table,
                "{}; raise `levels`, or take `dequantise` out of the flow",
                not_a_level(value, levels)
            );
        }
        let examples = Examples { training: examples(0)?, validation: examples(1)? };
        let training = flow.fit(&examples, schedule, run)?;
        if architecture.is_described() {
            check_sense(&flow, &examples.validation)?;
        }
        Ok((Self { imputer, standardising, whitening, normalising, flow }, training))
    }

    /// Adds each row's score, log-density and decoder term to `sums`.
    ///
    /// For a row with holes, the log-density is that of the other cells. The score is what the whole row's
    /// would be on average, so that rows with and without holes compare, in any units.
    pub fn evaluate(
        &self,
        mut x: Mat<f64>,
        context: &Tensor,
        samples: usize,
        sums: &mut Mat<f64>,
    ) -> Result<()> {
        if let Some(imputer) = &self.imputer {
            for row in 0..x.nrows() {
                let (holes, log_density) = imputer.centre_row(&mut x, row);
                sums[(row, SCORE)] += 0.5 * holes as f64;
                sums[(row, LOG_DENSITY)] -= log_density;
            }
        }
        let mut log_jacobian = vec![self.whitening.as_ref().map_or(0., Whitening::log_jacobian); x.nrows()];
        if let Some(warps) = &self.standardising {
            x = warps.forward(x.as_ref(), &mut log_jacobian);
        }
        if let Some(whitening) = &self.whitening {
            x = whitening.forward(&x);
        }
        if let Some(warps) = &self.normalising {
            x = warps.forward(x.as_ref(), &mut log_jacobian);
        }
        add_terms(sums, &log_jacobian);
        let terms = from_tensor(&self.flow.terms(&beside_context(&x, context)?, samples)?)?;
        add_terms(sums, terms.col_as_slice(0));
        sums.col_mut(DECODER).copy_from(terms.col(1));
        Ok(())
    }

    /// So many rows for each context.
    pub fn sample(&self, context: &Tensor, count: usize, rng: &mut Rng) -> Result<Mat<f64>> {
        let unwarp =
            |warps: &Option<Warps>, x| warps.iter().fold(x, |x: Mat<f64>, warps| warps.inverse(x.as_ref()));
        let mut x = unwarp(&self.normalising, from_tensor(&self.flow.sample_each(context, count, rng)?)?);
        if let Some(whitening) = &self.whitening {
            x = whitening.inverse(&x);
        }
        Ok(unwarp(&self.standardising, x))
    }
}

/// Adds a term of each row's log-density to its score and log-density.
pub(super) fn add_terms(sums: &mut Mat<f64>, terms: &[f64]) {
    for (column, sign) in [(SCORE, -1.), (LOG_DENSITY, 1.)] {
        sums.col_as_slice_mut(column).iter_mut().zip(terms).for_each(|(sum, term)| *sum += sign * term);
    }
}

fn check_sense(flow: &Flow, validation: &Tensor) -> Result<()> {
    let some = validation.narrow(0, 0, validation.dim(0)?.min(64))?;
    let losses =
        sorted(from_tensor(&flow.log_density(&some)?)?.col(0).iter().map(|log_density| -log_density));
    if losses[losses.len() / 2] > ABSURD * flow.shape().features as f64 {
        fail!(
            Setting,
            "the flow does not reach these rows; `logit` needs raw numbers from 0 to 1, and other raw columns need \
             `act_norm` as the first layer"
        );
    }
    Ok(())
}

/// The row, column and value of a cell that is neither a gap nor a whole number below `levels`.
pub(super) fn off_level(x: &Mat<f64>, levels: usize) -> Option<(usize, usize, f64)> {
    let is_level =
        |value: f64| value.is_nan() || value.fract() == 0. && (0. ..levels as f64).contains(&value);
    let mut cells = (0..x.ncols())
        .flat_map(|j| x.col_as_slice(j).iter().enumerate().map(move |(i, &value)| (i, j, value)));
    cells.find(|cell| !is_level(cell.2))
}

pub(super) fn not_a_level(value: f64, levels: usize) -> String {
    format!("the flow takes whole numbers from 0 to {}, not {value}", levels - 1)
}

/// Warps that are fitted to the first matrix, and applied to both.
fn warped(x: &mut [Mat<f64>; 2], fit: fn(&[f64]) -> Warp) -> Warps {
    let warps = Warps::fit(&x[0], fit);
    x.iter_mut().for_each(|x| *x = warps.images(x.as_ref()));
    warps
}
