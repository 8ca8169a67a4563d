//! What the subcommands share: formats, exit statuses and safe output.
//!
//! A subcommand is a `fn run(&Args) -> Result<Exit, Error>`. It writes results to [`stdout`], never
//! with `println!`, which panics when the reader has gone.

use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, StdoutLock, Write};
use std::process::ExitCode;

use serde::Serialize;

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
            (Self::Failed, "a rule failed, or a packet has an error"),
            (Self::BadInput, "bad usage or unreadable input"),
            (Self::Unavailable, "the agent is unavailable"),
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
        message: String,
    },
    /// What `?` makes of an `io::Error`, so errors of input must go through [`Error::new`].
    Output(io::Error),
}

impl Error {
    pub(crate) fn new(exit: Exit, message: impl Display) -> Self {
        Self::Stopped { exit, message: message.to_string() }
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
        // The reader, such as `head`, has all that it wants.
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => Exit::Success,
        Err(Error::Output(error)) => {
            report("error", format_args!("cannot write the output: {error}"));
            Exit::BadInput
        }
    };
    ExitCode::from(exit as u8)
}

/// Standard output, buffered. Flush it before returning, since dropping it hides errors.
pub(crate) fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

/// Writes `value` as one line of JSON.
pub(crate) fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// Prints `label: message` to standard error, with each line [escaped](escape).
pub(crate) fn report(label: &str, message: impl Display) {
    let lines: Vec<_> =
        message.to_string().split('\n').map(|line| escape(line).to_string()).collect();
    // If standard error is closed, there is nobody left to tell.
    let _ = writeln!(io::stderr().lock(), "{label}: {}", lines.join("\n"));
}

/// Shows foreign text without letting it drive the terminal, reorder the line or spoil XML.
pub(crate) fn escape(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|c| {
            let is_bidi = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || is_bidi || matches!(c, '\u{fffe}' | '\u{ffff}') {
                c.escape_default().fmt(f)
            } else {
                f.write_char(c)
            }
        })
    })
}
