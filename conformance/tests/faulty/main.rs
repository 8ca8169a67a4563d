//! A rule is trusted only if it fails on an agent that breaks it.
//!
//! Each faulty agent is the mock, with one change made by wrapping the processor's traits or the
//! driver's, or else a small agent behind a window. The rule must fail on it, and in the words that point at that fault.

mod fault;
mod faults;
mod processor;
mod queue;
mod runtime;
mod window;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use aql_conformance::{Factory, Options, Outcome, Rule};

use crate::fault::{Fault, Hooks};
use crate::window::Flaw;

/// The rules that no faulty agent is shown to fail, and why.
const UNPROVEN: [(&str, &str); 3] = [
    ("BELL-06", "it grants a permission, so either behaviour passes"),
    ("SIG-07", "relaxed order cannot be told from release order on an x86 host"),
    ("DISP-06", "the mock lays out private memory itself, below the traits that a fault can wrap"),
];

/// Runs `check` on many threads at once, since most faults are found by waiting for a deadline.
fn check_in_parallel<T: Send>(
    items: impl Iterator<Item = T> + Send,
    check: impl Fn(T) -> Option<String> + Sync,
) -> Vec<String> {
    let items = Mutex::new(items);
    let work = || {
        std::iter::from_fn(|| items.lock().unwrap().next()).filter_map(&check).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..16).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}

fn options() -> Options {
    Options::default().with_quiet_period(Duration::from_millis(10))
}

#[test]
#[ignore = "it waits out many deadlines; the test stage of CI runs it"]
fn each_fault_fails_its_rule() {
    let missed =
        check_in_parallel(faults::all(), |Fault { rule, description, symptom, inject }| {
            let mut hooks = Hooks::HONEST;
            inject(&mut hooks);
            let outcome = Rule::find(rule)
                .unwrap()
                .run(&hooks.factory(), &options().with_deadline_scale(0.4));
            let is_caught = matches!(outcome, Outcome::Fail(_))
                && symptom.split('|').any(|words| outcome.detail().contains(words));
            (!is_caught).then(|| {
                format!(
                    "{rule}, on an agent that {description}: {} ({})",
                    outcome.status(),
                    outcome.detail()
                )
            })
        });
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

/// Runs every rule, and gives the first few that neither pass nor have an excuse to be skipped.
fn first_failures(
    factory: impl Fn() -> Factory + Sync,
    may_skip: fn(&Rule) -> bool,
) -> Vec<String> {
    let options = options().with_iteration_scale(0.1);
    let has_failed = AtomicBool::new(false);
    check_in_parallel(Rule::all().take_while(|_| !has_failed.load(Relaxed)), |rule| {
        match rule.run(&factory(), &options) {
            Outcome::Pass { .. } => None,
            Outcome::Skip { .. } if may_skip(rule) => None,
            other => {
                has_failed.store(true, Relaxed);
                Some(format!("{}: {} ({})", rule.id, other.status(), other.detail()))
            }
        }
    })
}

#[test]
#[ignore = "it is the control of the faults in the mock"]
fn the_wrappers_alone_fail_no_rule() {
    let failed = first_failures(|| Hooks::HONEST.factory(), |rule| rule.id.starts_with("WINDOW"));
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

#[test]
#[ignore = "it is the control of the faults behind a window"]
fn an_agent_that_takes_every_liberty_fails_no_rule() {
    let failed =
        first_failures(|| window::factory(Flaw::None), |rule| !rule.id.starts_with("WINDOW"));
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

#[test]
#[ignore = "it waits out many deadlines"]
fn a_rule_that_passes_on_an_agent_that_runs_no_packet_says_so() {
    let options = options().with_deadline_scale(0.02).with_iteration_scale(0.1);
    let passes = check_in_parallel(Rule::all(), |rule| {
        let outcome = rule.run(&window::factory(Flaw::RunsNoPacket), &options);
        (outcome.status() == "pass").then(|| format!("{}: {}", rule.id, outcome.detail()))
    });
    assert!(!passes.is_empty());
    assert!(passes.iter().all(|pass| pass.contains("only the host was tested")), "{passes:#?}");
}

#[test]
#[ignore = "it runs many programs"]
fn a_failing_random_program_shrinks_to_the_packets_that_matter() {
    let mut hooks = Hooks::HONEST;
    faults::ignores_the_barrier_bit_on_or(&mut hooks);
    let options = options().with_deadline_scale(10.0);
    let detail = Rule::find("RANDOM-01").unwrap().run(&hooks.factory(), &options).detail();
    let (_, program) = detail.split_once("the program: ").expect(&detail);
    assert!(
        program.contains("a kernel that runs until") && program.contains("barrier-OR"),
        "{detail}"
    );
    assert!(program.matches(" on queue ").count() <= 3, "{detail}");
}

#[test]
fn every_rule_has_a_fault_or_a_reason() {
    let proven: BTreeSet<_> = faults::all().map(|fault| fault.rule).collect();
    let unproven: BTreeSet<_> =
        Rule::all().map(|rule| rule.id).filter(|id| !proven.contains(id)).collect();
    assert_eq!(unproven, UNPROVEN.map(|(id, _)| id).into());
}
