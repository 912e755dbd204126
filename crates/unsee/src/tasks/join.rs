//! Taking further columns from a second table.

use std::collections::HashMap;

use arrow::array::{RecordBatch, UInt64Array};
use arrow::compute::take;
use unsee_io::Reader;

use crate::columns::{alike, find_if_present, is_named_as_id, labels, obvious_id, with_columns};
use crate::error::fail;
use crate::{Error, Result, Run};

pub(super) struct Join {
    /// The columns that the first table lacks.
    added: RecordBatch,
    /// The id column and each id's row, unless rows are matched by position.
    by_id: Option<(String, HashMap<String, u64>)>,
}

impl Join {
    pub fn new(first: &Reader, other: RecordBatch, id: Option<&str>, run: &Run) -> Result<Self> {
        let (header, schema) = (RecordBatch::new_empty(first.schema()), other.schema());
        let name = |index: usize| schema.field(index).name().as_str();
        let is_shared = |name: &str| !matches!(find_if_present(&header, name), Ok(None));
        let shared_id = id.or_else(|| obvious_id(&other, |index| is_shared(name(index))).map(name));
        let ids = match shared_id
            .filter(|id| is_shared(id) && find_if_present(&other, id).is_ok_and(|found| found.is_some()))
        {
            Some(id) => Some([id.to_owned(), id.to_owned()]),
            None => differently_named_ids(first, &other, id.filter(|id| is_shared(id)))?,
        };
        let (shared, added): (Vec<_>, Vec<_>) =
            (0..other.num_columns()).partition(|&index| is_shared(name(index)));
        let shared: Vec<_> = shared.into_iter().map(name).collect();
        let by_id = match ids {
            Some([own, theirs]) => {
                if id != Some(&theirs) {
                    run.note(&format!(
                        "matching rows by '{own}' in the first table and '{theirs}' in the second"
                    ));
                }
                let rows = index(first, &other, [&own, &theirs], run)?;
                Some((own, rows))
            }
            None if !shared.is_empty() => {
                fail!(Table, "it is not clear what to match rows by; give --id one of {}", shared.join(", "))
            }
            None if other.num_rows() != first.rows() => fail!(
                Table,
                "it shares no id column with {}, and has {} rows against {}; give both an id column",
                first.path().display(),
                other.num_rows(),
                first.rows()
            ),
            None => {
                run.note("one of the two tables has no id column, so their rows are matched by position");
                None
            }
        };
        let twice: Vec<_> = shared
            .into_iter()
            .filter(|name| !by_id.as_ref().is_some_and(|(id, _)| alike(id, name)))
            .collect();
        if !twice.is_empty() {
            run.note(&format!("both tables have {}; the first one's are used", twice.join(", ")));
        }
        Ok(Self { added: other.project(&added)?, by_id })
    }

    /// The column that rows are matched by.
    pub fn id(&self) -> Option<&str> {
        self.by_id.as_ref().map(|(id, _)| id.as_str())
    }

    /// `batch`, which starts at row `first` of its table, with the added columns. They are null in a row
    /// that has no match.
    pub fn extend(&self, batch: &RecordBatch, first: usize) -> Result<RecordBatch> {
        let rows: UInt64Array = match &self.by_id {
            Some((id, rows)) => labels(batch, id)?.iter().map(|label| rows.get(label?).copied()).collect(),
            None => (first as u64..).take(batch.num_rows()).collect(),
        };
        let added = self.added.schema_ref().fields().iter().zip(self.added.columns());
        let added = added.map(|(field, column)| Ok((field.as_ref().clone(), take(column, &rows, None)?)));
        with_columns(batch, added.collect::<Result<_>>()?)
    }
}

/// The id of each table, if both have one.
fn differently_named_ids(
    first: &Reader,
    other: &RecordBatch,
    id: Option<&str>,
) -> Result<Option<[String; 2]>> {
    let named_id = |table: &RecordBatch| {
        let name = |index: usize| table.schema_ref().field(index).name();
        obvious_id(table, |index| is_named_as_id(name(index))).map(|index| name(index).clone())
    };
    let start = first.batches(0..first.rows(), is_named_as_id)?.next().transpose()?;
    Ok(id.map(str::to_owned).or_else(|| named_id(&start?)).zip(named_id(other)).map(Into::into))
}

/// The row of each id in `other`, once it is known that they match some of those in `first`.
fn index(
    first: &Reader,
    other: &RecordBatch,
    [own, id]: [&str; 2],
    run: &Run,
) -> Result<HashMap<String, u64>> {
    let mut rows = HashMap::with_capacity(other.num_rows());
    for (row, label) in labels(other, id)?.iter().enumerate() {
        if let Some(label) = label.filter(|label| rows.insert(label.to_string(), row as u64).is_some()) {
            let problem = format!("the id '{label}' occurs twice; keep one row for each id");
            return Err(Error::Cell { row, column: id.to_owned(), problem });
        }
    }
    let mut matched = 0;
    for batch in first.batches(0..first.rows(), |name| alike(name, own))? {
        matched += labels(&batch?, own)?.iter().flatten().filter(|label| rows.contains_key(*label)).count();
    }
    match first.rows() - matched {
        0 => {}
        _ if matched == 0 => fail!(
            Table,
            "none of its ids in '{id}' occur in {}; check that they are the same ids",
            first.path().display()
        ),
        unmatched => run.note(&format!(
            "{unmatched} of {} rows have no match by '{id}', and so no joined values",
            first.rows()
        )),
    }
    Ok(rows)
}
