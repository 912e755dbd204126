//! Opening the tables that a command names.

use std::path::Path;

use anyhow::Result;
use unsee::{Input, Roles, Run};

use crate::arguments::Table;

pub fn open(data: &Path, join: Option<&Path>, id: Option<&str>, labels: &[&str], run: &Run) -> Result<Input> {
    let input = Input::open(data, labels, run)?;
    Ok(match join {
        Some(join) => input.joined(&Input::open(join, labels, run)?, id, run)?,
        None => input,
    })
}

/// The table of a fit, and its roles.
pub fn open_table(table: &Table, run: &Run) -> Result<(Input, Roles)> {
    let mut roles = table.roles();
    let input =
        open(&table.data, table.join.as_deref(), roles.id.as_deref(), roles.id.as_deref().as_slice(), run)?;
    roles.id = roles.id.or(input.join_id().map(str::to_owned));
    Ok((input, roles))
}
