//! Where a result goes, and what it must never replace.

use std::fs::{self, OpenOptions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

use crate::failure::{printable_lines, usage};

/// The type of an argument that names a file to write. [`check_paths`] sees every one.
#[derive(Debug, Clone)]
pub(crate) struct OutputPath(PathBuf);

impl From<std::ffi::OsString> for OutputPath {
    fn from(path: std::ffi::OsString) -> Self {
        Self(path.into())
    }
}

impl Deref for OutputPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl OutputPath {
    /// Whether its name asks for CSV.
    pub(crate) fn is_csv(&self) -> bool {
        self.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"))
    }

    /// Whether it is a name for standard output.
    pub(crate) fn is_standard(&self) -> bool {
        matches!(Target::of(self), Ok(Target::Standard))
    }
}

/// What a path leads to.
#[derive(PartialEq)]
enum Target {
    Standard,
    /// A pipe, a device or an open descriptor, which is added to.
    Stream,
    /// A regular file, which need not exist yet, by a path with no links.
    File(PathBuf),
}

impl Target {
    fn of(path: &Path) -> io::Result<Self> {
        const MOST_LINKS: usize = 40;
        let mut path = path.to_owned();
        if path == Path::new("-") {
            return Ok(Self::Standard);
        }
        for _ in 0..MOST_LINKS {
            let is_folder =
                path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
            let name =
                path.file_name().filter(|_| !is_folder).ok_or(io::ErrorKind::IsADirectory)?;
            let folder = fs::canonicalize(Path::new(".").join(&path).parent().unwrap_or(&path))?;
            if folder.ends_with("fd") && (folder.starts_with("/proc") || folder.starts_with("/dev"))
            {
                return Ok(if name == "1" { Self::Standard } else { Self::Stream });
            }
            match fs::read_link(&path) {
                Ok(target) => path = folder.join(target),
                Err(_) if path.exists() && !path.is_file() => return Ok(Self::Stream),
                Err(_) => return Ok(Self::File(folder.join(name))),
            }
        }
        Err(io::Error::other("its links form a loop"))
    }
}

/// Refuses, before any work is done, `outputs` that cannot be written, that are one file, or that
/// would replace one of the `inputs`.
pub(crate) fn check_paths(outputs: &[&Path], inputs: &[&Path]) -> Result<()> {
    let identity = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let mut targets = Vec::new();
    for &output in outputs {
        let (shown, own) = (output.display(), identity(output));
        for &input in inputs.iter().filter(|_| own.is_some()) {
            let read = if input == Path::new("-") { Handle::stdin().ok() } else { identity(input) };
            ensure!(
                read != own,
                usage(format!("{shown} is an input, which the output would replace"))
            );
        }
        let target = Target::of(output).with_context(|| cannot_write(output))?;
        if matches!(target, Target::File(_)) {
            ensure!(!targets.contains(&target), usage(format!("two outputs would go to {shown}")));
            Destination::open(Some(output))?;
            targets.push(target);
        }
    }
    Ok(())
}

/// Standard output, or a file that keeps its old content until [`finish`](Self::finish).
pub(crate) struct Destination(BufWriter<Sink>);

enum Sink {
    Stream(Box<dyn Write + Send>),
    /// Standard output, when a person reads it.
    Terminal,
    File(Arc<Mutex<Draft>>, PathBuf),
}

/// The new content of a file. An interrupt may take it at any time.
struct Draft {
    file: Option<AtomicWriteFile>,
    survives_interrupt: bool,
}

impl Destination {
    /// Opens `path`, or standard output for `None` and `-`.
    pub(crate) fn open(path: Option<&Path>) -> Result<Self> {
        let path = path.unwrap_or(Path::new("-"));
        let sink = Sink::open(path).with_context(|| cannot_write(path))?;
        Ok(Self(BufWriter::with_capacity(64 << 10, sink)))
    }

    /// Has an interrupt keep what has been flushed, as that is how a run on a stream ends.
    pub(crate) fn survive_interrupt(&self) {
        if let Sink::File(draft, _) = self.0.get_ref() {
            lock(draft).survives_interrupt = true;
        }
    }

    /// Completes the output. Dropping a destination without this leaves the old file as it was.
    pub(crate) fn finish(mut self) -> Result<()> {
        let flushed = self.flush();
        let Sink::File(draft, path) = self.0.into_parts().0 else { return Ok(flushed?) };
        let commit = |()| lock(&draft).file.take().map_or(Ok(()), AtomicWriteFile::commit);
        flushed.and_then(commit).with_context(|| cannot_write(&path))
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
    fn open(path: &Path) -> io::Result<Self> {
        Ok(match Target::of(path)? {
            Target::Standard if io::stdout().is_terminal() => Self::Terminal,
            Target::Standard => Self::Stream(Box::new(io::stdout())),
            Target::Stream => Self::Stream(Box::new(OpenOptions::new().append(true).open(path)?)),
            Target::File(target) => {
                if fs::metadata(&target).is_ok_and(|old| old.permissions().readonly()) {
                    return Err(io::Error::other("it is read-only"));
                }
                let mut drafts = watched_drafts()?;
                let file = Some(AtomicWriteFile::open(target)?);
                let draft = Arc::new(Mutex::new(Draft { file, survives_interrupt: false }));
                drafts.push(Arc::downgrade(&draft));
                Self::File(draft, path.to_owned())
            }
        })
    }
}

impl Write for Sink {
    /// It writes all of `bytes` at once, so that an interrupt cuts no line.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream(stream) => stream.write_all(bytes),
            Self::Terminal => {
                io::stdout().write_all(printable_lines(&String::from_utf8_lossy(bytes)).as_bytes())
            }
            Self::File(draft, _) => {
                lock(draft).file.as_mut().map_or(Ok(()), |file| file.write_all(bytes))
            }
        }
        .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stream(stream) => stream.flush(),
            Self::Terminal => io::stdout().flush(),
            Self::File(..) => Ok(()),
        }
    }
}

