//! `aql completions`.

use std::io::Write;

use clap_complete::Shell;

use crate::cli::{self, Error, Exit};

/// Prints a script that completes this command in a shell
#[derive(Debug, clap::Args)]
#[command(
    after_help = "For bash: aql completions bash > ~/.local/share/bash-completion/completions/aql"
)]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

pub(crate) fn run(args: &Args, mut command: clap::Command) -> Result<Exit, Error> {
    // The generator panics if it cannot write, so it is not given standard output.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "aql", &mut script);
    let mut out = cli::stdout();
    out.write_all(&script)?;
    out.flush()?;
    Ok(Exit::Success)
}
