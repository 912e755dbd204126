//! An HDF5 file's data sets as arrays.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, StringArray};
use rust_hdf5::swmr::SwmrFileReader;
use rust_hdf5::{ByteOrder, DatatypeMessage, FileLocking, H5Dataset, H5File};

use super::HDF5;
use crate::binary::{Array, Column, Element, Member, Store, columns_of, in_lists, text};
use crate::compressed::check_expansion;
use crate::error::{Attempt, fail};
use crate::images::Tensor;

const LARGEST_CHUNK: u64 = 512 << 20;

pub(super) struct Hdf5 {
    file: H5File,
    /// The library gives some rows of any type as raw bytes through this second handle only.
    raw: Mutex<SwmrFileReader>,
    length: u64,
}

impl Hdf5 {
    /// Takes no locks, which many cluster file systems lack.
    pub fn open(path: &Path) -> Attempt<Arc<Self>> {
        let length = std::fs::File::open(path)?.metadata()?.len();
        let file = HDF5.run(|| H5File::options().no_locking().open(path))?;
        let mut raw = HDF5.run(|| SwmrFileReader::open_with_locking(path, FileLocking::Disabled))?;
        raw.set_metadata_read_attempts(std::num::NonZeroU32::MIN);
        Ok(Arc::new(Self { file, raw: Mutex::new(raw), length }))
    }

    /// Those with rows, but for PyTables' indices and astropy's notes on columns.
    pub fn data_sets(self: &Arc<Self>) -> Attempt<Vec<DataSet>> {
        let mut data_sets = Vec::new();
        for name in HDF5.run(|| self.file.dataset_names())? {
            let path = format!("/{}", name.trim_start_matches('/'));
            if path.contains("/_i_") || path.ends_with("__table_column_meta__") {
                continue;
            }
            data_sets.extend(self.open_data_set(path)?);
        }
        data_sets.sort_by(|a, b| alphanumeric_sort::compare_str(&a.path, &b.path));
        Ok(data_sets)
    }

    /// Returns `None` for a scalar.
    fn open_data_set(self: &Arc<Self>, path: String) -> Attempt<Option<DataSet>> {
        let handle = Arc::new(HDF5.run(|| self.file.dataset(&path))?);
        let shape = HDF5.run(|| handle.shape())?;
        Ok((!shape.is_empty()).then(|| DataSet { file: self.clone(), handle, path, shape }))
    }

    /// A text attribute of a group.
    pub fn attribute(&self, group: &str, name: &str) -> Option<String> {
        let value = HDF5.run(|| match group.trim_start_matches('/') {
            "" => self.file.attr_string(name),
            group => self.file.root_group().group(group)?.attr_string(name),
        });
        value.ok()
    }
}

pub(super) fn parent(path: &str) -> &str {
    &path[..path.rfind('/').unwrap_or(0).max(1)]
}

#[derive(Clone)]
pub(super) struct DataSet {
    file: Arc<Hdf5>,
    handle: Arc<H5Dataset>,
    pub path: String,
    pub shape: Vec<u64>,
}

