//! The `bda` command. It reads files, calls the libraries and presents what they return.
//!
//! Each of the [`commands`] reads its data through [`bda_data`] ,
//! and answers through [`report`], [`plot`] and [`output`].

mod commands;
mod common;

mod exact;
mod failure;
mod limits;
mod output;
mod plot;
mod report;
mod series;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments = std::env::args_os().map(exact::shield_inline).collect();
    commands::run(arguments).map_or_else(|error| failure::exit(&error), |()| ExitCode::SUCCESS)
}
