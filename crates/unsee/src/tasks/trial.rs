//! Judging the score and the baselines by a truth column, on a bounded sample of the rows.

use arrow::array::RecordBatch;
use faer::Mat;
use rand::RngExt;
use rand_distr::Exp1;

use super::scored_rows::{read_truth, strangest_first};
use super::{Comparison, Ranking};
use crate::columns::{Columns, Rows, numbers, signed_weights};
use crate::coordinates::Encoding;
use crate::matrix::{row_hashes, take_rows};
use crate::run::random;
use crate::stats::{Reservoir, Roc, isolation, mahalanobis, neighbours};
use crate::{Result, Rng, Run};

/// The most marked rows, and unmarked rows, that are judged; and the most numbers in them.
const JUDGED: [usize; 2] = [100_000, 8 << 20];
/// The same for the rows that the baselines are fitted to.
const REFERENCE: [usize; 2] = [20_000, 4 << 20];
/// Where those are the judged rows too, the baselines are cross-fitted in this many folds.
const FOLDS: u64 = 5;
/// The background rows that a cut must keep for its SIC to count, which is a 20% error.
const SIC_FLOOR: usize = 25;

/// The columns that a ranking is judged by.
#[derive(Clone, Copy, Debug)]
pub struct Marks<'a> {
    /// True/false or 1/0, for the real finds.
    pub truth: &'a str,
    /// How much each row counts. It may be negative.
    pub weight: Option<&'a str>,
}

pub(super) struct Trial<'a> {
    columns: &'a Columns,
    marks: Marks<'a>,
    /// The unmarked rows, and the marked ones.
    judged: [Reservoir<Case>; 2],
    reference: Reservoir<Vec<f64>>,
    rng: Rng,
}

struct Case {
    features: Vec<f64>,
    weight: f64,
    /// Its p-value and its score.
    result: [f64; 2],
}

impl<'a> Trial<'a> {
    pub fn new(columns: &'a Columns, marks: Marks<'a>, run: &Run) -> Self {
        let width: usize = columns.levels().iter().map(|levels| levels.unwrap_or(1)).sum();
        let size = |[rows, numbers]: [usize; 2]| rows.min(numbers / width.max(1)).max(100);
        let judged = [(); 2].map(|()| Reservoir::new(size(JUDGED)));
        Self {
            columns,
            marks,
            judged,
            reference: Reservoir::new(size(REFERENCE)),
            rng: run.rng(random::BASELINES),
        }
    }

    /// Takes in a table, or a batch of one: rows to judge with their p-values and scores, and rows that the
    /// baselines may be fitted to.
    pub fn add(
        &mut self,
        table: &RecordBatch,
        rows: &Rows,
        judged: impl Iterator<Item = (usize, [f64; 2])>,
        reference: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let marks = read_truth(table, self.marks.truth)?;
        let weights = self.marks.weight.map(|name| signed_weights(table, name)).transpose()?;
        let weight = |row: usize| weights.as_ref().map_or(1., |weights| weights[row]);
        let features = |row: usize| rows.features.row(row).iter().copied().collect();
        for (row, result) in judged {
            if !marks[row].is_nan() && weight(row) != 0. && result.iter().all(|value| value.is_finite()) {
                let case = || Case { features: features(row), weight: weight(row), result };
                self.judged[marks[row] as usize].offer(self.rng.random(), case);
            }
        }
        for row in reference.filter(|&row| rows.reasons[row].is_none() && weight(row) > 0.) {
            self.reference.offer(self.rng.sample::<f64, _>(Exp1) / weight(row), || features(row));
        }
        Ok(())
    }

    /// As [`add`](Self::add), for a batch and its table of scores.
    pub fn add_scored(&mut self, table: &RecordBatch, scores: &RecordBatch) -> Result<()> {
        let results =
            numbers(scores, "p_value")?.into_iter().zip(numbers(scores, "score")?).map(<[f64; 2]>::from);
        self.add(table, &self.columns.read(table)?, results.enumerate(), 0..table.num_rows())
    }

    /// Nothing, unless both marked and unmarked rows count. `cross_fitted` says that the judged rows may be
    /// among the reference.
    pub fn finish(self, cross_fitted: bool, run: &Run) -> Option<Comparison> {
        let truth = self.marks.truth;
        self.compare(cross_fitted).or_else(|| {
            let rows = if cross_fitted { "scored" } else { "held-out" };
            run.note(&format!(
                "nothing to compare: '{truth}' must mark some of the {rows} rows, and not all"
            ));
            None
        })
    }

