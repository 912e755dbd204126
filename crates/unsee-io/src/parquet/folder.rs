//! Which files of a folder make up its table.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::Attempt;
use crate::format::Format;

/// The Parquet files under `folder`, with the numbers in their names rising.
pub(crate) fn files(folder: &Path) -> Attempt<Vec<PathBuf>> {
    let primary = property(folder, "hats_primary_table_url").filter(|_| folder.join(COLLECTION).is_file());
    // The property is a name, or the address at which the collection was first published.
    let catalogue = primary.and_then(|address| Some(folder.join(Path::new(&address).file_name()?)));
    let walk = WalkDir::new(catalogue.as_deref().unwrap_or(folder))
        .follow_links(true)
        .sort_by(|a, b| alphanumeric_sort::compare_os_str(a.file_name(), b.file_name()));
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || holds_rows(entry)) {
        let entry = entry?;
        if entry.file_type().is_file() && Format::of(entry.path()) == Some((Format::Parquet, false)) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

const COLLECTION: &str = "collection.properties";

/// A value from the properties of a HATS catalogue or collection.
fn property(folder: &Path, key: &str) -> Option<String> {
    let names = [COLLECTION, "hats.properties", "properties"];
    let text = names.iter().find_map(|name| std::fs::read_to_string(folder.join(name)).ok())?;
    let mut pairs = text.lines().filter_map(|line| line.split_once('='));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().to_owned())
}

/// Not so for metadata, nor for the parts of HATS that repeat or summarise rows.
fn holds_rows(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let kind = |folder: &Path| property(folder, "dataproduct_type");
    let is_side_catalogue = || matches!(kind(entry.path()).as_deref(), Some("margin" | "index"));
    let is_summary = || {
        let mut above = entry.path().ancestors().skip(1).take(2);
        !name.starts_with("Npix=") && above.any(|folder| kind(folder).is_some())
    };
    !name.starts_with(['_', '.'])
        && if entry.file_type().is_dir() { !is_side_catalogue() } else { !is_summary() }
}
