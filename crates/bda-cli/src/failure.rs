//! How a run ends when it fails, and how it warns when it does not.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::process::ExitCode;

pub(crate) use bda_core::report::{printable, quoted};

/// A fault in the command line, as opposed to one in the data or the model.
#[derive(Debug)]
struct Usage(String);

impl Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// An error that ends the run with status 2.
pub(crate) fn usage(message: impl Display) -> anyhow::Error {
    Usage(format!("{message:#}")).into()
}

/// Prints `error` and gives its exit status. A reader that closed the pipe is not a failure.
pub(crate) fn exit(error: &anyhow::Error) -> ExitCode {
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if io_errors.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    tell("error", format_args!("{error:#}"));
    ExitCode::from(if error.is::<Usage>() || error.chain().any(is_usage) { 2 } else { 1 })
}

/// Whether a library found the fault in the options, and not in the data.
fn is_usage(cause: &(dyn std::error::Error + 'static)) -> bool {
    matches!(cause.downcast_ref(), Some(bda_hmm::Error::Specification(_)))
        || matches!(cause.downcast_ref(), Some(bda_conjugate::Error::Specification(_)))
}

/// Tells the user, on standard error, of something that may change how they read the result.
pub(crate) fn warn(message: impl Display) {
    // Unit tests provoke warnings by the hundred, and the harness cannot capture them.
    if !cfg!(test) {
        tell("warning", message);
    }
}

/// Says on standard error what a report would have said, when the output is CSV.
pub(crate) fn note(message: impl Display) {
    tell("note", message);
}

fn tell(kind: &str, message: impl Display) {
    // There is nowhere left to report a failure to write to standard error.
    let _ = writeln!(io::stderr(), "{kind}: {}", printable(&message.to_string()));
}

/// `text`, [`printable`] but for its line ends.
pub(crate) fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}
