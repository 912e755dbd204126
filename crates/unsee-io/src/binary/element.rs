//! Raw bytes to Arrow arrays.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BooleanArray, FixedSizeListArray, StringArray, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::{ArrowNativeType, DataType, Field, FieldRef};

use crate::error::Attempt;

/// How one value is stored.
#[derive(Clone)]
pub(crate) enum Element {
    /// A byte that is zero for false.
    Boolean,
    /// A byte that is `T`, `F` or null.
    Logical,
    Number {
        data_type: DataType,
        big_endian: bool,
    },
    /// Padded UTF-8.
    Text {
        bytes: usize,
    },
    /// Padded UTF-32.
    WideText {
        bytes: usize,
        big_endian: bool,
    },
}

impl Element {
    pub fn integer(bytes: usize, signed: bool, big_endian: bool) -> Option<Self> {
        use DataType::*;
        let types = if signed { [Int8, Int16, Int32, Int64] } else { [UInt8, UInt16, UInt32, UInt64] };
        Self::number(types, bytes, big_endian)
    }

    pub fn float(bytes: usize, big_endian: bool) -> Option<Self> {
        Self::number([DataType::Float16, DataType::Float32, DataType::Float64], bytes, big_endian)
    }

    fn number(types: impl IntoIterator<Item = DataType>, bytes: usize, big_endian: bool) -> Option<Self> {
        let data_type = types.into_iter().find(|data_type| data_type.primitive_width() == Some(bytes))?;
        Some(Self::Number { data_type, big_endian })
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Boolean | Self::Logical => 1,
            Self::Number { data_type, .. } => data_type.primitive_width().unwrap_or(1),
            Self::Text { bytes } | Self::WideText { bytes, .. } => *bytes,
        }
    }

    /// The values that lie end to end in each of the `runs`.
    pub fn decode<'a>(&self, runs: impl Iterator<Item = &'a [u8]> + Clone) -> Attempt<ArrayRef> {
        let cells = runs.clone().flat_map(|run| run.chunks_exact(self.bytes()));
        Ok(match self {
            Self::Boolean => Arc::new(BooleanArray::from_iter(cells.map(|cell| Some(cell[0] != 0)))),
            Self::Logical => {
                Arc::new(BooleanArray::from_iter(cells.map(|cell| (cell[0] != 0).then_some(cell[0] == b'T'))))
            }
            Self::Text { .. } => Arc::new(StringArray::from_iter(cells.map(text))),
            Self::WideText { big_endian, .. } => {
                let decode = if *big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
                let letter = |bytes: &[u8; 4]| char::from_u32(decode(*bytes)).unwrap_or('\u{fffd}');
                let texts = cells.map(|cell| cell.as_chunks().0.iter().map(letter).collect::<String>());
                Arc::new(StringArray::from_iter(texts.map(|cell| text(cell.as_bytes()))))
            }
            Self::Number { data_type, big_endian } => {
                let values = match (self.bytes(), big_endian) {
                    (1, _) => words(runs, u8::from_le_bytes),
                    (2, false) => words(runs, u16::from_le_bytes),
                    (2, true) => words(runs, u16::from_be_bytes),
                    (4, false) => words(runs, u32::from_le_bytes),
                    (4, true) => words(runs, u32::from_be_bytes),
                    (_, false) => words(runs, u64::from_le_bytes),
                    (_, true) => words(runs, u64::from_be_bytes),
                };
                let data = ArrayData::builder(data_type.clone()).len(values.len() / self.bytes());
                make_array(data.add_buffer(values).build()?)
            }
        })
    }
}

fn words<'a, const N: usize, T: ArrowNativeType>(
    runs: impl Iterator<Item = &'a [u8]> + Clone,
    decode: impl Fn([u8; N]) -> T,
) -> Buffer {
    let mut words = Vec::with_capacity(runs.clone().map(|run| run.len() / N).sum());
    runs.for_each(|run| words.extend(run.as_chunks().0.iter().map(|bytes| decode(*bytes))));
    Buffer::from_vec(words)
}

/// The text before any zero byte and trailing spaces. Empty text is missing, as it is in CSV.
pub(crate) fn text(cell: &[u8]) -> Option<String> {
    let cell = cell[..memchr::memchr(0, cell).unwrap_or(cell.len())].trim_ascii_end();
    (!cell.is_empty()).then(|| String::from_utf8_lossy(cell).into_owned())
}

/// Where a field's values lie in a record.
#[derive(Clone)]
pub(crate) struct Layout {
    pub element: Element,
    pub offset: usize,
    pub count: usize,
}

impl Layout {
    /// Whether there are values, and all lie within a record of this size.
    pub fn fits(&self, record_bytes: usize) -> bool {
        let bytes = self.count.saturating_mul(self.element.bytes());
        bytes > 0 && self.offset.saturating_add(bytes) <= record_bytes
    }

    /// The field's values in all `records`, end to end.
    pub fn decode(&self, records: &[u8], record_bytes: usize) -> Attempt<ArrayRef> {
        let bytes = self.count * self.element.bytes();
        if bytes == record_bytes {
            return self.element.decode(std::iter::once(records));
        }
        self.element.decode(records.chunks_exact(record_bytes).map(|record| &record[self.offset..][..bytes]))
    }
}

pub(crate) fn list_of(values: &ArrayRef) -> FieldRef {
    Arc::new(Field::new_list_field(values.data_type().clone(), true))
}

/// `values` in lists of this length, or as they are if it is 1.
pub(crate) fn in_lists(values: ArrayRef, length: usize) -> Attempt<ArrayRef> {
    if length == 1 {
        return Ok(values);
    }
    Ok(Arc::new(FixedSizeListArray::try_new(list_of(&values), length.try_into()?, values, None)?))
}
