//! Keeping chosen rows of a table that goes by in batches.

use arrow::array::{RecordBatch, UInt64Array};
use arrow::compute::{concat_batches, take_record_batch};

use super::input::within;
use crate::Result;

/// Those of the rising `rows` that lie in a batch, which starts at row `first`.
pub(super) fn pick(batch: &RecordBatch, first: usize, rows: &[usize]) -> Result<RecordBatch> {
    let own = rows[within(rows, first..first + batch.num_rows())].iter();
    Ok(take_record_batch(batch, &UInt64Array::from_iter_values(own.map(|row| (row - first) as u64)))?)
}

#[derive(Default)]
pub(super) struct Picker {
    rows: Vec<usize>,
    parts: Vec<RecordBatch>,
}

impl Picker {
    pub fn keep(&mut self, batch: &RecordBatch, first: usize, rows: &[usize]) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        self.rows.extend(&rows[within(rows, first..first + batch.num_rows())]);
        self.parts.push(pick(batch, first, rows)?);
        Ok(())
    }

    /// These of the rows that it has kept. It must have seen a row.
    pub fn finish(self, rows: &[usize]) -> Result<RecordBatch> {
        let places: Vec<_> = rows.iter().filter_map(|row| self.rows.binary_search(row).ok()).collect();
        pick(&concat_batches(self.parts[self.parts.len() - 1].schema_ref(), &self.parts)?, 0, &places)
    }
}
