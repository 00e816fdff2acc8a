//! `bda completions` and `bda man`, which describe the command line itself.

use std::io::Write;

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

use crate::common::Common;
use crate::failure::{quoted, usage};

/// Print the script that completes bda's commands in a shell
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda completions bash -o ~/.local/share/bash-completion/completions/bda")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, mut bda: Command, common: &Common) -> Result<()> {
        common.refuse_plot("completions")?;
        // The generator panics on a failed write, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut bda, "bda", &mut script);
        let mut destination = common.destination()?;
        destination.write_all(&script)?;
        destination.finish()
    }
}

/// Print the manual page of bda, or of one command
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda man fit hmm | man -l -")]
pub(crate) struct Man {
    /// The command, such as `fit hmm`
    command: Vec<String>,
}

impl Man {
    pub(crate) fn run(self, mut bda: Command, common: &Common) -> Result<()> {
        common.refuse_plot("man")?;
        bda.build();
        let page = self.command.iter().try_fold(&bda, |parent, name| {
            let unknown = || usage(format!("there is no command {}", quoted(name)));
            parent.find_subcommand(name).ok_or_else(unknown)
        })?;
        let mut destination = common.destination()?;
        clap_mangen::Man::new(page.clone()).render(&mut destination)?;
        destination.finish()
    }
}
