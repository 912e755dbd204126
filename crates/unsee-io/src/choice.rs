//! Picking one of the tables in a file, as in `stars.fits:2`.

use std::path::Path;

use crate::error::{Attempt, fail};

/// The most names that a message lists.
const LISTED: usize = 20;

/// The file that `path` names, and what follows its colon. A file that exists keeps any colons in its name.
pub(crate) fn split(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
    let mut splits = text.rmatch_indices(':').map(|(at, _)| (Path::new(&text[..at]), Some(&text[at + 1..])));
    splits.find(|(file, _)| file.is_file()).unwrap_or((path, None))
}

/// A table in a file.
pub(crate) struct Candidate {
    /// What picks it after the colon.
    pub name: String,
    pub rows: usize,
}

/// The index of the table with the most rows, and the names of the others that have more than one.
pub(crate) fn obvious(tables: &[Candidate]) -> Attempt<(usize, Vec<String>)> {
    let Some(longest) = (0..tables.len()).max_by_key(|&i| tables[i].rows) else {
        fail!("the file holds no table; give a file with one row for each object");
    };
    let others = || (0..tables.len()).filter(|&i| i != longest).map(|i| &tables[i]);
    if others().any(|other| other.rows == tables[longest].rows) {
        fail!("the file holds several tables; {}", how_to_pick(tables));
    }
    let shorter = others().filter(|other| other.rows > 1);
    Ok((longest, shorter.map(|other| format!("the shorter table :{}", other.name)).collect()))
}

pub(crate) fn how_to_pick(tables: &[Candidate]) -> String {
    let listed = tables.iter().take(LISTED).map(|table| format!(":{} ({} rows)", table.name, table.rows));
    let list: Vec<_> = listed.chain((tables.len() > LISTED).then(|| "...".into())).collect();
    format!("end the file's name in one of {}", list.join(", "))
}
