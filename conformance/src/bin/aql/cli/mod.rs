//! What the subcommands share: formats, exit statuses and safe output.
//!
//! A subcommand is a `fn run(&Args) -> Result<Exit, Error>`. It writes results to [`stdout`], never
//! with `println!`, which panics when the reader has gone.

mod escape;
mod input;
mod output;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use aql_core::GfxProcessor;
use serde::{Deserialize, Serialize};

pub(crate) use self::escape::{escape, write_json, write_json_line};
pub(crate) use self::input::{Input, stdin_as_file};
pub(crate) use self::output::{Output, Stdout, stdout};

/// How results are printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// For people
    #[default]
    Text,
    /// For programs
    Json,
}

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Success = 0,
    Failed = 1,
    BadInput = 2,
    Unavailable = 3,
}

impl Exit {
    pub(crate) fn help() -> String {
        let meanings = [
            (Self::Success, "success"),
            (Self::Failed, "a rule failed, or something is wrong in the input"),
            (Self::BadInput, "bad usage or unreadable input"),
            (Self::Unavailable, "the agent or the process is unavailable"),
        ];
        let lines = meanings.map(|(exit, meaning)| format!("\n  {}  {meaning}", exit as u8));
        format!("Exit status:{}", lines.concat())
    }
}

/// Why a subcommand stopped early.
#[derive(Debug)]
pub(crate) enum Error {
    Stopped {
        exit: Exit,
        message: Message,
    },
    /// What `?` makes of an `io::Error`, so errors of input must go through [`Error::new`].
    Output(io::Error),
}

impl Error {
    pub(crate) fn new(exit: Exit, message: impl Into<Message>) -> Self {
        Self::Stopped { exit, message: message.into() }
    }

    pub(crate) fn unreadable(name: &str, cause: impl Display) -> Self {
        Self::new(Exit::BadInput, format_args!("cannot read {name}: {cause}"))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

/// Reports how a subcommand ended.
pub(crate) fn finish(result: Result<Exit, Error>) -> ExitCode {
    let exit = match result {
        Ok(exit) => exit,
        Err(Error::Stopped { exit, message }) => {
            report("error", message);
            exit
        }
        Err(Error::Output(error)) => {
            report("error", format_args!("cannot write the output: {error}"));
            Exit::BadInput
        }
    };
    ExitCode::from(exit as u8)
}

/// A line for standard error, and any that are listed under it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Message {
    pub(crate) text: String,
    pub(crate) items: Vec<String>,
}

impl<T: Display> From<T> for Message {
    fn from(text: T) -> Self {
        Self { text: text.to_string(), items: Vec::new() }
    }
}

/// Prints `label: message` to standard error, [escaped](escape()).
pub(crate) fn report(label: &str, message: impl Into<Message>) {
    let Message { text, items } = message.into();
    let items: String = items.iter().map(|item| format!("  {}\n", escape(item))).collect();
    let lines = format!("{label}: {}\n{items}", escape(&text));
    // If standard error is closed, there is nobody left to tell.
    let _ = io::stderr().write_all(lines.as_bytes());
}

/// Warns of a `--gfx` that is mistyped or newer than this program, and says what follows from that.
pub(crate) fn warn_of_unknown_gpu(processor: &str, consequence: &str) {
    if GfxProcessor::from_name(processor).is_none() {
        let unknown = format_args!("{processor} is not a GPU that this version of aql knows");
        report("warning", format_args!("{unknown}, so {consequence}"));
    }
}
