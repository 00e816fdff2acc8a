//! Where a result goes.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use atomic_write_file::AtomicWriteFile;

/// Standard output, or a file that keeps its old content until [`finish`](Self::finish).
pub(crate) struct Destination(BufWriter<Sink>);

enum Sink {
    /// Standard output, a pipe or a device, none of which can be replaced.
    Stream(Box<dyn Write + Send>),
    /// A regular file.
    File(AtomicWriteFile, PathBuf),
}

impl Destination {
    /// Opens `path`, or standard output for `None` and `-`.
    pub(crate) fn open(path: Option<&Path>) -> Result<Self> {
        let sink = match path.filter(|path| *path != Path::new("-")) {
            Some(path) => Sink::file(path).with_context(|| cannot_write(path))?,
            None => Sink::Stream(Box::new(io::stdout())),
        };
        Ok(Self(BufWriter::with_capacity(64 << 10, sink)))
    }

    /// Completes the output. Dropping a destination without this leaves the old file as it was.
    pub(crate) fn finish(mut self) -> Result<()> {
        let flushed = self.flush();
        match self.0.into_parts().0 {
            Sink::Stream(_) => Ok(flushed?),
            Sink::File(file, path) => {
                flushed.and_then(|()| file.commit()).with_context(|| cannot_write(&path))
            }
        }
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    /// JSON comes a few bytes at a time.
    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Sink {
    fn file(path: &Path) -> io::Result<Self> {
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return Ok(Self::Stream(Box::new(File::create(path)?)));
        }
        // Replace what a symbolic link points to, and keep the link.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        Ok(Self::File(AtomicWriteFile::open(target)?, path.to_owned()))
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Stream(stream) => stream,
            Self::File(file, _) => file,
        }
    }
}

impl Write for Sink {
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
