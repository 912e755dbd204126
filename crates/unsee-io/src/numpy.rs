//! NumPy's arrays (.npy) and archives of them (.npz).

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use zip::{CompressionMethod, ZipArchive};

use crate::binary::{Array, Bytes, Contiguous, Element, Member, Store, Table, columns_of, select};
use crate::choice::Candidate;
use crate::compressed::{check_expansion, unpack};
use crate::damage::Decoder;
use crate::error::{Attempt, fail};
use crate::images::Tensor;

const NPY: Decoder = Decoder("npy");
const NPZ: Decoder = Decoder("npz");
const LONGEST_HEADER: usize = 1 << 20;
/// The header's parser takes time and stack for each level of brackets.
const DEEPEST_HEADER: i32 = 12;

pub(crate) fn open_npy(path: &Path) -> Attempt<Table> {
    let file = File::open(path)?;
    let header = Header::read(&file, file.metadata()?.len())?;
    let Some(rows) = header.rows() else { fail!("the file holds a single value; save an array with rows") };
    let name = if header.row_bytes > header.record_bytes { "embedding" } else { "value" };
    let mut left_out = Vec::new();
    let columns = columns_of(header.array(name, move || Ok(Bytes::new(file))), true, &mut left_out);
    Table::new(rows, columns, left_out)
}

