//! What astropy, h5py, pandas and NumPy wrote.

use unsee_io::Reader;

use crate::{assert_fails, fixture, fixture_bytes, gzip, load, read_as, read_part};

/// Each file, its columns, and what is left out.
pub const FILES: [(&str, &str, &str); 12] = [
    (
        "tables.fits:stars",
        "id signed short word tiny mass good name bands embedding bits scaled count tracks",
        "complex",
    ),
    ("tables.fits:2", "flux", ""),
    ("table.ecsv", "id tiny flux good name count tracks", ""),
    ("columns.h5", "accent embedding good half id mass name", "labels wide"),
    ("columns.h5:survey/objects/mass,id", "id mass", ""),
    ("compound.h5", "id good name bands tiny", ""),
    ("pandas.h5:/df", "id mass signed good scaled", "name"),
    ("pandas.h5:appendable", "index name good mass scaled signed", ""),
    ("fortran.npy", "embedding", ""),
    ("records.npy", "good id accent bands short", ""),
    ("stored.npz", "signed bands", "labels objects"),
    ("deflated.npz", "signed bands", "labels"),
];

#[test]
fn every_format_gives_the_values_that_were_saved() {
    let expected = load(fixture("expected.parquet")).unwrap();
    for (file, names, left_out) in FILES {
        let reader = Reader::open(fixture(file)).unwrap();
        let table = reader.read_all().unwrap();
        let found: Vec<_> = table.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
        assert_eq!((&*found.join(" "), &*reader.left_out().join(" ")), (names, left_out), "{file}");
        for name in found {
            assert_eq!(&table[name], &expected[name], "{name} of {file}");
        }
    }
    assert_eq!(&load(fixture("half.npy")).unwrap()["value"], &expected["half"]);
    assert_eq!(&load(fixture("pandas.h5:numbered")).unwrap()["7"], &expected["mass"]);
}

#[test]
fn any_rows_and_columns_can_be_read_alone() {
    for (file, names, _) in FILES {
        let reader = Reader::open(fixture(file)).unwrap();
        let whole = reader.read_all().unwrap();
        for (column, name) in names.split(' ').enumerate() {
            for (rows, length) in [(0..1, 1), (17..31, 14), (33..99, 7), (5..5, 0)] {
                let expected = whole.project(&[column]).unwrap().slice(rows.start, length);
                assert_eq!(read_part(&reader, rows, |other| other == name), expected, "{name} of {file}");
            }
        }
    }
}

#[test]
fn gzip_changes_nothing() {
    for (file, choice) in [("tables.fits", ":1"), ("table.ecsv", "")] {
        let table = read_as(&format!("{file}.gz{choice}"), gzip(fixture_bytes(file))).unwrap();
        assert_eq!(table, load(fixture(&format!("{file}{choice}"))).unwrap());
    }
}

#[test]
fn the_longest_table_is_read_and_the_others_are_named() {
    let reader = unsee_io::Reader::open(fixture("unequal.h5")).unwrap();
    assert_eq!((reader.rows(), reader.left_out()), (5, &["the shorter table :/test".to_owned()][..]));
}

#[test]
fn a_file_without_one_obvious_table_says_what_it_holds() {
    assert_fails(load(fixture("tables.fits")), "one of :1 or :STARS (40 rows), :2 (40 rows)");
    assert_fails(load(fixture("tables.fits:0")), "extension 0 is not a binary table");
    assert_fails(
        load(fixture("pandas.h5")),
        "one of :/appendable (40 rows), :/df (40 rows), :/numbered (40 rows)",
    );
    assert_fails(load(fixture("columns.h5:/stars")), "one of :/survey/objects (40 rows)");
    assert_fails(load(fixture("stored.npz:signed,labels")), "differ in length");
    assert_fails(load(fixture("stored.npz:objects")), "no column, such as objects, is of a type");
    assert_fails(load(fixture("half.npy:x")), "leave out :x");
    assert_fails(load(fixture("image.fits.fz")), "tile-compressed image");
    assert_fails(read_as("image.fits", &fixture_bytes("tables.fits")[..5760]), "holds no table");
    assert_fails(read_as("events.root", "root"), "uproot.concatenate");
}

#[test]
fn batches_hold_about_a_million_cells() {
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (5000, 1000), }\n";
    let values: Vec<_> = (0..5_000_000_u32).map(|i| (i % 251) as u8).collect();
    let folder = tempfile::tempdir().unwrap();
    let paths = ["wide.npy", "wide.parquet", "wide.fits", "wide.csv"].map(|name| folder.path().join(name));
    std::fs::write(&paths[0], [&crate::faults::npy(header), &values[..]].concat()).unwrap();
    let table = load(&paths[0]).unwrap();
    paths[1..].iter().for_each(|path| unsee_io::write(path, &table).unwrap());
    for path in paths {
        let reader = Reader::open(&path).unwrap();
        let sizes = reader.batches(0..5000, |_| true).unwrap().map(|batch| batch.unwrap().num_rows());
        let sizes: Vec<_> = sizes.collect();
        assert!(
            sizes[..sizes.len() - 1].iter().all(|rows| (500..1500).contains(rows)),
            "{path:?}: {sizes:?}"
        );
        assert!(sizes.len() > 3 && sizes.iter().sum::<usize>() == 5000, "{path:?}: {sizes:?}");
        assert_eq!(read_part(&reader, 1500..4321, |_| true), reader.read_all().unwrap().slice(1500, 2821));
    }
}
