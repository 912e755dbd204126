//! What can go wrong with a file.

use std::path::{Path, PathBuf};

/// A file that cannot be read or written, with the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: Cause,
}

/// The result of working with a file.
pub type Result<T> = std::result::Result<T, Error>;

/// An error that does not know its file yet.
pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;
pub(crate) type Attempt<T> = std::result::Result<T, Cause>;

pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Cause>> InFile<T> for std::result::Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error { path: path.to_owned(), cause: cause.into() })
    }
}

/// Returns a formatted message as the error.
macro_rules! fail {
    ($($message:tt)+) => {
        return Err(format!($($message)+).into())
    };
}
pub(crate) use fail;
