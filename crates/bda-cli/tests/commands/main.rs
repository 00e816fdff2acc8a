//! The `bda` binary, run as a user runs it.

mod changepoints;
mod combinations;
mod distribution;
mod elicit;
mod everywhere;
mod exact;
mod files;
mod fit;
mod harness;
mod models;
mod panels;
mod published;
mod regimes;
mod restrictions;
mod shrink;
mod structural;
mod time;
mod transcripts;
mod verbs;
