//! Fitting an unfolder to a simulation.

use arrow::array::RecordBatch;
use faer::Mat;
use serde::{Deserialize, Serialize};

use super::bridge::Bridge;
use super::gaps::{Fakes, Patterns};
use super::reference::Reference;
use super::sides::{Sides, side_by_side};
use super::{Map, Unfolder, UnfolderSummary, closure};
use crate::columns::alike;
use crate::error::fail;
use crate::flow::{Description, Tie};
use crate::matrix::{from_tensor, take_rows};
use crate::nn::{Schedule, Training};
use crate::run::random;
use crate::stats::{Shuffle, effective_rows, regress};
use crate::tasks::architecture::Architecture;
use crate::tasks::intake::Prepared;
use crate::tasks::likelihood::Likelihood;
use crate::tasks::{Input, Intake, Settings};
use crate::{Result, Roles, Run};

/// By default the closure tests get this share of the rows, up to so many.
const HELD_OUT: (f64, usize) = (0.2, 100_000);

/// How an [`Unfolder`] is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unfolding {
    /// A conditional flow for each way, trained on the likelihood of pairs.
    Conditional,
    /// One map for both ways, as in the Funnels talk: augmentation, a flow and a funnel.
    Funnel,
}

/// How to fit an [`Unfolder`]. Only `target` is needed.
#[derive(Clone, Debug, Default)]
pub struct UnfolderSettings {
    /// What each column is for. The features are what is observed, and both ways are given the known factors.
    pub roles: Roles,
    /// The columns of the truth, as names and globs.
    pub target: Vec<String>,
    /// By default conditional flows, which need pairs.
    pub method: Option<Unfolding>,
    /// Without pairs: the names of a target and of a feature that measure the same.
    pub anchors: Vec<(String, String)>,
    /// The most training steps for each network. By default it grows with the rows, up to a limit.
    pub steps: Option<usize>,
    /// The layers of both conditional flows, instead of the default ones.
    pub flow: Option<Description>,
    /// The share of the rows that is left to the closure tests. By default a fifth, up to 100,000 rows.
    pub held_out: Option<f64>,
}

impl UnfolderSettings {
    fn method(&self, is_paired: bool) -> Result<Unfolding> {
        let method =
            self.method.unwrap_or(if is_paired { Unfolding::Conditional } else { Unfolding::Funnel });
        let refusals = [
            (is_paired && !self.anchors.is_empty(), "--anchor is for --unpaired tables; leave it out"),
            (
                !is_paired && self.anchors.is_empty(),
                "unpaired tables do not say which truth goes with which row; give --anchor TARGET=FEATURE",
            ),
            (
                !is_paired && method == Unfolding::Conditional,
                "conditional flows need pairs; leave out --method",
            ),
            (
                method == Unfolding::Funnel && (self.flow.is_some() || !self.roles.known.is_empty()),
                "the funnel takes no --flow and no --known; leave them out",
            ),
            (
                self.roles.truth.is_some(),
                "--truth marks finds; name an unfolder's true columns with --target",
            ),
            (
                self.held_out.is_some_and(|share| !(0.05..=0.9).contains(&share)),
                "--held-out must be from 0.05 to 0.9",
            ),
        ];
        match refusals.into_iter().find(|(applies, _)| *applies) {
            Some((_, message)) => fail!(Setting, "{message}"),
            None => Ok(method),
        }
    }

    fn tie(&self, [unfolding, folding]: &[Prepared; 2]) -> Result<Tie> {
        let place = |data: &Prepared, name: &str, option: &str| match data
            .columns
            .features()
            .position(|own| alike(own, name))
        {
            Some(place) => Ok(place),
            None => fail!(Setting, "an anchor is TARGET=FEATURE, and '{name}' is not in {option}"),
        };
        let anchors = self.anchors.iter().map(|(target, feature)| {
            Ok([place(folding, feature, "--features")?, place(unfolding, target, "--target")?])
        });
        Ok(if self.anchors.is_empty() { Tie::Pairs } else { Tie::Anchors(anchors.collect::<Result<_>>()?) })
    }
}

