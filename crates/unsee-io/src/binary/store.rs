//! Where rows of raw bytes come from.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::Attempt;

/// Rows of one size.
pub(crate) trait Store: Send + Sync {
    fn row_bytes(&self) -> usize;

    /// Reading costs least in whole multiples of this many rows.
    fn grain(&self) -> usize {
        1
    }

    fn read(&self, rows: Range<usize>) -> Attempt<Vec<u8>>;
}

/// The part of an open file from `start` on.
#[derive(Clone)]
pub(crate) struct Bytes {
    file: Arc<Mutex<File>>,
    start: u64,
}

impl Bytes {
    pub fn new(file: File) -> Self {
        Self { file: Arc::new(Mutex::new(file)), start: 0 }
    }

    pub fn after(&self, bytes: u64) -> Self {
        Self { file: self.file.clone(), start: self.start + bytes }
    }

    pub fn read(&self, range: Range<usize>) -> Attempt<Vec<u8>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.start + range.start as u64))?;
        let mut bytes = vec![0; range.len()];
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

/// Rows that follow each other in a file.
pub(crate) struct Contiguous {
    pub bytes: Bytes,
    pub row_bytes: usize,
}

impl Store for Contiguous {
    fn row_bytes(&self) -> usize {
        self.row_bytes
    }

    fn read(&self, rows: Range<usize>) -> Attempt<Vec<u8>> {
        self.bytes.read(rows.start * self.row_bytes..rows.end * self.row_bytes)
    }
}
