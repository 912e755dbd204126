//! Ranking all rows anew, from the labels of a few.
//!
//! A Gaussian process learns the labels. It expects more of a row with a small p-value, and takes two rows as alike if
//! they depart from the mean in the same direction, or have similar known factors.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray, UInt64Array};
use candle_core::Tensor;
use faer::prelude::Solve;
use faer::{Mat, Side};
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};
use unsee_kernels::{Dense, Formula, Graph, Network, formula};

use super::exploration::{self, CANDIDATES, Exploration};
use super::labels::{WORDS, read_labels};
use super::picker::pick;
use super::scored_rows::strangest_first;
use super::{Eraser, Input, Model, Removal, Shard, map_input};
use crate::columns::{alike_any, assemble, doubles, fields_of, find, in_pieces, labels, named, numbers};
use crate::error::fail;
use crate::matrix::{beside, from_tensor, map_columns, on_sphere, to_tensor};
use crate::run::random;
use crate::stats::range;
use crate::{Result, Run};

/// What a row's label is expected to be, for each standard deviation by which its p-value is small.
const TRUST: f64 = 0.05;
/// The variances of a label, beside 1 for what its direction decides: by chance, of their mean, and by the factors.
const NOISE: f64 = 1.;
const LEVEL: f64 = 0.3;
const FACTORS: f64 = 0.01;
const PIECE_ROWS: usize = 512;
const CHECKED_ROWS: usize = 8;
const RESIDUAL: &str = "residual_0";

/// All rows, in the order that some labels suggest.
pub struct Reranking {
    /// For each row, after its id and kept columns: its `rank` from 1, its `interest`, its `p_value` and its `label`.
    /// Rows that are labelled interesting rank first, and those labelled ordinary last.
    pub table: RecordBatch,
    /// The rows that have a rank and no label, the most promising first.
    pub unlabelled: Vec<usize>,
    /// The labelled rows, and whether each is interesting.
    pub labelled: Vec<(usize, bool)>,
}

/// Where some rows lie: their directions, and their known factors.
fn places(eraser: &Eraser, table: &RecordBatch) -> Result<[Tensor; 2]> {
    let (rows, known) = (eraser.columns().read(table)?, &eraser.columns().known);
    // Half-way between the features' own scales and whitening, so that neither the large axes nor the small ones rule.
    let scales: Vec<_> = eraser.directions.variances().iter().map(|variance| variance.powf(0.25)).collect();
    let [leading, rest] = eraser.directions.split(&rows.features);
    let white = beside(leading.as_ref(), rest.as_ref());
    let scaled = map_columns(white.as_ref(), &scales, |scale, value| value * (scale / scales[0]));
    let context = (known.context(&rows.known)? / (known.factors.len().max(1) as f64).sqrt())?;
    Ok([to_tensor(on_sphere(scaled).as_ref())?, context])
}

formula!(Alike: 1 -> 1 = |cosine| [(cosine + -1.).exp()]);

/// The process's mean given the labels, as a network of a row's places.
struct Learned {
    network: Network,
    weights: Tensor,
}

impl Learned {
    /// Takes the places of the labelled rows, and how far each label is from what was expected.
    fn new(examples: &[Tensor; 2], surprises: Mat<f64>) -> Result<Self> {
        let (directions, factors, count) =
            (from_tensor(&examples[0])?, from_tensor(&examples[1])?, surprises.nrows());
        let (cosines, overlaps) = (&directions * directions.transpose(), &factors * factors.transpose());
        let covariance = Mat::from_fn(count, count, |i, j| {
            Alike.eval([cosines[(i, j)]])[0] + LEVEL + FACTORS * overlaps[(i, j)] + NOISE * f64::from(i == j)
        });
        let shares = covariance.lblt(Side::Lower).solve(surprises);
        let (mut graph, [direction, known]) = Graph::new([directions.ncols(), factors.ncols()]);
        let first = Dense { offset: 0, inputs: directions.ncols(), outputs: count };
        let cosines = if count > 0 { graph.dense(first, direction) } else { direction.part(0..0) };
        let [alike] = graph.map(Alike, [cosines]);
        let both = graph.concat(&[alike, known]);
        let mean = graph.dense(Dense { offset: first.weights(), inputs: both.width(), outputs: 1 }, both);
        let slopes = factors.transpose() * &shares * FACTORS;
        let weights = [
            Vec::from_iter(directions.row_iter().flat_map(|row| row.iter().copied())),
            vec![0.; count],
            [shares.col_as_slice(0), slopes.col_as_slice(0), &[LEVEL * shares.sum()]].concat(),
        ];
        let weights = Tensor::from_iter(
            weights.concat().into_iter().map(|weight| weight as f32),
            examples[0].device(),
        )?;
        Ok(Self { network: graph.finish(mean), weights })
    }

