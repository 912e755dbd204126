//! Finding a text file's separator, decimal mark and header.

use arrow::datatypes::DataType;

use super::cells::{Decimal, Kind, is_missing};
use super::ecsv::{self, ECSV};
use super::records;
use super::split::squeeze;
use crate::error::{Attempt, fail};

/// In order of preference.
const SEPARATORS: [u8; 5] = *b"\t;,| ";
/// How many rows are looked at, and how many cells if that still makes ten rows.
const SAMPLE: usize = 500;
const SAMPLE_CELLS: usize = 20_000;

pub(super) struct Dialect {
    pub separator: u8,
    /// One for each column.
    pub decimals: Vec<Decimal>,
    /// Whether a space follows each separator.
    pub is_spaced: bool,
    pub names: Vec<String>,
    /// The unit of each column, from an ECSV header or from the row under the names.
    pub units: Vec<Option<String>>,
    /// The types that an ECSV header states.
    pub declared: Option<Vec<(Kind, DataType)>>,
    /// The byte at which the rows start.
    pub body: usize,
}

/// A record that is not blank, and the byte after it.
struct Row {
    cells: Vec<String>,
    is_spaced: bool,
    end: usize,
}

/// The start of a file as one separator would have it.
struct Reading {
    separator: u8,
    /// The rows from the header on.
    rows: Vec<Row>,
    /// How many of them are as long as the header.
    agreeing: usize,
    has_title: bool,
}

impl Dialect {
    pub fn detect(start: &[u8]) -> Attempt<Self> {
        if start.contains(&0) {
            fail!("this is not a text file; give it the extension of its format, or save it as UTF-8 CSV");
        }
        let comments = leading_comments(start).0;
        if let Some(header) = ecsv::Header::parse(&start[..comments])? {
            return Self::declared(&header, rows(start, comments, header.separator()).first());
        }
        let readings = SEPARATORS.iter().rev().filter_map(|&separator| Reading::of(start, separator));
        let table =
            readings.filter(Reading::is_table).max_by_key(|reading| (reading.agreeing, reading.has_header()));
        let reading = match (table, Reading::of(start, b'\t')) {
            // One column with decimal commas looks like two without a header.
            (Some(table), Some(column)) if !table.has_header() && column.is_column_of_numbers() => column,
            (Some(reading), _) | (None, Some(reading)) => reading,
            (None, None) => fail!("the file is empty"),
        };
        let Row { cells, is_spaced, .. } = &reading.rows[0];
        if !reading.has_header() {
            let first = cells[..cells.len().min(3)].join(", ");
            fail!(
                "the first full row ({first}, ...) holds numbers; add a header with a name for every column"
            );
        }
        let name =
            |(i, cell): (usize, &String)| if cell.is_empty() { format!("unnamed_{i}") } else { cell.clone() };
        let (heading, body) = reading.rows.split_at(1 + reading.unit_rows());
        let column = |i: usize| body.iter().filter_map(move |row| row.cells.get(i)).map(String::as_str);
        let ends_in_separator =
            cells[cells.len() - 1].is_empty() && column(cells.len() - 1).all(str::is_empty);
        let width = cells.len() - usize::from(ends_in_separator);
        let trusted: &[char] = if reading.separator == b';' { &['.', ','] } else { &['.'] };
        let usual = Decimal::detect((0..width).flat_map(column), trusted, Decimal::Point);
        Ok(Self {
            separator: reading.separator,
            decimals: (0..width).map(|i| Decimal::detect(column(i), &[], usual)).collect(),
            is_spaced: *is_spaced,
            names: cells[..width].iter().enumerate().map(name).collect(),
            units: (0..width).map(|i| heading.get(1)?.cells.get(i).cloned()).collect(),
            declared: None,
            body: heading[heading.len() - 1].end,
        })
    }

    fn declared(header: &ecsv::Header, names: Option<&Row>) -> Attempt<Self> {
        let names = names.filter(|row| row.cells.len() == header.columns.len());
        let names = names.ok_or_else(|| ECSV.damaged("its line of names does not match its header"))?;
        Ok(Self {
            separator: header.separator(),
            decimals: vec![Decimal::Point; names.cells.len()],
            is_spaced: false,
            names: names.cells.clone(),
            units: header.columns.iter().map(|column| column.unit.clone()).collect(),
            declared: Some(header.columns.iter().map(ecsv::Column::kind).collect()),
            body: names.end,
        })
    }
}