/// The drafts that an interrupt must settle. The first call starts the watch for one.
fn watched_drafts() -> io::Result<MutexGuard<'static, Vec<Weak<Mutex<Draft>>>>> {
    static DRAFTS: Mutex<Vec<Weak<Mutex<Draft>>>> = Mutex::new(Vec::new());
    let drafts = lock(&DRAFTS);
    #[cfg(unix)]
    if drafts.is_empty() {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
        // Watching a signal stops its being ignored, and `nohup` relies on that.
        let hangup = (is_ignored(SIGHUP) == Some(false)).then_some(SIGHUP);
        let fatal = [SIGINT, SIGTERM].into_iter().chain(hangup);
        let mut signals = signal_hook::iterator::Signals::new(fatal)?;
        std::thread::Builder::new().spawn(move || {
            let signal = signals.forever().next().unwrap_or(SIGINT);
            // The locks are held to the end, so that no other thread writes or finishes meanwhile.
            let all = lock(&DRAFTS);
            let open: Vec<_> = all.iter().filter_map(Weak::upgrade).collect();
            let mut open: Vec<_> = open.iter().map(|draft| lock(draft)).collect();
            for draft in &mut open {
                drop(
                    draft
                        .file
                        .take()
                        .filter(|_| draft.survives_interrupt)
                        .map(AtomicWriteFile::commit),
                );
            }
            drop(signal_hook::low_level::emulate_default_handler(signal));
        })?;
    }
    Ok(drafts)
}

/// Whether this process was started with `signal` ignored, where the system says.
#[cfg(unix)]
fn is_ignored(signal: i32) -> Option<bool> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    Some(u128::from_str_radix(mask.trim(), 16).ok()? >> (signal - 1) & 1 == 1)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
