//! Measuring, joining and splitting batches.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field};
use arrow::error::ArrowError;
use rayon::prelude::*;

use crate::error::Attempt;
use crate::images;
use crate::reader::Batches;

/// Long text and other bytes count as one cell for every so many.
pub(crate) const CELL_BYTES: usize = 16;
/// The same for an image's decoded values, so that a batch has images enough for every thread.
const CELL_PIXELS: usize = 8;

/// The cells in each row of a column of images.
fn image_cells(field: &Field, column: &dyn Array) -> Option<usize> {
    images::values_in_a_row(field, column).map(|values| values.div_ceil(CELL_PIXELS))
}

fn columns(batch: &RecordBatch) -> impl Iterator<Item = (&Field, &dyn Array)> {
    batch.schema_ref().fields().iter().map(AsRef::as_ref).zip(batch.columns().iter().map(AsRef::as_ref))
}

fn cells(field: &Field, column: &dyn Array) -> usize {
    let in_a_row = image_cells(field, column);
    let inside = match column.data_type() {
        DataType::FixedSizeList(..) if in_a_row.is_some() => 0,
        DataType::FixedSizeList(..) => column.as_fixed_size_list().values().len(),
        DataType::List(_) => column.as_list::<i32>().offsets().lengths().sum(),
        DataType::LargeList(_) => column.as_list::<i64>().offsets().lengths().sum(),
        _ => column.to_data().get_slice_memory_size().unwrap_or(0) / CELL_BYTES,
    };
    inside.max(column.len() * in_a_row.unwrap_or(1))
}

/// About how many cells a row has.
pub(crate) fn row_cells(batch: &RecordBatch) -> usize {
    let some = batch.slice(0, batch.num_rows().min(64));
    (columns(&some).map(|(field, column)| cells(field, column)).sum::<usize>() / some.num_rows().max(1))
        .max(1)
}

/// Joins batches, of which there is at least one, a column to a thread.
pub fn join(batches: &[RecordBatch]) -> Result<RecordBatch, ArrowError> {
    if let [only] = batches {
        return Ok(only.clone());
    }
    let columns = (0..batches[0].num_columns())
        .into_par_iter()
        .map(|column| concat(&batches.iter().map(|batch| batch.column(column).as_ref()).collect::<Vec<_>>()));
    RecordBatch::try_new(batches[0].schema(), columns.collect::<Result<_, _>>()?)
}

/// Cuts batches to about `most` cells of images, whose files may be far smaller than their pixels.
pub(crate) fn split_images(batches: Batches<'_>, most: usize) -> Batches<'_> {
    Box::new(batches.flat_map(move |batch| {
        let Ok(whole) = &batch else { return vec![batch] };
        let cells: usize = columns(whole).filter_map(|(field, column)| image_cells(field, column)).sum();
        let (rows, step) = (whole.num_rows(), most.div_ceil(cells.max(1)));
        if cells == 0 || rows <= step {
            return vec![batch];
        }
        (0..rows).step_by(step).map(|start| Ok(whole.slice(start, step.min(rows - start)))).collect()
    }))
}

/// Joins small batches until they hold `least` cells, and ends at the first error.
pub(crate) fn gather(mut batches: Batches<'_>, least: usize) -> impl Iterator<Item = Attempt<RecordBatch>> {
    std::iter::from_fn(move || {
        let (mut parts, mut size) = (Vec::new(), 0);
        while size < least {
            match batches.next() {
                Some(Ok(batch)) => {
                    size += columns(&batch).map(|(field, column)| cells(field, column)).sum::<usize>();
                    parts.push(batch);
                }
                Some(Err(error)) => {
                    batches = Box::new(std::iter::empty());
                    return Some(Err(error));
                }
                None => break,
            }
        }
        (!parts.is_empty()).then(|| Ok(join(&parts)?))
    })
}
