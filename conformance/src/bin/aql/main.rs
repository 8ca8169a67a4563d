//! The `aql` command.

mod agents;
mod cli;
mod completions;
mod conform;
mod decode;
mod diagnose;
mod inspect;
mod kernels;
mod rules;

use std::env;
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
    Diagnose(diagnose::Args),
    Inspect(inspect::Args),
    Kernels(kernels::Args),
    Completions(completions::Args),
}

fn parse_arguments() -> Aql {
    Aql::try_parse().unwrap_or_else(|error| {
        // clap quotes a bad argument as it is, so it is asked again about the escaped ones.
        let escaped = env::args_os().map(|word| cli::escape(&word.to_string_lossy()).to_string());
        Aql::try_parse_from(escaped).err().unwrap_or(error).exit()
    })
}

fn main() -> ExitCode {
    cli::finish(match parse_arguments().command {
        Command::Conform(args) => conform::run(&args),
        Command::Rules(args) => rules::run(&args),
        Command::Agents(args) => agents::run(&args),
        Command::Decode(args) => decode::run(&args),
        Command::Diagnose(args) => diagnose::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Kernels(args) => kernels::run(&args),
        Command::Completions(args) => completions::run(&args, Aql::command()),
    })
}
