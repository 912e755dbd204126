//! Files that appear whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use crate::choice;
use crate::error::{InFile, Result};

/// A file that is written beside its path, and moved there by [`commit`](Self::commit).
/// Dropping it leaves what was at the path before. Where the system allows, it has no name until then, so
/// a process that is killed leaves nothing behind.
pub struct AtomicFile {
    path: PathBuf,
    temporary: AtomicWriteFile,
}

impl AtomicFile {
    /// Starts the file, making its folder if need be.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        std::fs::create_dir_all(folder_of(path)).in_file(folder_of(path))?;
        Ok(Self { path: path.to_owned(), temporary: AtomicWriteFile::open(path).in_file(path)? })
    }

    /// A file without a name on the same disk, which unlike the temporary folder must have room for results.
    pub(crate) fn scratch(&self) -> std::io::Result<File> {
        tempfile::tempfile_in(folder_of(&self.path))
    }

    /// A file that holds `bytes`, ready to commit.
    pub fn with(path: impl AsRef<Path>, bytes: &[u8]) -> Result<Self> {
        let mut file = Self::create(path)?;
        file.write_all(bytes).in_file(&file.path)?;
        Ok(file)
    }

    /// Puts the finished file in place.
    pub fn commit(self) -> Result<()> {
        self.temporary.commit().in_file(&self.path)
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.temporary.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Refuses, before any work is done, an output that is a folder, or would replace or join one of `inputs`.
pub fn check_output(output: &Path, inputs: &[&Path]) -> Result<()> {
    let inputs: Vec<_> =
        inputs.iter().filter_map(|input| choice::split(input).0.canonicalize().ok()).collect();
    let absolute = std::path::absolute(output).in_file(output)?;
    let folder = absolute.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
    if output.canonicalize().is_ok_and(|existing| inputs.contains(&existing)) {
        Err("this is also an input; choose another name for the output").in_file(output)
    } else if folder.is_some_and(|folder| inputs.iter().any(|input| folder.starts_with(input))) {
        Err("this is inside an input folder; choose another place for the output").in_file(output)
    } else if output.exists() && !output.is_file() {
        Err("this is not an ordinary file; choose another name for the output").in_file(output)
    } else {
        Ok(())
    }
}
