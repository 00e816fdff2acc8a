//! The `bda` command.

fn main() {}
