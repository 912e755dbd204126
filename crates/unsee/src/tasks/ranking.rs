//! The rank of every row of a table, and which rows are outliers.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array};
use faer::Mat;
use rayon::prelude::*;

use super::groups::find_groups;
use super::scored_rows::{is_scored, strangest_first};
use super::scoring::{NORMALIZED_SCORE, rank_of};
use super::{Density, Findings, Input};
use crate::columns::{NamedColumns, named};
use crate::{Result, Run};

/// The most feature values of outliers that are held in memory for grouping.
const MAX_GROUPED_VALUES: usize = 1 << 23;

/// Collects the sort keys of a table whose results arrive in batches.
#[derive(Default)]
pub(super) struct RowRanksBuilder {
    /// The p-value and score of each scored row, with its index.
    keys: Vec<([f64; 2], usize)>,
    normalized_scores: Vec<f64>,
    row_count: usize,
}

pub(super) struct RowRanks {
    /// Each row's rank from 1, or 0 if it has no score.
    ranks: Vec<usize>,
    /// The group of each grouped row, by row index.
    group_by_row: HashMap<usize, usize>,
    pub findings: Findings,
}

impl RowRanksBuilder {
    /// Adds the results of the next rows. Those of a row without a score are not finite.
    pub fn add_results(&mut self, results: &Mat<f64>) {
        for row in (0..results.nrows()).filter(|&row| is_scored(results, row)) {
            self.keys.push((rank_of(results, row), self.row_count + row));
            self.normalized_scores.push(results[(row, NORMALIZED_SCORE)]);
        }
        self.row_count += results.nrows();
    }

    /// Ranks the rows, counts the outliers, and reads them from `input` to group them.
    pub fn finish(mut self, input: &Input, density: &Density, run: &Run) -> Result<RowRanks> {
        self.keys.par_sort_unstable_by(|a, b| strangest_first(a.0, b.0).then(a.1.cmp(&b.1)));
        self.normalized_scores.par_sort_unstable_by(f64::total_cmp);
        let mut findings = Findings::from_scores(&self.normalized_scores);
        let grouped_count = findings.outlier_count.min(MAX_GROUPED_VALUES / density.columns().levels().len());
        if grouped_count > 1 {
            let mut outlier_rows = Vec::from_iter(self.keys[..grouped_count].iter().map(|&(_, row)| row));
            outlier_rows.sort_unstable();
            findings.groups = find_groups(density, &input.rows_at(&outlier_rows, true, run)?, &outlier_rows)?;
        }
        let mut ranks = vec![0; self.row_count];
        self.keys.iter().zip(1..).for_each(|(&(_, row), rank)| ranks[row] = rank);
        let groups = findings.groups.iter();
        let group_by_row =
            groups.flat_map(|group| group.members.iter().map(|&row| (row, group.group))).collect();
        Ok(RowRanks { ranks, group_by_row, findings })
    }
}

impl RowRanks {
    /// Returns the columns `rank`, `is_outlier` and `group` for `row_count` rows from the index `row_offset` on.
    pub fn build_columns(&self, row_offset: usize, row_count: usize) -> NamedColumns {
        let rows = || row_offset..row_offset + row_count;
        let ranks = || rows().map(|row| Some(self.ranks[row]).filter(|&rank| rank > 0));
        let is_outlier = ranks().map(|rank| Some(rank? <= self.findings.outlier_count));
        let groups = rows().map(|row| self.group_by_row.get(&row).map(|&group| group as i64));
        let columns: [(_, ArrayRef); _] = [
            ("rank", Arc::new(Int64Array::from_iter(ranks().map(|rank| Some(rank? as i64))))),
            ("is_outlier", Arc::new(BooleanArray::from_iter(is_outlier))),
            ("group", Arc::new(Int64Array::from_iter(groups))),
        ];
        columns.map(|(name, column)| named(name, column)).into()
    }
}
