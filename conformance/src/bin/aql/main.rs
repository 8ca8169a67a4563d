//! The `aql` command.

mod cli;
mod decode;
mod kernels;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Tests and explains HSA AQL queues.
#[derive(Debug, Parser)]
#[command(name = "aql", version, after_help = cli::Exit::help())]
struct Aql {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Decode(decode::Args),
    Kernels(kernels::Args),
}

fn main() -> ExitCode {
    cli::finish(match Aql::parse().command {
        Command::Decode(args) => decode::run(&args),
        Command::Kernels(args) => kernels::run(&args),
    })
}