    fn at(&self, places: &[Tensor; 2]) -> Result<Mat<f64>> {
        from_tensor(&self.network.apply(&self.weights, &Tensor::cat(places, 1)?)?)
    }
}

/// Ranks the rows of `input`, given the `model`, the `scores` and the `residuals` that [`discover`](super::discover) made of it, and a
/// table of `labels`.
pub fn rerank(
    model: &Model,
    input: &Input,
    [scores, residuals]: [&Input; 2],
    labels: &Input,
    run: &Run,
) -> Result<Reranking> {
    let (eraser, columns) = (model.eraser()?, model.eraser()?.columns());
    let scores = &scores.read(alike_any(columns.carried().chain(["p_value", "score", "reason"])))?;
    if [scores.num_rows(), residuals.rows()] != [input.rows(); 2] {
        let (path, rows) = (input.path().display(), input.rows());
        fail!(
            Table,
            "{path} has {rows} rows, and the scores {}; give the table that `discover` was given",
            scores.num_rows()
        );
    }
    let p_values = numbers(scores, "p_value")?;
    let ranks: Vec<_> = p_values.iter().copied().zip(numbers(scores, "score")?).map(<[_; 2]>::from).collect();
    let mut labelled = read_labels(&labels.read_all()?, scores, columns.id(), run)
        .map_err(|error| error.in_file(labels.path()))?;
    labelled.retain(|&(row, _)| !ranks[row][0].is_nan());
    let least = range(&p_values).map_or(1., |[least, _]| least);
    let expected = |row: usize| match ranks[row][0] {
        p if p > 0. => -TRUST * Normal::standard().inverse_cdf((p - least / 2.).clamp(1e-300, 1. - 1e-9)),
        _ => f64::NAN,
    };

    let examples =
        places(eraser, &input.rows_at(&Vec::from_iter(labelled.iter().map(|&(row, _)| row)), true, run)?)?;
    let surprises =
        Mat::from_fn(labelled.len(), 1, |i, _| f64::from(labelled[i].1) - expected(labelled[i].0));
    let learned = Learned::new(&examples, surprises)?;
    let stored = numbers(&residuals.read(|name| name == RESIDUAL)?, RESIDUAL)?;
    let judge = |first: usize, batch: &RecordBatch| {
        let is_at_an_end = first == 0 || first + batch.num_rows() == stored.len();
        check_rows(eraser, batch, (&scores.slice(first, batch.num_rows()), &stored[first..]), is_at_an_end)?;
        in_pieces(batch, PIECE_ROWS, |start, piece| {
            let learned = learned.at(&places(eraser, piece)?)?;
            let interest = (0..piece.num_rows()).map(|row| expected(first + start + row) + learned[(row, 0)]);
            assemble(vec![named("interest", doubles(interest))])
        })
    };
    let batches = map_input(input, Shard::ALL, Some(columns), judge, &run.stage(random::ROWS, "rows"))?;
    let interest =
        batches.iter().map(|batch| numbers(batch, "interest")).collect::<Result<Vec<_>>>()?.concat();
    Reranking::new(scores, &ranks, interest, labelled, eraser)
}

