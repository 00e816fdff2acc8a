//! A scratch folder in which to run `bda`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// The root of the repository.
pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A temporary folder that holds the sample data, as `nile.csv` and so on.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        copy_samples(folder.0.path());
        folder
    }

    /// Adds a file.
    pub(crate) fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `bda` with `arguments`, which are split at spaces.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bda"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    fn output(&self, arguments: &str, status: i32) -> Output {
        let output = self.command(arguments).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "bda {arguments}: {errors}");
        output
    }

    /// What a run that must succeed prints.
    pub(crate) fn run(&self, arguments: &str) -> String {
        String::from_utf8(self.output(arguments, 0).stdout).unwrap()
    }

    /// What a run that must succeed prints under `--json`.
    pub(crate) fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"))).unwrap()
    }

    /// What a run that must succeed says on standard error.
    pub(crate) fn warnings(&self, arguments: &str) -> String {
        String::from_utf8(self.output(arguments, 0).stderr).unwrap()
    }

    /// Requires a run to end with `status` and an error that holds each of `words`.
    pub(crate) fn refuses(&self, arguments: &str, status: i32, words: &[&str]) {
        let errors = String::from_utf8(self.output(arguments, status).stderr).unwrap();
        assert!(words.iter().all(|word| errors.contains(word)), "bda {arguments}: {errors}");
    }
}

/// Copies the sample data into `folder`.
pub(crate) fn copy_samples(folder: &Path) {
    for entry in fs::read_dir(root().join("docs/data")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.join(entry.file_name())).unwrap();
    }
}

/// Requires the number at `pointer`, such as `/model/initial/0`, to be near `expected`.
#[track_caller]
pub(crate) fn assert_near(json: &Value, pointer: &str, expected: f64, within: f64) {
    let value = json.pointer(pointer).and_then(Value::as_f64);
    assert!(
        value.is_some_and(|value| (value - expected).abs() <= within),
        "{pointer} is {value:?}, not {expected}"
    );
}
