//! Columns of any type as numbers or as labels, and numbers as columns.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeListArray, Float32Array, Float64Array, RecordBatch, StringArray,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type};
use faer::{Mat, MatMut, MatRef};

use super::names::finder;
use super::{find, find_if_present};
use crate::error::fail;
use crate::matrix::{columns_mut, spread_rows};
use crate::{Error, Result};

/// Text is a feature, without being named as one, if it has at most this many levels.
pub(super) const FEW_LEVELS: usize = 50;

/// What a column's cells are, whatever type they are stored as.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Numbers,
    Flags,
    Text,
    /// Lists of numbers, all of this length.
    List(usize),
    Empty,
    Other,
}

impl Content {
    /// How many numbers a cell holds.
    pub fn width(self) -> usize {
        if let Self::List(length) = self { length } else { 1 }
    }
}

fn value_type(column: &ArrayRef) -> &DataType {
    match column.data_type() {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
}

pub(super) fn content(column: &ArrayRef) -> Result<Content> {
    Ok(match value_type(column) {
        _ if column.logical_null_count() == column.len() => Content::Empty,
        DataType::Boolean => Content::Flags,
        numeric if numeric.is_numeric() => Content::Numbers,
        text if text.is_string() => {
            let sample = text_of(&column.slice(0, column.len().min(10_000)))?;
            if are_measurements(&sample.iter().flatten().collect::<Vec<_>>()) {
                Content::Numbers
            } else {
                Content::Text
            }
        }
        DataType::FixedSizeList(item, length @ 1..) if item.data_type().is_numeric() => {
            Content::List(*length as usize)
        }
        DataType::List(item) | DataType::LargeList(item) if item.data_type().is_numeric() => {
            let lists = cast(column, &DataType::LargeList(item.clone()))?;
            let mut lengths = lists.as_list::<i64>().offsets().lengths().filter(|&length| length > 0);
            lengths
                .next()
                .filter(|&first| lengths.all(|length| length == first))
                .map_or(Content::Other, Content::List)
        }
        _ => Content::Other,
    })
}

/// Text that is mostly figures counts as numbers, so that a slip in one cell is reported and does not
/// quietly turn a measurement into labels. A few codes such as `007`, or `1` to `22` and `X`, are labels.
fn are_measurements(cells: &[&str]) -> bool {
    let is_figure = |cell: &str| {
        let plain = cell.replace([',', ' ', '\u{a0}', '\u{202f}', '\'', '%'], "").replace('\u{2212}', "-");
        plain.replacen('.', "", 1).parse::<f64>().is_ok()
    };
    let is_padded = |cell: &&str| {
        cell.len() > 1 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit())
    };
    let others = cells.iter().filter(|cell| !is_figure(cell)).count();
    let are_few = cells.iter().collect::<HashSet<_>>().len() <= FEW_LEVELS;
    4 * others < cells.len() && !(are_few && (others >= 5 || cells.iter().any(is_padded)))
}

fn text_of(column: &ArrayRef) -> Result<StringArray> {
    Ok(cast(column, &DataType::Utf8)?.as_string().clone())
}

/// The named column as numbers, with NaN for missing cells.
pub(crate) fn numbers(table: &RecordBatch, name: &str) -> Result<Vec<f64>> {
    let mut cells = vec![0.; table.num_rows()];
    read_numbers(table.column(find(table, name)?), name, &mut cells)?;
    Ok(cells)
}

