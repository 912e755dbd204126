//! Delimited text.

use std::sync::Arc;

use arrow::array::{
    AsArray, BooleanArray, Float64Array, Int16Array, Int64Array, RecordBatch, StringArray, UInt64Array,
};
use arrow::datatypes::{DataType, Float64Type};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unsee_io::{Reader, write};

use crate::{assert_fails, gzip, read_as, table};

fn read(bytes: impl AsRef<[u8]>) -> RecordBatch {
    read_as("table.csv", bytes).unwrap()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, message: &str) {
    let error = read_as("table.csv", bytes).unwrap_err().to_string();
    assert!(error.contains("table.csv: ") && error.contains(message), "{error}");
}

const CLEAN: &str = "id,mass,kind,good\n18446744073709551615,1.5,a b,true\n2,,c,false\n3,-2e3,,true\n";

#[test]
fn columns_get_the_types_of_their_cells() {
    let expected = table([
        ("id", Arc::new(UInt64Array::from(vec![u64::MAX, 2, 3]))),
        ("mass", Arc::new(Float64Array::from(vec![Some(1.5), None, Some(-2000.)]))),
        ("kind", Arc::new(StringArray::from(vec![Some("a b"), Some("c"), None]))),
        ("good", Arc::new(BooleanArray::from(vec![true, false, true]))),
    ]);
    assert_eq!(read(CLEAN), expected);
    let labels = read("padded,long\n007,123456789012345678901234\n8,1\n");
    assert!(labels.columns().iter().all(|column| *column.data_type() == DataType::Utf8));
}

#[test]
fn other_ways_of_saving_give_the_same_table() {
    let variants = [
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN.replace(',', "|"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,,\n"),
        CLEAN.replace(",,c", ",NULL,\"c\"").replace("true", "TRUE").replace("1.5", " 1.5 "),
        CLEAN.trim_end().into(),
        CLEAN.replace(',', ", "),
        CLEAN.replace('\n', ",\n"),
        format!("{CLEAN}# The end\n"),
        format!("\u{feff}{CLEAN}"),
        format!("#Table1\n{CLEAN}"),
        format!("# {CLEAN}"),
        format!("Jets of 2026, all\n\n{CLEAN}"),
        format!("Jets,,,\n,,,\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
    ];
    for variant in variants {
        assert_eq!(read(&variant), read(CLEAN), "{variant}");
    }
    let with_units = read(CLEAN.replace("good\n", "good\nnumber,GeV,,\n----,----,---,---\n"));
    assert_eq!(with_units.columns(), read(CLEAN).columns());
    assert_eq!(unsee_io::get_unit(with_units.schema_ref().field_with_name("mass").unwrap()), Some("GeV"));
    let utf16: Vec<_> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16), read(CLEAN));
}

#[test]
fn narrow_tables_and_unusual_headers() {
    assert_eq!(read("x\n1,5\n2,25\n")["x"].as_primitive::<Float64Type>().values(), &[1.5, 2.25]);
    assert_eq!(read("x;y\n1,5;2,5\n3,5;4,5\n")["y"].as_primitive::<Float64Type>().values(), &[2.5, 4.5]);
    assert_eq!(read("x;y\n1.5;2,5\n3.5;4,5\n"), read("x,y\n1.5,2.5\n3.5,4.5\n"));
    assert_eq!(read("x,y,z\na,?,?\nb,1,2\nc,3,4\n").num_rows(), 3);
    assert_eq!(read(",x\n0,1.5\n1,2.5\n").schema().field(0).name(), "unnamed_0");
    assert_eq!(read("0,1\n0.5,1.5\n").num_rows(), 1);
    assert_eq!((read("x,y\n").num_rows(), read("x,y\n").num_columns()), (0, 2));
}

#[test]
fn what_is_ambiguous_or_broken_is_not_guessed_at() {
    assert_eq!(*read("x\ty\n1,234\t1\n12,345\t2\n")["x"].data_type(), DataType::Utf8);
    assert_eq!(*read("x;y\n1.234;1,5\n12;2,5\n")["x"].data_type(), DataType::Utf8);
    assert_refused("1.5,2.5\n3.5,4.5\n", "add a header");
    assert_refused("x,y\nfirst,1.5,2.5\nsecond,3.5,4.5\n", "add a header");
    assert_refused("x,y\n1,2\n\n3\n4,5\n6,7\n8,9\n", "line 4: 1 cells under a header of 2");
    assert_refused("x,y\n1,a\n2,b\n3,\"c\n4,d\n", "line 4: a quote is not closed");
    assert_refused(b"x,y\n1,a\n2,\xe9\n", "line 3: the text is not UTF-8");
    assert_refused("\n\n", "empty");
    assert_refused(b"PAR1\0\0", "not a text file");
    assert_refused(format!("x,y\n1,2\n3,4\n5,{}", "a".repeat(20 << 20)), "longer than the limit");
    assert!(read_as("table.xlsx", "").unwrap_err().to_string().contains("end it in .parquet"));
    assert!(read_as("table.parquet", CLEAN).unwrap_err().to_string().contains("not a whole Parquet file"));
}

