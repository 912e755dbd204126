//! Images as NumPy, h5py, pyarrow and Pillow wrote them.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, Schema, UInt8Type};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use unsee_io::images::{self, Form, ImageShape, Images, decode, is_image};
use unsee_io::{Reader, write};

use crate::faults::npy;
use crate::{assert_fails, fixture, fixture_bytes, gzip, load, read_as, read_part};

fn form(channels: usize, levels: usize) -> Form {
    (ImageShape { height: 8, width: 9, channels }, (levels > 0).then_some(levels))
}

/// The images of the array fixtures.
fn counting((shape, levels): Form) -> Images {
    Images { shape, levels, pixels: (0..3 * shape.values()).map(|value| value as f32).collect() }
}

fn table_of(images: &Images) -> RecordBatch {
    let (field, column) = images::column("image", images);
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![column]).unwrap()
}

const GREY: u64 = 0;
const OPAQUE: u64 = 1;
const COLOUR: u64 = 2;
const PALETTE: u64 = 3;
const DEEP: u64 = 4;
const CLEAR: u64 = 5;
const JPEG: u64 = 6;
const SMALL: u64 = 7;
const NULL: u64 = 8;
const PATH_ONLY: u64 = 9;

fn encoded(rows: &[u64]) -> RecordBatch {
    take_record_batch(&load(fixture("encoded.parquet")).unwrap(), &UInt64Array::from(rows.to_vec())).unwrap()
}

fn file(row: u64) -> Vec<u8> {
    encoded(&[row])["image"].as_struct()["bytes"].as_binary::<i64>().value(0).to_vec()
}

/// One of the encoded images, from its pixels' greys.
fn painted<const N: usize>(pixel: impl Fn(u8) -> [u8; N]) -> Vec<f32> {
    (0..72).flat_map(|place| pixel(3 * place)).map(f32::from).collect()
}

fn colours(grey: u8) -> [u8; 3] {
    [grey, grey / 2, 255 - grey]
}

fn save(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) {
    std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    std::fs::write(folder.join(name), bytes).unwrap();
}

fn folder_of(bytes: impl AsRef<[u8]>) -> RecordBatch {
    let folder = tempfile::tempdir().unwrap();
    save(folder.path(), "a.png", bytes);
    load(&folder).unwrap()
}

fn idx(code: u8, shape: &[u32], values: &[u8]) -> Vec<u8> {
    let axes: Vec<_> = shape.iter().flat_map(|axis| axis.to_be_bytes()).collect();
    [&[0, 0, code, shape.len() as u8], &axes[..], values].concat()
}

#[track_caller]
fn assert_refused(table: &RecordBatch, like: Option<Form>, row: usize, message: &str) {
    let error = decode(table, 0, like).unwrap_err();
    assert!(error.row == row && error.to_string().contains(message), "{error:?}");
}

#[test]
fn arrays_give_their_pixels_whatever_the_order_of_their_axes() {
    for name in ["images.npz", "images.h5", "tensors.parquet", "digits-idx3-ubyte"] {
        let table = load(fixture(name)).unwrap();
        for (column, field) in table.schema_ref().fields().iter().enumerate() {
            let expected = counting(match field.name().as_str() {
                "grey" | "image" => form(1, 256),
                "colour" => form(3, 65536),
                _ => form(3, 0),
            });
            assert_eq!(decode(&table, column, None).unwrap(), expected, "{field} of {name}");
            let last = decode(&table.slice(2, 1), column, None).unwrap();
            assert_eq!(last.pixels, expected.pixels[2 * expected.shape.values()..]);
        }
    }
}

