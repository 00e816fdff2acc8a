//! What a person at a terminal sees: the libraries' reports, and a sign of life during long work.

use std::time::Duration;

pub(crate) use bda_core::report::*;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Work that ends sooner than this shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);

/// A progress bar on standard error. It shows only on a terminal, and vanishes when dropped.
pub(crate) struct Progress(ProgressBar);

impl Progress {
    /// Progress through `total` steps, or through an unknown number.
    pub(crate) fn new(task: &'static str, total: Option<u64>) -> Self {
        let template = match total {
            Some(_) => "{prefix} {bar:30} {percent}% {msg}",
            None => "{prefix} {spinner} {elapsed} {msg}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::stderr());
        Self(bar.with_style(style).with_prefix(task))
    }

    /// Records that `done` steps are done. `detail` is called only if the bar shows.
    pub(crate) fn update(&self, done: u64, detail: impl FnOnce() -> String) {
        if !self.0.is_hidden() && self.0.elapsed() > PATIENCE {
            self.0.set_message(detail());
            self.0.set_position(done);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
