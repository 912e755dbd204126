//! Any score as a p-value that is uniform given the known factors.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use statrs::distribution::{ContinuousCDF, Normal};

use super::calibration::{Calibration, Lesson, Reference, UpperTail};
use super::intake::Prepared;
use super::scored_rows::read_truth;
use super::scoring::CHUNK;
use super::sculpting::{Scored, Sculpting};
use super::{CalibratorSummary, Input, Intake, SetAside};
use crate::columns::{
    Columns, alike, doubles, find, in_pieces, matching_names, named, numbers, signed_weights,
};
use crate::error::fail;
use crate::matrix::take_rows;
use crate::run::random;
use crate::stats::sorted;
use crate::{Result, Roles, Run};

/// Ties are broken if one value holds more than one row in this many.
const TIED_ROWS: usize = 1000;

/// How to fit a [`Calibrator`].
#[derive(Clone, Debug, Default)]
pub struct CalibratorSettings {
    /// What each column is for. Rows that the truth column marks are no background, and there are no features.
    pub roles: Roles,
    /// The column of scores.
    pub score: String,
    /// Whether a low score is the strange one.
    pub low_is_strange: bool,
}

/// Turns a column of scores into p-values, as a [`Density`](super::Density) does with its own.
pub struct Calibrator {
    seed: u64,
    columns: Columns,
    settings: CalibratorSettings,
    /// The background's scores, rising, if many of them are tied.
    ranked: Option<Vec<f64>>,
    calibration: Calibration,
}

impl CalibratorSettings {
    /// The roles that its table is read with.
    pub fn roles(&self) -> Roles {
        Roles { features: vec![self.score.clone()], ..self.roles.clone() }
    }

    /// Those, without the single columns that `table` lacks and the other of `both` has.
    fn roles_in(&self, table: &RecordBatch, both: [&RecordBatch; 2]) -> Roles {
        let mut roles = self.roles();
        for role in [&mut roles.id, &mut roles.weight, &mut roles.truth] {
            role.take_if(|name| {
                find(table, name).is_err() && both.iter().any(|other| find(other, name).is_ok())
            });
        }
        roles
    }

    /// Higher is stranger. A sentinel is no score.
    fn scores(&self, table: &RecordBatch, columns: &Columns) -> Result<Vec<f64>> {
        let (sign, is_sentinel) = (if self.low_is_strange { -1. } else { 1. }, columns.is_sentinel(0));
        let read = |score: f64| if is_sentinel(score) { f64::NAN } else { sign * score + 0. };
        Ok(numbers(table, &self.score)?
            .into_iter()
            .map(|score| read(score).clamp(f64::MIN, f64::MAX))
            .collect())
    }

    /// Whether each row is marked as a find. A table need not have the column.
    fn finds(&self, table: &RecordBatch) -> Result<Vec<bool>> {
        let name = self.roles.truth.as_ref().filter(|name| find(table, name).is_ok());
        let marks = name.map(|name| read_truth(table, name)).transpose()?;
        Ok((0..table.num_rows()).map(|row| marks.as_ref().is_some_and(|marks| marks[row] == 1.)).collect())
    }
}

/// Each score, or else the normal score of its rank among the `ranked`, with ties broken by its row's place.
fn untied(ranked: Option<&[f64]>, scores: &[f64], first_row: usize, seed: u64) -> Vec<f64> {
    let Some(ranked) = ranked else { return scores.into() };
    let run = Run::seeded(seed);
    let untied = scores.iter().zip(first_row as u64..).map(|(&score, row)| {
        let [below, to] =
            [ranked.partition_point(|&own| own < score), ranked.partition_point(|&own| own <= score)];
        let rank = (below as f64 + run.chance(row) * (to - below + 1) as f64) / (ranked.len() + 1) as f64;
        if score.is_nan() { score } else { Normal::standard().inverse_cdf(rank.min(1. - f64::EPSILON)) }
    });
    untied.collect()
}

impl Calibrator {
    /// Learns how the scores of a table of background depend on its known factors.
    pub fn fit(table: &RecordBatch, settings: &CalibratorSettings, run: &Run) -> Result<(Self, Intake)> {
        Self::fit_for(table, table, settings, run)
    }

    /// As [`fit`](Self::fit), to up to `most_rows` of a `reference`, or else of the file whose scores it is for. The
    /// id and the kept columns are that file's, and the weight and the truth need be in only one of the two.
    pub fn fit_file(
        input: &Input,
        reference: Option<&Input>,
        settings: &CalibratorSettings,
        most_rows: Option<usize>,
        run: &Run,
    ) -> Result<(Self, CalibratorSummary)> {
        let Roles { features, known, .. } = settings.roles();
        let read = Roles { features, known, ..Roles::default() };
        let data = input.sample(most_rows, &read, run)?;
        let background = reference.map(|reference| reference.sample(most_rows, &read, run)).transpose()?;
        let (source, rows) = reference.zip(background.as_ref()).unwrap_or((input, &data));
        let fitted = Self::fit_for(&rows.table, &data.table, settings, run);
        let (calibrator, mut intake) = fitted.map_err(|error| source.blame(rows, error))?;
        intake.sampled_from = rows.indices.as_ref().map(|_| source.rows());
        let sculpting = calibrator.sculpting(&data.table, run).map_err(|error| input.blame(&data, error))?;
        Ok((
            calibrator,
            CalibratorSummary { version: env!("CARGO_PKG_VERSION"), seed: run.seed(), intake, sculpting },
        ))
    }

