//! A table that is in memory already.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::batch::row_cells;
use crate::error::Attempt;
use crate::reader::{Batches, Request, Source};

pub(crate) struct Table {
    pub schema: SchemaRef,
    pub parts: Vec<RecordBatch>,
}

impl Source for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> usize {
        self.parts.iter().map(RecordBatch::num_rows).sum()
    }

    fn batches(&self, request: Request) -> Attempt<Batches<'_>> {
        let mut batches = Vec::new();
        for (part, rows) in request.across(self.parts.iter().map(RecordBatch::num_rows)) {
            let part = self.parts[part].project(&request.columns)?;
            let each = request.cells.div_ceil(row_cells(&part));
            batches.extend(
                rows.clone().step_by(each).map(|start| Ok(part.slice(start, each.min(rows.end - start)))),
            );
        }
        Ok(Box::new(batches.into_iter()))
    }
}
