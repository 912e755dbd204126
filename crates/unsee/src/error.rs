//! What can go wrong.

/// Why a task could not be done. Each message names the remedy where there is one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A table is unfit for the task as a whole, or lacks a column.
    #[error("{0}")]
    Table(String),
    /// One cell of a table cannot be used.
    #[error("row {}, column '{column}': {problem}", row + 1)]
    Cell {
        /// The row, from 0. The message counts from 1, without any header.
        row: usize,
        /// The column's name.
        column: String,
        /// What is wrong, and the remedy.
        problem: String,
    },
    /// An option or argument is not valid.
    #[error("{0}")]
    Setting(String),
    /// A model is damaged, too new, or of the wrong kind.
    #[error("{0}")]
    Model(String),
    /// The arithmetic broke down.
    #[error("{0}")]
    Numerical(String),
    /// The [`Run`](crate::Run) was told to stop.
    #[error("interrupted")]
    Interrupted,
    /// Another error, and the file that it is about.
    #[error("{}: {cause}", path.display())]
    InFile {
        /// The file.
        path: std::path::PathBuf,
        /// What is wrong with it.
        cause: Box<Error>,
    },
    /// A file cannot be read or written.
    #[error(transparent)]
    File(#[from] unsee_io::Error),
    /// A tensor operation failed.
    #[error(transparent)]
    Tensor(#[from] candle_core::Error),
    /// An Arrow operation failed.
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
}

/// The result of a task.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Names the file, if the error is about the contents of a table or model.
    pub fn in_file(self, path: impl AsRef<std::path::Path>) -> Self {
        match self {
            Self::Table(_) | Self::Cell { .. } | Self::Model(_) => {
                Self::InFile { path: path.as_ref().to_owned(), cause: Box::new(self) }
            }
            other => other,
        }
    }

    /// The error of some rows as that of the table they were taken from.
    pub(crate) fn renumbered(mut self, in_table: impl FnOnce(usize) -> usize) -> Self {
        if let Self::Cell { row, .. } = &mut self {
            *row = in_table(*row);
        }
        self
    }
}

/// Returns an error of the named kind with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::$kind(format!($($message)+)))
    };
}
pub(crate) use fail;
