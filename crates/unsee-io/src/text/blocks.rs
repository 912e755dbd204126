//! Cutting a text file into blocks of whole records, which can be parsed side by side.

use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr_iter, memrchr2_iter};

use crate::compressed;
use crate::error::{Attempt, fail};

const BLOCK_BYTES: usize = 1 << 20;
const LONGEST_RECORD: usize = 16 << 20;

pub(super) struct Block {
    pub bytes: Vec<u8>,
    /// The line of the file that it starts on, from 1.
    pub line: usize,
}

impl Block {
    /// The line of the file on which the record that follows byte `at` starts.
    pub fn line_at(&self, at: usize) -> usize {
        let breaks = self.bytes[at..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        self.line + count_lines(&self.bytes[..at + breaks])
    }
}

pub(super) struct Blocks {
    file: Box<dyn Read + Send>,
    /// What has been read and not yet handed out.
    pending: Block,
    ended: bool,
}

impl Blocks {
    pub fn open(path: &Path) -> Attempt<Self> {
        let file = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(compressed::stream(path)?);
        let mut blocks =
            Self { file: Box::new(file), pending: Block { bytes: Vec::new(), line: 1 }, ended: false };
        blocks.read_more()?;
        Ok(blocks)
    }

    /// The first whole lines of the file.
    pub fn start(&mut self) -> Attempt<&[u8]> {
        loop {
            let bytes = &self.pending.bytes;
            // A header of comments, and a few rows.
            let lines = bytes.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
            let has_rows = lines.filter(|line| !line.starts_with(b"#")).nth(2).is_some();
            if self.ended {
                return Ok(&self.pending.bytes);
            } else if has_rows {
                let end = memrchr2_iter(b'\r', b'\n', bytes).next().unwrap_or(0);
                return Ok(&self.pending.bytes[..end]);
            } else if bytes.len() > LONGEST_RECORD {
                fail!("the header or a row is longer than the limit of 16 MiB; save the table as Parquet");
            }
            self.read_more()?;
        }
    }

    /// Passes over the first `length` bytes of the file.
    pub fn skip(&mut self, length: usize) -> Attempt<()> {
        while self.pending.bytes.len() < length && !self.ended {
            self.read_more()?;
        }
        self.take(length);
        Ok(())
    }

    /// The first `length` pending bytes.
    fn take(&mut self, length: usize) -> Block {
        let rest = self.pending.bytes.split_off(length.min(self.pending.bytes.len()));
        let line = self.pending.line + count_lines(&self.pending.bytes);
        std::mem::replace(&mut self.pending, Block { bytes: rest, line })
    }

    pub fn next(&mut self, separator: u8) -> Attempt<Option<Block>> {
        while !self.ended {
            self.read_more()?;
            match whole_records(&self.pending.bytes, separator) {
                0 if self.pending.bytes.len() > LONGEST_RECORD => fail!(
                    "line {}: a row is longer than the limit of 16 MiB; look for a quote that is not closed",
                    self.pending.line
                ),
                0 => {}
                length => return Ok(Some(self.take(length))),
            }
        }
        Ok((!self.pending.bytes.is_empty()).then(|| self.take(self.pending.bytes.len())))
    }

    fn read_more(&mut self) -> Attempt<()> {
        self.pending.bytes.reserve(BLOCK_BYTES);
        let read = self.file.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut self.pending.bytes)?;
        self.ended = read < BLOCK_BYTES;
        Ok(())
    }
}

/// How many bytes are sure to be whole records. Only a quote that starts a cell can hide a line break.
fn whole_records(bytes: &[u8], separator: u8) -> usize {
    let (mut quotes, mut quoted) = (memchr_iter(b'"', bytes), Vec::new());
    while let Some(open) = quotes.next() {
        // A doubled quote closes the cell and opens it again.
        let reopens = quoted.last().is_some_and(|&(_, close)| close + 1 == open);
        if reopens || bytes[..open].last().is_none_or(|before| [separator, b'\r', b'\n'].contains(before)) {
            quoted.push((open, quotes.next().unwrap_or(bytes.len())));
        }
    }
    let is_hidden = |at: usize| {
        let opened = &quoted[..quoted.partition_point(|&(open, _)| open < at)];
        opened.last().is_some_and(|&(_, close)| at < close)
    };
    memrchr2_iter(b'\r', b'\n', bytes).find(|&at| !is_hidden(at)).unwrap_or(0)
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
}
