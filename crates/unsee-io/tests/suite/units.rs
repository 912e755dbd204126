//! Units that files state. The Python tests cover the binary formats as astropy writes them.

use arrow::array::RecordBatch;
use unsee_io::get_unit;

use crate::{fixture, load, read_as};

fn list_units(table: &RecordBatch) -> Vec<(&str, &str)> {
    let fields = table.schema_ref().fields().iter();
    fields.filter_map(|field| Some((field.name().as_str(), get_unit(field)?))).collect()
}

#[test]
fn units_are_read_from_ecsv_and_survive_fits_and_parquet() {
    let table = load(fixture("table.ecsv")).unwrap().project(&[0, 2]).unwrap();
    assert_eq!(list_units(&table), [("flux", "mJy")]);
    let directory = tempfile::tempdir().unwrap();
    for name in ["table.fits", "table.parquet"] {
        unsee_io::write(directory.path().join(name), &table).unwrap();
        assert_eq!(list_units(&load(directory.path().join(name)).unwrap()), [("flux", "mJy")]);
    }
}

#[test]
fn a_row_of_units_under_the_header_is_read() {
    let table =
        read_as("vizier.tsv", "ra\tplx\tcount\ndeg\tmas\t\n---\t---\t---\n1.5\t2.5\t3\n4.5\t5.5\t6\n")
            .unwrap();
    assert_eq!(list_units(&table), [("ra", "deg"), ("plx", "mas")]);
}