    fn compare(self, cross_fitted: bool) -> Option<Comparison> {
        let Self { columns, marks, judged, reference, mut rng } = self;
        let offered = judged.each_ref().map(|class| class.offered);
        let (classes, reference) = (judged.map(Reservoir::finish), reference.finish());
        let cases: Vec<_> = classes.iter().flatten().collect();
        // A sampled row stands for several, and the rows have a mean weight of 1.
        let is_marked = |i: usize| i >= classes[0].len();
        let factor = |class: usize| offered[class] as f64 / classes[class].len() as f64;
        let mut weights: Vec<_> =
            (0..cases.len()).map(|i| cases[i].weight * factor(is_marked(i).into())).collect();
        let unit = weights.iter().sum::<f64>().abs() / (offered[0] + offered[1]) as f64;
        weights.iter_mut().for_each(|weight| *weight /= unit);
        let k = weights[classes[0].len()..].iter().sum::<f64>().round().max(1.);
        let ranking = |method: &'static str, scores: Vec<f64>| {
            let roc =
                Roc::new(scores.into_iter().enumerate().map(|(i, score)| (score, is_marked(i), weights[i])))?;
            let best = roc.max_sic(SIC_FLOOR);
            Some(Ranking {
                method,
                auroc: roc.auroc(),
                average_precision: roc.average_precision(),
                recall_at_k: roc.recall_at(k),
                r50: roc.rejection_at(0.5),
                max_sic: best.map(|cut| cut.sic()),
                background_at_max_sic: best.map(|cut| cut.background_rows),
            })
        };

        let mut order: Vec<_> = cases.iter().map(|case| case.result).collect();
        order.sort_by(|&a, &b| strangest_first(a, b));
        let rank = |case: &&Case| {
            -(order.partition_point(|&other| strangest_first(other, case.result).is_lt()) as f64)
        };
        let mut rankings = vec![ranking("unsee", cases.iter().map(rank).collect())?];
        if columns.known().next().is_some() {
            rankings
                .extend(ranking("unsee, by score alone", cases.iter().map(|case| case.result[1]).collect()));
        }
        let width = columns.levels().len();
        let x = [
            Mat::from_fn(reference.len(), width, |i, j| reference[i][j]),
            Mat::from_fn(cases.len(), width, |i, j| cases[i].features[j]),
        ];
        let scores = ["Mahalanobis", "kNN", "isolation forest"].into_iter().zip(baselines(
            columns,
            &x,
            cross_fitted,
            &mut rng,
        ));
        rankings.extend(scores.filter_map(|(method, scores)| ranking(method, scores)));
        Some(Comparison {
            column: marks.truth.to_owned(),
            rows: offered[0] + offered[1],
            marked: offered[1],
            judged: cases.len(),
            reference_rows: reference.len(),
            cross_fitted,
            k: k as usize,
            sic_floor: SIC_FLOOR,
            rankings,
        })
    }
}

/// Each baseline's scores of the judged rows, with NaN where there is nothing to fit it to.
fn baselines(columns: &Columns, x: &[Mat<f64>; 2], cross_fitted: bool, rng: &mut Rng) -> [Vec<f64>; 3] {
    let mut scores = [(); 3].map(|()| vec![f64::NAN; x[1].nrows()]);
    if x[0].nrows() == 0 {
        return scores;
    }
    let encoding = Encoding::fit(&x[0], &columns.levels(), columns.known.flags > 0, rng);
    let points = x.each_ref().map(|x| encoding.points(x));
    // Going by the hash keeps the copies of a row in one fold.
    let hashes = x.each_ref().map(|x| row_hashes(x, &(0..x.nrows()).collect::<Vec<_>>()));
    let folds = if cross_fitted { FOLDS } else { 1 };
    for fold in 0..folds {
        let others: Vec<_> =
            (0..x[0].nrows()).filter(|&row| !cross_fitted || hashes[0][row] % folds != fold).collect();
        let own: Vec<_> = (0..x[1].nrows()).filter(|&row| hashes[1][row] % folds == fold).collect();
        if others.is_empty() || own.is_empty() || encoding.width() == 0 {
            continue;
        }
        let (reference, rows) = (take_rows(&points[0], &others), take_rows(&points[1], &own));
        let found = [
            mahalanobis(&reference, &rows),
            neighbours(&reference, &rows),
            isolation(&reference, &rows, rng),
        ];
        for (scores, found) in scores.iter_mut().zip(found) {
            own.iter().zip(found).for_each(|(&row, score)| scores[row] = score);
        }
    }
    scores
}