/// As [`numbers`], into `cells`.
pub(super) fn read_numbers(column: &ArrayRef, name: &str, cells: &mut [f64]) -> Result<()> {
    match value_type(column) {
        text if text.is_string() => {
            for (row, (cell, text)) in cells.iter_mut().zip(&text_of(column)?).enumerate() {
                *cell = match text.map_or("", str::trim) {
                    text if unsee_io::is_missing(text) => f64::NAN,
                    text => text.parse().map_err(|_| Error::Cell {
                        row,
                        column: name.to_owned(),
                        problem: format!(
                            "'{text}' is not a number; write it as 1234.5, leave the cell empty, or fit with \
                             --categorical"
                        ),
                    })?,
                };
            }
            Ok(())
        }
        other if other.is_numeric() || matches!(other, DataType::Boolean | DataType::Null) => {
            match whole_singles(column) {
                Some(values) => cells.iter_mut().zip(values).for_each(|(cell, &value)| *cell = value.into()),
                None => {
                    let column = cast(column, &DataType::Float64)?;
                    cells.copy_from_slice(column.as_primitive::<Float64Type>().values());
                    let missing =
                        column.nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| !nulls.inner());
                    missing.iter().flat_map(BooleanBuffer::set_indices).for_each(|row| cells[row] = f64::NAN);
                }
            }
            Ok(())
        }
        other if other.is_list() => {
            fail!(
                Table,
                "column '{name}' holds lists, which can only be features, and only as numbers of one length"
            )
        }
        other => fail!(Table, "column '{name}' holds {other}, not numbers; convert it or choose another"),
    }
}

/// The cells of a column of `f32` without nulls. Most columns are such, and Arrow's cast is slow.
fn whole_singles(column: &ArrayRef) -> Option<&[f32]> {
    Some(column.as_primitive_opt::<Float32Type>().filter(|_| column.null_count() == 0)?.values())
}

/// Reads each element of the named column of lists, with NaN for a list that is missing or empty.
pub(super) fn read_elements(table: &RecordBatch, name: &str, elements: &mut [&mut [f64]]) -> Result<()> {
    // CSV has a column for each element.
    if find_if_present(table, name)?.is_none() && find_if_present(table, &format!("{name}_0"))?.is_some() {
        let find = finder(table);
        return elements.iter_mut().enumerate().try_for_each(|(index, cells)| {
            let name = format!("{name}_{index}");
            read_numbers(table.column(find(&name)?), &name, cells)
        });
    }
    let (column, length) = (table.column(find(table, name)?), elements.len());
    let item = match column.data_type() {
        _ if column.is_empty() || column.data_type().is_null() => {
            elements.iter_mut().for_each(|cells| cells.fill(f64::NAN));
            return Ok(());
        }
        DataType::FixedSizeList(item, _)
        | DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item) => item,
        other => fail!(Table, "column '{name}' holds {other}, where the model has lists of {length} numbers"),
    };
    let lists = cast(column, &DataType::LargeList(item.clone()))?;
    let (lists, mut starts) = (lists.as_list::<i64>(), Vec::new());
    let first = lists.offsets()[0];
    for (row, ends) in lists.offsets().windows(2).enumerate().filter(|&(row, _)| lists.is_valid(row)) {
        match (ends[1] - ends[0]) as usize {
            0 => {}
            own if own == length => starts.push((row, (ends[0] - first) as usize)),
            own => {
                let problem = format!("the list has {own} numbers, where the model has {length}");
                return Err(Error::Cell { row, column: name.to_owned(), problem });
            }
        }
    }
    let values = lists.values().slice(first as usize, (lists.offsets()[lists.len()] - first) as usize);
    if let Some(values) = whole_singles(&values).filter(|_| starts.len() == lists.len()) {
        spread_rows(values, elements, |_, _| ());
        return Ok(());
    }
    let mut numbers = vec![0.; values.len()];
    read_numbers(&cast(&values, &DataType::Float64)?, name, &mut numbers)?;
    for (index, cells) in elements.iter_mut().enumerate() {
        cells.fill(f64::NAN);
        starts.iter().for_each(|&(row, start)| cells[row] = numbers[start + index]);
    }
    Ok(())
}

/// A column of `f64`, in which NaN is null.
pub(crate) fn doubles(values: impl IntoIterator<Item = f64>) -> ArrayRef {
    let values = Vec::from_iter(values);
    let present = unless_nan(&values);
    Arc::new(Float64Array::new(values.into(), present))
}

/// A column of `f32`, in which NaN is null.
pub(crate) fn singles(values: impl IntoIterator<Item = f64>) -> ArrayRef {
    let values = Vec::from_iter(values.into_iter().map(|value| value as f32));
    let present = unless_nan(&values);
    Arc::new(Float32Array::new(values.into(), present))
}

