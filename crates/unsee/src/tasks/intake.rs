//! Taking a table in for a fit, and saying how it was read.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use faer::Mat;
use serde::Serialize;

use crate::columns::{
    ColumnSummary, Columns, MIN_ROWS, ROW_NUMBER, Role, Roles, Rows, WeightSummary, describe,
};
use crate::error::fail;
use crate::matrix::take_rows;
use crate::{Result, Run};

/// How a table was read.
#[derive(Clone, Debug, Serialize)]
pub struct Intake {
    /// Its rows, usable or not.
    pub rows: usize,
    /// The rows of the file, if the table is a sample of them.
    pub sampled_from: Option<usize>,
    /// Each column.
    pub columns: Vec<ColumnSummary>,
    /// The rows that were not used, the commonest reason first.
    pub set_aside: Vec<SetAside>,
    /// The weights, if there are any.
    pub weights: Option<WeightSummary>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// Rows that were not used.
#[derive(Clone, Debug, Serialize)]
pub struct SetAside {
    /// Why.
    pub reason: String,
    /// How many.
    pub rows: usize,
}

impl SetAside {
    pub(super) fn of(rows: &Rows) -> Vec<Self> {
        rows.set_aside().into_iter().map(|(reason, rows)| Self { reason, rows }).collect()
    }
}

/// A table that is ready for a fit.
pub(super) struct Prepared<'a> {
    pub table: &'a RecordBatch,
    pub columns: Columns,
    pub rows: Rows,
    pub usable: Vec<usize>,
    pub intake: Intake,
}

impl<'a> Prepared<'a> {
    pub fn new(table: &'a RecordBatch, roles: &Roles, run: &Run) -> Result<Self> {
        if table.num_rows() < MIN_ROWS {
            fail!(Table, "a fit needs at least {MIN_ROWS} rows, and the table has {}", table.num_rows());
        }
        let assigned = roles.assign(table)?;
        let columns = Columns::fit(table, roles, &assigned)?;
        let mut rows = columns.read(table)?;
        let weights =
            roles.weight.as_ref().map(|name| rows.weigh(table, name, &columns.known, run)).transpose()?;
        let (usable, described) =
            (rows.usable()?, describe(table, roles, &assigned, columns.pools_gaps, false));
        let intake = Intake {
            rows: table.num_rows(),
            sampled_from: None,
            set_aside: SetAside::of(&rows),
            warnings: ruined_ids(&described, &columns).into_iter().collect(),
            columns: described,
            weights,
        };
        intake.warnings.iter().for_each(|warning| run.warn(warning));
        Ok(Self { table, columns, rows, usable, intake })
    }

    /// The codes of these rows for drawing their features anew, which then have no gaps.
    pub fn codes_without_gaps(&self, rows: &[usize]) -> Mat<f64> {
        let mut codes = take_rows(&self.rows.known, rows);
        codes.as_mut().split_at_col_mut(self.columns.known.factors.len()).1.fill(0.);
        codes
    }
}

fn ruined_ids(described: &[ColumnSummary], columns: &Columns) -> Option<String> {
    let ruined: Vec<_> = described
        .iter()
        .filter(|column| column.role == Role::RuinedId)
        .map(|column| column.name.as_str())
        .collect();
    let instead = match columns.id()? {
        ROW_NUMBER => format!("Row numbers from 0 stand in for them, as '{ROW_NUMBER}'"),
        other => format!("'{other}' names the rows"),
    };
    (!ruined.is_empty()).then(|| {
        format!(
            "the ids in {} are ruined: they have lost digits, as happens when a spreadsheet saves them. \
             {instead}. To have them back, download the table again.",
            ruined.join(", ")
        )
    })
}

impl Intake {
    /// The names of the columns of each role.
    pub fn by_role(&self) -> BTreeMap<Role, Vec<&str>> {
        let mut roles = BTreeMap::<_, Vec<_>>::new();
        self.columns
            .iter()
            .for_each(|column| roles.entry(column.role).or_default().push(column.name.as_str()));
        roles
    }

    /// A sentence for the weights, for each reason to set rows aside, and for each column with gaps or a period.
    pub fn remarks(&self) -> Vec<String> {
        let weights = self.weights.iter().map(|WeightSummary { negative_share, effective_rows }| {
            let fate =
                if *negative_share > 0. { ", and were cancelled against their neighbours" } else { "" };
            format!(
                "The weights are worth {effective_rows:.0} rows; {:.1}% are negative{fate}.",
                100. * negative_share
            )
        });
        let is_modelled = |column: &&ColumnSummary| {
            matches!(column.role, Role::Feature | Role::Target | Role::Category | Role::Continuous)
        };
        let gaps = self.columns.iter().filter(is_modelled).filter_map(|column| {
            let missing = (column.missing > 0).then(|| format!("{} missing", column.missing));
            let gaps: Vec<_> = missing.into_iter().chain(column.suspect.iter().cloned()).collect();
            let is_periodic = column.treatment.iter().any(|note| note.starts_with("periodic"));
            (!gaps.is_empty() || is_periodic).then(|| {
                format!("{}: {}.", column.name, [gaps, column.treatment.clone()].concat().join("; "))
            })
        });
        let set_aside =
            self.set_aside.iter().map(|each| format!("Set aside {} rows: {}.", each.rows, each.reason));
        weights.chain(set_aside).chain(gaps).collect()
    }
}

/// Each column's type, missing and suspect values, and the role that it would get in a fit.
pub fn inspect(table: &RecordBatch, roles: &Roles) -> Result<Vec<ColumnSummary>> {
    let assigned = roles.assign(table)?;
    let pools_gaps = Columns::fit(table, roles, &assigned).is_ok_and(|columns| columns.pools_gaps);
    Ok(describe(table, roles, &assigned, pools_gaps, true))
}
