//! Cutting a block of text into cells.

use std::borrow::Cow;

use super::blocks::Block;
use super::records;
use crate::error::{Attempt, fail};

/// A block's rows, of which none is blank.
pub(super) struct Grid<'a> {
    text: Cow<'a, str>,
    /// Where each cell starts and ends, row by row.
    cells: Vec<[u32; 2]>,
    width: usize,
}

impl<'a> Grid<'a> {
    pub fn new(block: &'a Block, separator: u8, width: usize) -> Attempt<Self> {
        let text = match str::from_utf8(&block.bytes) {
            Ok(text) => text,
            Err(error) => fail!(
                "line {}: the text is not UTF-8; save the file as UTF-8",
                block.line_at(error.valid_up_to())
            ),
        };
        match regular_cells(&block.bytes, separator, width) {
            Some(cells) => Ok(Self { text: text.into(), cells, width }),
            None => Self::irregular(block, separator, width),
        }
    }

    pub fn rows(&self) -> usize {
        self.cells.len() / self.width
    }

    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = &str> {
        let text: &str = &self.text;
        self.cells
            .chunks_exact(self.width)
            .map(move |row| &text[row[column][0] as usize..row[column][1] as usize])
    }

    /// Drops the blanks around each cell.
    pub fn trim(&mut self) {
        for [start, end] in &mut self.cells {
            let cell = self.text[*start as usize..*end as usize].trim_ascii_start();
            *start = *end - cell.len() as u32;
            *end = *start + cell.trim_ascii_end().len() as u32;
        }
    }

    fn irregular(block: &Block, separator: u8, width: usize) -> Attempt<Self> {
        let (mut reader, mut record) = (records(&block.bytes, separator), csv::ByteRecord::new());
        let (mut text, mut cells) = (Vec::with_capacity(block.bytes.len()), Vec::new());
        while reader.read_byte_record(&mut record)? {
            let start = record.position().map_or(0, |position| position.byte() as usize);
            let end = reader.position().byte() as usize;
            // A quoted empty cell is how a row of missing values is told from a blank line.
            if record.as_slice().trim_ascii().is_empty()
                && !is_quoted_nothing(&block.bytes[start..end], width)
            {
                continue;
            }
            if record.len() < width || record.iter().skip(width).any(|cell| !cell.is_empty()) {
                if record[0].starts_with(b"#") {
                    continue;
                }
                let (line, cells) = (block.line_at(start), record.len());
                fail!("line {line}: {cells} cells under a header of {width}; mend or delete the line");
            }
            if end == block.bytes.len()
                && record[width - 1].ends_with(b"\n")
                && !block.bytes.trim_ascii().ends_with(b"\"")
            {
                fail!("line {}: a quote is not closed; mend or delete the line", block.line_at(start));
            }
            let ranges = (0..width).filter_map(|cell| record.range(cell));
            cells.extend(ranges.map(|range| [range.start, range.end].map(|at| (text.len() + at) as u32)));
            text.extend_from_slice(record.as_slice());
        }
        Ok(Self { text: String::from_utf8(text)?.into(), cells, width })
    }
}

fn is_quoted_nothing(line: &[u8], width: usize) -> bool {
    let line = line.trim_ascii();
    line.starts_with(b"\"\"") && (width == 1 || line.starts_with(b"\"\" "))
}

/// The cells, found without copying, if all rows are full and quotes only ever enclose a plain cell.
fn regular_cells(bytes: &[u8], separator: u8, width: usize) -> Option<Vec<[u32; 2]>> {
    let mut cells = Vec::with_capacity(bytes.len() / 8);
    let (mut start, mut row_start) = (0, 0);
    let mut end_cell = |end: usize| {
        let cell = [std::mem::replace(&mut start, end + 1) as u32, end as u32];
        cells.push(cell);
        if bytes.get(end) != Some(&separator) {
            let row = &cells[row_start..];
            if row.iter().all(|&[start, end]| bytes[start as usize..end as usize].trim_ascii().is_empty()) {
                cells.truncate(row_start);
            } else if row.len() != width {
                return None;
            }
            row_start = cells.len();
        }
        Some(())
    };
    let (chunks, rest) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    last[rest.len()] = b'\n';
    for (i, chunk) in chunks.iter().chain([&last]).enumerate() {
        let mut ends = cell_ends(chunk, separator);
        while ends != 0 {
            end_cell(64 * i + ends.trailing_zeros() as usize)?;
            ends &= ends - 1;
        }
    }
    let mut quotes = memchr::memchr_iter(b'"', bytes).count();
    if quotes > 0 {
        for cell in &mut cells {
            if let [b'"', inside @ .., b'"'] = &bytes[cell[0] as usize..cell[1] as usize] {
                (*cell, quotes) = ([cell[0] + 1, cell[1] - 1], quotes - 2);
                // The row might be blank.
                if inside.trim_ascii().is_empty() && bytes[..cell[0] as usize - 1].last() != Some(&separator)
                {
                    return None;
                }
            }
        }
    }
    (quotes == 0).then_some(cells)
}

/// A bit for each byte that ends a cell. The comparisons vectorise, and a product gathers eight results.
fn cell_ends(chunk: &[u8; 64], separator: u8) -> u64 {
    let flags = chunk.map(|byte| u8::from((byte == separator) | (byte == b'\n') | (byte == b'\r')));
    let bits = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |ends, flags| ends << 8 | bits(flags))
}

/// Leaves one space between the cells of text that is aligned with blanks. What it saves in a line becomes
/// carriage returns before the line, which readers skip, so that every line ends where it did.
pub(super) fn squeeze(bytes: &mut [u8]) {
    let (mut line, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for at in 0..=bytes.len() {
        let starts_cell = matches!(line.last(), None | Some(b' '));
        match bytes.get(at).copied() {
            Some(b'"') => {
                is_quoted = !is_quoted && (starts_cell || line.ends_with(b"\""));
                line.push(b'"');
            }
            Some(byte) if is_quoted => line.push(byte),
            Some(b' ' | b'\t') => line.extend((!starts_cell).then_some(b' ')),
            Some(b'\n' | b'\r') | None => {
                let kept = line.strip_suffix(b" ").unwrap_or(&line);
                bytes[start..at].fill(b'\r');
                bytes[at - kept.len()..at].copy_from_slice(kept);
                line.clear();
                start = at + 1;
            }
            Some(byte) => line.push(byte),
        }
    }
}
