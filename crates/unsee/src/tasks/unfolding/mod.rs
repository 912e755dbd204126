//! The unfolder: a stochastic map from what is observed to the truth behind it, and back.

mod bridge;
mod closure;
mod cloud;
mod events;
mod findings;
mod fit;
mod gaps;
mod prior;
mod reach;
mod reference;
mod sides;
mod spectra;
mod spectrum;

use std::sync::Arc;

use arrow::array::{FixedSizeListArray, RecordBatch, StringArray};
use arrow::datatypes::Field;
use faer::Mat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::bridge::Bridge;
pub use self::findings::{Closure, Match, Ranks, UnfolderSummary};
pub use self::fit::{UnfolderSettings, Unfolding};
use self::gaps::{Fakes, Patterns};
pub use self::prior::Prior;
use self::reference::Reference;
pub use self::spectra::SpectraSettings;
pub use self::spectrum::{Agreement, Estimate, Spectra, Spectrum};
use super::likelihood::Likelihood;
use crate::columns::{Columns, in_pieces, named};
use crate::error::fail;
use crate::matrix::take_rows;
use crate::run::random;
use crate::{Result, Rng, Run};

const MOST_DRAWS: usize = 10_000;
/// About how many draws share a random stream, and how many numbers are drawn before they are written.
const BLOCK_DRAWS: usize = 1024;
const PIECE_NUMBERS: usize = 1 << 18;
/// Under a prior of the data's own, each draw is picked from this many, and a row has at least so many to pick from.
const CANDIDATES: [usize; 2] = [4, 32];
/// How the reason ends for a row that is unlike any simulated one.
const UNSIMULATED: &str = "the simulation";

/// Draws the truth behind each observed row, and what would be observed of each true one.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unfolder {
    seed: u64,
    /// For each [`Way`], what is drawn as the features, and what is given as the known factors.
    columns: [Columns; 2],
    map: Map,
    /// There is none without pairs.
    reference: Option<Reference>,
    fakes: Option<Fakes>,
    /// The simulation's column of weights, which counts in any data that have it too.
    weight: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Map {
    /// One for each [`Way`].
    Conditional(Box<[(Likelihood, Option<Patterns>); 2]>),
    Funnel(Box<Bridge>),
}

/// A direction of an [`Unfolder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// From what is observed to the truth.
    Unfold,
    /// From the truth to what is observed.
    Fold,
}

/// What to draw for each row.
#[derive(Clone, Copy, Debug)]
pub struct Draws<'a> {
    /// How many. With more than one, each column holds a list of them.
    pub count: usize,
    /// Where the table starts in a longer one. A row's draws depend on its place there, and not on its neighbours.
    pub first_row: usize,
    /// When unfolding, the prior from [`Unfolder::spectra`] instead of the simulation's.
    pub prior: Option<&'a Prior>,
}

impl Draws<'_> {
    /// So many for each row of a whole table, under the simulation's prior.
    pub fn of(count: usize) -> Self {
        Self { count, first_row: 0, prior: None }
    }
}

/// What is given of some rows.
struct Given {
    codes: Mat<f64>,
    /// Why nothing can be drawn for a row.
    reasons: Vec<Option<String>>,
}

impl Given {
    fn take(&self, rows: &[usize]) -> Self {
        Self {
            codes: take_rows(&self.codes, rows),
            reasons: rows.iter().map(|&row| self.reasons[row].clone()).collect(),
        }
    }
}

/// Whether a row holds no number at all.
fn is_empty(values: &Mat<f64>, row: usize) -> bool {
    values.row(row).iter().all(|value| value.is_nan())
}

impl Unfolder {
    /// The columns of one way: its features are drawn, and its known factors are read.
    pub fn columns(&self, way: Way) -> &Columns {
        &self.columns[way as usize]
    }

    /// Draws from the posterior of each row's truth.
    pub fn unfold(&self, table: &RecordBatch, draws: Draws, run: &Run) -> Result<RecordBatch> {
        self.apply(Way::Unfold, table, draws, run)
    }

    /// Draws what would be observed of each true row, given that it is observed at all.
    pub fn fold(&self, table: &RecordBatch, draws: Draws, run: &Run) -> Result<RecordBatch> {
        self.apply(Way::Fold, table, Draws { prior: None, ..draws }, run)
    }

    fn apply(&self, way: Way, table: &RecordBatch, draws: Draws, run: &Run) -> Result<RecordBatch> {
        let (columns, Draws { count, first_row, .. }) = (self.columns(way), draws);
        if !(1..=MOST_DRAWS).contains(&count) {
            fail!(Setting, "a row takes 1 to {MOST_DRAWS} draws");
        }
        if draws.prior.is_some_and(|prior| prior.targets() != columns.features().count()) {
            fail!(Setting, "this prior is of another unfolder's targets");
        }
        let each = PIECE_NUMBERS.div_ceil(count * columns.features().count());
        in_pieces(&columns.numbered(table, first_row..)?, each, |start, table| {
            let mut given = self.given(way, table)?;
            let values = self.drawn(way, &given, Draws { first_row: first_row + start, ..draws }, run)?;
            for (row, reason) in given.reasons.iter_mut().enumerate() {
                if reason.is_none() && is_empty(&values, row * count) {
                    *reason = Some("numerical failure".into());
                }
            }
            let written = columns.write_features(values, &[])?.into_iter().map(|(field, column)| {
                if count == 1 {
                    return Ok((field, column));
                }
                let item = Arc::new(Field::new_list_field(column.data_type().clone(), true));
                let present = given.reasons.iter().map(Option::is_none).collect();
                let lists = FixedSizeListArray::try_new(item, count as i32, column, Some(present))?;
                Ok(named(field.name(), Arc::new(lists)))
            });
            let mut written = written.collect::<Result<Vec<_>>>()?;
            written.push(named("reason", Arc::new(StringArray::from(given.reasons))));
            columns.table(Some(table), written)
        })
    }