impl DataSet {
    pub fn group(&self) -> &str {
        parent(&self.path)
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn rows(&self) -> usize {
        self.shape[0] as usize
    }

    pub fn attribute(&self, name: &str) -> Option<String> {
        HDF5.run(|| self.handle.attr(name)?.read_string()).ok()
    }

    pub fn raw_attribute(&self, name: &str) -> Option<Vec<u8>> {
        HDF5.run(|| self.handle.attr(name)?.read_raw()).ok()
    }

    fn bytes(&self, axes: &[u64]) -> u64 {
        axes.iter().fold(self.handle.element_size() as u64, |bytes, &axis| bytes.saturating_mul(axis))
    }

    /// Where these rows start, and how far they reach, along each axis.
    fn slab(&self, rows: &Range<usize>) -> (Vec<u64>, Vec<u64>) {
        let (mut starts, mut counts) = (vec![0; self.shape.len()], self.shape.clone());
        (starts[0], counts[0]) = (rows.start as u64, rows.len() as u64);
        (starts, counts)
    }

    pub fn array(&self) -> Attempt<Array> {
        check_expansion(self.file.length, self.bytes(&self.shape))?;
        if self.handle.chunk_dims().is_some_and(|chunk| self.bytes(&chunk) > LARGEST_CHUNK) {
            fail!("the chunks of {} are larger than the limit of 512 MiB; use smaller ones", self.path);
        }
        let members = HDF5.run(|| self.handle.datatype()).map(|datatype| members(&datatype));
        Ok(Array {
            name: self.name().into(),
            store: Arc::new(self.clone()),
            record_bytes: self.handle.element_size(),
            members: members.unwrap_or_else(|_| vec![Member::plain(None)]),
            image: Tensor::guess(&self.shape[1..]),
        })
    }

    pub fn columns(&self, alone: bool, left_out: &mut Vec<String>) -> Attempt<Vec<Column>> {
        let array = self.array()?;
        let values = self.row_bytes().checked_div(array.record_bytes).unwrap_or(0);
        if values == 0 || !matches!(self.handle.datatype(), Ok(DatatypeMessage::VarLenString { .. })) {
            return Ok(columns_of(array, alone, left_out));
        }
        let data_set = self.clone();
        let decode = Box::new(move |_: &[u8], rows| in_lists(data_set.strings(rows)?, values));
        Ok(vec![Column {
            name: array.name,
            store: array.store,
            values,
            bytes: self.row_bytes(),
            image: None,
            decode,
        }])
    }

    /// Returns the YAML header that astropy stores beside a table, as one fixed-width string for each line.
    pub fn read_astropy_header(&self) -> Option<String> {
        let header = self.file.open_data_set(format!("{}.__table_column_meta__", self.path)).ok()??;
        let bytes = header.array().ok()?.store.read(0..header.rows()).ok()?;
        let lines = bytes.chunks(header.row_bytes().max(1)).map(String::from_utf8_lossy);
        Some(lines.map(|line| line.trim_end_matches('\0').to_owned() + "\n").collect())
    }

    /// Strings of variable length, which lie outside the rows.
    fn strings(&self, rows: Range<usize>) -> Attempt<ArrayRef> {
        let (starts, counts) = self.slab(&rows);
        let cells = HDF5.run(|| self.handle.read_strings_slice(&starts, &counts))?;
        Ok(Arc::new(StringArray::from_iter(cells.iter().map(|cell| text(cell.as_bytes())))))
    }
}

impl Store for DataSet {
    fn row_bytes(&self) -> usize {
        self.bytes(&self.shape[1..]) as usize
    }

    fn grain(&self) -> usize {
        self.handle.chunk_dims().and_then(|chunk| chunk.first().copied()).unwrap_or(1).max(1) as usize
    }

    fn read(&self, rows: Range<usize>) -> Attempt<Vec<u8>> {
        let (starts, counts) = self.slab(&rows);
        let mut raw = self.file.raw.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = HDF5.run(|| raw.read_slice_raw(&self.path, &starts, &counts))?;
        if bytes.len() != rows.len() * self.row_bytes() {
            return Err(HDF5.damaged(format!("{} is not of its stated size", self.path)));
        }
        Ok(bytes)
    }
}

fn members(datatype: &DatatypeMessage) -> Vec<Member> {
    use DatatypeMessage::*;
    let is_big = |order: &ByteOrder| *order == ByteOrder::BigEndian;
    let element = match datatype {
        Compound { members: fields, .. } => {
            let fields = fields.iter().flat_map(|field| {
                members(&field.datatype).into_iter().map(|one| one.inside(&field.name, field.offset as usize))
            });
            return fields.collect();
        }
        Array { dims, base } => {
            let count = dims.iter().fold(1_usize, |count, &axis| count.saturating_mul(axis as usize));
            return vec![Member::repeated(members(base), count)];
        }
        // The booleans of h5py and of PyTables.
        Enum { members, base }
            if base.element_size() == 1 && members.iter().map(|m| &m.name).eq(["FALSE", "TRUE"]) =>
        {
            Some(Element::Boolean)
        }
        BitField { size: 1, .. } => Some(Element::Boolean),
        Enum { base, .. } => return members(base),
        FixedPoint { size, byte_order, signed, bit_precision, .. }
            if u32::from(*bit_precision / 8) == *size =>
        {
            Element::integer(*size as usize, *signed, is_big(byte_order))
        }
        // Only IEEE's formats: bfloat16, for one, has the size of float16.
        FloatingPoint { size, byte_order, mantissa_size, .. }
            if *byte_order != ByteOrder::Vax
                && matches!((size, mantissa_size), (2, 10) | (4, 23) | (8, 52)) =>
        {
            Element::float(*size as usize, is_big(byte_order))
        }
        FixedString { size, .. } => Some(Element::Text { bytes: *size as usize }),
        _ => None,
    };
    vec![Member::plain(element)]
}
