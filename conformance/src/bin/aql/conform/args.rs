//! The arguments of `aql conform`, and the files that they name.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use aql_conformance::{Deviations, Options, Risk, Rule};
use aql_kernels::Kernel;
use hsa_backend::Access;
use hsa_backend::code_object::CodeObject;

use super::agent::Selector;
use super::report::Format;
use crate::cli::{self, Error, Exit};
use crate::rules::{check_prefixes, is_named};

/// The longest list of deviations, in bytes.
const MAX_DEVIATIONS: u64 = 16 << 20;

/// Run the conformance suite on an agent
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The agent to test: mock, mock:GFX to interpret the real kernels on that model, rocm,
    /// rocm:N for another GPU, or window:FILE
    #[arg(long, default_value = "mock")]
    pub(super) agent: Selector,
    /// A second GPU, for the rules that need two: the N of rocm:N
    #[arg(long, value_name = "N")]
    pub(super) peer: Option<usize>,
    /// The HSA runtime to open, in place of the installed one
    #[arg(long, value_name = "PATH")]
    pub(super) hsa_library: Option<PathBuf>,
    /// Report the agent as emulated: for a simulator that does not say so itself
    #[arg(long)]
    pub(super) emulated: bool,
    /// Run only these rules, such as BAR-04 or BAR
    #[arg(long, value_name = "ID_OR_PREFIX", value_delimiter = ',')]
    rule: Vec<String>,
    /// Leave out these rules
    #[arg(long, value_name = "ID_OR_PREFIX", value_delimiter = ',')]
    skip: Vec<String>,
    /// Also run the rules that may hang or reset a GPU; never on one that is shared or drives a display
    #[arg(long)]
    hazardous: bool,
    /// Reach indices and doorbells by plain loads and stores, not through the runtime
    #[arg(long)]
    pub(super) direct: bool,
    /// Seed the random pauses and data
    #[arg(long, default_value_t = 0)]
    pub(super) seed: u64,
    /// Make the mock as awkward as HSA allows, in the way that the seed picks
    #[arg(long)]
    pub(super) awkward: bool,
    /// Multiply the deadline of each wait (10 s) and the quiet period (50 ms)
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = scale)]
    deadline_scale: f64,
    /// Multiply how often rules repeat their work
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = scale)]
    iteration_scale: f64,
    /// Run all rules in this process; a crash then ends the run
    #[arg(long)]
    pub(super) in_process: bool,
    /// A JSON list of failures that are known, and do not fail the run
    #[arg(long, value_name = "FILE")]
    deviations: Option<PathBuf>,
    /// Your own build of the suite's kernels
    #[arg(long, value_name = "FILE")]
    kernels: Option<PathBuf>,
    /// How to write the report
    #[arg(long, value_enum, default_value_t)]
    pub(super) format: Format,
    /// Write the report to a file, which is whole after each rule
    #[arg(long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// What an isolated process is to do
    #[arg(long, hide = true)]
    pub(super) child: Option<String>,
}

fn scale(text: &str) -> Result<f64, String> {
    let (least, most) = Options::SCALES.into_inner();
    let scale = text.parse().ok().filter(|scale| Options::SCALES.contains(scale));
    scale.ok_or_else(|| format!("expected a number from {least} to {most}"))
}

fn bad_file(what: &str, path: &Path, why: impl Display) -> Error {
    Error::new(Exit::BadInput, format_args!("cannot use the {what} in {}: {why}", path.display()))
}

fn read_deviations(path: &Path) -> Result<Deviations, Box<dyn std::error::Error>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_DEVIATIONS + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_DEVIATIONS {
        return Err(format!("it is longer than the limit of {} MiB", MAX_DEVIATIONS >> 20).into());
    }
    // This follows a byte-order mark.
    let (json, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || json.contains('\0') {
        return Err("it is not UTF-8, or UTF-16 with a byte-order mark; save it as UTF-8".into());
    }
    Ok(Deviations::from_json(&json)?)
}

impl Args {
    /// Refuses what the chosen agent has no use for.
    pub(super) fn check(&self) -> Result<(), Error> {
        if self.awkward && !matches!(self.agent, Selector::Mock | Selector::Interpreting(_)) {
            return Err(Error::new(Exit::BadInput, "--awkward is only for --agent mock"));
        }
        match (&self.agent, self.peer) {
            (Selector::Rocm(own), Some(peer)) if *own == peer => {
                return Err(Error::new(Exit::BadInput, "--peer must be another GPU than --agent"));
            }
            (Selector::Rocm(_), _) | (_, None) => {}
            _ => return Err(Error::new(Exit::BadInput, "--peer is only for --agent rocm")),
        }
        if self.hsa_library.is_some() && !matches!(self.agent, Selector::Rocm(_)) {
            cli::report("warning", "--hsa-library has no effect without --agent rocm");
        }
        Ok(())
    }

