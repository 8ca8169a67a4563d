//! A rule is trusted only if it fails on an agent that breaks it.
//!
//! Each faulty agent is the mock, with one change made by wrapping the processor's traits or the
//! driver's. The rule must fail on it, and in the words that point at that fault.

mod fault;
mod faults;
mod processor;
mod queue;
mod runtime;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use aql_conformance::{Options, Outcome, Rule};

use crate::fault::{Fault, Hooks};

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

#[test]
#[ignore = "it is the control of the test above"]
fn the_wrappers_alone_fail_no_rule() {
    let options = options().with_iteration_scale(0.1);
    let failed =
        check_in_parallel(Rule::all(), |rule| match rule.run(&Hooks::HONEST.factory(), &options) {
            Outcome::Pass { .. } => None,
            other => Some(format!("{}: {} ({})", rule.id, other.status(), other.detail())),
        });
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

#[test]
fn every_rule_has_a_fault_or_a_reason() {
    let proven: BTreeSet<_> = faults::all().map(|fault| fault.rule).collect();
    let unproven: BTreeSet<_> =
        Rule::all().map(|rule| rule.id).filter(|id| !proven.contains(id)).collect();
    assert_eq!(unproven, UNPROVEN.map(|(id, _)| id).into());
}
