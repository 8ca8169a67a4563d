//! `aql conform`.

mod agent;
mod args;
mod interrupt;
mod isolate;
mod report;

use std::time::{Duration, Instant};

use aql_conformance::{Deviations, Factory, Failure, Options, Outcome, Risk, Rule};

use self::agent::Identity;
pub(crate) use self::args::Args;
use self::interrupt::Interrupt;
use self::isolate::Isolation;
use self::report::{Destination, Entry, Reporter};
use crate::cli::{Error, Exit, Message};

pub(crate) fn run(args: &Args) -> Result<Exit, Error> {
    #[cfg(unix)]
    disable_core_dumps().map_err(|error| {
        Error::new(Exit::BadInput, format_args!("cannot turn core dumps off: {error}"))
    })?;
    let kernels = args.kernels()?;
    let options = args.options(kernels.as_deref());
    if let Some(task) = &args.child {
        let interrupt = catch_signals()?;
        return isolate::serve(task, args, &options.with_interrupt(interrupt.flag()), &interrupt);
    }
    let rules = args.rules()?;
    args.check()?;
    // Either of these may wait for the other end of a FIFO, so signals are caught only afterwards.
    let deviations = args.deviations()?;
    let destination = Destination::open(args.output.as_deref())?;
    let interrupt = catch_signals()?;

    let options = options.with_interrupt(interrupt.flag());
    let (runner, identity) = Runner::start(args, options, &interrupt).map_err(|why| {
        interrupt.reraise();
        Error::new(Exit::Unavailable, why)
    })?;
    if let Some(code) = &kernels {
        args.check_kernels(code, &identity.isa)?;
    }
    if !identity.emulated {
        args.warn_of_risks(&rules);
    }
    let suite = Suite { args, runner, deviations, runtime: identity.runtime.clone(), interrupt };
    let mut reporter =
        Reporter::start(args, identity, rules.len(), destination, suite.interrupt.clone())?;
    suite.run(&rules, &mut reporter)?;
    let exit = reporter.finish()?;
    suite.interrupt.reraise();
    Ok(exit)
}

fn catch_signals() -> Result<Interrupt, Error> {
    Interrupt::catch()
        .map_err(|error| Error::new(Exit::BadInput, format_args!("cannot catch signals: {error}")))
}

/// Otherwise ROCr dumps the GPU's memory for each queue that a rule kills.
#[cfg(unix)]
fn disable_core_dumps() -> std::io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    Ok(setrlimit(Resource::Core, Rlimit { current: Some(0), ..getrlimit(Resource::Core) })?)
}

enum Runner {
    InProcess(Factory, Options),
    Isolated(Isolation),
}

impl Runner {
    fn start(
        args: &Args,
        options: Options,
        interrupt: &Interrupt,
    ) -> Result<(Self, Identity), Message> {
        if args.in_process {
            let factory = interrupt.with_watchdog(|| agent::open(args))?;
            let identity = agent::identify(&factory, args)?;
            return Ok((Self::InProcess(factory, options), identity));
        }
        let isolation = Isolation::new(options.deadline(), interrupt.clone());
        let identity = isolation.identify()?;
        Ok((Self::Isolated(isolation), identity))
    }

    fn run(&self, rule: &'static Rule) -> Outcome {
        match self {
            Self::InProcess(factory, options) => rule.run(factory, options),
            Self::Isolated(isolation) => isolation.run(rule),
        }
    }
}

struct Suite<'a> {
    args: &'a Args,
    runner: Runner,
    deviations: Deviations,
    runtime: String,
    interrupt: Interrupt,
}

impl Suite<'_> {
    fn run(&self, rules: &[&'static Rule], reporter: &mut Reporter) -> Result<(), Error> {
        let mut stopped: Option<String> = None;
        for &rule in rules {
            let skipped = match &stopped {
                Some(why) => Some(format!("not run: {why}")),
                None => self.args.skips(rule).then(|| "left out by --skip".into()),
            };
            if let Some(reason) = skipped {
                reporter.record(Entry {
                    rule,
                    outcome: Outcome::Skip { reason },
                    time: Duration::ZERO,
                })?;
                continue;
            }

            reporter.begin(rule);
            let start = Instant::now();
            let mut outcome = self.deviations.excuse(rule, &self.runtime, self.runner.run(rule));
            let time = start.elapsed();
            if let Some(failure) = self.check_agent_alive(rule, &outcome) {
                stopped = Some(format!("after {}, a fresh queue no longer runs a marker", rule.id));
                if !matches!(outcome, Outcome::Fail(_)) {
                    outcome = Outcome::Fail(Failure::new(
                        "a fresh queue runs a marker afterwards",
                        failure,
                    ));
                }
            } else if self.interrupt.is_raised() {
                stopped = Some("the run was interrupted".into());
            }
            reporter.record(Entry { rule, outcome, time })?;
            if let Some(why) = &stopped {
                reporter.stop(why);
            }
        }
        Ok(())
    }

    /// After a rule that may have harmed the agent, runs the liveness rule and gives its failure.
    fn check_agent_alive(&self, rule: &Rule, outcome: &Outcome) -> Option<Failure> {
        let may_harm = matches!(rule.risk, Risk::KillsQueue | Risk::Hazardous)
            && matches!(outcome, Outcome::Pass { .. });
        if self.interrupt.is_raised() || !(may_harm || outcome.failure().is_some()) {
            return None;
        }
        self.runner.run(Rule::LIVENESS).failure().cloned()
    }
}
