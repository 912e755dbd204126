//! The labels that a user gave to some rows.

use std::collections::HashMap;

use arrow::array::{Array, RecordBatch, StringArray};

use crate::columns::{find, find_if_present, labels};
use crate::error::fail;
use crate::{Error, Result, Run};

/// The most rows that can be labelled.
const MOST_LABELS: usize = 5000;
/// The words for a row that is not wanted, and for one that is. The first of each is the one that is written.
pub(super) const WORDS: [[&str; 5]; 2] =
    [["ordinary", "no", "n", "false", "0"], ["interesting", "yes", "y", "true", "1"]];

/// Each labelled row of the `scores` with whether it is interesting, rising. A label names its row by `id`, or under
/// the id column's own name, or else by `row`. Of two labels of one row, the later counts.
pub(super) fn read_labels(
    table: &RecordBatch,
    scores: &RecordBatch,
    id: Option<&str>,
    run: &Run,
) -> Result<Vec<(usize, bool)>> {
    let present = |name: &str| find_if_present(table, name)?.map(|_| labels(table, name)).transpose();
    let id = id.filter(|id| find(scores, id).is_ok());
    let ids =
        id.map(|id| present(id)?.map_or_else(|| present("id"), |own| Ok(Some(own)))).transpose()?.flatten();
    let (rows, marks) = (present("row")?, labels(table, "label")?);
    let cell = |column: &Option<StringArray>, line| {
        column.as_ref().filter(|own| own.is_valid(line)).map(|own| own.value(line).to_owned())
    };
    let (mut by_id, mut by_row) = (HashMap::new(), HashMap::new());
    for (line, word) in marks.iter().enumerate().filter_map(|(line, word)| Some((line, word?))) {
        let wrong = |column: &str, problem: String| Error::Cell { row: line, column: column.into(), problem };
        let Some(mark) =
            WORDS.iter().position(|words| words.iter().any(|own| own.eq_ignore_ascii_case(word)))
        else {
            return Err(wrong(
                "label",
                format!("'{word}' is not a label; write interesting or ordinary, or leave it empty"),
            ));
        };
        match (cell(&ids, line), cell(&rows, line).and_then(|row| row.parse::<usize>().ok())) {
            (Some(id), _) => _ = by_id.insert(id, mark == 1),
            (None, Some(row)) if row < scores.num_rows() => _ = by_row.insert(row, mark == 1),
            _ => {
                let or_id = id.map_or(String::new(), |id| format!(", or its '{id}' in a column 'id'"));
                return Err(wrong(
                    "row",
                    format!("give the row's number, from 0 to {}{or_id}", scores.num_rows() - 1),
                ));
            }
        }
    }
    if let Some(own) = id.filter(|_| !by_id.is_empty()).map(|id| labels(scores, id)).transpose()? {
        let bare: HashMap<_, _> =
            by_id.iter().filter_map(|(id, mark)| Some((bare(id)?, (id, mark)))).collect();
        let mut matched = std::collections::HashSet::new();
        for (row, id) in own.iter().enumerate().filter_map(|(row, id)| Some((row, id?))) {
            if let Some((id, &mark)) = by_id.get_key_value(id).or(bare.get(id).copied()) {
                matched.insert(id);
                by_row.insert(row, mark);
            }
        }
        match by_id.len() - matched.len() {
            0 => {}
            _ if by_row.is_empty() => fail!(
                Table,
                "none of these ids is in the table; check that a spreadsheet has not rounded them"
            ),
            lost => run.note(&format!("{lost} of the {} labelled ids are not in the table", by_id.len())),
        }
    }
    if by_row.len() > MOST_LABELS {
        fail!(Table, "{} labelled rows are over the limit of {MOST_LABELS}; keep the latest", by_row.len());
    }
    let mut marks = Vec::from_iter(by_row);
    marks.sort_unstable();
    Ok(marks)
}

/// An id without the apostrophe by which a spreadsheet marks text, or without the `.0` that pandas writes in a column
/// with gaps. A longer number may have been rounded.
fn bare(id: &str) -> Option<&str> {
    id.strip_prefix('\'').or(id.strip_suffix(".0").filter(|whole| whole.len() <= 15))
}
