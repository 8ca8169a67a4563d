//! The report, and writing it as the run goes on.

mod destination;
#[cfg(test)]
mod golden;
mod json;
mod junit;
mod text;

use std::collections::BTreeMap;
use std::env;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use aql_conformance::{Outcome, Rule};

pub(super) use self::destination::Destination;
use super::Args;
use super::agent::Identity;
use super::interrupt::Interrupt;
use crate::cli::{self, Error, Exit};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    /// For people
    #[default]
    Text,
    /// For programs
    Json,
    /// JUnit XML, for CI services
    Junit,
}

pub(super) struct Entry {
    pub(super) rule: &'static Rule,
    pub(super) outcome: Outcome,
    pub(super) time: Duration,
}

struct Report {
    agent: Identity,
    /// The variables that change how a runtime behaves.
    environment: BTreeMap<String, String>,
    seed: u64,
    /// Followed by a rule's id, it repeats that rule.
    command: String,
    entries: Vec<Entry>,
    /// Why the run ended early.
    stopped: Option<String>,
}

impl Report {
    fn count(&self, status: &str) -> usize {
        self.entries.iter().filter(|entry| entry.outcome.status() == status).count()
    }

    fn time(&self) -> Duration {
        self.entries.iter().map(|entry| entry.time).sum()
    }

    fn repeat(&self, entry: &Entry) -> String {
        format!("{} {}", self.command, entry.rule.id)
    }

    /// What is known before any rule has run, by name.
    fn facts(&self) -> Vec<(&str, String)> {
        let Identity { name, emulated, product, isa, runtime, library, pci_address } = &self.agent;
        let facts = [
            ("agent", Some(name.clone())),
            ("product", Some(product.clone())),
            ("emulated", Some(emulated.to_string())),
            ("isa", Some(isa.clone())),
            ("pci_address", pci_address.clone()),
            ("runtime", Some(runtime.clone())),
            ("library", library.clone()),
            ("suite", Some(env!("CARGO_PKG_VERSION").into())),
            ("seed", Some(self.seed.to_string())),
        ];
        let known = facts
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.filter(|text| !text.is_empty())?)));
        known
            .chain(self.environment.iter().map(|(name, value)| (name.as_str(), value.clone())))
            .collect()
    }
}

/// A format that is written piece by piece: its head, each entry and its tail.
struct Style {
    head: fn(&Report) -> String,
    entry: fn(&Report, usize) -> String,
    tail: fn(&Report) -> String,
}

impl Format {
    /// `None` for JUnit, which starts with its totals and so cannot be written piece by piece.
    const fn style(self) -> Option<Style> {
        match self {
            Self::Text => Some(text::STYLE),
            Self::Json => Some(json::STYLE),
            Self::Junit => None,
        }
    }

    fn document(self, report: &Report) -> String {
        self.style().map_or_else(|| junit::document(report), |style| style.whole(report))
    }
}

impl Style {
    fn whole(&self, report: &Report) -> String {
        let entries: String =
            (0..report.entries.len()).map(|index| (self.entry)(report, index)).collect();
        [(self.head)(report), entries, (self.tail)(report)].concat()
    }
}

pub(super) struct Reporter {
    report: Report,
    format: Format,
    destination: Destination,
    interrupt: Interrupt,
    planned: usize,
    /// Whether standard output shows the results to a person as they come.
    is_live: bool,
}

impl Reporter {
    pub(super) fn start(
        args: &Args,
        agent: Identity,
        planned: usize,
        destination: Destination,
        interrupt: Interrupt,
    ) -> Result<Self, Error> {
        let variables = env::vars_os().map(|(name, value)| {
            (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
        });
        let matters = |name: &str| {
            ["HSA_", "ROCR_", "KFD_EMULATOR_", "LD_PRELOAD"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        let environment = variables.filter(|(name, _)| matters(name)).collect();
        let report = Report {
            agent,
            environment,
            seed: args.seed,
            command: args.command(),
            entries: Vec::new(),
            stopped: None,
        };
        let is_live = args.format == Format::Text && args.output.is_none();
        let mut reporter =
            Self { report, format: args.format, destination, interrupt, planned, is_live };
        reporter.write(|style, report| (style.head)(report))?;
        Ok(reporter)
    }

    /// Shows on a terminal which rule is running.
    pub(super) fn begin(&self, rule: &Rule) {
        transient(&format!("{} {}", self.position(), rule.id));
    }

    pub(super) fn record(&mut self, entry: Entry) -> Result<(), Error> {
        transient("");
        let line = format!("{} {} {}\n", self.position(), entry.rule.id, entry.outcome.status());
        self.report.entries.push(entry);
        self.write(|style, report| (style.entry)(report, report.entries.len() - 1))?;
        self.progress(&line);
        Ok(())
    }

    pub(super) fn stop(&mut self, why: &str) {
        self.interrupt.with_watchdog(|| cli::report("stopping", why));
        self.report.stopped = Some(why.into());
    }

    pub(super) fn finish(mut self) -> Result<Exit, Error> {
        match self.format.style() {
            Some(_) => self.write(|style, report| (style.tail)(report))?,
            None => self.send(&self.format.document(&self.report))?,
        }
        self.progress(&text::summary(&self.report));
        Ok(if self.report.count("fail") == 0 { Exit::Success } else { Exit::Failed })
    }

    fn position(&self) -> String {
        format!("[{}/{}]", self.report.entries.len() + 1, self.planned)
    }

    /// Brings the destination up to date. `piece` gives what is new.
    fn write(&mut self, piece: impl FnOnce(&Style, &Report) -> String) -> Result<(), Error> {
        if !self.destination.is_stream() {
            return self.send(&self.format.document(&self.report));
        }
        self.format.style().map_or(Ok(()), |style| self.send(&piece(&style, &self.report)))
    }

    fn send(&mut self, text: &str) -> Result<(), Error> {
        self.interrupt.with_watchdog(|| self.destination.write(text))
    }

    fn progress(&self, line: &str) {
        if !self.is_live {
            let _ = self.interrupt.with_watchdog(|| io::stderr().write_all(line.as_bytes()));
        }
    }
}

/// Shows a line that the next output replaces.
fn transient(text: &str) {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "{text:<20}\r");
    }
}

#[cfg(test)]
fn hostile_report() -> Report {
    let hostile = "<a b=\"&\">\u{0}\u{1b}[2J\u{ffff}]]>\n";
    let mut failure = aql_conformance::Failure::new(hostile, hostile);
    failure.packets.push(hostile.into());
    let text = || String::from(hostile);
    Report {
        agent: Identity {
            name: text(),
            emulated: true,
            product: text(),
            isa: text(),
            runtime: text(),
            library: None,
            pci_address: None,
        },
        environment: [(text(), text())].into(),
        seed: 7,
        command: "aql conform --seed 7 --rule".into(),
        entries: [Outcome::Fail(failure), Outcome::Skip { reason: text() }]
            .map(|outcome| Entry { rule: Rule::LIVENESS, outcome, time: Duration::ZERO })
            .into(),
        stopped: Some(text()),
    }
}