#[test]
fn the_shape_of_an_array_tells_whether_and_how_it_is_an_image() {
    let cases = [
        ("28, 28", Some("28×28×1")),
        ("1, 28, 28", Some("28×28×1")),
        ("4, 160, 160", Some("160×160×4")),
        ("3, 48, 64", Some("48×64×3")),
        ("48, 64, 3", Some("48×64×3")),
        ("64, 64, 200", Some("64×64×200")),
        ("200, 64, 64", Some("64×64×200")),
        ("700, 3", None),
        ("784", None),
        ("8, 8, 8, 8", None),
    ];
    for (axes, shape) in cases {
        let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': (0, {axes}), }}\n");
        let table = read_as("a.npy", npy(&header)).unwrap();
        assert_eq!(is_image(table.schema_ref().field(0)), shape.is_some(), "{axes}");
        assert_eq!(decode(&table, 0, None).ok().map(|images| images.shape.to_string()).as_deref(), shape);
    }
}

#[test]
fn metadata_that_contradict_a_list_leave_it_a_list() {
    let (field, _) = images::column("image", &counting(form(1, 256)));
    let lies = [
        r#"{"shape":[8,10]}"#,
        r#"{"shape":[8,9],"permutation":[0,0]}"#,
        r#"{"shape":[8,9],"permutation":[5]}"#,
    ];
    for lie in lies {
        let mut field = field.clone();
        field.metadata_mut().insert("ARROW:extension:metadata", lie);
        assert!(!is_image(&field), "{lie}");
    }
}

#[test]
fn images_come_back_from_parquet_and_png() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let tiny = (ImageShape { height: 2, width: 3, channels: 3 }, Some(256));
    for form in [form(1, 256), form(3, 65536), form(4, 65536), tiny, form(5, 0)] {
        let mut images = counting(form);
        let (size, png) = (images.shape.values(), images::png(&images, 1).unwrap());
        let shown = decode(&folder_of(png), 0, None).unwrap().pixels;
        match images.levels {
            Some(_) => assert_eq!(shown, images.pixels[size..2 * size]),
            None => assert_eq!((shown.len(), shown[0], shown[215]), (216, 0., 255.)),
        }
        assert!(images::png(&images, 3).is_err());
        images.pixels[..size].fill(f32::NAN);
        write(&path, &table_of(&images)).unwrap();
        let table = load(&path).unwrap();
        assert!(table["image"].is_null(0));
        assert_eq!(format!("{:?}", decode(&table, 0, None).unwrap()), format!("{images:?}"));
    }
    let turned = (ImageShape { height: 9, width: 8, channels: 5 }, None);
    write(folder.path().join("b.parquet"), &table_of(&counting(turned))).unwrap();
    assert_fails(load(&folder), "9×8×5 stored as HWC), but");
}

#[test]
fn mixtures_lose_nothing() {
    let pixels = |rows: &[u64], like, expected: Form| {
        let images = decode(&encoded(rows), 0, like).unwrap();
        assert_eq!((images.shape, images.levels), expected);
        images.pixels
    };
    let (grey, colour) = (painted(|grey| [grey]), painted(colours));
    assert_eq!(pixels(&[OPAQUE, GREY], None, form(1, 256)), grey.repeat(2));
    let expected = [painted(|grey| [grey; 3]), colour.repeat(2)].concat();
    assert_eq!(pixels(&[GREY, COLOUR, PALETTE], None, form(3, 256)), expected);
    let deep: Vec<_> = grey.iter().map(|value| value * 257.).collect();
    assert_eq!(pixels(&[GREY, DEEP], None, form(1, 65536)), deep.repeat(2));
    assert_eq!(pixels(&[DEEP], Some(form(1, 256)), form(1, 256)), grey);
    let clear = painted(|grey| [grey, grey / 2, 255 - grey, grey]);
    let expected = [painted(|grey| [grey, grey, grey, 255]), clear].concat();
    assert_eq!(pixels(&[GREY, CLEAR], None, form(4, 256)), expected);
    let lossy = pixels(&[NULL, JPEG], None, form(3, 256));
    assert!(lossy[..216].iter().all(|value| value.is_nan()));
    assert!(lossy[216..].iter().zip(colour).all(|(found, saved)| (found - saved).abs() < 5.));
    assert_eq!(encoded(&[GREY])["label"].data_type(), &DataType::Int64);
}

