//! IDX, the format of MNIST: one big-endian array, with its labels in a second file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::binary::{Array, Bytes, Column, Contiguous, Element, Member, Table, columns_of};
use crate::compressed::seekable;
use crate::damage::Decoder;
use crate::error::{Attempt, fail};
use crate::images::Tensor;

const IDX: Decoder = Decoder("IDX");

/// A file's name in lower case, without `.gz`, and split at its punctuation.
fn words(path: &Path) -> Vec<String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz").split(['-', '.', '_']).map(str::to_owned).collect()
}

fn is_rank(word: &str) -> bool {
    matches!(word.as_bytes(), [b'i', b'd', b'x', b'0'..=b'9'])
}

/// Whether the name ends as `train-images-idx3-ubyte` does.
pub(crate) fn has_usual_name(path: &Path) -> bool {
    let types = ["ubyte", "byte", "sbyte", "short", "int", "float", "double"];
    matches!(&words(path)[..], [.., rank, kind] if is_rank(rank) && types.contains(&kind.as_str()))
}

pub(crate) fn open(path: &Path) -> Attempt<Table> {
    let (shape, mut columns) = read(path)?;
    if let Some(file) = labels_beside(path).filter(|_| shape.len() > 1) {
        let name = file.file_name().unwrap_or_default().display();
        let (axes, labels) = read(&file).map_err(|cause| format!("its labels, {name}: {cause}"))?;
        if axes != shape[..1] {
            fail!(
                "{name} does not hold one label for each of the {} rows; replace or move that file",
                shape[0]
            );
        }
        columns.extend(labels);
    }
    Table::new(shape[0], columns, Vec::new())
}

/// The file with `labels` for `images` in its name, whether either is gzipped or not.
fn labels_beside(path: &Path) -> Option<PathBuf> {
    let mut wanted = words(path);
    *wanted.iter_mut().rfind(|word| *word == "images")? = "labels".into();
    if let [.., rank, kind] = &mut wanted[..]
        && is_rank(rank)
    {
        (*rank, *kind) = ("idx1".into(), "ubyte".into());
    }
    let files = std::fs::read_dir(std::path::absolute(path).ok()?.parent()?).ok()?;
    files.flatten().map(|entry| entry.path()).filter(|file| words(file) == wanted && file.is_file()).min()
}

/// A file's shape, and its column.
fn read(path: &Path) -> Attempt<(Vec<usize>, Vec<Column>)> {
    let file = seekable(path)?;
    let (length, bytes) = (file.metadata()?.len(), Bytes::new(file));
    let header = |range| bytes.read(range).map_err(|_| IDX.damaged("it ends in its header"));
    let (element, rank) = match header(0..4)?[..] {
        [0, 0, code, rank @ 1..=u8::MAX] => (element(code), usize::from(rank)),
        _ => (None, 0),
    };
    let element = element.ok_or_else(|| IDX.damaged("its header is not IDX's"))?;
    let start = 4 + 4 * rank;
    let shape: Vec<_> =
        header(4..start)?.as_chunks().0.iter().map(|axis| u32::from_be_bytes(*axis) as usize).collect();
    let record_bytes = element.bytes();
    let row_bytes = shape[1..].iter().fold(record_bytes, |bytes, &axis| bytes.saturating_mul(axis));
    let stated = row_bytes.saturating_mul(shape[0]).saturating_add(start) as u64;
    if length != stated {
        let how = if length < stated { "shorter" } else { "longer" };
        return Err(IDX.damaged(format!("it is {how} than its header says")));
    }
    if row_bytes == 0 {
        return Err(IDX.damaged("its rows are empty"));
    }
    let image = Tensor::known(&shape[1..]);
    let name = match rank {
        1 => "label",
        3 | 4 => "image",
        _ => "embedding",
    };
    let store = Arc::new(Contiguous { bytes: bytes.after(start as u64), row_bytes });
    let array =
        Array { name: name.into(), store, record_bytes, members: vec![Member::plain(Some(element))], image };
    Ok((shape, columns_of(array, true, &mut Vec::new())))
}

fn element(code: u8) -> Option<Element> {
    match code {
        0x08 | 0x09 => Element::integer(1, code == 0x09, true),
        0x0b => Element::integer(2, true, true),
        0x0c => Element::integer(4, true, true),
        0x0d => Element::float(4, true),
        0x0e => Element::float(8, true),
        _ => None,
    }
}