    fn given(&self, way: Way, table: &RecordBatch) -> Result<Given> {
        Ok(self.checked(way, self.columns(way).known.read(table)?))
    }

    /// The places among a way's codes of the other side's columns, and of the known factors.
    fn places(&self, way: Way) -> (Vec<usize>, Vec<usize>) {
        let (factors, other) = (&self.columns(way).known.factors, &self.columns[1 - way as usize]);
        (0..factors.len()).partition(|&j| other.features().any(|name| name == factors[j].name))
    }

    /// The simulation says nothing of a row far outside it, or with a gap where it has none.
    fn checked(&self, way: Way, codes: Mat<f64>) -> Given {
        let (factors, (measured, _)) = (&self.columns(way).known.factors, self.places(way));
        let other = &self.columns[1 - way as usize];
        let gapped: Vec<_> = other.gap_flags().iter().filter_map(|&(column, _)| other.name(column)).collect();
        let reason = |row: usize| {
            let gaps = || measured.iter().filter(|&&j| codes[(row, j)].is_nan());
            if gaps().count() == measured.len() {
                return Some(["nothing is observed", "there is no truth"][way as usize].to_owned());
            }
            if let Some(&j) = gaps().find(|&&j| !other.pools_gaps && !gapped.contains(&factors[j].name)) {
                return Some(format!("{} is missing, unlike in {UNSIMULATED}", factors[j].name));
            }
            if let Some(&j) = gaps().next().filter(|_| matches!(self.map, Map::Funnel(_))) {
                return Some(format!("{} is missing", factors[j].name));
            }
            let beyond =
                factors.iter().zip(codes.row(row).iter()).find(|(factor, code)| factor.is_beyond(**code));
            beyond.map(|(factor, _)| format!("{} is far outside {UNSIMULATED}", factor.name))
        };
        Given { reasons: (0..codes.nrows()).map(reason).collect(), codes }
    }

    /// The draws of each row, one under the other. A gap is NaN, and so is all of a row that has a reason, or any
    /// failure.
    fn drawn(&self, way: Way, given: &Given, draws: Draws, run: &Run) -> Result<Mat<f64>> {
        let (Draws { count, first_row, prior }, rows) = (draws, given.codes.nrows());
        let candidates = prior.map_or(count, |_| (CANDIDATES[0] * count).max(CANDIDATES[1]));
        let stream_key = match way {
            Way::Unfold => random::UNFOLD_BLOCK,
            Way::Fold => random::FOLD_BLOCK,
        };
        // Blocks lie at fixed places in the whole table, and one that sticks out of this part is filled up.
        let each = BLOCK_DRAWS.div_ceil(candidates);
        let blocks = first_row / each..if rows == 0 { 0 } else { (first_row + rows).div_ceil(each) };
        let blocks = blocks.into_par_iter().map(|block| {
            let own: Vec<_> =
                (block * each..).take(each).map(|row| row.saturating_sub(first_row).min(rows - 1)).collect();
            let rng = &mut run.indexed_rng(stream_key, block);
            let values = self.generate(way, &take_rows(&given.codes, &own), candidates, rng)?;
            Ok(match prior {
                Some(prior) => {
                    let points = self.columns(way).in_user_units(values.clone());
                    take_rows(&values, &prior.pick(&points, [candidates, count], rng))
                }
                None => values,
            })
        });
        let (blocks, skipped) = (blocks.collect::<Result<Vec<_>>>()?, first_row % each);
        let mut values = Mat::full(rows * count, self.columns(way).features().count(), f64::NAN);
        for row in (0..rows).filter(|&row| given.reasons[row].is_none()) {
            let own = blocks[(skipped + row) / each].subrows((skipped + row) % each * count, count);
            if own.col_iter().all(|column| column.iter().all(|value| !value.is_infinite())) {
                values.subrows_mut(row * count, count).copy_from(own);
            }
        }
        Ok(values)
    }

    /// So many draws for each row of `codes`. A gap is NaN, and a failure is infinite.
    fn generate(&self, way: Way, codes: &Mat<f64>, count: usize, rng: &mut Rng) -> Result<Mat<f64>> {
        let repeated =
            || take_rows(codes, &Vec::from_iter((0..codes.nrows() * count).map(|draw| draw / count)));
        let (columns, mut gaps) = (self.columns(way), Vec::new());
        let mut values = match &self.map {
            Map::Conditional(ways) => match &ways[way as usize] {
                (likelihood, None) => likelihood.sample(&columns.known.context(codes)?, count, rng)?,
                (likelihood, Some(patterns)) => {
                    let mut codes = repeated();
                    gaps = patterns.draw(columns, &mut codes, rng)?;
                    likelihood.sample(&columns.known.context(&codes)?, 1, rng)?
                }
            },
            Map::Funnel(bridge) => bridge.cross(way, &repeated(), rng)?,
        };
        let cells = values.col_iter_mut().flat_map(|column| column.iter_mut());
        cells.filter(|value| value.is_nan()).for_each(|value| *value = f64::INFINITY);
        gaps.into_iter().for_each(|cell| values[cell] = f64::NAN);
        Ok(values)
    }
}
