//! The YAML header of astropy's Enhanced CSV.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use serde::Deserialize;

use super::cells::Kind;
use crate::damage::Decoder;
use crate::error::Attempt;

pub(super) const ECSV: Decoder = Decoder("ECSV");

#[derive(Deserialize)]
pub(super) struct Header {
    delimiter: Option<char>,
    #[serde(rename = "datatype")]
    pub columns: Vec<Column>,
}

#[derive(Deserialize)]
pub(super) struct Column {
    #[serde(default)]
    name: String,
    pub unit: Option<String>,
    datatype: String,
    subtype: Option<String>,
}

impl Header {
    /// None unless these comment lines are an ECSV header.
    pub fn parse(comments: &[u8]) -> Attempt<Option<Self>> {
        if !comments.trim_ascii_start().starts_with(b"# %ECSV") {
            return Ok(None);
        }
        let comments = String::from_utf8_lossy(comments);
        let lines = comments.lines().filter_map(|line| line.strip_prefix("# ")).skip(1);
        Self::from_yaml(&lines.collect::<Vec<_>>().join("\n")).map(Some)
    }

    fn from_yaml(yaml: &str) -> Attempt<Self> {
        // The preset accepts what astropy writes under `meta`, such as `.nan` and custom tags. Columns that
        // share a unit all alias one anchor, so the ratio of aliases to anchors has no limit.
        let budget = || serde_saphyr::budget! { enforce_alias_anchor_ratio: false };
        let options = || serde_saphyr::serde_yaml! { with_snippet: false, budget: budget() };
        ECSV.run(|| serde_saphyr::from_str_with_options(yaml, options()))
    }

    pub fn separator(&self) -> u8 {
        self.delimiter.filter(char::is_ascii).unwrap_or(' ') as u8
    }
}

impl Column {
    /// How its cells are parsed, and the type that they are then given.
    pub fn kind(&self) -> (Kind, DataType) {
        let plain = |kind: Kind| (kind, kind.data_type());
        let holds_floats = |subtype: &String| subtype.starts_with("float") && subtype.contains('[');
        match self.datatype.as_str() {
            "bool" => plain(Kind::Boolean),
            "int8" => (Kind::Integer, DataType::Int8),
            "int16" => (Kind::Integer, DataType::Int16),
            "int32" => (Kind::Integer, DataType::Int32),
            "int64" => plain(Kind::Integer),
            "uint8" => (Kind::Unsigned, DataType::UInt8),
            "uint16" => (Kind::Unsigned, DataType::UInt16),
            "uint32" => (Kind::Unsigned, DataType::UInt32),
            "uint64" => plain(Kind::Unsigned),
            "float16" => (Kind::Float, DataType::Float16),
            "float32" => (Kind::Float, DataType::Float32),
            "float64" | "float128" => plain(Kind::Float),
            _ if self.subtype.as_ref().is_some_and(holds_floats) => plain(Kind::Floats),
            _ => plain(Kind::TextOrNull),
        }
    }
}

/// Returns each column's unit from the YAML header that astropy also stores in Parquet and HDF5 files. Those files
/// are complete without it, so an invalid header gives no units.
pub(crate) fn parse_astropy_units(yaml: &str) -> HashMap<String, String> {
    let columns = Header::from_yaml(yaml).into_iter().flat_map(|header| header.columns);
    columns.filter_map(|column| Some((column.name, column.unit?))).collect()
}