impl Unfolder {
    /// Fits both ways to a simulation whose rows each hold a truth and what was observed of it, and tests their
    /// closure on rows that they have not trained on. A row may lack either side: it is then a miss or a fake.
    pub fn fit(
        table: &RecordBatch,
        settings: &UnfolderSettings,
        run: &Run,
    ) -> Result<(Self, Intake, UnfolderSummary)> {
        Self::fit_sides(table, settings, settings.method(true)?, run)
    }

    /// As [`fit`](Self::fit), to two tables whose rows do not belong together. Only their distributions and the
    /// anchors are matched, so the spread of a row's draws is no measure of the detector.
    pub fn fit_unpaired(
        observed: &RecordBatch,
        truth: &RecordBatch,
        settings: &UnfolderSettings,
        run: &Run,
    ) -> Result<(Self, Intake, UnfolderSummary)> {
        let method = settings.method(false)?;
        let (table, settings) = side_by_side(observed, truth, settings, run)?;
        Self::fit_sides(&table, &settings, method, run)
    }

    /// As [`fit`](Self::fit), or with a `truth` as [`fit_unpaired`](Self::fit_unpaired), to up to `most_rows` of a file.
    pub fn fit_file(
        input: &Input,
        truth: Option<&Input>,
        settings: &UnfolderSettings,
        most_rows: Option<usize>,
        run: &Run,
    ) -> Result<(Self, UnfolderSummary)> {
        // Every column counts towards the size of a sample, since the targets are not among the features.
        let sample = input.sample(most_rows, &Roles::default(), run)?;
        let (unfolder, _, mut summary) = match truth {
            Some(truth) => Self::fit_unpaired(
                &sample.table,
                &truth.sample(most_rows, &Roles::default(), run)?.table,
                settings,
                run,
            )?,
            None => Self::fit(&sample.table, settings, run).map_err(|error| input.blame(&sample, error))?,
        };
        summary.intake.sampled_from = sample.indices.map(|_| input.rows());
        Ok((unfolder, summary))
    }

    fn fit_sides(
        table: &RecordBatch,
        settings: &UnfolderSettings,
        method: Unfolding,
        run: &Run,
    ) -> Result<(Self, Intake, UnfolderSummary)> {
        let Sides { mut ways, intake } = Sides::new(table, settings, method == Unfolding::Funnel, run)?;
        let (rows, all) = (&ways[0].rows, ways[0].rows.counting(&Vec::from_iter(0..table.num_rows())));
        let share = |share: f64| (all.len() as f64 * share) as usize;
        let held_out = settings.held_out.map_or(share(HELD_OUT.0).min(HELD_OUT.1), share);
        // One truth may be simulated several times, and then all its rows stay together.
        let (held_out, others) =
            Shuffle::new(&rows.features, &all, &mut run.rng(random::SPLIT)).part(0, held_out);
        let pairs: Vec<_> = others.iter().copied().filter(|&row| rows.reasons[row].is_none()).collect();
        let (stopping, training) = Shuffle::new(&rows.features, &pairs, &mut run.rng(random::EARLY_STOPPING))
            .part(0, pairs.len().div_ceil(10).min(4096));
        let weights = rows.weights.clone();
        if method == Unfolding::Conditional {
            ways.iter_mut().try_for_each(|way| level_weights(way, &training))?;
        }
        let (map, curves) = fit_map(&ways, [&training, &stopping], settings, method, run)?;
        let fakes = match settings.anchors[..] {
            [] => Fakes::fit(
                &ways,
                &others,
                schedule(settings, others.len()),
                &run.stage(random::FAKES, "fakes"),
            )?,
            _ => None,
        };
        ways.iter_mut().for_each(|way| way.rows.weights.clone_from(&weights));
        let (columns, weight) =
            (ways.each_ref().map(|way| way.columns.clone()), settings.roles.weight.clone());
        let mut unfolder = Self { seed: run.seed(), columns, map, reference: None, fakes, weight };

        let reference = |rows: &[usize]| settings.anchors.is_empty().then(|| Reference::new(&ways[0], rows));
        unfolder.reference = reference(&others);
        let closure = closure::test(&unfolder, &ways, &held_out, &run.stage(random::CLOSURE, "closure"))?;
        unfolder.reference = reference(&[held_out, others].concat());
        let summary = UnfolderSummary {
            version: env!("CARGO_PKG_VERSION"),
            seed: run.seed(),
            intake: intake.clone(),
            method,
            training: curves,
            closure,
        };
        Ok((unfolder, intake, summary))
    }
}

