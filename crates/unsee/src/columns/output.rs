//! Results as a table with one row for each input row.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{Field, Schema};
use faer::Mat;
use rayon::prelude::*;

use super::{Columns, ROW_NUMBER, Rows, find_if_present};
use crate::{Device, Result};

/// About how many cells one task takes through a model.
const CHUNK_CELLS: usize = 1 << 15;

/// ... and the most, where rows are images.
const MOST_CELLS: usize = 1 << 21;
/// Each call to a GPU has a fixed cost, so it takes this many chunks at once.
const GPU_CHUNKS: usize = 8;

pub(crate) type NamedColumns = Vec<(Field, ArrayRef)>;

pub(crate) fn named(name: impl Into<String>, column: ArrayRef) -> (Field, ArrayRef) {
    (Field::new(name, column.data_type().clone(), true), column)
}

pub(crate) fn fields_of(table: &RecordBatch) -> NamedColumns {
    let fields = table.schema_ref().fields().iter().map(|field| Field::clone(field));
    fields.zip(table.columns().iter().cloned()).collect()
}

impl Columns {
    /// Applies a model to chunks of `table` side by side: see [`finish`](Self::finish).
    pub(crate) fn map(
        &self,
        table: &RecordBatch,
        compute: impl Fn(&Rows) -> Result<Mat<f64>> + Sync,
        write: impl Fn(&Rows, Mat<f64>) -> Result<NamedColumns> + Sync,
    ) -> Result<RecordBatch> {
        self.map_chosen(table, |_| (), compute, write)
    }

    /// As [`map`](Self::map), where `choose` may first give rows a reason to be left out.
    pub(crate) fn map_chosen(
        &self,
        table: &RecordBatch,
        choose: impl Fn(&mut Rows) + Sync,
        compute: impl Fn(&Rows) -> Result<Mat<f64>> + Sync,
        write: impl Fn(&Rows, Mat<f64>) -> Result<NamedColumns> + Sync,
    ) -> Result<RecordBatch> {
        let width = self.elements().count();
        let scale = if matches!(Device::current(), Device::Cpu) { 1 } else { GPU_CHUNKS };
        let chunk = ((CHUNK_CELLS / width).clamp(512, 2048) * scale).min(MOST_CELLS.div_ceil(width));
        in_pieces(&self.numbered(table, 0..table.num_rows())?, chunk, |_, table| {
            let mut rows = self.read(table)?;
            choose(&mut rows);
            rows.gaps.retain(|gap| rows.reasons[gap.row].is_none());
            self.finish(table, &rows, compute(&rows)?, |values| write(&rows, values))
        })
    }

    /// The carried columns, what `write` makes of `values`, and the reason for each row without a result.
    /// A row that is not usable, or whose values are not all finite, reaches `write` as NaN.
    pub(crate) fn finish(
        &self,
        table: &RecordBatch,
        rows: &Rows,
        mut values: Mat<f64>,
        write: impl FnOnce(Mat<f64>) -> Result<NamedColumns>,
    ) -> Result<RecordBatch> {
        let mut reasons: Vec<_> = rows.reasons.iter().map(Option::as_deref).collect();
        for column in values.col_iter() {
            for (reason, _) in reasons.iter_mut().zip(column.iter()).filter(|(_, value)| !value.is_finite()) {
                reason.get_or_insert("numerical failure");
            }
        }
        for row in (0..reasons.len()).filter(|&row| reasons[row].is_some()) {
            values.row_mut(row).fill(f64::NAN);
        }
        let mut columns = write(values)?;
        columns.push(named("reason", Arc::new(StringArray::from(reasons))));
        self.table(Some(table), columns)
    }

    /// `columns`, after those that are carried from `source`.
    pub(crate) fn table(&self, source: Option<&RecordBatch>, columns: NamedColumns) -> Result<RecordBatch> {
        let mut all = Vec::new();
        for (name, source) in self.carried().filter_map(|name| Some((name, source?))) {
            all.extend(find_if_present(source, name)?.map(|index| {
                (source.schema_ref().field(index).clone().with_name(name), source.column(index).clone())
            }));
        }
        all.extend(columns);
        assemble(distinct(all))
    }

    /// `table` with these row numbers, if they are the model's ids and it has none yet.
    pub(crate) fn numbered(
        &self,
        table: &RecordBatch,
        numbers: impl Iterator<Item = usize>,
    ) -> Result<RecordBatch> {
        if !self.numbers_rows || find_if_present(table, ROW_NUMBER)?.is_some() {
            return Ok(table.clone());
        }
        let numbers = Int64Array::from_iter_values(numbers.take(table.num_rows()).map(|row| row as i64));
        with_columns(table, vec![named(ROW_NUMBER, Arc::new(numbers))])
    }
}

/// What `work` makes of each run of so many rows, given where it starts, side by side.
pub(crate) fn in_pieces(
    table: &RecordBatch,
    each: usize,
    work: impl Fn(usize, &RecordBatch) -> Result<RecordBatch> + Sync,
) -> Result<RecordBatch> {
    let rows = table.num_rows();
    let parts = (0..rows.max(1)).into_par_iter().step_by(each).map(|start| {
        work(start, &table.slice(start, each.min(rows - start)))
            .map_err(|error| error.renumbered(|row| start + row))
    });
    let parts = parts.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    Ok(unsee_io::join(&parts)?)
}

/// `table`, and then `columns`.
pub(crate) fn with_columns(table: &RecordBatch, columns: NamedColumns) -> Result<RecordBatch> {
    assemble([fields_of(table), columns].concat())
}

/// Of two columns with one name, the first gets `_input`.
pub(crate) fn distinct(mut columns: NamedColumns) -> NamedColumns {
    let mut taken = HashSet::new();
    for (field, _) in columns.iter_mut().rev() {
        while !taken.insert(field.name().clone()) {
            field.set_name(format!("{}_input", field.name()));
        }
    }
    columns
}

/// Any column may hold nulls. A field keeps its metadata, which is what marks a list as an image.
pub(crate) fn assemble(columns: NamedColumns) -> Result<RecordBatch> {
    let (fields, columns): (Vec<_>, _) =
        columns.into_iter().map(|(field, column)| (field.with_nullable(true), column)).unzip();
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
}