    /// The rules to report on, in the order in which they run.
    pub(super) fn rules(&self) -> Result<Vec<&'static Rule>, Error> {
        check_prefixes(&self.rule)?;
        check_prefixes(&self.skip)?;
        let mut rules = Rule::in_running_order();
        rules.retain(|rule| self.rule.is_empty() || is_named(rule, &self.rule));
        Ok(rules)
    }

    pub(super) fn skips(&self, rule: &Rule) -> bool {
        is_named(rule, &self.skip)
    }

    /// Says which of `rules` will kill a queue or may hang the GPU, and how to leave them out.
    pub(super) fn warn_of_risks(&self, rules: &[&Rule]) {
        let is_risky = |rule: &Rule| match rule.risk {
            Risk::KillsQueue => true,
            Risk::Hazardous => self.hazardous,
            _ => false,
        };
        let risky = rules.iter().filter(|rule| is_risky(rule) && !self.skips(rule));
        let ids: Vec<_> = risky.map(|rule| rule.id).collect();
        if !ids.is_empty() {
            let harm = if self.hazardous { ", or may hang the GPU" } else { "" };
            let message = format_args!(
                "the last rules of this run kill a queue on purpose{harm}. That has been known to \
                 disturb other work on a GPU. To leave them out, add --skip {}",
                ids.join(",")
            );
            cli::report("warning", message);
        }
    }

    pub(super) fn deviations(&self) -> Result<Deviations, Error> {
        let Some(path) = &self.deviations else {
            return Ok(Deviations::default());
        };
        read_deviations(path).map_err(|error| bad_file("deviations", path, error))
    }

    pub(super) fn kernels(&self) -> Result<Option<Vec<u8>>, Error> {
        let read = |path: &Path| {
            // Each rule's process reads it again, which a pipe would not allow.
            if path.metadata().is_ok_and(|file| !file.is_file()) {
                return Err(bad_file("kernels", path, "it is not a regular file"));
            }
            fs::read(path).map_err(|error| bad_file("kernels", path, error))
        };
        self.kernels.as_deref().map(read).transpose()
    }

    /// Checks that `code` is the suite's kernels, built for `isa`.
    pub(super) fn check_kernels(&self, code: &[u8], isa: &str) -> Result<(), Error> {
        let path = self.kernels.as_deref().unwrap_or(Path::new(""));
        let code =
            CodeObject::select(code, isa).map_err(|error| bad_file("kernels", path, error))?;
        match Kernel::ALL.iter().find(|kernel| code.kernel(kernel.name()).is_none()) {
            Some(missing) => Err(bad_file(
                "kernels",
                path,
                format_args!("it has no kernel {:?}", missing.name()),
            )),
            None => Ok(()),
        }
    }

    pub(super) fn options(&self, kernels: Option<&[u8]>) -> Options {
        let options = Options::default()
            .with_seed(self.seed)
            .with_hazardous(self.hazardous)
            .with_access(if self.direct { Access::Direct } else { Access::Runtime })
            .with_deadline_scale(self.deadline_scale)
            .with_iteration_scale(self.iteration_scale);
        match kernels {
            // SAFETY: the user names the file to have it run, as with `--hsa-library`.
            Some(code) => unsafe { options.with_kernels(code) },
            None => options,
        }
    }

    /// The shell command that runs a rule as this one does, up to the rule's id.
    pub(super) fn command(&self) -> String {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let scale = |scale: f64| (scale != 1.0).then(|| scale.to_string());
        let values = [
            ("agent", Some(self.agent.to_string())),
            ("peer", self.peer.map(|peer| peer.to_string())),
            ("hsa-library", path(&self.hsa_library)),
            ("kernels", path(&self.kernels)),
            ("deadline-scale", scale(self.deadline_scale)),
            ("iteration-scale", scale(self.iteration_scale)),
            ("seed", Some(self.seed.to_string())),
        ];
        let flags = [
            ("awkward", self.awkward),
            ("direct", self.direct),
            ("emulated", self.emulated),
            ("hazardous", self.hazardous),
            ("in-process", self.in_process),
        ];
        let values = values
            .into_iter()
            .filter_map(|(name, value)| Some(format!(" --{name} {}", quoted(&value?))));
        let flags =
            flags.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| format!(" --{name}"));
        format!("aql conform{} --rule", values.chain(flags).collect::<String>())
    }
}

fn quoted(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).expect("a command's argument holds no zero byte")
}
