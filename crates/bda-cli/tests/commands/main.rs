//! The `bda` binary, run as a user runs it.

mod changepoints;
mod distribution;
mod elicit;
mod everywhere;
mod exact;
mod harness;
mod shrink;
mod transcripts;
