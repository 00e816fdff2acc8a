//! Where a result goes.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use atomic_write_file::AtomicWriteFile;

/// Standard output, or a file that keeps its old content until [`finish`](Self::finish).
pub(crate) enum Destination {
    /// Standard output, a pipe or a device, none of which can be replaced.
    Stream(BufWriter<Box<dyn Write + Send>>),
    /// A regular file.
    File(BufWriter<AtomicWriteFile>, PathBuf),
}

impl Destination {
    /// Opens `path`, or standard output for `None` and `-`.
    pub(crate) fn open(path: Option<&Path>) -> Result<Self> {
        match path.filter(|path| *path != Path::new("-")) {
            Some(path) => Self::file(path).with_context(|| cannot_write(path)),
            None => Ok(Self::Stream(BufWriter::new(Box::new(io::stdout())))),
        }
    }

    fn file(path: &Path) -> io::Result<Self> {
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return Ok(Self::Stream(BufWriter::new(Box::new(File::create(path)?))));
        }
        // Replace what a symbolic link points to, and keep the link.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        Ok(Self::File(BufWriter::new(AtomicWriteFile::open(target)?), path.to_owned()))
    }

    /// Completes the output. Dropping a destination without this leaves the old file as it was.
    pub(crate) fn finish(self) -> Result<()> {
        match self {
            Self::Stream(mut stream) => Ok(stream.flush()?),
            Self::File(file, path) => {
                let file = file.into_inner().map_err(io::IntoInnerError::into_error);
                file.and_then(AtomicWriteFile::commit).with_context(|| cannot_write(&path))
            }
        }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Stream(stream) => stream,
            Self::File(file, _) => file,
        }
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_changes_only_when_finished() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result");
        fs::write(&path, "old").unwrap();
        for (finish, expected) in [(false, "old"), (true, "new")] {
            let mut destination = Destination::open(Some(&path)).unwrap();
            destination.write_all(b"new").unwrap();
            destination.flush().unwrap();
            if finish {
                destination.finish().unwrap();
            } else {
                drop(destination);
            }
            assert_eq!(fs::read_to_string(&path).unwrap(), expected);
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        }
    }
}
