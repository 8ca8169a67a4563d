//! The `aql` command.

mod agents;
mod cli;
mod completions;
mod conform;
mod decode;
mod kernels;
mod rules;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Tests and explains HSA AQL queues.
#[derive(Debug, Parser)]
#[command(name = "aql", version, after_help = cli::Exit::help())]
struct Aql {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Conform(Box<conform::Args>),
    Rules(rules::Args),
    Agents(agents::Args),
    Decode(decode::Args),
    Kernels(kernels::Args),
    Completions(completions::Args),
}

fn main() -> ExitCode {
    cli::finish(match Aql::parse().command {
        Command::Conform(args) => conform::run(&args),
        Command::Rules(args) => rules::run(&args),
        Command::Agents(args) => agents::run(&args),
        Command::Decode(args) => decode::run(&args),
        Command::Kernels(args) => kernels::run(&args),
        Command::Completions(args) => completions::run(&args, Aql::command()),
    })
}
