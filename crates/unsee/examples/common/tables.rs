//! Columns out of tables, and images side by side.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use unsee::arrow::array::{AsArray, BooleanArray, RecordBatch};
use unsee::arrow::compute::{cast, filter_record_batch};
use unsee::arrow::datatypes::{DataType, Float64Type};
use unsee::candle::{Device, Tensor};
use unsee::io::Reader;
use unsee::io::images::{self, ImageShape, Images};

pub fn read(path: &Path) -> Result<RecordBatch> {
    Ok(Reader::open(path)?.read_all()?)
}

/// The `image` and `label` of a part of MNIST or of a relative, gzipped or not: `train` or `t10k`.
pub fn read_idx(folder: &Path, part: &str) -> Result<RecordBatch> {
    let paths = ["", ".gz"].map(|ending| folder.join(format!("{part}-images-idx3-ubyte{ending}")));
    read(
        paths
            .iter()
            .find(|path| path.exists())
            .with_context(|| format!("{} is missing", paths[0].display()))?,
    )
}

/// Two tables of dijets, or else two thirds and one third of the example with partons.
pub fn dijet_parts(paths: &[PathBuf]) -> Result<[RecordBatch; 2]> {
    if let [first, second] = paths {
        return Ok([read(first)?, read(second)?]);
    }
    let all = read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/data/partons.parquet").as_ref())?;
    let third = all.num_rows() / 3;
    Ok([all.slice(third, 2 * third), all.slice(0, third)])
}

pub fn rows_where(table: &RecordBatch, test: impl Fn(usize) -> bool) -> Result<RecordBatch> {
    Ok(filter_record_batch(
        table,
        &(0..table.num_rows()).map(|row| Some(test(row))).collect::<BooleanArray>(),
    )?)
}

pub fn numbers(table: &RecordBatch, name: &str) -> Result<Vec<f64>> {
    let column = cast(table.column(table.schema().index_of(name)?), &DataType::Float64)?;
    Ok(column.as_primitive::<Float64Type>().iter().map(|cell| cell.unwrap_or(f64::NAN)).collect())
}

pub fn pictures(table: &RecordBatch, name: &str) -> Result<Images> {
    Ok(images::decode(table, table.schema().index_of(name)?, None)?)
}

/// A PNG file of 8-bit images, `across` to a row.
pub fn mosaic(
    pixels: Vec<f32>,
    ImageShape { height, width, channels }: ImageShape,
    across: usize,
) -> Result<Vec<u8>> {
    let grid =
        Tensor::from_vec(pixels, ((), across, height, width * channels), &Device::Cpu)?.transpose(1, 2)?;
    let shape = ImageShape { height: grid.dim(0)? * height, width: across * width, channels };
    Ok(images::png(&Images { shape, levels: Some(256), pixels: grid.flatten_all()?.to_vec1()? }, 0)?)
}
