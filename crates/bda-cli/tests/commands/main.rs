//! The `bda` binary, run as a user runs it.

mod changepoints;
mod everywhere;
mod exact;
mod harness;
mod transcripts;
