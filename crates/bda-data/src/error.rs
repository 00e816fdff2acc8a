//! Errors in words, and warnings that wait to be shown.

use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use bda_core::sequences::{Error, Result};
pub(crate) use bda_core::{ensure, usage};

/// An [`Error::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)+) => { $crate::Error::Invalid(format!($($message)+)) };
}

/// Returns an [`invalid`] error.
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::error::invalid!($($message)+)) };
}
pub(crate) use {bail, invalid};

/// Another library's error, as one of these.
pub(crate) fn foreign(cause: impl Display) -> Error {
    Error::Invalid(cause.to_string())
}

pub(crate) trait Within<T> {
    /// Leads any error with the `place` where it arose.
    fn within(self, place: impl FnOnce() -> String) -> Result<T>;
}

impl<T> Within<T> for Result<T> {
    fn within(self, place: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|error| error.within(&place()))
    }
}

/// What the user should know of how their data were read. Clones share one list.
#[derive(Debug, Clone, Default)]
pub(crate) struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    pub(crate) fn add(&self, warning: String) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !all.contains(&warning) {
            all.push(warning);
        }
    }

    /// Those that were added, from the `first` on.
    pub(crate) fn since(&self, first: usize) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)[first..].to_vec()
    }
}
