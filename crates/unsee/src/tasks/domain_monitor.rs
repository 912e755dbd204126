//! Warnings about input that lies outside the domain of a model.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::RecordBatch;

use super::picker::pick;
use crate::columns::{Columns, MIN_SHIFT_ROWS};
use crate::stats::figure;
use crate::{Result, Run};

/// How many evenly spaced rows are checked for shifted columns.
const SAMPLE_ROWS: usize = 256;
/// The most shifted columns that get a warning each.
const MAX_SHIFT_WARNINGS: usize = 8;

/// Observes the batches that go through a model.
pub(super) struct DomainMonitor<'a> {
    columns: &'a Columns,
    row_count: usize,
    /// The file indices of the rows to check for shifted columns, ascending.
    sample_rows: Vec<usize>,
    sample: Vec<RecordBatch>,
    /// By factor name: its domain, and how many rows got no result because of it.
    excluded_counts: BTreeMap<&'a str, ([String; 2], usize)>,
}

impl<'a> DomainMonitor<'a> {
    /// `rows` are the file indices of all rows that will be observed.
    pub fn new(columns: &'a Columns, rows: Range<usize>) -> Self {
        let is_sampled = rows.len() >= MIN_SHIFT_ROWS && columns.image().is_none();
        let sample_count = if is_sampled { rows.len().min(SAMPLE_ROWS) } else { 0 };
        let sample_rows =
            (0..sample_count).map(|index| rows.start + index * rows.len() / sample_count).collect();
        Self {
            columns,
            row_count: rows.len(),
            sample_rows,
            sample: Vec::new(),
            excluded_counts: BTreeMap::new(),
        }
    }

    /// Observes `batch`, which starts at file index `row_offset`, and the `result` that the model gave for it.
    pub fn observe(&mut self, row_offset: usize, batch: &RecordBatch, result: &RecordBatch) -> Result<()> {
        if batch.num_rows() > 0 && !self.sample_rows.is_empty() {
            self.sample.push(pick(batch, row_offset, &self.sample_rows)?);
        }
        let reasons = result.column_by_name("reason");
        let Some(reasons) = reasons.filter(|reasons| reasons.null_count() < reasons.len()) else {
            return Ok(());
        };
        let known = &self.columns.known;
        for (row, factor) in known.find_out_of_domain(&known.read(batch)?).into_iter().enumerate() {
            if let Some(factor) = factor.filter(|_| reasons.is_valid(row)) {
                let format_domain =
                    || factor.domain().unwrap_or_default().map(|code| figure(factor.value(code)));
                self.excluded_counts.entry(&factor.name).or_insert_with(|| (format_domain(), 0)).1 += 1;
            }
        }
        Ok(())
    }

    /// Sends the warnings to `run`.
    pub fn report(self, run: &Run) -> Result<()> {
        for (name, ([low, high], excluded_count)) in &self.excluded_counts {
            run.warn(&format!(
                "{excluded_count} of {} rows have no result, because '{name}' is outside the training range (the \
                 model covers {low} to {high}); check its unit, or fit the model on rows that cover these values",
                self.row_count
            ));
        }
        if !self.sample.is_empty() {
            let warnings = self.columns.find_shifted_columns(&unsee_io::join(&self.sample)?)?;
            warnings.iter().take(MAX_SHIFT_WARNINGS).for_each(|warning| run.warn(warning));
            if let omitted_count @ 1.. = warnings.len().saturating_sub(MAX_SHIFT_WARNINGS) {
                run.warn(&format!("{omitted_count} more columns are shifted or scaled as a whole"));
            }
        }
        Ok(())
    }
}
