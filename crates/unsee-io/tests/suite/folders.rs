//! Folders of Parquet files.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Float64Array, Int64Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use unsee_io::{Reader, check_output, write};

use crate::{assert_fails, load, read_part, table};

fn numbers(range: Range<i64>) -> RecordBatch {
    table([("n", Arc::new(Int64Array::from_iter_values(range)))])
}

/// In row groups of three.
fn save(path: &Path, range: Range<i64>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let (file, rows) = (std::fs::File::create(path).unwrap(), numbers(range));
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(3)).build();
    let mut writer = ArrowWriter::try_new(file, rows.schema(), Some(properties)).unwrap();
    writer.write(&rows).unwrap();
    writer.close().unwrap();
}

#[test]
fn files_are_read_in_natural_order_from_any_row() {
    let folder = tempfile::tempdir().unwrap();
    let files =
        [("p2.parquet", 0..10), ("p3.parquet", 0..0), ("p10.parquet", 10..20), ("_old/p.parquet", 0..5)];
    files.into_iter().for_each(|(name, range)| save(&folder.path().join(name), range));
    std::fs::write(folder.path().join("README.md"), "notes").unwrap();
    let reader = Reader::open(&folder).unwrap();
    for (start, end) in [(0, 20), (4, 5), (7, 14), (10, 20), (19, 20)] {
        assert_eq!(read_part(&reader, start..end, |_| true), numbers(start as i64..end as i64));
    }
    assert_fails(
        check_output(&folder.path().join("new/out.csv"), &[folder.path()]),
        "inside an input folder",
    );
    assert!(check_output(&folder.path().join("../out.csv"), &[folder.path()]).is_ok());

    write(folder.path().join("q.parquet"), &table([("n", Arc::new(Float64Array::from(vec![1.])))])).unwrap();
    assert_fails(load(&folder), "q.parquet: column 1 is n (Float64), but n (Int64) in");
    std::fs::write(folder.path().join("q.parquet"), "PAR1").unwrap();
    assert_fails(load(&folder), "q.parquet: this is not a whole Parquet file");
    assert_fails(load(tempfile::tempdir().unwrap()), "holds no .parquet files");
}

#[test]
fn hats_gives_each_object_once() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    save(&at("stars/dataset/Norder=1/Dir=0/Npix=7.parquet"), 0..4);
    save(&at("stars/dataset/Norder=1/Dir=0/Npix=11.parquet"), 4..9);
    save(&at("stars/dataset/data_thumbnail.parquet"), 0..1);
    save(&at("stars/per_pixel_statistics.parquet"), 0..1);
    save(&at("edge/dataset/Norder=1/Dir=0/Npix=7.parquet"), 4..6);
    save(&at("ids/dataset/index/part.0.parquet"), 0..9);
    for (catalogue, kind) in [("stars", "object"), ("edge", "margin"), ("ids", "index")] {
        std::fs::write(at(catalogue).join("hats.properties"), format!("dataproduct_type = {kind}\n"))
            .unwrap();
    }
    assert_eq!(load(at("stars")).unwrap(), numbers(0..9));
    assert_eq!(load(&folder).unwrap(), numbers(0..9));
    save(&at("other/part.parquet"), 0..2);
    std::fs::write(at("collection.properties"), "hats_primary_table_url=stars\n").unwrap();
    assert_eq!(load(&folder).unwrap(), numbers(0..9));
}