fn unless_nan(values: &[impl Copy + Into<f64>]) -> Option<NullBuffer> {
    let has_nan = values.iter().fold(false, |any, &value| any | value.into().is_nan());
    has_nan.then(|| BooleanBuffer::collect_bool(values.len(), |row| !values[row].into().is_nan()).into())
}

/// A column with a list for each row of `values`, of `f32` or of `f64`. A row that is all NaN is null.
pub(crate) fn lists(values: MatRef<f64>, are_single: bool) -> Result<ArrayRef> {
    let mut by_rows = vec![0.; values.nrows() * values.ncols()];
    MatMut::from_row_major_slice_mut(&mut by_rows, values.nrows(), values.ncols()).copy_from(values);
    let numbers = if are_single { singles(by_rows) } else { doubles(by_rows) };
    let field = Arc::new(Field::new_list_field(numbers.data_type().clone(), true));
    let present = values.row_iter().map(|row| row.iter().any(|x| !x.is_nan())).collect();
    Ok(Arc::new(FixedSizeListArray::try_new(field, values.ncols() as i32, numbers, Some(present))?))
}

/// The named column of lists as a matrix.
pub(crate) fn latents(table: &RecordBatch, name: &str, length: usize) -> Result<Mat<f64>> {
    let mut matrix = Mat::zeros(table.num_rows(), length);
    read_elements(table, name, &mut columns_mut(&mut matrix))?;
    Ok(matrix)
}

/// Returns the numbers of the column `name`, or of at most `max_count` leading elements if it holds lists. Any other
/// column gives nothing.
pub(super) fn read_leading_elements(table: &RecordBatch, name: &str, max_count: usize) -> Vec<Vec<f64>> {
    match find(table, name).and_then(|index| content(table.column(index))) {
        Ok(Content::List(length)) => {
            let Ok(matrix) = latents(table, name, length) else { return Vec::new() };
            (0..length.min(max_count)).map(|index| matrix.col_as_slice(index).to_vec()).collect()
        }
        _ => numbers(table, name).into_iter().collect(),
    }
}

/// The named column as labels: trimmed, and with `1.0` in a column of floats as `1`.
pub(crate) fn labels(table: &RecordBatch, name: &str) -> Result<StringArray> {
    let column = table.column(find(table, name)?);
    let is_float = value_type(column).is_floating();
    let cells = text_of(column)?;
    let labels = cells.iter().map(|cell| match cell?.trim() {
        "" => None,
        "NaN" if is_float => None,
        cell if is_float => Some(cell.strip_suffix(".0").unwrap_or(cell)),
        cell => Some(cell),
    });
    Ok(labels.collect())
}

#[cfg(test)]
mod tests {
    use arrow::array::ListArray;

    use super::*;

    #[test]
    fn lists_read_alike_in_every_layout_and_slice() -> Result<()> {
        const LENGTH: usize = 20;
        let cell =
            |row: usize, j: usize| (row != 70 && (row, j) != (80, 3)).then_some((row * LENGTH + j) as f32);
        let rows = (0..90).map(|row| (row != 70).then(|| (0..LENGTH).map(move |j| cell(row, j))));
        let column = ListArray::from_iter_primitive::<Float32Type, _, _>(rows);
        for item in [DataType::Float32, DataType::Float64, DataType::Int32] {
            let item = Arc::new(Field::new_list_field(item, true));
            let fixed = |item| DataType::FixedSizeList(item, LENGTH as i32);
            for layout in [DataType::List, DataType::LargeList, DataType::ListView, fixed] {
                let table = RecordBatch::try_from_iter([("z", cast(&column, &layout(item.clone()))?)])?;
                for (first, count) in [(0, 90), (3, 66), (75, 10), (70, 1), (5, 0)] {
                    let read = latents(&table.slice(first, count), "z", LENGTH)?;
                    for (row, j) in (0..count).flat_map(|row| (0..LENGTH).map(move |j| (row, j))) {
                        let found = Some(read[(row, j)] as f32).filter(|value| !value.is_nan());
                        assert_eq!(found, cell(first + row, j), "{}", table["z"].data_type());
                    }
                }
            }
        }
        Ok(())
    }
}
