//! Files as people save them, and files as we write them.

mod faults;
mod folders;
mod formats;
mod images;
mod outputs;
mod text;
mod units;

use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use flate2::write::GzEncoder;
use unsee_io::{Reader, Result};

/// A file that `fixtures/make.py` wrote.
fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn fixture_bytes(name: &str) -> Vec<u8> {
    std::fs::read(fixture(name)).unwrap()
}

fn load(path: impl AsRef<Path>) -> Result<RecordBatch> {
    Reader::open(path)?.read_all()
}

/// Reads `bytes` as a file of this name, which may pick a table after a colon.
fn read_as(name: &str, bytes: impl AsRef<[u8]>) -> Result<RecordBatch> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name.split(':').next().unwrap()), bytes).unwrap();
    load(folder.path().join(name))
}

fn read_part(reader: &Reader, rows: Range<usize>, wanted: impl Fn(&str) -> bool) -> RecordBatch {
    let batches = reader.batches(rows, wanted).unwrap().collect::<Result<Vec<_>>>().unwrap();
    concat_batches(&batches[0].schema(), &batches).unwrap()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, message: &str) {
    let error = outcome.err().expect("an error").to_string();
    assert!(error.contains(message), "{error}");
}

fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true))).unwrap()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
