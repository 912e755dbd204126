//! The levels of a category.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use super::{labels, names};
use crate::Result;
use crate::error::fail;

pub(super) const MOST_LEVELS: usize = 1000;

/// Labels in rising order. A label's code is its index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Levels(pub Vec<String>);

impl Levels {
    pub fn fit(table: &RecordBatch, name: &str) -> Result<Self> {
        let labels = labels(table, name)?;
        let levels: BTreeSet<_> = labels.iter().flatten().collect();
        let (count, most) = (levels.len(), MOST_LEVELS.min(table.num_rows() / 2));
        if !(1..=most).contains(&count) {
            fail!(
                Table,
                "column '{name}' has {count} levels, where 1 to {most} can be learned; group them or turn \
                 them into numbers"
            );
        }
        Ok(Self(levels.into_iter().map(str::to_owned).collect()))
    }

    /// The code of each cell: NaN if it is blank, and `unseen` if it is no level.
    pub fn read(&self, table: &RecordBatch, name: &str, unseen: f64) -> Result<Vec<f64>> {
        let (labels, mut codes) = (labels(table, name)?, HashMap::new());
        let code = |label| self.find(label).map_or(unseen, |index| index as f64);
        let cells =
            labels.iter().map(|cell| cell.map(|label| *codes.entry(label).or_insert_with(|| code(label))));
        Ok(cells.map(|code| code.unwrap_or(f64::NAN)).collect())
    }

    /// Codes as a column of booleans, integers or text, whichever the levels are.
    pub fn write(&self, codes: &[f64]) -> Result<ArrayRef> {
        let label = |&code: &f64| self.0.get(code as usize).filter(|_| code.is_finite());
        let text: StringArray = codes.iter().map(label).collect();
        let all = |test: fn(&String) -> bool| self.0.iter().all(test);
        Ok(if all(|level| level == "true" || level == "false") {
            cast(&text, &DataType::Boolean)?
        } else if all(|level| level.parse().is_ok_and(|number: i64| number.to_string() == *level)) {
            cast(&text, &DataType::Int64)?
        } else {
            Arc::new(text)
        })
    }

    /// The level with exactly this label, or else the only one that differs just in letter case or in how
    /// a number is written.
    pub fn find(&self, label: &str) -> Option<usize> {
        self.0.binary_search_by(|level| level.as_str().cmp(label)).ok().or_else(|| {
            let number = |text: &str| match text.to_lowercase().as_str() {
                "true" => Some(1.),
                "false" => Some(0.),
                other => other.parse::<f64>().ok().filter(|number| number.abs() < 9e15),
            };
            // CSV output puts an apostrophe before what looks like a formula.
            let label = label.strip_prefix('\'').unwrap_or(label);
            let value = number(label);
            let is_same =
                |level: &String| names::alike(level, label) || (value.is_some() && number(level) == value);
            let mut same = (0..self.0.len()).filter(|&index| is_same(&self.0[index]));
            same.next().filter(|_| same.next().is_none())
        })
    }
}
