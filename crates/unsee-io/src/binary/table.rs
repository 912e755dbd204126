//! A table whose columns are decoded from stores.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, Schema, SchemaRef};
use rayon::prelude::*;

use super::Store;
use crate::batch::CELL_BYTES;
use crate::error::{Attempt, fail};
use crate::images::Tensor;
use crate::reader::{Batches, Request, Source};
use crate::units::add_units;

const LONGEST_ROW: usize = 64 << 20;
/// The most raw bytes behind a batch, which matters where few of a row's cells are wanted.
const BATCH_BYTES: usize = 32 << 20;
/// The most raw bytes that are read ahead, so that a compressed chunk is not unpacked for each batch.
const AHEAD_BYTES: usize = 128 << 20;

type Decode = dyn Fn(&[u8], Range<usize>) -> Attempt<ArrayRef> + Send + Sync;

pub(crate) struct Column {
    pub name: String,
    pub store: Arc<dyn Store>,
    /// About how many values and bytes it has in a row.
    pub values: usize,
    pub bytes: usize,
    pub image: Option<Tensor>,
    /// Takes the store's bytes for some rows, and their numbers.
    pub decode: Box<Decode>,
}

pub(crate) struct Table {
    schema: SchemaRef,
    rows: usize,
    columns: Vec<Column>,
    left_out: Vec<String>,
}

impl Table {
    pub fn new(rows: usize, columns: Vec<Column>, left_out: Vec<String>) -> Attempt<Self> {
        let fields = columns.iter().map(|Column { name, store, image, decode, .. }| {
            if store.row_bytes() > LONGEST_ROW {
                fail!("a row of {name} is longer than the limit of 64 MiB; put objects along the first axis");
            }
            let field = Field::new(name, decode(&[], 0..0)?.data_type().clone(), true);
            Ok(match image {
                Some(image) => image.mark(field),
                None => field,
            })
        });
        let schema = Arc::new(Schema::new(fields.collect::<Attempt<Vec<_>>>()?));
        Ok(Self { schema, rows, columns, left_out })
    }

    /// Gives each column the unit that `find_unit` returns for its name.
    pub fn with_units(mut self, find_unit: impl Fn(&str) -> Option<String>) -> Self {
        self.schema = Arc::new(add_units(&self.schema, find_unit));
        self
    }

    pub fn leaving_out(mut self, others: Vec<String>) -> Self {
        self.left_out.extend(others);
        self
    }
}

/// The rows of a store that are in memory.
struct Window<'a> {
    store: &'a dyn Store,
    rows: Range<usize>,
    bytes: Vec<u8>,
}

impl Window<'_> {
    /// Moves on to `rows`, reading no further than row `limit`.
    fn cover(&mut self, rows: &Range<usize>, limit: usize) -> Attempt<()> {
        if rows.end > self.rows.end {
            let kept = self.rows.end.saturating_sub(rows.start);
            self.bytes = self.bytes.split_off(self.bytes.len() - kept * self.store.row_bytes());
            self.rows = rows.start..rows.end.next_multiple_of(self.store.grain()).min(limit);
            let more = self.store.read(rows.start + kept..self.rows.end)?;
            if kept == 0 { self.bytes = more } else { self.bytes.extend(more) }
        }
        Ok(())
    }

    fn get(&self, rows: &Range<usize>) -> &[u8] {
        let size = self.store.row_bytes();
        &self.bytes[(rows.start - self.rows.start) * size..][..rows.len() * size]
    }
}

impl Source for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn left_out(&self) -> &[String] {
        &self.left_out
    }

    fn batches(&self, request: Request) -> Attempt<Batches<'_>> {
        let schema = Arc::new(self.schema.project(&request.columns)?);
        let (mut windows, mut columns) = (Vec::<Window>::new(), Vec::new());
        for column in request.columns.iter().map(|&i| &self.columns[i]) {
            let shared = windows.iter().position(|window| std::ptr::addr_eq(window.store, &*column.store));
            columns.push((column, shared.unwrap_or(windows.len())));
            windows.extend(shared.is_none().then(|| Window {
                store: &*column.store,
                rows: 0..0,
                bytes: vec![],
            }));
        }
        let row_bytes: usize = windows.iter().map(|window| window.store.row_bytes()).sum();
        let cells = columns.iter().map(|(column, _)| column.values.max(column.bytes / CELL_BYTES));
        let batch_rows = request.cells.div_ceil(cells.sum()).min(BATCH_BYTES.div_ceil(row_bytes));
        Ok(Box::new(request.rows.clone().step_by(batch_rows).map(move |start| {
            let rows = start..request.rows.end.min(start + batch_rows);
            let limit = request.rows.end.min(rows.end + AHEAD_BYTES / row_bytes);
            windows.par_iter_mut().try_for_each(|window| window.cover(&rows, limit))?;
            let arrays =
                columns.par_iter().map(|(column, i)| (column.decode)(windows[*i].get(&rows), rows.clone()));
            Ok(RecordBatch::try_new(schema.clone(), arrays.collect::<Attempt<_>>()?)?)
        })))
    }
}