pub(crate) fn open_npz(path: &Path, names: Option<&str>) -> Attempt<Table> {
    let (file, whole) = (File::open(path)?, Bytes::new(File::open(path)?));
    let length = file.metadata()?.len();
    let mut archive = NPZ.run(|| ZipArchive::new(file))?;
    let (mut candidates, mut arrays, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    for index in 0..archive.len() {
        let mut entry = NPZ.run(|| archive.by_index(index))?;
        let Some(name) = NPZ.run(|| entry.name())?.strip_suffix(".npy").map(str::to_owned) else { continue };
        let size = entry.size();
        check_expansion(entry.compressed_size().min(length), size)?;
        let header = Header::read(&mut entry, size)?;
        let Some(rows) = header.rows() else {
            left_out.push(name);
            continue;
        };
        arrays.push(match entry.data_start().filter(|_| entry.compression() == CompressionMethod::Stored) {
            Some(start) if start.saturating_add(size) > length => return Err(NPZ.damaged("it ends early")),
            Some(start) => {
                let bytes = whole.after(start);
                header.array(&name, move || Ok(bytes))
            }
            None => {
                let path = path.to_owned();
                header.array(&name, move || unpack_entry(&path, index))
            }
        });
        candidates.push(Candidate { name, rows });
    }
    let (chosen, mut columns) = (select(&candidates, names)?, Vec::new());
    for (i, array) in arrays.into_iter().enumerate() {
        if chosen.contains(&i) {
            columns.extend(columns_of(array, chosen.len() == 1, &mut left_out));
        } else if names.is_none() {
            left_out.push(array.name);
        }
    }
    Table::new(candidates[chosen[0]].rows, columns, left_out)
}

fn unpack_entry(path: &Path, index: usize) -> Attempt<Bytes> {
    let mut archive = ZipArchive::new(File::open(path)?)?;
    let entry = archive.by_index(index)?;
    let size = entry.size();
    // The checksum is compared only on reading past the end.
    let file = NPZ.run(|| unpack(entry.take(size + 1)))?;
    if file.metadata()?.len() != size {
        return Err(NPZ.damaged("an array is not of its stated size"));
    }
    Ok(Bytes::new(file))
}

struct Header {
    npy: NpyHeader,
    length: u64,
    record_bytes: usize,
    row_bytes: usize,
}

impl Header {
    /// Reads the start of an array that takes `size` bytes in all.
    fn read(mut file: impl Read, size: u64) -> Attempt<Self> {
        let mut text = vec![0; 12];
        NPY.run(|| file.read_exact(&mut text))?;
        let length = match text[..] {
            [.., 1, _, low, high, _, _] => 10 + usize::from(u16::from_le_bytes([low, high])),
            _ => 12 + u32::from_le_bytes(text[8..].try_into()?) as usize,
        };
        let too_large = || NPY.damaged("its header is not NumPy's, or is too large");
        if !(12..=LONGEST_HEADER).contains(&length) {
            return Err(too_large());
        }
        NPY.run(|| io::copy(&mut file.take(length as u64 - 12), &mut text))?;
        let mut depths = text[10..].iter().scan(0, |depth, byte| {
            *depth += i32::from(b"([{".contains(byte)) - i32::from(b")]}".contains(byte));
            Some(*depth)
        });
        if depths.any(|depth| depth > DEEPEST_HEADER) {
            return Err(too_large());
        }
        let npy = NPY.run(|| NpyHeader::from_reader(&text[..]).map_err(|_| "its header cannot be read"))?;
        let record_bytes = npy.dtype().num_bytes().filter(|_| !npy.uses_pickled_array()).unwrap_or(0);
        let bytes = |axes: &[u64]| axes.iter().fold(record_bytes as u64, |n, &axis| n.saturating_mul(axis));
        if bytes(npy.shape()).saturating_add(length as u64) > size {
            return Err(NPY.damaged("it is shorter than its header says"));
        }
        let row_bytes = bytes(npy.shape().get(1..).unwrap_or_default()) as usize;
        Ok(Self { npy, length: length as u64, record_bytes, row_bytes })
    }

    fn rows(&self) -> Option<usize> {
        self.npy.shape().first().map(|&rows| rows as usize)
    }

    /// `open` is called when rows are first wanted.
    fn array(self, name: &str, open: impl FnOnce() -> Attempt<Bytes> + Send + 'static) -> Array {
        let (record_bytes, members) = (self.record_bytes, members(&self.npy.dtype()));
        let image = self.npy.shape().get(1..).and_then(Tensor::guess);
        let bytes = LazyLock::new(Box::new(open) as Open);
        let store = Arc::new(Stored { header: self, bytes });
        Array { name: name.into(), store, record_bytes, members, image }
    }
}

fn members(dtype: &DType) -> Vec<Member> {
    match dtype {
        DType::Plain(plain) => {
            let (bytes, big_endian) = (plain.num_bytes().unwrap_or(0), plain.endianness() == Endianness::Big);
            let element = match plain.type_char() {
                TypeChar::Bool => Some(Element::Boolean),
                TypeChar::Int | TypeChar::DateTime | TypeChar::TimeDelta => {
                    Element::integer(bytes, true, big_endian)
                }
                TypeChar::Uint => Element::integer(bytes, false, big_endian),
                TypeChar::Float => Element::float(bytes, big_endian),
                TypeChar::ByteStr => Some(Element::Text { bytes }),
                TypeChar::UnicodeStr => Some(Element::WideText { bytes, big_endian }),
                _ => None,
            };
            vec![Member::plain(element)]
        }
        DType::Array(count, inner) => vec![Member::repeated(members(inner), *count as usize)],
        DType::Record(fields) => {
            let (mut all, mut offset) = (Vec::new(), 0_usize);
            for field in fields {
                // A field with no name is padding.
                let named = members(&field.dtype).into_iter().filter(|_| !field.name.is_empty());
                all.extend(named.map(|member| member.inside(&field.name, offset)));
                offset = offset.saturating_add(field.dtype.num_bytes().unwrap_or(0));
            }
            all
        }
    }
}

type Open = Box<dyn FnOnce() -> Attempt<Bytes> + Send>;

struct Stored {
    header: Header,
    bytes: LazyLock<Attempt<Bytes>, Open>,
}

impl Store for Stored {
    fn row_bytes(&self) -> usize {
        self.header.row_bytes
    }

    /// In Fortran order each place in a row takes a read of its own, which should not be a short one.
    fn grain(&self) -> usize {
        if self.header.npy.order() == Order::Fortran { 1 << 13 } else { 1 }
    }

    fn read(&self, rows: Range<usize>) -> Attempt<Vec<u8>> {
        let Header { ref npy, length, record_bytes, row_bytes } = self.header;
        let bytes = self.bytes.as_ref().map_err(ToString::to_string)?.after(length);
        if npy.order() == Order::C {
            return Contiguous { bytes, row_bytes }.read(rows);
        }
        let mut transposed = vec![0; rows.len() * row_bytes];
        for place in 0..row_bytes / record_bytes {
            let axes = npy.shape().iter().zip(npy.strides()).skip(1).rev();
            let (first, _) = axes.fold((0, place), |(first, rest), (&axis, &stride)| {
                (first + rest % axis as usize * stride as usize, rest / axis as usize)
            });
            let run = bytes.read((first + rows.start) * record_bytes..(first + rows.end) * record_bytes)?;
            for (row, record) in transposed.chunks_exact_mut(row_bytes).zip(run.chunks_exact(record_bytes)) {
                row[place * record_bytes..][..record_bytes].copy_from_slice(record);
            }
        }
        Ok(transposed)
    }
}
