//! The options that give a table's columns their roles.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use unsee::Roles;

/// A table, and what its columns are for.
#[derive(Args)]
pub struct Table {
    /// The table to read
    pub data: PathBuf,
    /// A second table with further columns, such as the known factors, matched by id
    #[arg(long, value_name = "TABLE")]
    pub join: Option<PathBuf>,
    /// Use a uniform sample of a table with more rows than this [default: by their size, up to 2 million]
    #[arg(long, value_name = "ROWS")]
    pub max_rows: Option<usize>,
    /// The columns to model, as names and globs [default: every usable column]
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    features: Vec<String>,
    /// The factors that you already know about
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    known: Vec<String>,
    /// The column that names each row; it is copied to every output [default: an obvious one]
    #[arg(long, value_name = "COLUMN")]
    id: Option<String>,
    /// Other columns to copy to every output
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    keep: Vec<String>,
    /// The column that says how much each row counts
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// A column of true/false or 1/0 that marks real finds, to judge the score by; no model sees it
    #[arg(long, value_name = "COLUMN")]
    truth: Option<String>,
    /// Known factors and features to take as categories
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    categorical: Vec<String>,
    /// Known factors to take as continuous
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    continuous: Vec<String>,
    /// Columns that wrap around [default: those that span a full turn]
    #[arg(long, value_delimiter = ',', value_name = "COLUMN=PERIOD", value_parser = period)]
    periodic: Vec<(String, f64)>,
    /// The numbers that mean "no measurement", or `none` [default: isolated spikes such as -9999 and 99]
    #[arg(long, value_name = "NUMBERS", allow_hyphen_values = true, value_parser = numbers)]
    sentinels: Option<Numbers>,
}

/// Clap would take a plain `Vec` as an option that repeats.
type Numbers = Vec<f64>;

fn period(text: &str) -> anyhow::Result<(String, f64)> {
    let (column, length) =
        text.rsplit_once('=').context("expected a column and its period, such as hour=24")?;
    Ok((column.into(), length.trim().parse()?))
}

fn numbers(text: &str) -> Result<Numbers, std::num::ParseFloatError> {
    text.split(',').filter(|word| *word != "none").map(|word| word.trim().parse()).collect()
}

impl Table {
    pub fn roles(&self) -> Roles {
        Roles {
            features: self.features.clone(),
            known: self.known.clone(),
            id: self.id.clone(),
            keep: self.keep.clone(),
            weight: self.weight.clone(),
            truth: self.truth.clone(),
            categorical: self.categorical.clone(),
            continuous: self.continuous.clone(),
            periodic: self.periodic.clone(),
            sentinels: self.sentinels.clone(),
        }
    }
}
