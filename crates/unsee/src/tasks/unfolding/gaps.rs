//! What a draw leaves empty: some of its cells, such as a third jet's, or all of a fake's truth.

use candle_core::Tensor;
use faer::Mat;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::columns::{Columns, MIN_ROWS};
use crate::discrete::{Discrete, DiscreteShape, one_hot};
use crate::matrix::{from_tensor, repeat_rows};
use crate::nn::{Examples, Schedule};
use crate::run::random;
use crate::tasks::intake::Prepared;
use crate::{Result, Rng, Run};

/// Learns `state` of a row and a column, which has so many `counts` of values, from what is given of the row.
fn learn(
    data: &Prepared,
    (counts, state): (Vec<usize>, impl Fn(usize, usize) -> usize),
    parts: [&[usize]; 2],
    schedule: Schedule,
    run: &Run,
) -> Result<Discrete> {
    let (known, rng) = (&data.columns.known, &mut run.rng(random::ROWS));
    let [training, validation] = parts.map(|rows| {
        let rows = data.rows.drawn(rows, rng)?;
        let states = Mat::from_fn(rows.len(), counts.len(), |i, j| state(rows[i], j) as f64);
        let context = known.context(&data.codes_without_gaps(&rows))?;
        Ok::<_, crate::Error>(Tensor::cat(&[context, one_hot(&states, &counts)?], 1)?)
    });
    let examples = Examples { training: training?, validation: validation? };
    let shape = DiscreteShape { counts, context: known.width(), hidden: 64 };
    Ok(Discrete::fit(shape, &examples, schedule, run)?.0)
}

/// The probability of each pattern of gaps on one side, given the other.
#[derive(Serialize, Deserialize)]
pub(super) struct Patterns(Discrete);

impl Patterns {
    /// There are none if no column has common gaps.
    pub fn fit(data: &Prepared, parts: [&[usize]; 2], schedule: Schedule, run: &Run) -> Result<Option<Self>> {
        let flags = data.columns.gap_flags();
        let counts = flags.iter().map(|(_, own)| own.len() + 1).collect();
        let state = |row: usize, j: usize| {
            flags[j].1.clone().position(|flag| data.rows.known[(row, flag)] == 1.).map_or(0, |kind| kind + 1)
        };
        (!flags.is_empty()).then(|| learn(data, (counts, state), parts, schedule, run).map(Self)).transpose()
    }

    /// Draws the gaps of each row, and flags them in its codes. Gives their rows and columns.
    pub fn draw(
        &self,
        columns: &Columns,
        codes: &mut Mat<f64>,
        rng: &mut Rng,
    ) -> Result<Vec<(usize, usize)>> {
        let (states, flags) = (self.0.sample(&columns.known.context(codes)?, rng)?, columns.gap_flags());
        let (width, mut gaps) = (columns.features().count(), Vec::new());
        for (row, states) in states.row_iter().enumerate() {
            // A draw is of a side that is there, so it keeps a cell.
            let empty = flags.iter().zip(states.iter()).filter(|(_, state)| **state > 0.).take(width - 1);
            for ((column, flags), &state) in empty {
                codes[(row, flags.start + state as usize - 1)] = 1.;
                gaps.push((row, *column));
            }
        }
        Ok(gaps)
    }
}

/// The probability that an observed row has no truth.
#[derive(Serialize, Deserialize)]
pub(super) struct Fakes(Discrete);

impl Fakes {
    /// Takes rows in random order. There are none if too few of them are fakes to learn from.
    pub fn fit(ways: &[Prepared; 2], rows: &[usize], schedule: Schedule, run: &Run) -> Result<Option<Self>> {
        let lacks = |way: usize, row: usize| ways[way].rows.features.row(row).iter().all(|x| x.is_nan());
        let observed: Vec<_> = rows.iter().copied().filter(|&row| !lacks(1, row)).collect();
        let are_common = observed.iter().filter(|&&row| lacks(0, row)).count() >= MIN_ROWS;
        let (stopping, training) = observed.split_at(observed.len().div_ceil(10).min(4096));
        let states = (vec![2], |row, _| lacks(0, row).into());
        are_common.then(|| learn(&ways[0], states, [training, stopping], schedule, run).map(Self)).transpose()
    }

    /// Empties that share of each row's draws, which lie one under the other.
    pub fn apply(&self, context: &Tensor, draws: &mut Mat<f64>, rng: &mut Rng) -> Result<()> {
        let rows = context.dim(0)?;
        let is_fake = repeat_rows(&one_hot(&faer::mat![[1.]], &[2])?, rows)?;
        let chances = from_tensor(&self.0.log_probability(&Tensor::cat(&[context, &is_fake], 1)?)?)?;
        let each = draws.nrows() / rows;
        for (row, log_chance) in chances.col(0).iter().enumerate() {
            let count = (log_chance.exp() * each as f64 + rng.random::<f64>()) as usize;
            draws.subrows_mut(row * each, count.min(each)).fill(f64::NAN);
        }
        Ok(())
    }
}
