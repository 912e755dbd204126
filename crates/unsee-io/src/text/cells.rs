//! Text cells to typed columns.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Builder, ListBuilder, NullBufferBuilder, PrimitiveArray, StringArray,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type, Int64Type, UInt64Type};

/// In any letter case.
const MISSING: [&str; 11] = ["", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "\\n", "-", "--"];

/// Whether a cell in a column of numbers says that there is no value.
pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    /// The commoner mark in `cells`, or else the `usual` one. `1,234` and `1.234` could be a thousand and more,
    /// so they count only if `trusted`. A number with the other mark stays text, and is never misread.
    pub fn detect<'a>(cells: impl Iterator<Item = &'a str> + Clone, trusted: &[char], usual: Self) -> Self {
        let count = |decimal: Self, mark: char| {
            let could_be_grouped = |cell: &str| {
                let digits = cell.trim_start_matches(['+', '-']).split_once(mark);
                digits.is_some_and(|(high, low)| high.len() <= 3 && !high.starts_with('0') && low.len() == 3)
            };
            let marked = cells.clone().filter(|cell| cell.contains(mark) && decimal.parse(cell).is_some());
            marked.filter(|cell| trusted.contains(&mark) || !could_be_grouped(cell)).count()
        };
        match count(Self::Comma, ',').cmp(&count(Self::Point, '.')) {
            Ordering::Greater => Self::Comma,
            Ordering::Less => Self::Point,
            Ordering::Equal => usual,
        }
    }

    fn parse(self, cell: &str) -> Option<f64> {
        match self {
            Self::Point => fast_float2::parse(cell).ok(),
            Self::Comma if cell.contains('.') => None,
            Self::Comma => fast_float2::parse(cell.replace(',', ".")).ok(),
        }
    }
}

/// How cells are parsed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Boolean,
    Integer,
    Unsigned,
    Float,
    Text,
    /// Text in which Gaia's `null` is missing.
    TextOrNull,
    /// Lists such as `[1.5,null]`, flattened if they are nested.
    Floats,
}

impl Kind {
    /// What a column that declares no type is tried as, in order.
    pub const TRIED: [Self; 5] = [Self::Boolean, Self::Integer, Self::Unsigned, Self::Float, Self::Text];

    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Unsigned => DataType::UInt64,
            Self::Float => DataType::Float64,
            Self::Text | Self::TextOrNull => DataType::Utf8,
            Self::Floats => DataType::new_list(DataType::Float64, true),
        }
    }

    /// The cells as this type, or the first that is not one.
    pub fn parse<'a>(
        self,
        cells: impl ExactSizeIterator<Item = &'a str>,
        decimal: Decimal,
    ) -> Result<ArrayRef, &'a str> {
        match self {
            Self::Boolean => {
                let is = |cell: &str, word| cell.eq_ignore_ascii_case(word);
                let (values, nulls) =
                    each(cells, |cell| (is(cell, "true") || is(cell, "false")).then(|| is(cell, "true")))?;
                Ok(Arc::new(BooleanArray::new(values.into(), nulls)))
            }
            Self::Integer => numbers::<Int64Type>(cells, |cell| cell.parse().ok()),
            Self::Unsigned => numbers::<UInt64Type>(cells, |cell| cell.parse().ok()),
            Self::Float => numbers::<Float64Type>(cells, |cell| decimal.parse(cell)),
            Self::Text | Self::TextOrNull => {
                let is_present = |cell: &&str| !cell.is_empty() && (self == Self::Text || *cell != "null");
                Ok(Arc::new(StringArray::from_iter(cells.map(|cell| Some(cell).filter(is_present)))))
            }
            Self::Floats => {
                let mut lists = ListBuilder::new(Float64Builder::new());
                for cell in cells {
                    let items: Vec<_> =
                        cell.split(['[', ']', ',', ' ']).filter(|item| !item.is_empty()).collect();
                    let (values, nulls) = each(items.into_iter(), |item| decimal.parse(item))?;
                    let values = PrimitiveArray::<Float64Type>::new(values.into(), nulls);
                    lists.append_option((!is_missing(cell)).then_some(&values));
                }
                Ok(Arc::new(lists.finish()))
            }
        }
    }
}

fn numbers<'a, T: ArrowPrimitiveType>(
    cells: impl ExactSizeIterator<Item = &'a str>,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Result<ArrayRef, &'a str> {
    let (values, nulls) = each(cells, |cell| parse(number(cell)?))?;
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls)))
}

fn each<'a, T: Default>(
    cells: impl ExactSizeIterator<Item = &'a str>,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<(Vec<T>, Option<NullBuffer>), &'a str> {
    let (mut values, mut nulls) = (Vec::with_capacity(cells.len()), NullBufferBuilder::new(cells.len()));
    for cell in cells.map(str::trim_ascii) {
        let value = parse(cell);
        if value.is_none() && !is_missing(cell) {
            return Err(cell);
        }
        nulls.append(value.is_some());
        values.push(value.unwrap_or_default());
    }
    Ok((values, nulls.finish()))
}

/// `cell`, unless it is a label that would lose digits as a number, such as `007` or a very long id.
fn number(cell: &str) -> Option<&str> {
    let is_label = match cell.as_bytes() {
        [b'0', b'0'..=b'9', rest @ ..] => rest.iter().all(u8::is_ascii_digit),
        digits => digits.len() >= 20 && digits.iter().all(u8::is_ascii_digit) && cell.parse::<u64>().is_err(),
    };
    (!is_label).then_some(cell)
}