/// Whether a batch has the rows of these scores and residuals, by all its ids and, at the ends of the table, by
/// the residuals of a few rows.
fn check_rows(
    eraser: &Eraser,
    batch: &RecordBatch,
    (scores, residuals): (&RecordBatch, &[f64]),
    is_at_an_end: bool,
) -> Result<()> {
    let ids = eraser.columns().id().and_then(|id| Some((id, find(batch, id).ok()?, find(scores, id).ok()?)));
    let has_other_ids = match ids {
        Some((id, own, theirs)) => {
            batch.column(own) != scores.column(theirs) && labels(batch, id)? != labels(scores, id)?
        }
        None => false,
    };
    let some = (0..batch.num_rows()).step_by(batch.num_rows().div_ceil(CHECKED_ROWS).max(1));
    let some = Vec::from_iter(some.filter(|_| is_at_an_end));
    let found = numbers(&eraser.residual(&pick(batch, 0, &some)?, Removal::default())?, RESIDUAL)?;
    // The residual of a posterior has noise that follows from the last bits of its latent, which processors round apart.
    let off = some.iter().zip(found).filter(|&(&row, found)| (found - residuals[row]).abs() > 0.05).count();
    if has_other_ids || (2 * off > some.len() && !eraser.takes_posteriors) {
        fail!(
            Table,
            "these are not the rows that `discover` scored; give the table that it was given, in its order"
        );
    }
    Ok(())
}

impl Reranking {
    fn new(
        scores: &RecordBatch,
        ranks: &[[f64; 2]],
        interest: Vec<f64>,
        labelled: Vec<(usize, bool)>,
        eraser: &Eraser,
    ) -> Result<Self> {
        let mut marks = vec![None; interest.len()];
        labelled.iter().for_each(|&(row, mark)| marks[row] = Some(mark));
        let group = |row: usize| marks[row].map_or(1u8, |mark| if mark { 0 } else { 2 });
        let ranked = (0..interest.len()).filter(|&row| !interest[row].is_nan());
        let mut keyed: Vec<_> = ranked.map(|row| (group(row), interest[row], row)).collect();
        keyed.par_sort_unstable_by(|a, b| {
            let in_a_tie = || strangest_first(ranks[a.2], ranks[b.2]).then(a.2.cmp(&b.2));
            a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)).then_with(in_a_tie)
        });
        let mut order: Vec<_> = keyed.into_iter().map(|(.., row)| row).collect();
        let mut places = vec![None; interest.len()];
        order.iter().zip(1..).for_each(|(&row, place)| places[row] = Some(place));
        let words: StringArray =
            marks.iter().map(|mark| mark.map(|mark| WORDS[usize::from(mark)][0])).collect();
        let kept =
            |name: &'static str| fields_of(scores).into_iter().filter(move |(field, _)| field.name() == name);
        let mut columns =
            vec![named("rank", Arc::new(UInt64Array::from(places))), named("interest", doubles(interest))];
        columns.extend(kept("p_value").chain([named("label", Arc::new(words))]).chain(kept("reason")));
        order.retain(|&row| marks[row].is_none());
        Ok(Self { table: eraser.columns().table(Some(scores), columns)?, unlabelled: order, labelled })
    }

    /// What a report shows of the next rows to look at. It takes the `residuals` of `discover` too.
    pub fn explore(
        &self,
        model: &Model,
        input: &Input,
        [scores, residuals]: [&Input; 2],
        run: &Run,
    ) -> Result<Exploration> {
        let candidates = &self.unlabelled[..self.unlabelled.len().min(CANDIDATES)];
        let labelled = self.labelled.iter().map(|&(row, _)| row);
        let rows = exploration::with_rows(
            exploration::sample(input, model.eraser()?, run),
            candidates.iter().copied().chain(labelled),
        );
        let [scores, residuals] = [scores, residuals].map(|results| results.rows_at(&rows, false, run));
        let shown = exploration::Shown {
            rows,
            candidates,
            labelled: &self.labelled,
            scores: scores?,
            residuals: residuals?,
        };
        Exploration::new(input, (model.eraser()?, model.density()?), &shown, run)
    }
}