    fn fit_for(
        table: &RecordBatch,
        data: &RecordBatch,
        settings: &CalibratorSettings,
        run: &Run,
    ) -> Result<(Self, Intake)> {
        if !settings.roles.features.is_empty() {
            fail!(Setting, "a calibration has no --features; name its column with --score");
        }
        numbers(table, &settings.score)?;
        if matching_names(table, &settings.roles.known)?.iter().any(|name| alike(name, &settings.score)) {
            fail!(Setting, "'{}' is the score, so it cannot be a known factor too", settings.score);
        }
        let [own, carried] = [table, data].map(|part| settings.roles_in(part, [table, data]));
        let Prepared { mut columns, mut rows, mut intake, .. } =
            Prepared::new(table, &Roles { keep: Vec::new(), ..own }, run)?;
        columns.known.limit_normal_scores();
        columns.carry(data, &carried, &Roles { keep: Vec::new(), ..carried.clone() }.assign(data)?)?;
        let (scores, finds) = (settings.scores(table, &columns)?, settings.finds(table)?);
        let reason = |row: usize| {
            let missing = scores[row].is_nan().then(|| format!("{} is missing", settings.score));
            missing.or(finds[row].then(|| "marked as a find".to_owned()))
        };
        rows.reasons = (0..table.num_rows()).map(reason).collect();
        intake.set_aside = SetAside::of(&rows);
        let (background, known, rng) =
            (rows.counting(&rows.usable()?), &columns.known, &mut run.rng(random::CALIBRATION_SAMPLE));
        let ranked = sorted(background.iter().map(|&row| scores[row]));
        let most_tied = ranked.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0);
        let ranked = (most_tied > (ranked.len() / TIED_ROWS).max(2)).then_some(ranked);
        let (scores, codes) = (untied(ranked.as_deref(), &scores, 0, run.seed()), known.read(table)?);
        let of = |rows: &[usize]| rows.iter().map(|&row| scores[row]).collect();

        let mut drawn = rows.drawn(&background, rng)?;
        rand::seq::SliceRandom::shuffle(&mut drawn[..], rng);
        let (drawn, with_unknowns) = known.with_unknowns(&codes, &drawn, rng);
        let lesson = Lesson {
            scores: of(&drawn),
            context: known.context(&with_unknowns)?,
            trained_on: false,
            is_trimmable: vec![false; drawn.len()],
        };
        let lessons = Vec::from_iter((!known.factors.is_empty()).then_some(lesson));
        let reference = Reference {
            scores: of(&background),
            context: known.context(&take_rows(&codes, &background))?,
            weights: background.iter().map(|&row| rows.weight(row)).collect(),
        };
        let calibration = Calibration::fit(
            &lessons,
            &[reference],
            UpperTail::Learned,
            &run.stage(random::CALIBRATION, "calibration"),
        )?;
        Ok((Self { seed: run.seed(), columns, settings: settings.clone(), ranked, calibration }, intake))
    }

    /// The columns that it reads.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// The score as it was, and its `p_value`, for each row of a table that starts at `first_row` of a longer one.
    pub fn p_values(&self, table: &RecordBatch, first_row: usize) -> Result<RecordBatch> {
        let (name, known) = (&self.settings.score, &self.columns.known);
        in_pieces(&self.columns.numbered(table, first_row..)?, CHUNK, |start, table| {
            let scores = untied(
                self.ranked.as_deref(),
                &self.settings.scores(table, &self.columns)?,
                first_row + start,
                self.seed,
            );
            let codes = known.read(table)?;
            let normalized_scores = self.calibration.normalize_scores(&scores, &known.context(&codes)?)?;
            let mut p_values = self.calibration.compute_p_values(&normalized_scores, false);
            let reasons = known.explain_out_of_domain(&codes).into_iter().zip(&mut p_values).map(
                |(reason, p_value)| {
                    let reason = reason.or_else(|| p_value.is_nan().then(|| format!("{name} is missing")))?;
                    *p_value = f64::NAN;
                    Some(reason)
                },
            );
            let reasons: StringArray = reasons.collect();
            let score = named(name, table.column(find(table, name)?).clone());
            self.columns.table(
                Some(table),
                vec![score, named("p_value", doubles(p_values)), named("reason", Arc::new(reasons))],
            )
        })
    }

    /// What cuts on the p-value, and on the score, do to each known factor's spectrum in a table's background. The
    /// table's rows count by the weight column, if it has that.
    pub fn sculpting(&self, table: &RecordBatch, run: &Run) -> Result<Sculpting> {
        let (p_values, finds) = (numbers(&self.p_values(table, 0)?, "p_value")?, self.settings.finds(table)?);
        let weight = self.settings.roles.weight.as_ref().filter(|name| find(table, name).is_ok());
        let (weights, scores) = (
            weight.map(|name| signed_weights(table, name)).transpose()?,
            self.settings.scores(table, &self.columns)?,
        );
        let rows: Vec<_> =
            (0..table.num_rows()).filter(|&row| !finds[row] && !p_values[row].is_nan()).collect();
        let scored = rows.iter().map(|&row| Scored {
            score: scores[row],
            p_value: p_values[row],
            weight: weights.as_ref().map_or(1., |weights| weights[row]),
        });
        let codes = take_rows(&self.columns.known.read(table)?, &rows);
        Ok(Sculpting::new(&self.columns.known, &codes, &Vec::from_iter(scored), run))
    }
}