#[test]
fn a_late_cell_widens_its_whole_column() {
    let rows: String = (0..400_000).map(|row| format!("{row},\"line\nbreak\",true,-1\n")).collect();
    let table = read(format!("a,b,c,d\n{rows}0.5,x,7,18446744073709551615\n"));
    let types: Vec<_> = table.columns().iter().map(|column| column.data_type().clone()).collect();
    assert_eq!(types, [DataType::Float64, DataType::Utf8, DataType::Utf8, DataType::Float64]);
    let expected: Vec<_> = (0..400_000).map(f64::from).chain([0.5]).collect();
    assert_eq!(table["a"].as_primitive::<Float64Type>().values(), &expected[..]);
}

#[test]
fn text_stays_text_in_a_spreadsheet() {
    let folder = tempfile::tempdir().unwrap();
    let cells = ["=1+1", "@SUM(A1)", "-1+cmd|x", "-12:30:45.1", "+1e-5", "plain"];
    write(folder.path().join("out.csv"), &table([("=name", Arc::new(StringArray::from(cells.to_vec())))]))
        .unwrap();
    let written = std::fs::read_to_string(folder.path().join("out.csv")).unwrap();
    assert_eq!(written, "'=name\n'=1+1\n'@SUM(A1)\n'-1+cmd|x\n-12:30:45.1\n+1e-5\nplain\n");
}

#[test]
fn columns_may_be_aligned_with_blanks() {
    let aligned = "#  x      y  name\n  1.5    -2  \"a  b\" \r\n\t10    30  c\n";
    assert_eq!(read(aligned), read("x,y,name\n1.5,-2,a  b\n10,30,c\n"));
}

#[test]
fn ecsv_columns_may_all_alias_one_unit() {
    let names: Vec<_> = (0..200).map(|index| format!("x{index}")).collect();
    let mut text = "# %ECSV 1.0\n# ---\n# datatype:\n".to_owned();
    text.extend(names.iter().map(|name| format!("# - {{name: {name}, datatype: float64}}\n")));
    text += "# meta:\n#   offset: .nan\n#   unit: &id001 !astropy.units.Unit {unit: m}\n";
    text.extend(names.iter().map(|name| format!("#   {name}: {{unit: *id001}}\n")));
    text += &format!("{}\n{}\n", names.join(" "), ["1.5"; 200].join(" "));
    assert_eq!(read_as("t.ecsv", text).unwrap().num_columns(), names.len());
}

#[test]
fn ecsv_declares_its_types() {
    let header = "# %ECSV 1.0\n# ---\n# delimiter: ','\n# datatype:\n\
        # - {name: n, datatype: int16}\n# - {name: label, datatype: string}\nn,label\n";
    let expected = table([
        ("n", Arc::new(Int16Array::from(vec![None, Some(2)]))),
        ("label", Arc::new(StringArray::from(vec![Some("1"), None]))),
    ]);
    assert_eq!(read_as("gaia.csv.gz", gzip(format!("{header}null,1\n2,null\n"))).unwrap(), expected);
    assert_fails(read_as("t.ecsv", format!("{header}1.5,a\n")), "n is Int16, but it holds 1.5");
    assert_fails(read_as("t.ecsv", format!("{header}99999,a\n")), "out of range");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_reads_back_equal(rows in prop::collection::vec((any::<i64>(), prop::num::f64::NORMAL, "x[a-z ,;\"\né]{0,6}y"), 1..30)) {
        let rows = table([
            ("id", Arc::new(rows.iter().map(|row| row.0).collect::<Int64Array>())),
            ("x", Arc::new(rows.iter().map(|row| row.1).collect::<Float64Array>())),
            ("text", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row.2)))),
        ]);
        let folder = tempfile::tempdir().unwrap();
        for path in ["t.csv", "t.TSV", "t.csv.gz", "t.parquet", "t.fits"].map(|name| folder.path().join(name)) {
            write(&path, &rows).unwrap();
            prop_assert_eq!(&Reader::open(&path).unwrap().read_all().unwrap(), &rows);
        }
    }

    #[test]
    fn no_text_makes_the_reader_panic(text in "[a1,;. \"#\n\r\t-]{0,60}") {
        if let Ok(table) = read_as("t.csv", &text) {
            prop_assert!(table.num_rows() < text.len());
        }
    }
}
