//! Writing a FITS binary table.
//!
//! The header states the number of rows, the longest text and an integer that stands for null, so the rows
//! are held back on disk and measured first.

use std::io::Write;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{can_cast_types, cast};
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type, Int64Type, Schema, UInt64Type};
use fitsio_pure::BLOCK_SIZE;
use fitsio_pure::bintable::{BinaryColumnDescriptor, BinaryColumnType, build_binary_table_cards};
use fitsio_pure::header::{Card, serialize_header};
use fitsio_pure::primary::build_primary_header;
use fitsio_pure::value::Value;

use super::{MOST_FIELDS, unsigned_zero};
use crate::AtomicFile;
use crate::error::{Attempt, fail};
use crate::spool::{self, Spooled};
use crate::writer::Sink;

const LONGEST_NAME: usize = 68;
/// About how many bytes are laid out at a time.
const CHUNK_BYTES: usize = 1 << 20;

pub(crate) fn sink(file: AtomicFile, schema: &Schema) -> Attempt<Box<dyn Sink>> {
    if schema.fields().len() > MOST_FIELDS {
        fail!("FITS holds at most {MOST_FIELDS} columns; write .parquet instead");
    }
    let columns = schema.fields().iter().map(|field| Column::new(field)).collect::<Attempt<Vec<_>>>()?;
    spool::sink(file, schema, Box::new(|file, spooled| write(file, spooled, columns)))
}

fn write(mut file: AtomicFile, mut spooled: Spooled, mut columns: Vec<Column>) -> Attempt<AtomicFile> {
    let mut rows = 0;
    for batch in spooled.batches()? {
        let batch = batch?;
        columns.iter_mut().zip(batch.columns()).try_for_each(|(column, cells)| column.measure(cells))?;
        rows += batch.num_rows();
    }
    file.write_all(&headers(&columns, rows)?)?;
    let row_bytes = columns.iter().map(Column::bytes).sum::<usize>().max(1);
    let step = CHUNK_BYTES.div_ceil(row_bytes);
    for batch in spooled.batches()? {
        let batch = batch?;
        for start in (0..batch.num_rows()).step_by(step) {
            let chunk = batch.slice(start, step.min(batch.num_rows() - start));
            file.write_all(&lay_out(&columns, &chunk, row_bytes)?)?;
        }
    }
    file.write_all(&vec![0; (rows * row_bytes).next_multiple_of(BLOCK_SIZE) - rows * row_bytes])?;
    Ok(file)
}

fn headers(columns: &[Column], rows: usize) -> Attempt<Vec<u8>> {
    let mut primary = build_primary_header(8, &[])?;
    primary.push(Card::new("EXTEND", Value::Logical(true))?);
    let descriptors: Vec<_> = columns.iter().map(Column::descriptor).collect();
    let mut cards = build_binary_table_cards(&descriptors, rows, 0)?;
    for (column, n) in columns.iter().zip(1..) {
        if let Some(null) = column.null()? {
            cards.push(Card::new(&format!("TNULL{n}"), Value::Integer(null))?);
        }
        if let Some(unit) = &column.unit {
            cards.push(Card::new(&format!("TUNIT{n}"), Value::String(unit.clone()))?);
        }
        if column.is_shifted() {
            cards.push(Card::new(&format!("TZERO{n}"), Value::Integer(0))?);
        }
    }
    let mut bytes = [serialize_header(&primary)?, serialize_header(&cards)?].concat();
    // Readers take only the exact integer 2^63 to mean unsigned, and the library's integers end below it.
    let zeros = bytes.as_chunks_mut::<80>().0.iter_mut().filter(|card| card.starts_with(b"TZERO"));
    for (card, column) in zeros.zip(columns.iter().filter(|column| column.is_shifted())) {
        card[10..30].copy_from_slice(format!("{:>20}", unsigned_zero(column.element().1)).as_bytes());
    }
    Ok(bytes)
}