impl Reading {
    fn of(start: &[u8], separator: u8) -> Option<Self> {
        let (comments, last_comment) = leading_comments(start);
        let mut rows = rows(start, comments, separator);
        let later = &rows[rows.len() / 2..];
        let votes = |width| later.iter().filter(|row| row.cells.len() == width).count();
        let width = later.iter().map(|row| row.cells.len()).max_by_key(|&width| votes(width))?;
        // A title is shorter than the rows, or is padded with empty cells. A row of numbers ends the search.
        let filled = |row: &Row| row.cells.iter().filter(|cell| !cell.is_empty()).count();
        let fullest = later.iter().map(filled).max()?;
        let is_title = |row: &Row| {
            let only_first = filled(row) == 1 && !row.cells[0].is_empty() && fullest > 1;
            row.cells.len() != width || only_first || 2 * filled(row) < fullest
        };
        let has_title = rows.drain(..rows.iter().position(|row| !is_title(row))?).count() > 0;
        let agreeing = rows.iter().filter(|row| row.cells.len() == width).count();
        let mut reading = Self { separator, rows, agreeing, has_title };
        // NumPy writes the header as a comment.
        let commented = self::rows(&start[..comments], last_comment, separator).pop();
        if let Some(header) = commented.filter(|row| row.cells.len() == width && !reading.has_header()) {
            reading.rows.insert(0, header);
        }
        Some(reading)
    }

    /// Spaces are in much text, so they separate only where they do so from the first line.
    fn is_table(&self) -> bool {
        self.rows[0].cells.len() > 1
            && 2 * self.agreeing > self.rows.len()
            && !(self.has_title && (self.separator == b' ' || self.rows.len() == 1))
    }

    /// How many rows under the header hold units or a rule, as VizieR writes them. Such a row has no number,
    /// and has words over at least two columns of nothing but numbers.
    fn unit_rows(&self) -> usize {
        let wordy =
            self.rows[1..].iter().take(2).take_while(|row| !row.cells.iter().any(|cell| is_number(cell)));
        let body = &self.rows[1 + wordy.clone().count()..];
        let is_numeric = |i: usize| {
            let mut cells = body.iter().filter_map(|row| row.cells.get(i)).filter(|cell| !is_missing(cell));
            cells.next().is_some_and(|cell| is_number(cell)) && cells.all(|cell| is_number(cell))
        };
        let is_word =
            |cell: &str| !is_missing(cell) && (cell.contains(char::is_alphabetic) || cell.contains("---"));
        let words =
            |row: &Row| (0..row.cells.len()).filter(|&i| is_word(&row.cells[i]) && is_numeric(i)).count();
        wordy.enumerate().filter(|(_, row)| words(row) > 1).last().map_or(0, |(i, _)| i + 1)
    }

    fn is_column_of_numbers(&self) -> bool {
        self.has_header()
            && self.rows[1..].iter().all(|row| matches!(&row.cells[..], [cell] if is_number(cell)))
    }

    /// Numbers are names only where they count the columns, or where a word beside them names numbers.
    fn has_header(&self) -> bool {
        let header = &self.rows[0].cells;
        let numbers: Vec<_> = header.iter().filter(|cell| is_number(cell)).collect();
        let counts_from = |first: usize| numbers.iter().zip(first..).all(|(cell, i)| **cell == i.to_string());
        let below = self.rows.get(1).map_or(&[][..], |row| &row.cells);
        numbers.is_empty()
            || (numbers.len() > 1 && (counts_from(0) || counts_from(1)))
            || header
                .iter()
                .zip(below)
                .any(|(name, cell)| !is_missing(name) && !is_number(name) && is_number(cell))
    }
}

fn is_number(cell: &str) -> bool {
    !is_missing(cell) && cell.replace(',', ".").parse::<f64>().is_ok()
}

/// The length of the blank and `#` lines at the start, and the byte after the last one's `#`.
fn leading_comments(start: &[u8]) -> (usize, usize) {
    let (mut length, mut last) = (0, 0);
    for line in start.split_inclusive(|byte| b"\r\n".contains(byte)) {
        match line.trim_ascii_start().first() {
            Some(b'#') => last = length + line.iter().take_while(|byte| b"# \t".contains(byte)).count(),
            Some(_) => break,
            None => {}
        }
        length += line.len();
    }
    (length, last)
}

fn rows(bytes: &[u8], from: usize, separator: u8) -> Vec<Row> {
    let mut bytes = bytes[from..].to_vec();
    if separator == b' ' {
        squeeze(&mut bytes);
    }
    let (mut reader, mut record) = (records(&bytes, separator), csv::ByteRecord::new());
    let rows = std::iter::from_fn(|| {
        reader.read_byte_record(&mut record).ok().filter(|&more| more)?;
        let cells = record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect();
        let is_spaced = record.len() > 1 && record.iter().skip(1).all(|cell| cell.starts_with(b" "));
        Some(Row { cells, is_spaced, end: from + reader.position().byte() as usize })
    });
    let mut cells = 0;
    let mut is_enough = |row: &Row| {
        cells += row.cells.len().min(SAMPLE_CELLS / 10);
        cells > SAMPLE_CELLS
    };
    let rows = rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()));
    rows.take(SAMPLE).take_while(|row| !is_enough(row)).collect()
}
