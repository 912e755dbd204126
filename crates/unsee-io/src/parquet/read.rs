//! Reading Parquet.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::RowGroupMetaData;
use rayon::prelude::*;

use super::pages::CheckedFile;
use crate::batch::CELL_BYTES;
use crate::damage::Decoder;
use crate::error::{Attempt, Cause, fail};
use crate::images::{Tensor, widened};
use crate::reader::{Batches, Request, Source};
use crate::text::parse_astropy_units;
use crate::units::add_units;

const PARQUET: Decoder = Decoder("Parquet");
/// Lists are decoded fastest in batches whose nesting levels stay in the cache.
const LIST_CELLS: usize = 1 << 18;

pub(crate) struct Table {
    path: PathBuf,
    schema: SchemaRef,
    /// Each file and its rows. A catalogue's footers would not all fit in memory, so they are read again.
    files: Vec<(PathBuf, usize)>,
    /// The first row of each row group.
    group_starts: Vec<usize>,
}

impl Table {
    /// `path` is the one file, or the folder of all `files`.
    pub fn open(path: &Path, files: Vec<PathBuf>) -> Attempt<Self> {
        let mut table = Self {
            path: path.to_owned(),
            schema: Arc::new(Schema::empty()),
            files: Vec::new(),
            group_starts: Vec::new(),
        };
        let mut rows = 0;
        for file in files {
            let footer = footer(&file).map_err(|cause| table.blame(&file, cause))?;
            let schema = add_astropy_units(footer.schema());
            table.schema = match table.files.first() {
                None => Arc::new(schema),
                Some((first, _)) => {
                    common_schema(&table.schema, first, &schema).map_err(|cause| table.blame(&file, cause))?
                }
            };
            for group in footer.metadata().row_groups() {
                table.group_starts.push(rows);
                rows += group.num_rows() as usize;
            }
            table.files.push((file, footer.metadata().file_metadata().num_rows() as usize));
        }
        Ok(table)
    }

    /// Names the file at fault, where it is one of a folder's.
    fn blame(&self, file: &Path, cause: Cause) -> Cause {
        match file.strip_prefix(&self.path) {
            Ok(name) if file != self.path => format!("{}: {cause}", name.display()).into(),
            _ => cause,
        }
    }

    /// Each thread decodes its own share of the columns.
    fn read(&self, path: &Path, request: Request) -> Attempt<Batches<'static>> {
        let (footer, schema) = (footer(path)?, Arc::new(self.schema.project(&request.columns)?));
        let groups = footer.metadata().row_groups();
        let parts = request.across(groups.iter().map(|group| group.num_rows() as usize));
        let cells = parts.iter().map(|(group, _)| cells_in_a_row(&groups[*group], &request.columns));
        let most_cells = if has_lists(&schema) { LIST_CELLS } else { request.cells };
        let batch_rows = most_cells.div_ceil(cells.max().unwrap_or(1));
        let shares = request.columns.chunks(request.columns.len().div_ceil(4 * rayon::current_num_threads()));
        let readers = shares.map(|share| {
            let file = CheckedFile::new(File::open(path)?, footer.metadata());
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer.clone())
                .with_projection(ProjectionMask::roots(footer.parquet_schema(), share.iter().copied()))
                .with_row_groups(parts.iter().map(|(group, _)| *group).collect())
                .with_offset(parts.first().map_or(0, |(_, rows)| rows.start))
                .with_limit(request.rows.len())
                .with_batch_size(batch_rows.min(request.rows.len()));
            PARQUET.run(|| builder.build())
        });
        let mut readers = readers.collect::<Attempt<Vec<_>>>()?;
        Ok(Box::new(request.rows.clone().step_by(batch_rows).map(move |start| {
            let parts =
                readers.par_iter_mut().map(|reader| match PARQUET.run(|| reader.next().transpose())? {
                    Some(part) if part.num_rows() == batch_rows.min(request.rows.end - start) => Ok(part),
                    _ => Err(PARQUET.damaged("rows are missing")),
                });
            // Of several errors, the first column's is given, whichever thread is first.
            let parts = parts.collect::<Vec<_>>().into_iter().collect::<Attempt<Vec<_>>>()?;
            let columns = parts.iter().flat_map(RecordBatch::columns).cloned().collect();
            PARQUET.run(|| RecordBatch::try_new(schema.clone(), columns))
        })))
    }
}