fn lay_out(columns: &[Column], batch: &RecordBatch, row_bytes: usize) -> Attempt<Vec<u8>> {
    let (mut rows, mut offset) = (vec![0; batch.num_rows() * row_bytes], 0);
    for (column, cells) in columns.iter().zip(batch.columns()) {
        let fields = rows.chunks_exact_mut(row_bytes).map(|row| &mut row[offset..][..column.bytes()]);
        column.encode(cells, fields.flat_map(|field| field.chunks_exact_mut(column.element().1)))?;
        offset += column.bytes();
    }
    Ok(rows)
}

fn fits_header_card(text: &str) -> bool {
    text.len() <= LONGEST_NAME && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
}

/// A column, and what has been seen of its values.
struct Column {
    name: String,
    /// Its unit, if a header card can hold that.
    unit: Option<String>,
    /// The type that its values are cast to.
    data_type: DataType,
    /// The length of its lists.
    list: Option<usize>,
    longest_text: usize,
    has_nulls: bool,
    exceeds_signed: bool,
    /// A bit for each of the 64 lowest integers that is in use; of unsigned ones, in either half of the range.
    lowest: u64,
}

impl Column {
    fn new(field: &Field) -> Attempt<Self> {
        let name = field.name().clone();
        if !fits_header_card(&name) {
            fail!(
                "FITS names are at most {LONGEST_NAME} ASCII letters, unlike {name}; write .parquet instead"
            );
        }
        let data_type = match spool::item(field.data_type()).map_or(field, |item| item).data_type() {
            DataType::Float16 => DataType::Float32,
            DataType::Int8 => DataType::Int16,
            DataType::Boolean => DataType::Boolean,
            number if number.is_integer() || number.is_floating() => number.clone(),
            other if !other.is_nested() && can_cast_types(other, &DataType::Utf8) => DataType::Utf8,
            other => fail!("FITS cannot hold the column {name} ({other}); write .parquet instead"),
        };
        Ok(Self {
            name,
            unit: crate::get_unit(field).filter(|unit| fits_header_card(unit)).map(str::to_owned),
            data_type,
            list: None,
            longest_text: 1,
            has_nulls: false,
            exceeds_signed: false,
            lowest: 0,
        })
    }

    fn values(&self, cells: &ArrayRef) -> Attempt<ArrayRef> {
        Ok(cast(cells.as_fixed_size_list_opt().map_or(cells, |lists| lists.values()), &self.data_type)?)
    }

    fn measure(&mut self, cells: &ArrayRef) -> Attempt<()> {
        self.list = cells.as_fixed_size_list_opt().map(|lists| lists.value_length() as usize);
        let values = self.values(cells)?;
        self.has_nulls |= values.null_count() > 0;
        let mut note =
            |above_lowest: u64| self.lowest |= if above_lowest < 64 { 1 << above_lowest } else { 0 };
        if let Some(texts) = values.as_string_opt::<i32>() {
            self.longest_text = texts.iter().flatten().map(str::len).fold(self.longest_text, usize::max);
        } else if let Some(signed) = values.as_primitive_opt::<Int64Type>() {
            signed.iter().flatten().for_each(|value| note(value.abs_diff(i64::MIN)));
        } else if let Some(unsigned) = values.as_primitive_opt::<UInt64Type>() {
            unsigned.iter().flatten().for_each(|value| note(value & i64::MAX as u64));
            self.exceeds_signed |= unsigned.iter().flatten().any(|value| value > i64::MAX as u64);
        }
        Ok(())
    }

    /// Whether it is stored with a TZERO. Readers disagree on TNULL beside one, so that is a last resort.
    fn is_shifted(&self) -> bool {
        let is_unsigned = self.data_type.is_unsigned_integer() && self.data_type != DataType::UInt8;
        is_unsigned && (!self.has_nulls || self.exceeds_signed)
    }

