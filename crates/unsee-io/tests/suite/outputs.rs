//! What is written.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{
    Array, AsArray, BooleanArray, FixedSizeListArray, Int64Array, ListArray, RecordBatch, StringArray,
    UInt64Array,
};
use arrow::datatypes::{Float32Type, Float64Type};
use unsee_io::{Writer, check_output, write};

use crate::{assert_fails, fixture, load, table};

fn write_by_rows(path: &Path, rows: &RecordBatch) {
    let mut writer = Writer::create(path, rows.schema()).unwrap();
    (0..rows.num_rows()).for_each(|row| writer.write(&rows.slice(row, 1)).unwrap());
    writer.finish().unwrap().commit().unwrap();
}

#[test]
fn nulls_extreme_ids_and_late_text_read_back_equal() {
    let rows = table([
        ("id", Arc::new(UInt64Array::from(vec![Some(0), None, Some(u64::MAX)]))),
        ("signed", Arc::new(Int64Array::from(vec![Some(i64::MIN), Some(i64::MAX), None]))),
        ("good", Arc::new(BooleanArray::from(vec![None, Some(true), Some(false)]))),
        (
            "reason",
            Arc::new(StringArray::from(vec![None, Some("short"), Some("the longest is the last, é")])),
        ),
    ]);
    let folder = tempfile::tempdir().unwrap();
    for path in ["t.fits", "t.parquet", "t.csv", "t.tsv.gz"].map(|name| folder.path().join(name)) {
        write_by_rows(&path, &rows);
        assert_eq!(load(&path).unwrap(), rows, "{path:?}");
        write(&path, &rows.project(&[3]).unwrap()).unwrap();
        assert_eq!(load(&path).unwrap(), rows.project(&[3]).unwrap(), "{path:?}");
        write(&path, &rows.slice(0, 0)).unwrap();
        assert_eq!((load(&path).unwrap().num_rows(), load(&path).unwrap().num_columns()), (0, 4));
    }
}

#[test]
fn fits_keeps_types_or_says_what_it_cannot_hold() {
    let folder = tempfile::tempdir().unwrap();
    let (path, rows) = (folder.path().join("t.fits"), load(fixture("expected.parquet")).unwrap());
    write(&path, &rows).unwrap();
    let written = load(&path).unwrap();
    for name in "id signed short word mass flux good name accent bands embedding bits".split(' ') {
        assert_eq!(&written[name], &rows[name], "{name}");
    }
    assert_eq!(std::fs::metadata(&path).unwrap().len() % 2880, 0);
    assert_fails(write(&path, &table([("é", rows["id"].clone())])), "ASCII");
    assert_fails(write(folder.path().join("t.h5"), &rows), "end it in .parquet, .fits");
}

#[test]
fn lists_are_padded_to_the_longest() {
    let ragged = [None, Some(vec![Some(1.)]), Some(vec![Some(2.), Some(3.)])];
    let fixed = [Some(vec![Some(4.), None]), None, Some(vec![Some(5.), Some(6.)])];
    let rows = table([
        ("a", Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(ragged))),
        ("b", Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(fixed, 2))),
    ]);
    let folder = tempfile::tempdir().unwrap();
    let (csv, fits) = (folder.path().join("t.csv"), folder.path().join("t.fits"));
    write_by_rows(&csv, &rows);
    assert_eq!(std::fs::read_to_string(&csv).unwrap(), "a_0,a_1,b_0,b_1\n,,4.0,\n1.0,,,\n2.0,3.0,5.0,6.0\n");
    write_by_rows(&fits, &rows);
    let written = load(&fits).unwrap();
    let values = written["a"].as_fixed_size_list().values().as_primitive::<Float64Type>();
    assert_eq!(format!("{:?}", &values.values()[..]), "[NaN, NaN, 1.0, NaN, 2.0, 3.0]");
    assert_eq!(written["b"].data_type(), rows["b"].data_type());
}

#[test]
fn an_unfinished_output_leaves_the_old_one_and_nothing_else() {
    let rows = load(fixture("records.npy")).unwrap();
    for name in ["out.parquet", "out.fits", "out.csv.gz"] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        write(&path, &rows).unwrap();
        let before = std::fs::read(&path).unwrap();
        Writer::create(&path, rows.schema()).unwrap().write(&rows.slice(0, 1)).unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), before);
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[test]
fn an_output_never_replaces_an_input() {
    let path = fixture("tables.fits");
    assert_fails(check_output(&fixture("../fixtures/tables.fits"), &[&path]), "also an input");
    assert_fails(check_output(&path, &[&fixture("tables.fits:2")]), "also an input");
    assert_fails(check_output(&fixture(""), &[&path]), "not an ordinary file");
    assert!(check_output(&path, &[Path::new("other.csv")]).is_ok());
}
