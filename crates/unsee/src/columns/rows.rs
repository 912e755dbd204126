//! A table as numbers.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use faer::Mat;
use rayon::prelude::*;

use super::names::finder;
use super::{Columns, Feature, LOG_VARIANCE, latents};
use crate::Result;
use crate::coordinates::Posteriors;
use crate::error::fail;
use crate::matrix::columns_mut;

/// The fewest usable rows that a model can be fitted to.
pub const MIN_ROWS: usize = 20;

pub(crate) struct Rows {
    /// A column for each element of each feature, in the user's units, with NaN for gaps.
    pub features: Mat<f64>,
    /// The code of each known factor, NaN where it is unknown; then 1 or 0 for each kind of gap.
    pub known: Mat<f64>,
    /// Where the one feature is a VAE's means, and the table has their log-variances: those.
    pub log_variances: Option<Mat<f64>>,
    /// What stood in the gaps of usable rows.
    pub gaps: Vec<GapCell>,
    /// Why a row cannot be used.
    pub reasons: Vec<Option<String>>,
    /// How much each row counts in a fit, never less than zero.
    pub weights: Option<Vec<f64>>,
}

pub(crate) struct GapCell {
    pub row: usize,
    pub column: usize,
    pub value: f64,
}

impl Columns {
    pub(crate) fn read(&self, table: &RecordBatch) -> Result<Rows> {
        let ((features, doubtful), known) = (self.as_they_stand(table)?, self.known.read(table)?);
        let (count, width) = features.shape();
        let reasons = self.known.explain_out_of_domain(&known);
        let log_variances = self.log_variances(table, width)?;
        let mut rows = Rows { features, known, log_variances, gaps: Vec::new(), reasons, weights: None };
        let last_flag = rows.known.ncols().saturating_sub(1);
        let (mut first_flag, mut gap_counts) = (self.known.factors.len(), vec![0; count]);
        for (column, ((feature, index, element), is_doubtful)) in self.elements().zip(doubtful).enumerate() {
            let cells = if is_doubtful { rows.features.col_as_slice_mut(column) } else { &mut [] };
            for (row, cell) in cells.iter_mut().enumerate() {
                let value = *cell;
                *cell = element.quantity.read(value).unwrap_or_else(|gap| {
                    gap_counts[row] += 1;
                    rows.gaps.push(GapCell { row, column, value });
                    match element.flag(gap) {
                        Some(flag) => rows.known[(row, first_flag + flag)] = 1.,
                        None if self.pools_gaps => rows.known[(row, last_flag)] = 1.,
                        None => _ = rows.reasons[row].get_or_insert_with(|| feature.complaint(index, gap)),
                    }
                    f64::NAN
                });
            }
            first_flag += element.gaps.len();
        }
        for row in (0..count).filter(|&row| gap_counts[row] == width && width > 1) {
            rows.reasons[row] = Some("no feature has a value".into());
        }
        rows.gaps.retain(|gap| rows.reasons[gap.row].is_none());
        Ok(rows)
    }

    /// The features' numbers, and whether each column may hold one that models see otherwise.
    fn as_they_stand(&self, table: &RecordBatch) -> Result<(Mat<f64>, Vec<bool>)> {
        let (find, width) = (finder(table), self.features.iter().map(Feature::width).sum());
        let (mut numbers, mut doubtful) = (Mat::zeros(table.num_rows(), width), vec![false; width]);
        let mut columns = columns_mut(&mut numbers);
        let mut rest = (&mut columns[..], &mut doubtful[..]);
        let parts = self.features.iter().flat_map(|feature| {
            Some((
                feature,
                rest.0.split_off_mut(..feature.width())?,
                rest.1.split_off_mut(..feature.width())?,
            ))
        });
        let results = Vec::from_iter(parts).into_par_iter().map(|(feature, columns, doubtful)| {
            feature.read_into(table, &find, columns)?;
            for ((doubt, cells), element) in
                doubtful.iter_mut().zip(columns).zip(feature.elements.iter().cycle())
            {
                *doubt = !element.quantity.leaves_alone(cells);
            }
            Ok(())
        });
        results.collect::<Vec<_>>().into_iter().collect::<Result<()>>()?;
        Ok((numbers, doubtful))
    }

    fn log_variances(&self, table: &RecordBatch, width: usize) -> Result<Option<Mat<f64>>> {
        let [feature] = &self.features[..] else { return Ok(None) };
        let name = format!("{}{LOG_VARIANCE}", feature.name);
        let is_there = table.column_by_name(&name).is_some_and(|column| column.data_type().is_list());
        is_there.then(|| latents(table, &name, width)).transpose()
    }
}

impl Rows {
    pub fn posteriors(&self) -> Option<Posteriors> {
        self.log_variances.as_ref().map(|log_variances| Posteriors::new(&self.features, log_variances))
    }

    /// The rows that can be scored, if enough of them count in a fit.
    pub fn usable(&self) -> Result<Vec<usize>> {
        let usable: Vec<_> = (0..self.reasons.len()).filter(|&row| self.reasons[row].is_none()).collect();
        let count = self.counting(&usable).len();
        if count < MIN_ROWS {
            let cause = match self.set_aside().first() {
                Some((reason, rows)) if usable.len() < MIN_ROWS => {
                    format!("{reason} in {rows}; fill such cells, or leave such columns out of --features")
                }
                _ => "the others have no weight".into(),
            };
            fail!(Table, "a fit needs at least {MIN_ROWS} usable rows, and the table has {count}: {cause}");
        }
        Ok(usable)
    }

    /// Each reason for leaving rows out, with their number, the commonest first.
    pub fn set_aside(&self) -> Vec<(String, usize)> {
        let mut counts = BTreeMap::<_, usize>::new();
        self.reasons.iter().flatten().for_each(|reason| *counts.entry(reason).or_default() += 1);
        let mut counts: Vec<_> = counts.into_iter().map(|(reason, count)| (reason.clone(), count)).collect();
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts
    }
}
