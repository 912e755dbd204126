//! Compressed input, and the limit on how far it may expand.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use crate::damage::Decoder;
use crate::error::{Attempt, fail};

/// Any file may expand to this size.
const ALLOWANCE: u64 = 128 << 20;
/// Measurements compress far less than this, and a deflate bomb about twice as much.
const RATIO: u64 = 500;

pub(crate) fn check_expansion(stored: u64, expanded: u64) -> Attempt<()> {
    if expanded > stored.saturating_mul(RATIO).saturating_add(ALLOWANCE) {
        fail!(
            "the data expand more than the limit of {RATIO} times; \
             if the file is not damaged, save it without compression"
        );
    }
    Ok(())
}

struct Gunzip {
    decoder: MultiGzDecoder<File>,
    expanded: u64,
}

impl Read for Gunzip {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let read = Decoder("gzip").run(|| self.decoder.read(bytes)).map_err(io::Error::other)?;
        self.expanded += read as u64;
        check_expansion(self.decoder.get_ref().stream_position()?, self.expanded)
            .map_err(io::Error::other)?;
        Ok(read)
    }
}

/// Downloads are unpacked without being renamed, and the reverse, so the contents decide.
fn is_gzip(path: &Path) -> io::Result<bool> {
    let mut magic = Vec::new();
    File::open(path)?.take(2).read_to_end(&mut magic)?;
    Ok(magic == [0x1f, 0x8b])
}

/// The contents of a file that may be gzipped.
pub(crate) fn stream(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    let file = File::open(path)?;
    Ok(if is_gzip(path)? {
        Box::new(Gunzip { decoder: MultiGzDecoder::new(file), expanded: 0 })
    } else {
        Box::new(file)
    })
}

/// The same, to be read in any order.
pub(crate) fn seekable(path: &Path) -> Attempt<File> {
    if is_gzip(path)? { unpack(stream(path)?) } else { Ok(File::open(path)?) }
}

/// Copies `contents` to a temporary file that has no name.
pub(crate) fn unpack(mut contents: impl Read) -> Attempt<File> {
    let copy = tempfile::tempfile().and_then(|file| {
        let mut file = BufWriter::with_capacity(1 << 20, file);
        io::copy(&mut contents, &mut file)?;
        Ok(file.into_inner()?)
    });
    match copy {
        Err(error) if error.raw_os_error().is_some() => fail!(
            "it cannot be unpacked in {} ({error}); set TMPDIR to a folder with room",
            std::env::temp_dir().display()
        ),
        copy => Ok(copy?),
    }
}
