//! Damaged files, and files past the limits.

use std::io::{Cursor, Write};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::formats::FILES;
use crate::{assert_fails, fixture_bytes, gzip, read_as};

/// The start of a .npy file.
pub fn npy(header: &str) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat()
}

fn samples() -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    let names = FILES.into_iter().map(|(name, ..)| name).chain(["expected.parquet", "digits-idx3-ubyte"]);
    let files = names.map(|name| (name, fixture_bytes(name.split(':').next().unwrap())));
    files.chain([("table.ecsv.gz", gzip(fixture_bytes("table.ecsv")))])
}

#[test]
fn a_truncated_file_is_refused_or_loses_nothing() {
    // Plain text does not show where it ends.
    for (name, bytes) in samples().filter(|(name, _)| *name != "table.ecsv") {
        let whole = read_as(name, &bytes).unwrap();
        for length in (0..bytes.len()).step_by(bytes.len() / 97) {
            match read_as(name, &bytes[..length]) {
                Ok(table) => assert_eq!(table, whole, "{name} cut at {length}"),
                Err(error) => assert!(error.to_string().contains(name.split(':').next().unwrap())),
            }
        }
    }
}

#[test]
fn changed_bytes_give_a_table_or_an_error() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for (name, bytes) in samples() {
        let refused = (0..300).filter(|_| {
            let mut bytes = bytes.clone();
            for _ in 0..random.random_range(1..8) {
                let at = random.random_range(0..bytes.len());
                bytes[at] = random.random();
            }
            read_as(name, bytes).is_err()
        });
        assert!(refused.count() > 0, "{name}");
    }
}

#[test]
fn absurd_sizes_are_refused_before_they_are_allocated() {
    let header = |descr: &str, shape: &str| {
        npy(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n"))
    };
    assert_fails(read_as("a.npy", header("'<f8'", "(1000000000000, 64)")), "shorter than its header says");
    assert_fails(read_as("a.npy", header("'<f8'", "(0, 1000000000000)")), "limit of 64 MiB");
    assert_fails(read_as("a.npy", header("'<f8'", "(1000000000000, 0)")), "no column");
    assert_fails(read_as("a.npy", header(&"[".repeat(9000), "(1,)")), "too large");
    assert_fails(read_as("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff"), "too large");

    let mut fits = fixture_bytes("tables.fits");
    let card = fits.chunks_mut(80).filter(|card| card.starts_with(b"NAXIS2")).nth(1).unwrap();
    card[15..30].fill(b'9');
    assert_fails(read_as("a.fits", fits), "shorter than its header says");

    // The first page is a dictionary, whose header has its size at byte 7 and its entries at byte 14.
    for at in [7, 14] {
        let mut parquet = fixture_bytes("expected.parquet");
        let length = parquet[at..].iter().position(|digit| *digit < 0x80).unwrap() + 1;
        parquet.splice(at..at + length, *b"\xfe\xff\xff\xff\x0f");
        assert_fails(read_as("a.parquet", parquet), "a page claims more than it can hold");
    }

    let folder = tempfile::tempdir().unwrap();
    let file = rust_hdf5::H5File::create(folder.path().join("a.h5")).unwrap();
    file.new_dataset::<f64>().shape([1 << 40]).chunk(&[1 << 10]).resizable().create("x").unwrap();
    file.close().unwrap();
    assert_fails(crate::load(folder.path().join("a.h5")), "expand more than the limit");
}

#[test]
fn bombs_are_refused() {
    let blank = vec![b'\n'; 16 << 20];
    let bomb = [gzip("x,y\n1,2\n3,4\n"), gzip(&blank).repeat(1000)].concat();
    assert_fails(read_as("a.csv.gz", &bomb), "expand more than the limit");

    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("x.npy", SimpleFileOptions::default()).unwrap();
    (0..20).for_each(|_| archive.write_all(&blank).unwrap());
    assert_fails(read_as("a.npz", archive.finish().unwrap().into_inner()), "expand more than the limit");
}
