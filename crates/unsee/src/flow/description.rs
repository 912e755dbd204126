//! A flow as users write it, in YAML.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;

use super::LayerShape;
use crate::error::fail;
use crate::{Error, Result};

/// The longest description, in bytes.
const MAX_BYTES: u64 = 1 << 20;

const FORM: &str =
    "Indent with spaces. A layer that has no options is its bare name, and any other has braces:
  layers:
    - lu
    - autoregressive: {}
    - couplings: {count: 4, map: {spline: {bins: 8}}}";

/// The layers of a density's flow, and what comes before and after them.
///
/// ```
/// let description: unsee::flow::Description = "
///     layers:
///       - couplings: {count: 4}
///       - linear_funnel: {kept: 6}
/// ".parse()?;
/// # Ok::<(), unsee::Error>(())
/// ```
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    /// What the first layer gets of a table's columns. Pixels are not normalised, and floats only standardised.
    #[serde(default)]
    pub coordinates: Coordinates,
    /// The layers, from the data side.
    pub layers: Vec<LayerShape>,
    /// A model file, whose density takes the place of the standard normal distribution after the last layer.
    pub base: Option<PathBuf>,
    /// The rows in a training step.
    pub batch: Option<usize>,
    /// The peak learning rate.
    pub learning_rate: Option<f64>,
}

/// What the first layer of a density's flow gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coordinates {
    /// The continuous columns, each made about standard normal. Discrete states have a model of their own.
    #[default]
    #[serde(alias = "normalized")]
    Normalised,
    /// Every column as it is, which `abs`, `sort`, `max`, `logit` and `dequantise` need.
    Raw,
}

impl FromStr for Description {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The preset resolves scalars as `serde_yaml` does: `yes` and `1_000` are strings.
        let options = serde_saphyr::serde_yaml! { with_snippet: false };
        serde_saphyr::from_str_with_options(text.trim_start_matches('\u{feff}'), options)
            .map_err(|error| Error::Model(format!("this does not describe a flow: {error}\n{FORM}")))
    }
}

impl Description {
    /// Reads a YAML or JSON file. The path of its base is relative to that file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, unreadable) = (path.as_ref(), |error: std::io::Error| Error::Model(error.to_string()));
        let read = || {
            if std::fs::metadata(path).map_err(unreadable)?.len() > MAX_BYTES {
                fail!(Model, "this is over 1 MiB, too long for the description of a flow");
            }
            std::fs::read_to_string(path).map_err(unreadable)?.parse()
        };
        let description: Self = read().map_err(|error| error.in_file(path))?;
        Ok(Self { base: description.base.map(|base| path.with_file_name("").join(base)), ..description })
    }
}
