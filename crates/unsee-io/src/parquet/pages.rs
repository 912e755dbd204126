//! Checking the sizes in a page's header, which the decoder allocates on trust.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use bytes::Bytes;
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::compressed::check_expansion;

/// A page may be this large whatever the footer says, since some writers get its totals wrong.
const USUAL_PAGE: u64 = 64 << 20;

pub(super) struct CheckedFile {
    file: File,
    largest_page: u64,
}

impl CheckedFile {
    pub fn new(file: File, footer: &ParquetMetaData) -> Self {
        let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
        let sizes = chunks.map(|chunk| chunk.uncompressed_size().max(0) as u64);
        Self { file, largest_page: sizes.fold(USUAL_PAGE, u64::max) }
    }
}

impl Length for CheckedFile {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

/// The decoder reads headers as streams, and the pages themselves as bytes.
impl ChunkReader for CheckedFile {
    type T = Header;

    fn get_read(&self, start: u64) -> Result<Header> {
        Ok(Header { stream: self.file.get_read(start)?, largest_page: Some(self.largest_page) })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        self.file.get_bytes(start, length)
    }
}

pub(super) struct Header {
    stream: BufReader<File>,
    /// Taken by the first read.
    largest_page: Option<u64>,
}

impl Read for Header {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if let Some(largest_page) = self.largest_page.take()
            && let Some([size, stored, entries]) = sizes(self.stream.fill_buf()?)
        {
            if size > largest_page || entries > 8 * size + 1 {
                return Err(io::Error::other("a page claims more than it can hold"));
            }
            check_expansion(stored, size).map_err(io::Error::other)?;
        }
        self.stream.read(bytes)
    }
}

/// A page's size, its stored size and the entries of its dictionary, from its header in compact Thrift.
fn sizes(mut header: &[u8]) -> Option<[u64; 3]> {
    const DICTIONARY: u64 = 2;
    let (kind, size, stored) = (integer(&mut header)?, integer(&mut header)?, integer(&mut header)?);
    let _checksum = integer(&mut header);
    let entries = header.get(1..).filter(|_| kind == DICTIONARY).and_then(|mut inner| integer(&mut inner));
    Some([size, stored, entries.unwrap_or(0)])
}

/// Takes the next field, if it is a 32-bit integer, and gives its magnitude.
fn integer(header: &mut &[u8]) -> Option<u64> {
    let digits = header.strip_prefix(&[0x15])?;
    let (digits, rest) = digits.split_at(digits.iter().position(|digit| *digit < 0x80)? + 1);
    *header = rest;
    Some(u64::from(digits.iter().rev().fold(0, |value, digit| value << 7 | u32::from(digit & 0x7f)) >> 1))
}
