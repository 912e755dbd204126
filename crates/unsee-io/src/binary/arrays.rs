//! Named arrays, as HDF5 and NumPy have them, to columns.

use std::sync::Arc;

use super::{Column, Element, Layout, Store, in_lists};
use crate::choice::{Candidate, how_to_pick};
use crate::error::{Attempt, fail};
use crate::images::Tensor;

/// A field of an array's records. A plain array has one, with no name.
pub(crate) struct Member {
    pub name: String,
    /// None for a type that cannot be read.
    pub layout: Option<Layout>,
}

impl Member {
    pub fn plain(element: Option<Element>) -> Self {
        Self { name: String::new(), layout: element.map(|element| Layout { element, offset: 0, count: 1 }) }
    }

    /// The same, as part of a field called `outer` that starts at `offset`.
    pub fn inside(self, outer: &str, offset: usize) -> Self {
        let name = [outer, &self.name].join(if outer.is_empty() || self.name.is_empty() { "" } else { "." });
        let moved = |layout: Layout| Layout { offset: layout.offset.saturating_add(offset), ..layout };
        Self { name, layout: self.layout.map(moved) }
    }

    /// The one member of an array of `count` records with these members.
    pub fn repeated(members: Vec<Self>, count: usize) -> Self {
        let layout = match &members[..] {
            [Self { name, layout }] if name.is_empty() => layout.clone(),
            _ => None,
        };
        let repeated = |layout: Layout| Layout { count: layout.count.saturating_mul(count), ..layout };
        Self { name: String::new(), layout: layout.map(repeated) }
    }
}

pub(crate) struct Array {
    pub name: String,
    pub store: Arc<dyn Store>,
    /// A row holds one record for each place along the axes after the first.
    pub record_bytes: usize,
    pub members: Vec<Member>,
    /// The image that those axes make, if any.
    pub image: Option<Tensor>,
}

/// The columns of an array, whose fields go by their own names if it is `alone` in its table.
pub(crate) fn columns_of(array: Array, alone: bool, left_out: &mut Vec<String>) -> Vec<Column> {
    let Array { name, store, record_bytes, members, image } = array;
    let records = store.row_bytes().checked_div(record_bytes).unwrap_or(0);
    let columns = members.into_iter().filter_map(|member| {
        let outer = if alone && !member.name.is_empty() { "" } else { &name };
        let Member { name, layout } = member.inside(outer, 0);
        let Some(layout) = layout.filter(|layout| records > 0 && layout.fits(record_bytes)) else {
            left_out.push(name);
            return None;
        };
        let values = records * layout.count;
        let bytes = values * layout.element.bytes();
        let decode = move |rows: &[u8], _| in_lists(layout.decode(rows, record_bytes)?, values);
        Some(Column { name, store: store.clone(), values, bytes, image, decode: Box::new(decode) })
    });
    columns.collect()
}

/// The indices of the arrays that make up the table: those in the comma-separated `names`, or else those of
/// the length that is both the commonest and the greatest.
pub(crate) fn select(arrays: &[Candidate], names: Option<&str>) -> Attempt<Vec<usize>> {
    let help = || format!("{}, or in several of one length with commas between", how_to_pick(arrays));
    let of_length = |rows: usize| (0..arrays.len()).filter(move |&i| arrays[i].rows == rows);
    if arrays.is_empty() {
        fail!("the file holds no arrays with rows; save one row for each object");
    }
    if let Some(names) = names {
        let is_named = |array: &Candidate, name: &str| {
            array.name == name || array.name.strip_suffix(name).is_some_and(|group| group.ends_with('/'))
        };
        let found =
            names.split(',').map(|name| match arrays.iter().position(|array| is_named(array, name)) {
                Some(i) => Ok(i),
                None => fail!("there is no array {name}; {}", help()),
            });
        let found = found.collect::<Attempt<Vec<_>>>()?;
        if found.iter().any(|&i| arrays[i].rows != arrays[found[0]].rows) {
            fail!("{names} differ in length; {}", help());
        }
        return Ok(found);
    }
    let votes: Vec<_> = arrays.iter().map(|array| (array.rows > 1, of_length(array.rows).count())).collect();
    let most = votes.iter().max();
    let winners: Vec<_> = (0..arrays.len()).filter(|&i| Some(&votes[i]) == most).collect();
    // A few short arrays, such as a scaler's means and widths, must not outvote the data.
    let rows = arrays[winners[0]].rows;
    if winners.len() > of_length(rows).count() || arrays.iter().any(|array| array.rows > rows) {
        fail!("the arrays differ in length; {}", help());
    }
    Ok(winners)
}
