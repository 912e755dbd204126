//! The likelihood of a whole row: the probability of its discrete states, times the density of the rest
//! given them.

use candle_core::Tensor;
use faer::Mat;
use serde::{Deserialize, Serialize};

use super::architecture::Architecture;
use super::continuous::{Continuous, add_terms};
use super::intake::Prepared;
use super::scoring::{EVALUATED, SCORE};
use crate::coordinates::Mixture;
use crate::discrete::{Discrete, DiscreteShape, one_hot};
use crate::error::fail;
use crate::flow::Flow;
use crate::matrix::{from_tensor, repeat_rows, take_rows};
use crate::nn::{Examples, Training};
use crate::run::random;
use crate::stats::{quantile, sorted_sample};
use crate::{Result, Rng, Run};

/// For the bound of a table's row. Copies of a row share their noise, so one sample would not average out.
const IMPORTANCE_SAMPLES: usize = 32;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Likelihood {
    mixture: Mixture,
    discrete: Option<Discrete>,
    continuous: Option<Continuous>,
    /// The median negative log-density of images. Their score is the distance from it, to either side: a flow
    /// finds any plain image likelier than the ones it was trained on.
    usual: Option<f64>,
}

impl Likelihood {
    /// Which values the columns can take. All folds share this, or a column could be a probability in one
    /// and a density in the next, and their scores would not compare.
    pub fn mixture(data: &Prepared, architecture: &Architecture) -> Result<Mixture> {
        if architecture.is_raw() {
            return Ok(Mixture::default());
        }
        Mixture::fit(
            &take_rows(&data.rows.features, &data.rows.counting(&data.usable)),
            &data.columns.levels(),
        )
    }

    /// `training` and `validation` are rows in random order.
    pub fn fit(
        data: &Prepared,
        mixture: Mixture,
        [training, validation]: [&[usize]; 2],
        architecture: &Architecture,
        run: &Run,
    ) -> Result<(Self, Training)> {
        let Prepared { columns, rows, .. } = data;
        let (rng, training) = (&mut run.rng(random::PREPARATION), rows.counting(training));
        let schedule = architecture.schedule(training.len());
        let (training, codes) = columns.known.with_unknowns(&rows.known, &rows.drawn(&training, rng)?, rng);
        let validation = rows.drawn(validation, rng)?;
        let x = [&training, &validation].map(|part| take_rows(&rows.features, part));
        let given = |x, codes| with_states(&mixture, &columns.known.context(codes)?, &mixture.states(x));
        let contexts = [given(&x[0], &codes)?, given(&x[1], &take_rows(&rows.known, &validation))?];

        let (mut discrete, mut continuous, mut curve) = (None, None, Training::default());
        let shape =
            DiscreteShape { counts: mixture.state_counts(), context: columns.known.width(), hidden: 64 };
        if !shape.counts.is_empty() {
            let examples = Examples { training: contexts[0].clone(), validation: contexts[1].clone() };
            let (model, training) =
                Discrete::fit(shape, &examples, schedule, &run.stage(random::STATES, "states"))?;
            (discrete, curve) = (Some(model), training);
        }
        let numbers = x.map(|x| mixture.numbers(&x, Some(rng)));
        if numbers[0].ncols() > 0 {
            let (model, training) = Continuous::fit(
                numbers,
                columns.known.flags > 0 || mixture.has_spikes(),
                &contexts,
                (architecture, schedule),
                run,
            )?;
            (continuous, curve) = (Some(model), training);
        } else if architecture.is_described() {
            fail!(
                Table,
                "every feature is discrete, so no flow is used; leave out --flow, or give it `coordinates: raw`"
            );
        }
        let mut this = Self { mixture, discrete, continuous, usual: None };
        if architecture.image.is_some() {
            let some = &validation[..validation.len().min(1024)];
            let values =
                this.evaluate(&take_rows(&rows.features, some), &contexts[1].narrow(0, 0, some.len())?, 1)?;
            let scores = sorted_sample(values.col_as_slice(SCORE));
            this.usual = (!scores.is_empty()).then(|| quantile(&scores, 0.5));
        }
        Ok((this, curve))
    }

    /// Each row's score, its log-density in nats in the user's units, and the decoders' part of that.
    /// A bound takes so many importance `samples`.
    pub fn evaluate(&self, x: &Mat<f64>, context: &Tensor, samples: usize) -> Result<Mat<f64>> {
        let mut sums = Mat::zeros(x.nrows(), EVALUATED);
        add_terms(&mut sums, &self.mixture.log_familiarity(x));
        self.mixture.discount_spikes(x, sums.col_as_slice_mut(SCORE));
        let context = with_states(&self.mixture, context, &self.mixture.states(x))?;
        if let Some(discrete) = &self.discrete {
            add_terms(&mut sums, from_tensor(&discrete.log_probability(&context)?)?.col_as_slice(0));
        }
        if let Some(continuous) = &self.continuous {
            continuous.evaluate(self.mixture.numbers(x, None), &context, samples, &mut sums)?;
        }
        if let Some(usual) = self.usual {
            sums.col_as_slice_mut(SCORE).iter_mut().for_each(|score| *score = (*score - usual).abs());
        }
        Ok(sums)
    }

    pub fn is_exact(&self) -> bool {
        self.continuous.as_ref().is_none_or(|continuous| continuous.flow.is_exact())
    }

    /// The importance samples that scores are calibrated with. An image's many draws average out by themselves.
    pub fn samples(&self) -> usize {
        if self.usual.is_some() { 1 } else { IMPORTANCE_SAMPLES }
    }

    /// How many levels the cells are whole numbers below, if they must be.
    pub fn levels(&self) -> Option<usize> {
        self.continuous.as_ref()?.flow.levels()
    }

    /// Its flow, if that is all of it but for fixed coordinates.
    pub fn as_base(&self) -> Result<&Flow> {
        match &self.continuous {
            Some(continuous) if continuous.flow.shape().context == 0 => Ok(&continuous.flow),
            _ => fail!(
                Model,
                "a base has no known factors, discrete columns, spikes or gaps; fit it without those, or with \
                 `coordinates: raw`"
            ),
        }
    }

    /// The nearest value that a column can take.
    pub fn nearest(&self, column: usize, value: f64) -> f64 {
        self.mixture.nearest(column, value)
    }

    /// So many rows for each context, one under the other.
    pub fn sample(&self, context: &Tensor, count: usize, rng: &mut Rng) -> Result<Mat<f64>> {
        let nothing = Mat::zeros(context.dim(0)? * count, 0);
        let (states, context, count) = match &self.discrete {
            None => (nothing.clone(), context.clone(), count),
            Some(discrete) => {
                let context = repeat_rows(context, count)?;
                let states = discrete.sample(&context, rng)?;
                let context = with_states(&self.mixture, &context, &states)?;
                (states, context, 1)
            }
        };
        let numbers = self.continuous.as_ref().map_or(Ok(nothing), |own| own.sample(&context, count, rng))?;
        Ok(self.mixture.assemble(&states, &numbers))
    }
}

fn with_states(mixture: &Mixture, context: &Tensor, states: &Mat<f64>) -> Result<Tensor> {
    Ok(Tensor::cat(&[context, &one_hot(states, &mixture.state_counts())?], 1)?)
}
