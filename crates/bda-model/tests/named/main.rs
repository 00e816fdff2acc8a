//! Models with named columns: their fits, their verbs and their files.

mod after;
mod arguments;
mod file;
mod regression;
#[allow(dead_code, reason = "the rest serves bda-hmm's tests")]
#[path = "../../../bda-hmm/tests/fitting/support.rs"]
mod support;
mod terms;

use self::support::*;
