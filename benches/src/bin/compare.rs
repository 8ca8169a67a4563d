//! Times each way to submit against its peer.

use std::io::{self, Write};
use std::process::ExitCode;

use aql_benches::{Cache, Case, Error, Method, Outcome};
use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum};
use serde::Serialize;

/// Times each way to submit against its peer, in nanoseconds for a packet.
///
/// The rocm cases need an AMD GPU, or the driver emulator in LD_PRELOAD. The launch and replay
/// cases also need HIP 6 or later, where the dynamic loader finds it.
#[derive(Parser)]
#[command(name = "compare")]
#[expect(clippy::doc_markdown, reason = "this is the help text")]
struct Options {
    /// Runs only this case; may be repeated
    #[arg(long, value_parser = PossibleValuesParser::new(Case::ALL.map(|case| case.name)))]
    case: Vec<String>,
    /// How to print the results
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Leaves the ring of the rocm cases wherever the agent had it, not in this core's cache
    #[arg(long)]
    cold: bool,
    /// Only shows that the cases work; the times mean nothing
    #[arg(long)]
    quick: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// A skipped case has a reason, and null for each figure.
#[derive(Default, Serialize)]
struct Row {
    case: &'static str,
    ours_ns: Option<f64>,
    peer: &'static str,
    peer_ns: Option<f64>,
    ratio: Option<f64>,
    target: f64,
    #[serde(skip_serializing_if = "String::is_empty")]
    ours_setting: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    peer_setting: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<String>,
}

impl Row {
    fn new(case: &Case, outcome: Outcome) -> Self {
        let row = Self { case: case.name, peer: case.peer, target: case.target, ..Self::default() };
        match outcome {
            Outcome::Skipped(why) => Self { skipped: Some(why), ..row },
            Outcome::Measured { ours, peer } => Self {
                ours_ns: Some(ours.ns),
                peer_ns: Some(peer.ns),
                ratio: Some(peer.ns / ours.ns),
                ours_setting: ours.setting,
                peer_setting: peer.setting,
                ..row
            },
        }
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { case, peer, target, .. } = self;
        let (Some(ours_ns), Some(peer_ns), Some(ratio)) = (self.ours_ns, self.peer_ns, self.ratio)
        else {
            return writeln!(
                out,
                "{case:<17} skipped: {}",
                self.skipped.as_deref().unwrap_or_default()
            );
        };
        let verdict = if ratio >= *target { "met" } else { "missed" };
        writeln!(
            out,
            "{case:<17} {ours_ns:>7.2} {peer_ns:>8.2} {ratio:>6.2} {target:>7.2} {verdict:<7} {peer}"
        )
    }
}

fn run(options: &Options) -> Result<(), Error> {
    let mut method = if options.quick { Method::QUICK } else { Method::FULL };
    if options.cold {
        method.cache = Cache::Cold;
    }
    let chosen =
        |case: &Case| options.case.is_empty() || options.case.iter().any(|name| name == case.name);
    let cases: Vec<_> = Case::ALL.into_iter().filter(chosen).collect();
    // SAFETY: no thread has been started yet.
    unsafe { aql_benches::prepare(&cases) };
    let mut out = io::stdout().lock();
    let mut rows = Vec::new();
    if options.format == Format::Text {
        writeln!(out, "case              ours ns  peer ns  ratio  target         peer")?;
    }
    for case in &cases {
        let outcome = case.run(method).map_err(|error| format!("{}: {error}", case.name))?;
        let row = Row::new(case, outcome);
        match options.format {
            Format::Text => row.print(&mut out)?,
            Format::Json => rows.push(row),
        }
    }
    if options.format == Format::Json {
        writeln!(out, "{}", serde_json::to_string_pretty(&rows)?)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let options = Options::parse();
    if cfg!(debug_assertions) && !options.quick {
        eprintln!("warning: this is a debug build; add --release for times that mean anything");
    }
    match run(&options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