#[test]
fn an_image_that_does_not_fit_is_named() {
    let smaller = "small.png: the image is 4×9 pixels, but 8×9 is expected";
    assert_refused(&encoded(&[NULL, GREY, SMALL, SMALL]), None, 2, smaller);
    assert_refused(&encoded(&[SMALL]), Some(form(1, 256)), 0, smaller);
    assert_refused(&encoded(&[GREY, COLOUR]), Some(form(1, 256)), 1, "colour.png: the image has colour");
    assert_refused(&encoded(&[GREY, CLEAR]), Some(form(3, 256)), 1, "transparent");
    assert_refused(&encoded(&[GREY]), Some(form(1, 0)), 0, "8-bit integers, but floats");
    assert_refused(&encoded(&[GREY, PATH_ONLY]), None, 1, "elsewhere.png: the table has only");
    assert_refused(&encoded(&[NULL]), None, 0, "every image is missing");
    assert_refused(&table_of(&counting(form(5, 0))), Some(form(3, 0)), 0, "the same bands");
}

#[test]
fn damaged_files_are_refused() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for bytes in [file(CLEAR), file(JPEG)] {
        let whole = decode(&folder_of(&bytes), 0, None).unwrap();
        for length in 0..bytes.len() {
            match decode(&folder_of(&bytes[..length]), 0, None) {
                Ok(images) => assert_eq!(images, whole, "cut at {length}"),
                Err(error) => assert!(error.to_string().starts_with("a.png: ")),
            }
            let mut bytes = bytes.clone();
            bytes[length] = random.random();
            let _ = decode(&folder_of(bytes), 0, Some(form(4, 256)));
        }
    }
    let mut bomb = file(JPEG);
    let frame = bomb.windows(2).position(|marker| marker == b"\xff\xc0").unwrap();
    bomb[frame + 5..frame + 9].fill(0xf0);
    assert_refused(&folder_of(bomb), None, 0, "past the limit");
    assert_refused(&folder_of("<html>404</html>"), None, 0, "neither a PNG nor a JPEG");
}

#[test]
fn a_folder_gives_images_with_their_files_and_labels() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["b/10.PNG", "b/9.jpeg", "a/x/_1.Jpg", "top.png", "b/._9.jpeg", ".cache/1.png", "notes.txt"] {
        save(folder.path(), name, file(GREY));
    }
    let reader = Reader::open(&folder).unwrap();
    let table = reader.read_all().unwrap();
    let text = |name: &str| table[name].as_string::<i32>().iter().collect::<Vec<_>>();
    assert_eq!(text("file"), ["a/x/_1.Jpg", "b/9.jpeg", "b/10.PNG", "top.png"].map(Some));
    assert_eq!(text("label"), [Some("a/x"), Some("b"), Some("b"), None]);
    assert_eq!(decode(&table, 0, None).unwrap().pixels, painted(|grey| [grey]).repeat(4));
    assert_eq!(load(folder.path().join("b")).unwrap().num_columns(), 2);
    assert_fails(load(folder.path().join("top.png")), "give the folder");

    std::fs::remove_file(folder.path().join("top.png")).unwrap();
    assert_eq!(read_part(&reader, 1..3, |_| true), table.slice(1, 2));
    assert_eq!(read_part(&reader, 0..4, |name| name == "label"), table.project(&[2]).unwrap());
    assert_fails(reader.read_all(), "top.png: ");
    save(folder.path(), "data/train.parquet", fixture_bytes("encoded.parquet"));
    assert_eq!(Reader::open(&folder).unwrap().rows(), 10);
}

