//! The keys of model files and of `summary.json`. New keys may be added, but released keys must remain.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use safetensors::SafeTensors;
use serde_json::Value;
use unsee::{Model, Result, Run, discover};

use crate::tables::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// Returns the paths of all stored models, of every format version.
fn list_model_paths() -> Vec<PathBuf> {
    let is_versioned =
        |path: &Path| path.strip_prefix(FIXTURES).unwrap().to_string_lossy().starts_with("format-");
    let list_directory = |path: &Path| path.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = list_directory(Path::new(FIXTURES))
        .flat_map(|path| if path.is_dir() { list_directory(&path).collect() } else { vec![path] })
        .filter(|path| {
            is_versioned(path) && path.extension().is_some_and(|extension| extension == "safetensors")
        })
        .collect();
    assert!(!paths.is_empty());
    paths
}

/// Returns the dotted path of every key under `value`. `format_index` gives the path segment of an array element.
fn collect_key_paths(value: &Value, format_index: fn(usize) -> String) -> BTreeSet<String> {
    let children: Vec<_> = match value {
        Value::Object(entries) => entries.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, child)| (format_index(index), child)).collect()
        }
        _ => Vec::new(),
    };
    let mut paths = BTreeSet::new();
    for (key, child) in children {
        paths.extend(collect_key_paths(child, format_index).iter().map(|path| format!("{key}.{path}")));
        if value.is_object() {
            paths.insert(key);
        }
    }
    paths
}

/// Returns the JSON key paths and the tensor names of a model file.
fn read_stored_names(bytes: &[u8]) -> BTreeSet<String> {
    let (_, header) = SafeTensors::read_metadata(bytes).unwrap();
    let json = serde_json::from_str(&header.metadata().as_ref().unwrap()["unsee"]).unwrap();
    let mut names = collect_key_paths(&json, |index| index.to_string());
    names.extend(header.tensors().keys().map(|name| format!("tensor {name}")));
    names
}

#[test]
fn saving_again_preserves_every_key_and_tensor_name() -> Result<()> {
    for path in list_model_paths() {
        let original = std::fs::read(&path).unwrap();
        let saved = Model::from_bytes(&original)?.to_bytes()?;
        let mut lost_names = &read_stored_names(&original) - &read_stored_names(&saved);
        // The migration moves this entry. `model_outputs.rs` checks the scores after saving again.
        lost_names.retain(|name| !name.contains("density.panel"));
        assert!(lost_names.is_empty(), "{} loses {lost_names:?}", path.display());
    }
    Ok(())
}

/// Returns a copy of `value` for each map in it whose key list is not yet in `visited`, with an unknown key added to
/// that map. Each copy comes with the map's original keys.
fn inject_unknown_key(
    value: &ciborium::Value,
    visited: &mut BTreeSet<Vec<String>>,
) -> Vec<(Vec<String>, ciborium::Value)> {
    let mut copies = Vec::new();
    if let Some(entries) = value.as_map() {
        let keys: Vec<_> = entries.iter().map(|(key, _)| key.as_text().unwrap().to_owned()).collect();
        if visited.insert(keys.clone()) {
            let unknown_entry = ("unknown_key".into(), ciborium::Value::Null);
            copies.push((keys, [&entries[..], &[unknown_entry]].concat().into()));
        }
        for (index, (_, child)) in entries.iter().enumerate() {
            for (keys, modified_child) in inject_unknown_key(child, visited) {
                let mut modified = entries.clone();
                modified[index].1 = modified_child;
                copies.push((keys, modified.into()));
            }
        }
    }
    if let Some(items) = value.as_array() {
        for (index, child) in items.iter().enumerate() {
            for (keys, modified_child) in inject_unknown_key(child, visited) {
                let mut modified = items.clone();
                modified[index] = modified_child;
                copies.push((keys, modified.into()));
            }
        }
    }
    copies
}

#[test]
fn every_stored_type_rejects_an_unknown_key() -> Result<()> {
    let mut visited = BTreeSet::new();
    for path in list_model_paths() {
        let value = ciborium::Value::serialized(&Model::load(&path)?).unwrap();
        assert!(value.deserialized::<Model>().is_ok());
        for (keys, modified) in inject_unknown_key(&value, &mut visited) {
            let is_rejected = modified.deserialized::<Model>().is_err();
            assert!(is_rejected, "the type with keys {keys:?} needs `deny_unknown_fields`");
        }
    }
    Ok(())
}

#[test]
fn the_summary_has_every_released_key() -> Result<()> {
    let (row_count, noise) = (600, normal("unused", 600));
    let mut input = jets("", row_count);
    input = with(&input, "signal", each(row_count, |row| f64::from(row % 20 == 0)));
    input = with(&input, "weight", each(row_count, |row| 1. + (row % 3) as f64));
    input = with(&input, "unused", floats(&noise));
    // The last feature has a sentinel, and row 0 has no features, so it is excluded.
    input = with(&input, "c", each(row_count, |row| if row % 10 == 1 { -9999. } else { noise[row / 2] }));
    for name in ["a", "b", "c"] {
        let values = column(&input, name);
        input = with(&input, name, each(row_count, |row| if row == 0 { f64::NAN } else { values[row] }));
    }
    let mut settings = settings(&["mass", "kind"], Some(30));
    settings.roles.features = vec!["a".into(), "b".into(), "c".into()];
    settings.roles.truth = Some("signal".into());
    settings.roles.weight = Some("weight".into());
    let summary = serde_json::to_value(discover(&input, &settings, &Run::default())?.summary).unwrap();

    let actual_keys = collect_key_paths(&summary, |_| "*".into());
    let snapshot = std::fs::read_to_string(format!("{FIXTURES}/summary-keys.txt")).unwrap();
    let missing_keys: Vec<_> = snapshot.lines().filter(|&key| !actual_keys.contains(key)).collect();
    assert!(missing_keys.is_empty(), "summary.json lacks {missing_keys:?}");
    Ok(())
}
