//! What a table's p-values show: the candidates, the flatness, and the truth.

use arrow::array::{Array, RecordBatch};
use faer::Mat;

use super::drivers::drivers;
use super::scoring::{P_VALUE, SCORE, rank_of};
use super::{Candidate, FlatnessBin, Truth};
use crate::columns::{Columns, FactorKind, Rows, labels, numbers};
use crate::stats::{auc, figure};
use crate::{Error, Result};

pub(super) const CANDIDATES: usize = 100;
/// How many parts a continuous factor's range is checked in, and the most levels of a category.
const RANGES: usize = 5;
const LEVELS: usize = 20;

pub(super) struct ScoredRows<'a> {
    table: &'a RecordBatch,
    columns: &'a Columns,
    rows: &'a Rows,
    values: &'a Mat<f64>,
    p_values: &'a [f64],
    /// The scored rows, strangest first.
    ranking: Vec<usize>,
}

impl<'a> ScoredRows<'a> {
    /// `values` has each row's results, which are NaN for an excluded row.
    pub fn new(table: &'a RecordBatch, columns: &'a Columns, rows: &'a Rows, values: &'a Mat<f64>) -> Self {
        let p_values = values.col_as_slice(P_VALUE);
        let mut ranking: Vec<_> = (0..p_values.len()).filter(|&row| is_scored(values, row)).collect();
        ranking.sort_by(|&a, &b| strangest_first(rank_of(values, a), rank_of(values, b)));
        Self { table, columns, rows, values, p_values, ranking }
    }

    fn top(&self) -> &[usize] {
        &self.ranking[..self.ranking.len().min(CANDIDATES)]
    }

    pub fn candidates(&self) -> Result<Vec<Candidate>> {
        let candidate = |&row: &usize| {
            let cell = |name: &str| {
                let labels = labels(&self.table.slice(row, 1), name)?;
                Ok::<_, Error>(labels.is_valid(0).then(|| labels.value(0).to_owned()))
            };
            let drivers: Vec<_> = drivers(self.values, row)
                .filter_map(|j| self.columns.show(j, self.rows.features[(row, j)]))
                .collect();
            let known = self.columns.known.factors.iter().zip(self.rows.known.row(row).iter());
            let known = known.map(|(factor, &code)| (factor.name.clone(), factor.show(code)));
            Ok(Candidate {
                row,
                id: self.columns.id.as_deref().map(cell).transpose()?.flatten(),
                p_value: self.p_values[row],
                score: self.values[(row, SCORE)],
                values: known.chain(drivers.iter().cloned()).collect(),
                drivers: drivers.into_iter().map(|(name, _)| name).collect(),
            })
        };
        self.top().iter().map(candidate).collect()
    }

    pub fn flatness(&self) -> Vec<FlatnessBin> {
        let mut bins = Vec::new();
        for (factor, codes) in self.columns.known.factors.iter().zip(self.rows.known.col_iter()) {
            // Rows with equal codes go by their place in the table, which says nothing of their p-value.
            let mut rows: Vec<_> =
                self.ranking.iter().copied().filter(|&row| codes[row].is_finite()).collect();
            rows.sort_by(|&a, &b| codes[a].total_cmp(&codes[b]).then(a.cmp(&b)));
            let parts: Vec<_> = match &factor.kind {
                FactorKind::Category(levels) => {
                    let mut parts: Vec<_> = rows.chunk_by(|&a, &b| codes[a] == codes[b]).collect();
                    parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
                    parts
                        .into_iter()
                        .take(LEVELS)
                        .map(|part| (levels.0[codes[part[0]] as usize].clone(), part))
                        .collect()
                }
                FactorKind::Continuous { .. } => {
                    let range = |part: &[usize]| {
                        format!("{} to {}", figure(codes[part[0]]), figure(codes[part[part.len() - 1]]))
                    };
                    rows.chunks(rows.len().div_ceil(RANGES).max(1)).map(|part| (range(part), part)).collect()
                }
            };
            bins.extend(parts.into_iter().map(|(bin, part)| {
                let weight_below = |cut| {
                    part.iter()
                        .filter(|&&row| self.p_values[row] <= cut)
                        .fold(0., |sum, &row| sum + self.rows.weight(row))
                };
                let below = |cut| weight_below(cut) / weight_below(1.).max(f64::MIN_POSITIVE);
                let factor = factor.name.clone();
                FlatnessBin {
                    factor,
                    bin,
                    rows: part.len(),
                    below_10_percent: below(0.1),
                    below_1_percent: below(0.01),
                }
            }));
        }
        bins
    }

    /// Nothing, unless there are both marked and unmarked rows.
    pub fn truth(&self, column: &str, marks: &[f64]) -> Option<Truth> {
        let of = |mark| {
            self.ranking
                .iter()
                .filter(|&&row| marks[row] == mark)
                .map(|&row| -self.p_values[row])
                .collect::<Vec<_>>()
        };
        let (marked, unmarked) = (of(1.), of(0.));
        (!marked.is_empty() && !unmarked.is_empty()).then(|| Truth {
            column: column.to_owned(),
            marked: marked.len(),
            rows: self.ranking.len(),
            in_top_100: self.top().iter().filter(|&&row| marks[row] == 1.).count(),
            auc: auc(&marked, &unmarked),
        })
    }
}

/// Whether all results of `row` are finite.
pub(super) fn is_scored(results: &Mat<f64>, row: usize) -> bool {
    results.row(row).iter().all(|value| value.is_finite())
}

/// The order of two pairs of p-value and score.
pub(super) fn strangest_first(a: [f64; 2], b: [f64; 2]) -> std::cmp::Ordering {
    a[0].total_cmp(&b[0]).then(b[1].total_cmp(&a[1]))
}

/// Keeps the strangest of the candidates so far and of those of a batch that starts at row `first`.
pub(super) fn merge_candidates(all: &mut Vec<Candidate>, of_batch: Vec<Candidate>, first: usize) {
    all.extend(of_batch.into_iter().map(|candidate| Candidate { row: first + candidate.row, ..candidate }));
    all.sort_by(|a, b| strangest_first([a.p_value, a.score], [b.p_value, b.score]));
    all.truncate(CANDIDATES);
}

/// 1 for a real find, 0 for an ordinary row, and NaN where it is not known.
pub(super) fn read_truth(table: &RecordBatch, name: &str) -> Result<Vec<f64>> {
    let misread = |row| Error::Cell {
        row,
        column: name.to_owned(),
        problem: "a truth column holds true/false or 1/0".into(),
    };
    let marks = numbers(table, name).map_err(|error| match error {
        Error::Cell { row, .. } => misread(row),
        other => other,
    })?;
    match marks.iter().position(|&mark| mark != 0. && mark != 1. && !mark.is_nan()) {
        Some(row) => Err(misread(row)),
        None => Ok(marks),
    }
}