/// For the small networks that learn gaps and fakes.
fn schedule(settings: &UnfolderSettings, rows: usize) -> Schedule {
    let steps = settings.steps.unwrap_or((rows / 16).clamp(1000, 5000));
    Schedule { steps, batch: 512, learning_rate: 1e-2, weight_decay: 0.1 }
}

/// Takes out of the weights their trend in what is given, if that makes them more even. It changes no conditional
/// distribution, and the light tail of a falling spectrum is then trained on too.
fn level_weights(data: &mut Prepared, training: &[usize]) -> Result<()> {
    let Some(weights) = &data.rows.weights else { return Ok(()) };
    let codes = data.codes_without_gaps(&Vec::from_iter(0..weights.len()));
    let logarithms = Mat::from_fn(weights.len(), 1, |row, _| weights[row].ln());
    let trend = regress(&from_tensor(&data.columns.known.context(&codes)?)?, &logarithms, training);
    let levelled: Vec<_> =
        (0..weights.len()).map(|row| (logarithms[(row, 0)] - trend[(row, 0)]).exp()).collect();
    let worth = |weights: &[f64]| effective_rows(&Vec::from_iter(training.iter().map(|&row| weights[row])));
    if worth(&levelled) > worth(weights) {
        data.rows.weights = Some(levelled);
    }
    Ok(())
}

fn fit_map(
    ways: &[Prepared; 2],
    parts: [&[usize]; 2],
    settings: &UnfolderSettings,
    method: Unfolding,
    run: &Run,
) -> Result<(Map, Vec<Training>)> {
    if method == Unfolding::Funnel {
        let rng = &mut run.rng(random::ROWS);
        let parts = [ways[0].rows.drawn(parts[0], rng)?, ways[0].rows.drawn(parts[1], rng)?];
        let sides =
            ways.each_ref().map(|way| parts.each_ref().map(|part| take_rows(&way.rows.features, part)));
        let (bridge, curves) =
            Bridge::fit(sides, &settings.tie(ways)?, settings.steps, &run.stage(random::FUNNEL, "funnel"))?;
        return Ok((Map::Funnel(bridge.into()), curves));
    }
    let own = Settings { steps: settings.steps, flow: settings.flow.clone(), ..Settings::default() };
    let fit = |data: &Prepared, run: &Run| {
        let architecture = Architecture::new(&own, &data.columns)?.for_response();
        let mixture = Likelihood::mixture(data, &architecture)?;
        let (likelihood, curve) = Likelihood::fit(data, mixture, parts, &architecture, run)?;
        let patterns = Patterns::fit(
            data,
            parts,
            schedule(settings, parts[0].len()),
            &run.stage(random::MISSING_PATTERNS, "gaps"),
        )?;
        Ok::<_, crate::Error>(((likelihood, patterns), curve))
    };
    let unfolding = fit(&ways[0], &run.stage(random::UNFOLDING, "unfolding"))?;
    let folding = fit(&ways[1], &run.stage(random::FOLDING, "folding"))?;
    Ok((Map::Conditional([unfolding.0, folding.0].into()), vec![unfolding.1, folding.1]))
}
