//! Which format a path stands for.

use std::path::Path;

use crate::error::{Attempt, fail};
use crate::{idx, images};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Parquet,
    /// Delimited text, with the separator that it is written with.
    Text(u8),
    Ecsv,
    Fits,
    Hdf5,
    Idx,
    Npy,
    Npz,
    Root,
}

impl Format {
    /// The format, and whether the name ends in `.gz`.
    pub fn of(path: &Path) -> Option<(Self, bool)> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let format = match name.trim_end_matches(".gz").rsplit_once('.').unwrap_or_default().1 {
            "parquet" | "parq" | "pq" => Self::Parquet,
            "csv" | "txt" | "dat" => Self::Text(b','),
            "tsv" => Self::Text(b'\t'),
            "ecsv" => Self::Ecsv,
            "fits" | "fit" | "fts" | "fz" => Self::Fits,
            "h5" | "hdf5" | "hdf" => Self::Hdf5,
            "npy" => Self::Npy,
            "npz" => Self::Npz,
            "root" => Self::Root,
            "idx" => Self::Idx,
            _ if idx::has_usual_name(path) => Self::Idx,
            _ => return None,
        };
        Some((format, name.ends_with(".gz")))
    }

    pub fn to_read(path: &Path) -> Attempt<Self> {
        match Self::of(path) {
            Some((format @ (Self::Text(_) | Self::Ecsv | Self::Fits | Self::Idx), _) | (format, false)) => {
                Ok(format)
            }
            Some(_) => fail!("only text, FITS and IDX are read through gzip; unpack the file with gunzip"),
            None if images::is_image_file(path) => {
                fail!("this is one image; give the folder that holds them")
            }
            None => fail!(
                "the name does not tell a table format; \
                 end it in .parquet, .csv, .tsv, .ecsv, .fits, .h5, .npy, .npz or .idx"
            ),
        }
    }
}
