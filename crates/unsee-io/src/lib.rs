//! Tables and [`images`] to Arrow batches and back. A file's extension picks its format.
//!
//! ```no_run
//! let table = unsee_io::Reader::open("jets.csv")?.read_all()?;
//! unsee_io::write("jets.parquet", &table)?;
//! # Ok::<(), unsee_io::Error>(())
//! ```

mod atomic;
mod batch;
mod binary;
mod choice;
mod compressed;
mod damage;
mod error;
mod fits;
mod format;
mod hdf5;
mod idx;
pub mod images;
mod memory;
mod numpy;
mod parquet;
mod reader;
mod spool;
mod text;
mod units;
mod writer;

pub use atomic::{AtomicFile, check_output};
pub use batch::join;
pub use error::{Error, Result};
pub use reader::Reader;
pub use text::is_missing;
pub use units::{get_unit, with_unit};
pub use writer::{Writer, write};