/// A file's metadata, whose counts agree with each other.
fn footer(path: &Path) -> Attempt<ArrowReaderMetadata> {
    let file = File::open(path)?;
    let footer = PARQUET.run(|| ArrowReaderMetadata::load(&file, Default::default()))?;
    let length = file.metadata()?.len() as i64;
    let rows = footer.metadata().row_groups().iter().try_fold(0_i64, |rows, group| {
        let fits = group.columns().iter().all(|column| {
            column.num_values() >= group.num_rows() && (0..length).contains(&column.compressed_size())
        });
        rows.checked_add(group.num_rows()).filter(|_| fits && group.num_rows() >= 0)
    });
    if rows != Some(footer.metadata().file_metadata().num_rows()) {
        return Err(PARQUET.damaged("the sizes in its footer do not add up"));
    }
    let fields: Fields = footer.schema().fields().iter().map(widened).collect();
    if fields == *footer.schema().fields() {
        return Ok(footer);
    }
    let schema = Arc::new(Schema::new_with_metadata(fields, footer.schema().metadata().clone()));
    let options = ArrowReaderOptions::new().with_schema(schema);
    PARQUET.run(|| ArrowReaderMetadata::try_new(footer.metadata().clone(), options))
}

fn add_astropy_units(schema: &Schema) -> Schema {
    let Some(yaml) = schema.metadata().get("table_meta_yaml") else { return schema.clone() };
    let units = parse_astropy_units(yaml);
    add_units(schema, |name| units.get(name).cloned())
}

fn has_lists(schema: &Schema) -> bool {
    schema.fields().iter().any(|field| field.data_type().is_nested())
}

fn cells_in_a_row(group: &RowGroupMetaData, columns: &[usize]) -> usize {
    let is_wanted =
        |leaf: &usize| columns.binary_search(&group.schema_descr().get_column_root_idx(*leaf)).is_ok();
    let leaves = (0..group.num_columns()).filter(is_wanted).map(|leaf| group.column(leaf));
    let cells = leaves.map(|leaf| {
        // A dictionary stores a repeated image once.
        let bytes = leaf.uncompressed_size().max(leaf.unencoded_byte_array_data_bytes().unwrap_or(0));
        leaf.num_values().max(bytes / CELL_BYTES as i64) as usize
    });
    cells.fold(0, usize::saturating_add).div_ceil(group.num_rows() as usize).max(1)
}

/// The schema of files that have the same names and types, but may differ in where nulls are allowed.
fn common_schema(schema: &Schema, first: &Path, other: &Schema) -> Attempt<SchemaRef> {
    let describe = |schema: &Schema, i: usize| match schema.fields().get(i) {
        Some(field) => {
            let axes = Tensor::of(field).map(|tensor| format!(", {tensor}")).unwrap_or_default();
            format!("{} ({}{axes})", field.name(), field.data_type())
        }
        None => "absent".into(),
    };
    for i in 0..schema.fields().len().max(other.fields().len()) {
        let (here, there) = (describe(other, i), describe(schema, i));
        if here != there {
            fail!(
                "column {} is {here}, but {there} in {}; keep only files with the same columns in the folder",
                i + 1,
                first.display()
            );
        }
    }
    let fields = schema.fields().iter().map(|field| Field::clone(field).with_nullable(true));
    Ok(Arc::new(Schema::new_with_metadata(fields.collect::<Vec<_>>(), schema.metadata().clone())))
}

impl Source for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> usize {
        self.files.iter().map(|(_, rows)| rows).sum()
    }

    /// Columns alone cannot keep the threads busy if they are few, or if one list holds most cells.
    fn seams(&self) -> Vec<usize> {
        let busy = if has_lists(&self.schema) { 1 } else { self.schema.fields().len() };
        let step = self.group_starts.len().div_ceil(rayon::current_num_threads().div_ceil(busy)).max(1);
        std::iter::once(0).chain(self.group_starts.iter().copied().step_by(step).skip(1)).collect()
    }

    fn batches(&self, request: Request) -> Attempt<Batches<'_>> {
        let parts = request.across(self.files.iter().map(|(_, rows)| *rows));
        Ok(Box::new(parts.into_iter().flat_map(move |(file, rows)| {
            let path = &self.files[file].0;
            let batches = self.read(path, Request { rows, ..request.clone() });
            let batches = batches.unwrap_or_else(|cause| Box::new(std::iter::once(Err(cause))));
            batches.map(|batch| batch.map_err(|cause| self.blame(path, cause)))
        })))
    }
}