    /// astropy takes an unsigned column's TNULL for a value, and fails if it is negative.
    fn null(&self) -> Attempt<Option<i64>> {
        let is_needed = self.has_nulls && self.data_type.is_integer();
        let first = if self.is_shifted() { 0 } else { i64::MIN };
        let taken = if self.data_type == DataType::Int64 || self.is_shifted() { self.lowest } else { 0 };
        if is_needed && taken == u64::MAX {
            fail!("no integer is free to stand for the nulls of {}; write .parquet instead", self.name);
        }
        Ok(is_needed.then(|| first + i64::from(taken.trailing_ones())))
    }

    /// The stored type, and the bytes of one value. Integers with nulls take 64 bits, to have one to spare.
    fn element(&self) -> (BinaryColumnType, usize) {
        match (&self.data_type, self.data_type.primitive_width()) {
            (DataType::Boolean, _) => (BinaryColumnType::Logical, 1),
            (DataType::Utf8, _) => (BinaryColumnType::Ascii, self.longest_text),
            (DataType::Float32, _) => (BinaryColumnType::Float, 4),
            (DataType::Float64, _) => (BinaryColumnType::Double, 8),
            (_, Some(1)) if !self.has_nulls => (BinaryColumnType::Byte, 1),
            (_, Some(2)) if !self.has_nulls => (BinaryColumnType::Short, 2),
            (_, Some(4)) if !self.has_nulls => (BinaryColumnType::Int, 4),
            _ => (BinaryColumnType::Long, 8),
        }
    }

    fn bytes(&self) -> usize {
        self.list.unwrap_or(1) * self.element().1
    }

    fn descriptor(&self) -> BinaryColumnDescriptor {
        let (col_type, bytes) = self.element();
        let (repeat, tdim) = match col_type {
            BinaryColumnType::Ascii => (self.bytes(), self.list.map(|length| vec![bytes, length])),
            _ => (self.list.unwrap_or(1), None),
        };
        BinaryColumnDescriptor {
            name: Some(self.name.clone()),
            repeat,
            col_type,
            byte_width: self.bytes(),
            tdim,
        }
    }

    /// Puts each value in its place, which holds zeros.
    fn encode<'a>(&self, cells: &ArrayRef, places: impl Iterator<Item = &'a mut [u8]>) -> Attempt<()> {
        let values = self.values(cells)?;
        match self.data_type {
            DataType::Boolean => {
                let letter = |value: Option<bool>| value.map_or(0, |value| if value { b'T' } else { b'F' });
                places.zip(values.as_boolean()).for_each(|(place, value)| place[0] = letter(value));
            }
            DataType::Utf8 => places.zip(values.as_string::<i32>()).for_each(|(place, text)| {
                let text = text.unwrap_or_default().as_bytes();
                place[..text.len()].copy_from_slice(text);
            }),
            DataType::Float32 => places
                .zip(values.as_primitive::<Float32Type>())
                .for_each(|(place, value)| place.copy_from_slice(&value.unwrap_or(f32::NAN).to_be_bytes())),
            DataType::Float64 => places
                .zip(values.as_primitive::<Float64Type>())
                .for_each(|(place, value)| place.copy_from_slice(&value.unwrap_or(f64::NAN).to_be_bytes())),
            _ => {
                let integers = match values.as_primitive_opt::<UInt64Type>() {
                    Some(unsigned) => unsigned.unary::<_, Int64Type>(|value| value as i64),
                    None => cast(&values, &DataType::Int64)?.as_primitive().clone(),
                };
                let (bytes, null) = (self.element().1, self.null()?.unwrap_or(0));
                let flip = i64::from(self.is_shifted()) << (8 * bytes - 1);
                for (place, value) in places.zip(&integers) {
                    place.copy_from_slice(
                        &value.map_or(null, |value| value ^ flip).to_be_bytes()[8 - bytes..],
                    );
                }
            }
        }
        Ok(())
    }
}