#[test]
fn batches_are_sized_by_decoded_pixels() {
    let shape = ImageShape { height: 256, width: 256, channels: 3 };
    let black = Images { shape, levels: Some(256), pixels: vec![0.; shape.values()] };
    let (folder, png) = (tempfile::tempdir().unwrap(), images::png(&black, 0).unwrap());
    (0..150).for_each(|row| save(folder.path(), &format!("files/{row}.png"), &png));
    write(folder.path().join("a.parquet"), &load(folder.path().join("files")).unwrap()).unwrap();
    save(folder.path(), "a.idx", idx(8, &[150, 256, 256, 3], &vec![0; 150 * shape.values()]));
    for name in ["files", "a.parquet", "a.idx"] {
        let reader = Reader::open(folder.path().join(name)).unwrap();
        let sizes: Vec<_> =
            reader.batches(0..150, |_| true).unwrap().map(|batch| batch.unwrap().num_rows()).collect();
        assert!(sizes[..sizes.len() - 1].iter().all(|rows| (20..45).contains(rows)), "{name}: {sizes:?}");
        assert!(sizes.len() > 3 && sizes.iter().sum::<usize>() == 150, "{name}: {sizes:?}");
    }
}

#[test]
fn idx_has_every_type_and_rank() {
    let types: [(u8, &[u8], f32); 6] = [
        (0x08, &[254], 254.),
        (0x09, &[254], -2.),
        (0x0b, &(-300_i16).to_be_bytes(), -300.),
        (0x0c, &70000_i32.to_be_bytes(), 70000.),
        (0x0d, &1.5_f32.to_be_bytes(), 1.5),
        (0x0e, &2.5_f64.to_be_bytes(), 2.5),
    ];
    for (code, bytes, value) in types {
        let table = read_as("a.IDX", idx(code, &[1, 2, 2], &bytes.repeat(4))).unwrap();
        assert_eq!(decode(&table, 0, None).unwrap().pixels, [value; 4]);
    }
    for (shape, name) in [(&[4][..], "label"), (&[2, 2], "embedding"), (&[1, 2, 2, 1], "image")] {
        let schema = read_as("a.idx", idx(8, shape, &[0; 4])).unwrap().schema();
        assert_eq!((schema.field(0).name().as_str(), is_image(schema.field(0))), (name, name == "image"));
    }
    assert_fails(read_as("a.idx", idx(8, &[u32::MAX; 4], &[])), "shorter than its header says");
    assert_fails(read_as("a.idx", idx(8, &[1, 2], &[0; 4])), "longer than its header says");
    assert_fails(read_as("a.idx", idx(8, &[0, u32::MAX, u32::MAX], &[])), "limit of 64 MiB");
    assert_fails(read_as("a.idx", idx(8, &[u32::MAX, 0], &[])), "rows are empty");
    assert_fails(read_as("a.idx", idx(7, &[1], &[0])), "not IDX's");
}

#[test]
fn idx_labels_are_found_beside_their_images() {
    let (folder, digits) = (tempfile::tempdir().unwrap(), fixture_bytes("digits-idx3-ubyte"));
    let at = |name: &str| folder.path().join(name);
    save(folder.path(), "train-images-idx3-ubyte.gz", gzip(&digits));
    save(folder.path(), "train-labels.idx1-ubyte", idx(8, &[3], &[7, 2, 1]));
    let table = load(at("train-images-idx3-ubyte.gz")).unwrap();
    assert_eq!(table["label"].as_primitive::<UInt8Type>().values(), &[7, 2, 1]);
    assert_eq!(decode(&table, 0, None).unwrap(), counting(form(1, 256)));

    save(folder.path(), "t10k-images.idx3-ubyte", &digits);
    assert_eq!(load(at("t10k-images.idx3-ubyte")).unwrap().num_columns(), 1);
    save(folder.path(), "t10k-labels-idx1-ubyte.gz", gzip(idx(8, &[2], &[7, 2])));
    assert_fails(load(at("t10k-images.idx3-ubyte")), "t10k-labels-idx1-ubyte.gz does not hold one label");
}
