//! Finding columns by name.

use std::collections::{HashMap, HashSet};

use arrow::array::RecordBatch;
use wildmatch::WildMatch;

use crate::Result;
use crate::error::fail;

/// Whether two names differ only in letter case and surrounding space.
pub(crate) fn alike(a: &str, b: &str) -> bool {
    a.trim().eq_ignore_ascii_case(b.trim())
}

/// Tells whether a name is [`alike`] to any of these, as quickly for thousands as for one.
pub(crate) fn alike_any<'a>(names: impl Iterator<Item = &'a str>) -> impl Fn(&str) -> bool {
    let plain = |name: &str| name.trim().to_ascii_lowercase();
    let names: HashSet<_> = names.map(plain).collect();
    move |name| names.contains(&plain(name))
}

/// The list whose element a column would be, as text files spread one out: `z` for `z_12`.
pub(crate) fn list_of(name: &str) -> Option<&str> {
    name.rsplit_once('_').filter(|(_, index)| index.parse::<usize>().is_ok()).map(|(list, _)| list)
}

fn matching(table: &RecordBatch, test: impl Fn(&str) -> bool) -> Vec<usize> {
    (0..table.num_columns()).filter(|&index| test(table.schema_ref().field(index).name())).collect()
}

/// The column with exactly this name, or else the one with a name alike.
pub(crate) fn find_if_present(table: &RecordBatch, name: &str) -> Result<Option<usize>> {
    let mut found = matching(table, |column| column == name);
    if found.is_empty() {
        found = matching(table, |column| alike(column, name));
    }
    if found.len() > 1 {
        fail!(Table, "{} columns are called '{name}'; give each its own name", found.len());
    }
    Ok(found.pop())
}

pub(crate) fn find(table: &RecordBatch, name: &str) -> Result<usize> {
    match find_if_present(table, name)? {
        Some(index) => Ok(index),
        None => fail!(Table, "there is no column '{name}'; {}", suggestion(table, name)),
    }
}

/// As [`find`], as quickly for thousands of names as for one.
pub(super) fn finder(table: &RecordBatch) -> impl Fn(&str) -> Result<usize> {
    let (fields, mut places) = (table.schema_ref().fields(), HashMap::with_capacity(table.num_columns()));
    for (index, field) in fields.iter().enumerate() {
        places.entry(field.name().as_str()).and_modify(|place| *place = None).or_insert(Some(index));
    }
    move |name| places.get(name).copied().flatten().map_or_else(|| find(table, name), Ok)
}

/// The columns that a name, or a glob with `*` and `?`, stands for, and whether it was a glob.
pub(super) fn expand(table: &RecordBatch, pattern: &str) -> Result<(Vec<usize>, bool)> {
    if !pattern.contains(['*', '?']) || find_if_present(table, pattern)?.is_some() {
        return Ok((vec![find(table, pattern)?], false));
    }
    let globs = [WildMatch::new(pattern.trim()), WildMatch::new_case_insensitive(pattern.trim())];
    match globs
        .iter()
        .map(|glob| matching(table, |column| glob.matches(column)))
        .find(|found| !found.is_empty())
    {
        Some(found) => Ok((found, true)),
        None => fail!(Table, "no column matches '{pattern}'; {}", suggestion(table, pattern)),
    }
}

pub(super) fn expand_all(table: &RecordBatch, patterns: &[String]) -> Result<Vec<usize>> {
    Ok(patterns.iter().map(|pattern| Ok(expand(table, pattern)?.0)).collect::<Result<Vec<_>>>()?.concat())
}

/// The names of the columns that some names and globs stand for.
pub(crate) fn matching_names(table: &RecordBatch, patterns: &[String]) -> Result<Vec<String>> {
    Ok(expand_all(table, patterns)?
        .into_iter()
        .map(|index| table.schema_ref().field(index).name().clone())
        .collect())
}

pub(super) fn is_among(table: &RecordBatch, patterns: &[String], name: &str) -> Result<bool> {
    Ok(expand_all(table, patterns)?.contains(&find(table, name)?))
}

/// The runs of letters in a name, in lower case. A capital after a small letter starts a new one.
pub(super) fn words(name: &str) -> Vec<String> {
    let letters: Vec<_> = name.chars().collect();
    let runs = letters
        .chunk_by(|a, b| a.is_alphabetic() && b.is_alphabetic() && !(a.is_lowercase() && b.is_uppercase()));
    runs.filter(|run| run[0].is_alphabetic()).map(|run| String::from_iter(run).to_lowercase()).collect()
}

fn suggestion(table: &RecordBatch, name: &str) -> String {
    let mut names: Vec<_> = table.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
    names.sort_by_cached_key(|other| strsim::damerau_levenshtein(name, other));
    names.truncate(6);
    format!("the closest names are {}", names.join(", "))
}
