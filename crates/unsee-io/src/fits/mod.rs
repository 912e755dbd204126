//! FITS binary tables.

mod field;
mod read;
mod write;

pub(crate) use read::open;
pub(crate) use write::sink;

use crate::damage::Decoder;

const FITS: Decoder = Decoder("FITS");
/// The most columns that the format allows.
const MOST_FIELDS: usize = 999;

/// The TZERO that turns signed integers of this many bytes into unsigned ones.
fn unsigned_zero(bytes: usize) -> u64 {
    1 << (8 * bytes - 1)
}
