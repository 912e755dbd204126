//! Recognising columns that name rows.

use std::collections::HashSet;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;

use super::names::words;
use super::{labels, numbers};

/// The column that stands in for ruined ids: each row's index in its file, from 0.
pub(crate) const ROW_NUMBER: &str = "row_number";

/// Names that are an id's, once all but their letters are dropped.
const NAMES: [&str; 5] = ["event", "eventnumber", "run", "runnumber", "luminosityblock"];
/// Names of a row's place in one file, which says nothing of its place in another.
const PLACES: [&str; 6] = ["entry", "index", "indexlevel", "row", "rownumber", "unnamed"];
/// Words that end in "id" and name no row.
const NO_IDS: &str = "acid bid centroid fluid grid humid hybrid invalid lipid liquid mid \
    paid pdgid pid rapid solid valid void";

/// Whether a name is an id's whatever the column holds.
pub(crate) fn is_surely_id(name: &str) -> bool {
    words(name)
        .iter()
        .any(|word| word == "id" || ["objid", "sourceid", "targetid"].iter().any(|id| word.ends_with(id)))
}

pub(crate) fn is_named_as_id(name: &str) -> bool {
    let is_id = |word: &String| {
        word == "healpix" || (word.ends_with("id") && !NO_IDS.split(' ').any(|other| other == word))
    };
    let words = words(name);
    words.iter().any(is_id) || NAMES.contains(&words.concat().as_str())
}

fn is_named_as_place(name: &str) -> bool {
    PLACES.contains(&words(name).concat().as_str())
}

/// Whole numbers or text with an id's name, whole numbers that only ever rise as a counter does, and whole
/// numbers too long for a float to hold.
pub(super) fn looks_like_id(table: &RecordBatch, name: &str) -> bool {
    if is_surely_id(name) {
        return true;
    }
    let Ok(values) = numbers(table, name) else { return is_named_as_id(name) };
    let is_exact = table.column_by_name(name).is_some_and(|column| !column.data_type().is_floating());
    values.iter().all(|value| value.is_nan() || value.fract() == 0.)
        && (is_named_as_id(name)
            || is_named_as_place(name)
            || (values.len() > 2 && values.is_sorted_by(|a, b| a < b))
            || (is_exact && values.iter().all(|value| value.abs() > 9e15)))
}

/// Whether ids are floats that cannot hold all their digits, as after a spreadsheet has saved them.
pub(super) fn is_ruined(table: &RecordBatch, name: &str) -> bool {
    let exact_up_to = match table.column_by_name(name).map(|column| column.data_type()) {
        Some(DataType::Float64) => 2f64.powi(53),
        Some(DataType::Float32) => 2f64.powi(24),
        Some(text) if text.is_string() => {
            let is_rounded = |label: &str| label.contains("E+") || label.contains("e+");
            let has_lost_digits = |label: &str| {
                is_rounded(label) && label.replace(',', ".").parse().is_ok_and(|id: f64| id >= 1e11)
            };
            return labels(table, name).is_ok_and(|labels| labels.iter().flatten().any(has_lost_digits));
        }
        _ => return false,
    };
    // A spreadsheet shows twelve digits and more as 1.23457E+11, and saves what it shows.
    let is_cut_short = |value: &f64| value.abs() >= 1e11 && format!("{value:.5e}").parse() == Ok(*value);
    let values: Vec<_> =
        numbers(table, name).unwrap_or_default().into_iter().filter(|x| x.is_finite()).collect();
    values.iter().any(|value| value.abs() > exact_up_to)
        || (!values.is_empty() && values.iter().all(is_cut_short))
}

fn are_distinct(table: &RecordBatch, name: &str) -> bool {
    labels(table, name).is_ok_and(|labels| {
        10 * labels.iter().flatten().collect::<HashSet<_>>().len() >= 9 * table.num_rows()
    })
}

/// A column that looks like an id, is not ruined, differs in nearly every row, and passes `test`: the first
/// with an id's name, or else the first. A folder's images are named by their `file`.
pub(crate) fn obvious_id(table: &RecordBatch, test: impl Fn(usize) -> bool) -> Option<usize> {
    let name = |index: usize| table.schema_ref().field(index).name();
    let mut columns: Vec<_> = (0..table.num_columns()).filter(|&index| test(index)).collect();
    columns.sort_by_key(|&index| (!is_named_as_id(name(index)), is_named_as_place(name(index))));
    let has_images = table.schema_ref().fields().iter().any(|field| unsee_io::images::is_image(field));
    columns.into_iter().find(|&index| {
        (looks_like_id(table, name(index)) || has_images && name(index) == "file")
            && !is_ruined(table, name(index))
            && are_distinct(table, name(index))
    })
}
