//! Delimited text: CSV and its relatives.

mod blocks;
mod cells;
mod dialect;
mod ecsv;
mod read;
mod split;
mod write;

pub use cells::is_missing;
pub(crate) use ecsv::parse_astropy_units;
pub(crate) use read::Table;
pub(crate) use write::{format, sink};

/// A reader of records of any length, which leaves the header to its caller.
fn records(bytes: &[u8], separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(bytes)
}
