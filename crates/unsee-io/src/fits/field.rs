//! A FITS field's stored bytes to its values.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, ListArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::kernels::cmp::eq;
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Float64Type, Int64Type, UInt64Type};
use fitsio_pure::bintable::{BinaryColumnDescriptor, BinaryColumnType, parse_tform_binary};

use super::{FITS, unsigned_zero};
use crate::binary::{Bytes, Column, Element, Layout, Store, in_lists, list_of, text};
use crate::error::{Attempt, fail};

/// The most bytes of variable-length arrays in a batch, which rows that share an array could multiply.
const HEAP_BYTES: usize = 256 << 20;

/// TSCAL, TZERO and TNULL.
pub(super) struct Scaling {
    pub scale: f64,
    pub zero: f64,
    pub null: Option<i64>,
}

impl Scaling {
    fn apply(&self, mut values: ArrayRef) -> Attempt<ArrayRef> {
        let stored = values.data_type().clone();
        if let Some(null) = self.null.filter(|_| stored.is_integer()) {
            values = nullif(&values, &eq(&cast(&values, &DataType::Int64)?, &Int64Array::new_scalar(null))?)?;
        }
        if !stored.is_numeric() || (self.scale, self.zero) == (1., 0.) {
            return Ok(values);
        }
        let is_shift = stored.is_integer() && self.scale == 1.;
        let is_unsigned = self.zero == unsigned_zero(stored.primitive_width().unwrap_or(1)) as f64;
        let exact = match stored {
            DataType::UInt8 if is_shift && self.zero == -128. => DataType::Int8,
            DataType::Int16 if is_shift && is_unsigned => DataType::UInt16,
            DataType::Int32 if is_shift && is_unsigned => DataType::UInt32,
            DataType::Int64 if is_shift && is_unsigned => {
                let flip = |stored: i64| (stored ^ i64::MIN) as u64;
                return Ok(Arc::new(values.as_primitive::<Int64Type>().unary::<_, UInt64Type>(flip)));
            }
            _ => {
                let (values, scale) = (cast(&values, &DataType::Float64)?, |x| self.zero + self.scale * x);
                return Ok(Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(scale)));
            }
        };
        let (values, shift) = (cast(&values, &DataType::Int64)?, |stored| stored + self.zero as i64);
        Ok(cast(&values.as_primitive::<Int64Type>().unary::<_, Int64Type>(shift), &exact)?)
    }
}

/// The bytes after the rows, which hold their variable-length arrays.
#[derive(Clone)]
pub(super) struct Heap {
    pub bytes: Bytes,
    pub length: usize,
    pub rows: usize,
}

impl Heap {
    /// The arrays that `pointers` give as pairs of length and offset, end to end, and their lengths.
    fn read(&self, pointers: &[[u64; 2]], element_bytes: usize) -> Attempt<(Vec<u8>, Vec<usize>)> {
        let (mut runs, mut total) = (Vec::<std::ops::Range<usize>>::new(), 0);
        for &[length, offset] in pointers.iter().filter(|[length, _]| *length > 0) {
            let start = offset as usize;
            let end = start.saturating_add((length as usize).saturating_mul(element_bytes));
            if end > self.length {
                return Err(FITS.damaged("an array lies outside its table"));
            }
            total += end - start;
            match runs.last_mut() {
                Some(run) if run.end == start => run.end = end,
                _ => runs.push(start..end),
            }
        }
        if total > HEAP_BYTES {
            fail!("a batch's variable-length arrays pass the limit of 256 MiB; leave their column out");
        }
        let runs = runs.into_iter().map(|run| self.bytes.read(run)).collect::<Attempt<Vec<_>>>()?;
        Ok((runs.concat(), pointers.iter().map(|[length, _]| *length as usize).collect()))
    }
}

enum Storage {
    InRow,
    /// This many bits, from the highest of the first byte.
    Bits(usize),
    InHeap(Element, Heap),
}

