//! HDF5 files: which data sets make up the table.

mod data_set;
mod pandas;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use data_set::{DataSet, Hdf5};

use crate::binary::{Table, select};
use crate::choice::{Candidate, how_to_pick, obvious};
use crate::damage::Decoder;
use crate::error::{Attempt, fail};
use crate::text::parse_astropy_units;

const HDF5: Decoder = Decoder("HDF5");

/// `choice` is a group, or data sets of one group with commas between.
pub(crate) fn open(path: &Path, choice: Option<&str>) -> Attempt<Table> {
    let file = Hdf5::open(path)?;
    let mut groups = BTreeMap::<String, Vec<DataSet>>::new();
    for data_set in file.data_sets()? {
        groups.entry(data_set.group().into()).or_default().push(data_set);
    }
    let tables = groups.iter().map(|(name, data_sets)| {
        let index = data_sets.iter().find(|data_set| data_set.name() == pandas::INDEX);
        let longest = data_sets.iter().map(DataSet::rows).max();
        Candidate { name: name.clone(), rows: index.map(DataSet::rows).or(longest).unwrap_or(0) }
    });
    let tables: Vec<_> = tables.collect();
    let choice = choice.filter(|_| !tables.is_empty()).map(|choice| format!("/{}", choice.trim_matches('/')));
    let (longest, others) = if choice.is_none() { obvious(&tables)? } else { Default::default() };
    let (group, names) = match choice.as_deref() {
        None => (tables[longest].name.as_str(), None),
        Some(group) if groups.contains_key(group) => (group, None),
        Some(names) => (data_set::parent(names.split(',').next().unwrap_or(names)), Some(names)),
    };
    let Some(data_sets) = groups.get(group) else {
        fail!("there is no table in {group}; {}", how_to_pick(&tables))
    };
    Ok(table(&file, group, data_sets, names)?.leaving_out(others))
}

/// The table in a group, or in the data sets of it that are named.
fn table(file: &Hdf5, group: &str, data_sets: &[DataSet], names: Option<&str>) -> Attempt<Table> {
    match file.attribute(group, "pandas_type").as_deref().filter(|_| names.is_none()) {
        Some("frame") => return pandas::fixed(file, group, data_sets),
        Some("frame_table") => return pandas::table(&data_sets[0]),
        _ => {}
    }
    let arrays =
        data_sets.iter().map(|data_set| Candidate { name: data_set.path.clone(), rows: data_set.rows() });
    let chosen = select(&arrays.collect::<Vec<_>>(), names)?;
    let (mut columns, mut left_out) = (Vec::new(), Vec::new());
    for (i, data_set) in data_sets.iter().enumerate() {
        if chosen.contains(&i) {
            columns.extend(data_set.columns(chosen.len() == 1, &mut left_out)?);
        } else if names.is_none() {
            left_out.push(data_set.name().into());
        }
    }
    let units = read_units(data_sets);
    Ok(Table::new(data_sets[chosen[0]].rows(), columns, left_out)?
        .with_units(|name| units.get(name).cloned()))
}

/// Returns column units by name, from the attribute `unit` or `units` of a data set or from astropy's header.
fn read_units(data_sets: &[DataSet]) -> HashMap<String, String> {
    let mut units = HashMap::new();
    for data_set in data_sets {
        if let Some(yaml) = data_set.read_astropy_header() {
            units.extend(parse_astropy_units(&yaml));
        } else if let Some(unit) = data_set.attribute("unit").or_else(|| data_set.attribute("units")) {
            units.insert(data_set.name().to_owned(), unit);
        }
    }
    units
}
