//! Runs a rule on a thread of its own, with a watchdog for calls into the agent that never return.

mod deviations;
mod harness;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use hsa_backend::Access;

pub use self::deviations::{Deviations, DeviationsError};
pub use self::harness::test_main;
use crate::fixture::{Fixture, RunState};
use crate::{Factory, Failure, Options, Outcome, Risk, Rule};

pub(crate) struct Finished {
    pub(crate) outcome: Outcome,
    /// The name of the agent's runtime, which is empty if the agent did not open.
    pub(crate) runtime: String,
}

pub(crate) fn run(rule: &'static Rule, factory: &Factory, options: &Options) -> Finished {
    let state = Arc::new(RunState::default());
    let outcome = run_with_watchdog(rule, factory, options, &state);
    Finished { outcome, runtime: state.runtime.get().cloned().unwrap_or_default() }
}

fn run_with_watchdog(
    rule: &'static Rule,
    factory: &Factory,
    options: &Options,
    state: &Arc<RunState>,
) -> Outcome {
    let (sender, receiver) = mpsc::channel();
    let worker = thread::Builder::new().name(rule.id.into()).spawn({
        let factory = factory.clone();
        let options = options.clone();
        let state = Arc::clone(state);
        // The send fails if the watchdog has given up on the rule.
        move || _ = sender.send(run_body(rule, &factory, options, state))
    });
    let worker = match worker {
        Ok(worker) => worker,
        Err(error) => return Outcome::Fail(Failure::new("the rule's thread starts", error)),
    };

    // No wait of a rule goes this long without a heartbeat.
    let limit = options.deadline() * 2 + Duration::from_secs(2);
    loop {
        match receiver.recv_timeout(limit) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) if state.heartbeat.swap(false, Relaxed) => {}
            Err(RecvTimeoutError::Timeout) => return Outcome::Fail(state.give_up(limit)),
            Err(RecvTimeoutError::Disconnected) => {
                let panic = worker.join().err();
                let message = panic.as_deref().map_or("no message", panic_message);
                let seen = format_args!("a panic: {message}");
                return Outcome::Fail(Failure::new("the rule runs to its end", seen));
            }
        }
    }
}

fn run_body(rule: &Rule, factory: &Factory, mut options: Options, state: Arc<RunState>) -> Outcome {
    let subject = match factory.subject(rule.variant) {
        Ok(subject) => subject,
        Err(error) => return Outcome::Fail(Failure::new("the agent opens", error)),
    };
    if rule.variant.is_some() {
        // Few variants have a doorbell that can be rung directly.
        options.access = Access::Runtime;
    }
    state.runtime.get_or_init(|| subject.agent.info().runtime.clone());
    let fixture = Fixture::new(subject, options, state);
    let allowed = if rule.risk == Risk::Hazardous { fixture.need_hazards() } else { Ok(()) };
    let result = allowed.and_then(|()| (rule.body)(&fixture));
    fixture.finish(result)
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<&str>().copied();
    text.or_else(|| panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}
