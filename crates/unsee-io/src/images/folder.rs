//! A folder of PNG and JPEG files as a table.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, LargeBinaryArray, RecordBatch, StringArray, StructArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::encoded;
use crate::batch::CELL_BYTES;
use crate::error::{Attempt, fail};
use crate::reader::{Batches, Request, Source};

const LARGEST_FILE: u64 = 256 << 20;
/// The most files in a batch, however small they are.
const BATCH_FILES: usize = 4096;
/// The indices of the columns.
const IMAGE: usize = 0;
const FILE: usize = 1;

pub(crate) fn is_image_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["png", "jpg", "jpeg"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

pub(crate) struct Folder {
    path: PathBuf,
    schema: SchemaRef,
    /// Relative to the folder.
    files: Vec<PathBuf>,
}

impl Folder {
    pub fn open(path: &Path) -> Attempt<Self> {
        let walk = WalkDir::new(path)
            .follow_links(true)
            .sort_by(|a, b| alphanumeric_sort::compare_os_str(a.file_name(), b.file_name()));
        let mut files = Vec::new();
        for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !entry.is_hidden()) {
            let entry = entry?;
            if entry.file_type().is_file() && is_image_file(entry.path()) {
                files.push(entry.relative_path().to_owned());
            }
        }
        if files.is_empty() {
            fail!(
                "the folder holds no .parquet files, and no .png or .jpg; name the file that is to be read"
            );
        }
        let mut fields = vec![
            Field::new_struct("image", encoded::fields(), true),
            Field::new("file", DataType::Utf8, true),
        ];
        if files.iter().any(|file| subfolder(file).is_some()) {
            fields.push(Field::new("label", DataType::Utf8, true));
        }
        Ok(Self { path: path.to_owned(), schema: Arc::new(Schema::new(fields)), files })
    }

    /// The first of these files, up to about so many bytes.
    fn leading(&self, rows: Range<usize>, most_bytes: u64) -> &[PathBuf] {
        let (files, mut bytes) = (&self.files[rows], 0);
        let last = files.iter().position(|file| {
            bytes += self.path.join(file).metadata().map_or(0, |metadata| metadata.len());
            bytes >= most_bytes
        });
        last.map_or(files, |last| &files[..=last])
    }

    fn read(&self, file: &Path) -> Attempt<Vec<u8>> {
        let path = self.path.join(file);
        if path.metadata().is_ok_and(|metadata| metadata.len() > LARGEST_FILE) {
            fail!("{}: the file is larger than the limit of 256 MiB; crop or resize it", file.display());
        }
        Ok(std::fs::read(path).map_err(|error| format!("{}: {error}", file.display()))?)
    }

    fn column(&self, column: usize, files: &[PathBuf]) -> Attempt<ArrayRef> {
        let names = || Arc::new(StringArray::from_iter_values(files.iter().map(|file| text(file))));
        Ok(match column {
            IMAGE => {
                // Of several errors, the first file's is given, whichever thread is first.
                let contents: Vec<_> = files.par_iter().map(|file| self.read(file)).collect();
                let bytes =
                    LargeBinaryArray::from_iter_values(contents.into_iter().collect::<Attempt<Vec<_>>>()?);
                Arc::new(StructArray::try_new(encoded::fields(), vec![Arc::new(bytes), names()], None)?)
            }
            FILE => names(),
            _ => Arc::new(StringArray::from_iter(files.iter().map(|file| subfolder(file).map(text)))),
        })
    }
}

fn subfolder(file: &Path) -> Option<&Path> {
    file.parent().filter(|folder| !folder.as_os_str().is_empty())
}

/// The same on every system.
fn text(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

impl Source for Folder {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> usize {
        self.files.len()
    }

    fn batches(&self, request: Request) -> Attempt<Batches<'_>> {
        let Request { rows: mut left, columns, cells } = request;
        let schema = Arc::new(self.schema.project(&columns)?);
        let batch = move || {
            let rows =
                Some(left.start..left.end.min(left.start + BATCH_FILES)).filter(|rows| !rows.is_empty())?;
            let files = match columns[0] {
                IMAGE => self.leading(rows, (cells * CELL_BYTES) as u64),
                _ => &self.files[rows],
            };
            left.start += files.len();
            let arrays = columns.iter().map(|&column| self.column(column, files)).collect::<Attempt<_>>();
            Some(arrays.and_then(|arrays| Ok(RecordBatch::try_new(schema.clone(), arrays)?)))
        };
        Ok(Box::new(std::iter::from_fn(batch)))
    }
}
