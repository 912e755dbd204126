//! Finding the table in a FITS file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use fitsio_pure::BLOCK_SIZE;
use fitsio_pure::bintable::parse_binary_table_columns;
use fitsio_pure::hdu::{Hdu, HduInfo};
use fitsio_pure::header::{Card, header_byte_len, parse_header_blocks};
use fitsio_pure::value::Value;

use super::field::{Field, Heap, Scaling};
use super::{FITS, MOST_FIELDS};
use crate::binary::{Bytes, Contiguous, Store, Table};
use crate::choice::{Candidate, how_to_pick, obvious};
use crate::compressed;
use crate::error::{Attempt, fail};

const LONGEST_HEADER: usize = 16 << 20;

/// `choice` is the number or the name of an extension.
pub(crate) fn open(path: &Path, choice: Option<&str>) -> Attempt<Table> {
    let file = compressed::seekable(path)?;
    let units = units(&file)?;
    let (mut candidates, mut tables) = (Vec::new(), Vec::new());
    for (number, unit) in units.iter().enumerate() {
        if let HduInfo::BinaryTable { naxis1, naxis2, tfields, .. } = unit.info {
            candidates.push(Candidate { name: number.to_string(), rows: naxis2 });
            tables.push((unit, naxis1, tfields));
        }
    }
    if tables.is_empty() {
        fail!("{}", why_no_table(&units));
    }
    let names = tables.iter().map(|(unit, ..)| match value(unit, "EXTNAME") {
        Some(Value::String(name)) => name.trim(),
        _ => "",
    });
    let names: Vec<_> = names.collect();
    let picks =
        |i: usize, choice: &str| candidates[i].name == choice || names[i].eq_ignore_ascii_case(choice);
    let chosen = choice.map(|choice| (0..tables.len()).find(|&i| picks(i, choice)).ok_or(choice));
    for (candidate, name) in candidates.iter_mut().zip(names).filter(|(_, name)| !name.is_empty()) {
        candidate.name += &format!(" or :{name}");
    }
    let (chosen, others) = match chosen {
        None => obvious(&candidates)?,
        Some(Ok(chosen)) => (chosen, Vec::new()),
        Some(Err(choice)) => fail!("extension {choice} is not a binary table; {}", how_to_pick(&candidates)),
    };
    let (unit, row_bytes, fields) = tables[chosen];
    let bytes = Bytes::new(file).after(unit.data_start as u64);
    Ok(table(unit, Contiguous { bytes, row_bytes }, candidates[chosen].rows, fields)?.leaving_out(others))
}

/// Every header, with its data known to be in the file.
fn units(mut file: &File) -> Attempt<Vec<Hdu>> {
    let (length, mut start, mut units) = (file.metadata()?.len() as usize, 0, Vec::new());
    loop {
        let mut keyword = Vec::new();
        file.seek(SeekFrom::Start(start as u64))?;
        file.take(8).read_to_end(&mut keyword)?;
        // Anything may follow the last extension.
        if start > 0 && keyword != b"XTENSION" {
            return Ok(units);
        }
        let cards = header(keyword.chain(file))?;
        let data_start = file.stream_position()? as usize;
        let unit = FITS.run(|| Hdu::from_cards(cards, start, data_start))?;
        if unit.data_len > length.saturating_sub(data_start) {
            return Err(FITS.damaged("it is shorter than its header says"));
        }
        start = (data_start + unit.data_len).next_multiple_of(BLOCK_SIZE);
        units.push(unit);
    }
}

fn header(mut file: impl Read) -> Attempt<Vec<Card>> {
    let (mut bytes, mut block) = (Vec::new(), [0; BLOCK_SIZE]);
    while bytes.len() < LONGEST_HEADER && file.read_exact(&mut block).is_ok() {
        // Comments in old files are not always ASCII.
        bytes.extend(block.map(|byte| if (b' '..=b'~').contains(&byte) { byte } else { b' ' }));
        if !bytes.starts_with(b"SIMPLE") && !bytes.starts_with(b"XTENSION") {
            return Err(FITS.damaged("it does not start with a header"));
        } else if header_byte_len(&bytes[bytes.len() - BLOCK_SIZE..]).is_ok() {
            return FITS.run(|| parse_header_blocks(&bytes));
        }
    }
    Err(FITS.damaged("a header has no end"))
}

fn why_no_table(units: &[Hdu]) -> &'static str {
    if units.iter().any(|unit| matches!(unit.info, HduInfo::CompressedImage { .. })) {
        "the file holds a tile-compressed image, not a table; give a catalogue with one row for each object"
    } else if units.iter().any(|unit| matches!(unit.info, HduInfo::AsciiTable { .. })) {
        "the table is an ASCII one; make it binary with astropy's Table.read(old).write(new)"
    } else {
        "the file holds no table, only images or headers; give a catalogue with one row for each object"
    }
}

fn value<'a>(unit: &'a Hdu, keyword: &str) -> Option<&'a Value> {
    unit.cards.iter().find(|card| card.keyword_str() == keyword)?.value.as_ref()
}

fn table(unit: &Hdu, store: Contiguous, rows: usize, fields: usize) -> Attempt<Table> {
    if value(unit, "ZTABLE") == Some(&Value::Logical(true)) {
        fail!("the table is tile-compressed; unpack it with funpack");
    }
    let integer = |keyword: &str| match value(unit, keyword) {
        Some(Value::Integer(value)) => Some(*value),
        _ => None,
    };
    let real = |keyword: &str| match value(unit, keyword) {
        Some(Value::Float(value)) => Some(*value),
        _ => integer(keyword).map(|value| value as f64),
    };
    let descriptors = FITS.run(|| parse_binary_table_columns(&unit.cards, fields.min(MOST_FIELDS)))?;
    let width = descriptors.iter().fold(0_usize, |width, field| width.saturating_add(field.byte_width));
    let heap_start = integer("THEAP").map_or(rows.saturating_mul(width), |start| start as usize);
    if width != store.row_bytes || rows.saturating_mul(width).max(heap_start) > unit.data_len {
        return Err(FITS.damaged("the sizes in its header do not add up"));
    }
    let heap = Heap { bytes: store.bytes.after(heap_start as u64), length: unit.data_len - heap_start, rows };
    let store: Arc<dyn Store> = Arc::new(store);
    let (mut columns, mut left_out, mut offset) = (Vec::new(), Vec::new(), 0);
    let mut column_units = HashMap::new();
    for (descriptor, n) in descriptors.iter().zip(1..) {
        let scaling = Scaling {
            scale: real(&format!("TSCAL{n}")).unwrap_or(1.),
            zero: real(&format!("TZERO{n}")).unwrap_or(0.),
            null: integer(&format!("TNULL{n}")),
        };
        let name = descriptor.name.clone().filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("unnamed_{}", n - 1));
        if let Some(Value::String(column_unit)) = value(unit, &format!("TUNIT{n}")) {
            column_units.insert(name.clone(), column_unit.clone());
        }
        match Field::new(descriptor, offset, scaling, &heap).filter(|_| descriptor.byte_width > 0) {
            Some(field) => columns.push(field.column(name, store.clone())),
            None => left_out.push(name),
        }
        offset += descriptor.byte_width;
    }
    Ok(Table::new(rows, columns, left_out)?.with_units(|name| column_units.get(name).cloned()))
}
