//! pandas' frames, which keep the columns of each type in one block, and their names beside it.

use std::collections::HashMap;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::HDF5;
use super::data_set::{DataSet, Hdf5};
use crate::binary::{Array, Layout, Member, Table, columns_of};
use crate::error::{Attempt, fail};

/// The data sets of row labels and of column names.
pub(super) const INDEX: &str = "axis1";
const NAMES: &str = "axis0";
/// None, pickled.
const NO_NAME: &str = "N.";

/// The fixed format: a data set for each block.
pub(super) fn fixed(file: &Hdf5, group: &str, data_sets: &[DataSet]) -> Attempt<Table> {
    if file.attribute(group, "axis0_variety").as_deref() == Some("multi") {
        fail!("the columns of {group} have names on several levels; save it with plain names");
    }
    let find = |name: &str| data_sets.iter().find(|data_set| data_set.name() == name);
    let need = |name: &str| find(name).ok_or_else(|| HDF5.damaged(format!("{group} lacks {name}")));
    // An index on several levels has an array of codes for each.
    let index = need(INDEX).or_else(|_| need("axis1_label0"))?;
    if index.attribute("shape").is_some() {
        fail!("the frame {group} is empty; save one with rows");
    }
    let (mut columns, mut left_out) = (Vec::new(), Vec::new());
    for (block, values) in (0..).map_while(|block| find(&format!("block{block}_values"))).enumerate() {
        let names = labels(need(&format!("block{block}_items"))?)?;
        let array = values.array()?;
        // A block of Python objects is one pickle.
        let is_matrix = values.shape == [index.rows() as u64, names.len() as u64];
        let layout = array.members.first().and_then(|member| member.layout.clone()).filter(|_| is_matrix);
        let array =
            Array { members: side_by_side(names, layout), record_bytes: array.store.row_bytes(), ..array };
        columns.extend(columns_of(array, true, &mut left_out));
    }
    let order: HashMap<_, _> = labels(need(NAMES)?)?.into_iter().zip(0..).collect();
    columns.sort_by_key(|column| order.get(&column.name).copied().unwrap_or(usize::MAX));
    if let Some(name) = find(INDEX).and_then(|index| index.attribute("name")).filter(|name| name != NO_NAME) {
        columns.splice(..0, columns_of(Array { name, ..index.array()? }, true, &mut left_out));
    }
    Table::new(index.rows(), columns, left_out)
}

/// The table format: one compound data set, with a field for each block.
pub(super) fn table(data_set: &DataSet) -> Attempt<Table> {
    let mut array = data_set.array()?;
    let members = array.members.into_iter().flat_map(|block| {
        let pickle = data_set.raw_attribute(&format!("{}_kind", block.name)).unwrap_or_default();
        match HDF5.run(|| serde_pickle::from_slice::<Vec<String>>(&pickle, Default::default())) {
            Ok(names) if block.layout.as_ref().is_some_and(|layout| layout.count == names.len()) => {
                side_by_side(names, block.layout)
            }
            _ => vec![block],
        }
    });
    array.members = members.collect();
    let mut left_out = Vec::new();
    Table::new(data_set.rows(), columns_of(array, true, &mut left_out), left_out)
}

/// The columns of a block that starts where `block` does.
fn side_by_side(names: Vec<String>, block: Option<Layout>) -> Vec<Member> {
    let place = |i: usize| {
        block.clone().map(|block| Layout {
            offset: block.offset + i * block.element.bytes(),
            count: 1,
            ..block
        })
    };
    names.into_iter().enumerate().map(|(i, name)| Member { name, layout: place(i) }).collect()
}

/// Column names, which may be numbers.
fn labels(data_set: &DataSet) -> Attempt<Vec<String>> {
    let Some(column) = data_set.columns(true, &mut Vec::new())?.pop() else {
        fail!("the column names are pickled; save the frame with names that are all text");
    };
    let rows = 0..data_set.rows();
    let names = cast(&(column.decode)(&column.store.read(rows.clone())?, rows)?, &DataType::Utf8)?;
    Ok(names.as_string::<i32>().iter().map(|name| name.unwrap_or_default().to_owned()).collect())
}
