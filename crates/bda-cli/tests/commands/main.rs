//! The `bda` binary, run as a user runs it.

mod everywhere;
mod harness;
mod transcripts;
