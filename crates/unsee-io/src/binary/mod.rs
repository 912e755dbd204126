//! What FITS, HDF5 and NumPy share: rows of fixed size whose cells lie at fixed offsets.

mod arrays;
mod element;
mod store;
mod table;

pub(crate) use arrays::{Array, Member, columns_of, select};
pub(crate) use element::{Element, Layout, in_lists, list_of, text};
pub(crate) use store::{Bytes, Contiguous, Store};
pub(crate) use table::{Column, Table};