pub(super) struct Field {
    layout: Layout,
    storage: Storage,
    scaling: Scaling,
}

fn element(kind: BinaryColumnType) -> Option<Element> {
    match kind {
        BinaryColumnType::Logical => Some(Element::Logical),
        BinaryColumnType::Byte => Element::integer(1, false, true),
        BinaryColumnType::Short => Element::integer(2, true, true),
        BinaryColumnType::Int => Element::integer(4, true, true),
        BinaryColumnType::Long => Element::integer(8, true, true),
        BinaryColumnType::Float => Element::float(4, true),
        BinaryColumnType::Double => Element::float(8, true),
        BinaryColumnType::Ascii => Some(Element::Text { bytes: 1 }),
        _ => None,
    }
}

impl Field {
    /// None for a type that cannot be read.
    pub fn new(field: &BinaryColumnDescriptor, offset: usize, scaling: Scaling, heap: &Heap) -> Option<Self> {
        let (element, storage) = match field.col_type {
            BinaryColumnType::Bit => (element(BinaryColumnType::Byte)?, Storage::Bits(field.repeat)),
            BinaryColumnType::Ascii => {
                // TDIM cuts the characters into several strings.
                let first_axis = field.tdim.as_ref().and_then(|axes| axes.first().copied());
                let bytes = first_axis.filter(|&bytes| field.repeat.is_multiple_of(bytes));
                (Element::Text { bytes: bytes.unwrap_or(field.repeat) }, Storage::InRow)
            }
            BinaryColumnType::VarArrayP(code) | BinaryColumnType::VarArrayQ(code) if field.repeat == 1 => {
                let inner = element(parse_tform_binary(&code.to_string()).ok()?.1)?;
                (Element::integer(field.byte_width / 2, false, true)?, Storage::InHeap(inner, heap.clone()))
            }
            kind => (element(kind)?, Storage::InRow),
        };
        let count = field.byte_width.checked_div(element.bytes())?;
        Some(Self { layout: Layout { element, offset, count }, storage, scaling })
    }

    pub fn column(self, name: String, store: Arc<dyn Store>) -> Column {
        let values = match &self.storage {
            Storage::InRow => self.layout.count,
            Storage::Bits(bits) => *bits,
            Storage::InHeap(element, heap) => 1 + heap.length / element.bytes() / heap.rows.max(1),
        };
        let (bytes, row_bytes) = (self.layout.count * self.layout.element.bytes(), store.row_bytes());
        Column {
            name,
            store,
            values,
            bytes,
            image: None,
            decode: Box::new(move |rows, _| self.decode(rows, row_bytes)),
        }
    }

    fn decode(&self, rows: &[u8], row_bytes: usize) -> Attempt<ArrayRef> {
        let stored = || self.layout.decode(rows, row_bytes);
        match &self.storage {
            Storage::InRow => in_lists(self.scaling.apply(stored()?)?, self.layout.count),
            Storage::Bits(bits) => {
                let flags = rows.chunks_exact(row_bytes).flat_map(|row| {
                    (0..*bits).map(|bit| Some(row[self.layout.offset + bit / 8] << (bit % 8) >= 0x80))
                });
                in_lists(Arc::new(BooleanArray::from_iter(flags)), *bits)
            }
            Storage::InHeap(element, heap) => {
                let pointers = cast(&stored()?, &DataType::UInt64)?;
                let pointers = pointers.as_primitive::<UInt64Type>().values().as_chunks().0;
                let (bytes, lengths) = heap.read(pointers, element.bytes())?;
                let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
                if let Element::Text { .. } = element {
                    let cells =
                        offsets.windows(2).map(|ends| text(&bytes[ends[0] as usize..ends[1] as usize]));
                    return Ok(Arc::new(StringArray::from_iter(cells)));
                }
                let values = self.scaling.apply(element.decode(std::iter::once(&bytes[..]))?)?;
                Ok(Arc::new(ListArray::try_new(list_of(&values), offsets, values, None)?))
            }
        }
    }
}
