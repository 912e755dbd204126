//! Parquet files, and folders of them.

mod folder;
mod pages;
mod read;
mod write;

pub(crate) use folder::files;
pub(crate) use read::Table;
pub(crate) use write::sink;
