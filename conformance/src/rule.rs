//! A rule, and running it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::bench::{Bench, Checked, Pulse};
use crate::factory::Variant;
use crate::{Factory, Failure, Options, Outcome};

/// Who asks for a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Class {
    /// HSA requires it.
    Spec,
    /// It is how ROCm behaves, and is skipped on an agent that does not claim as much.
    Amd,
    /// It is an option or a permission, and only an agent that claims it can fail.
    Optional,
}

/// What a rule may do to real hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Risk {
    /// Nothing.
    Safe,
    /// It parks a queue or a kernel until the host releases it.
    Waits,
    /// It kills a queue of its own on purpose.
    KillsQueue,
    /// It may hang or reset the GPU, and runs only on request.
    Hazardous,
    /// It needs what only a mock or a simulator offers.
    MockOnly,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Spec => "spec",
            Self::Amd => "amd",
            Self::Optional => "optional",
        })
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Safe => "safe",
            Self::Waits => "waits",
            Self::KillsQueue => "kills-queue",
            Self::Hazardous => "hazardous",
            Self::MockOnly => "mock-only",
        })
    }
}

/// One thing that an agent, or a producer, must do.
#[derive(Debug)]
pub struct Rule {
    /// Its id, such as `BAR-04`, which never changes.
    pub id: &'static str,
    /// What it says, in one sentence.
    pub statement: &'static str,
    /// Where that comes from.
    pub source: &'static str,
    /// Who asks for it.
    pub class: Class,
    /// What it may do to real hardware.
    pub risk: Risk,
    pub(crate) variant: Option<Variant>,
    pub(crate) body: fn(&Bench) -> Checked,
}

impl Rule {
    /// Not one of the suite: it passes if a fresh queue runs one empty barrier. Once it fails, the
    /// agent is past testing.
    pub const LIVENESS: &'static Self = &Self {
        id: "LIVENESS",
        statement: "A fresh queue runs a marker",
        source: "",
        class: Class::Spec,
        risk: Risk::Safe,
        variant: None,
        body: |b| b.lane()?.run(&b.marker()?),
    };

    /// Every rule, by topic and number.
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        crate::rules::TOPICS.iter().copied().flatten()
    }

    /// Every rule, with those that kill a queue after the others, and the hazardous ones last.
    pub fn in_running_order() -> Vec<&'static Self> {
        let mut rules: Vec<_> = Self::all().collect();
        rules.sort_by_key(|rule| (rule.risk == Risk::Hazardous, rule.risk == Risk::KillsQueue));
        rules
    }

    /// The rule with this id, in either case.
    pub fn find(id: &str) -> Option<&'static Self> {
        Self::all().find(|rule| rule.id.eq_ignore_ascii_case(id))
    }

    /// Runs the rule in this process, on an agent from `factory`.
    ///
    /// A panic is a failure. So is a call into the agent that never returns; its thread is then left
    /// behind. Known [deviations](crate::Deviations) are failures until they are excused.
    pub fn run(&'static self, factory: &Factory, options: &Options) -> Outcome {
        self.run_and_identify(factory, options).0
    }

    /// Also gives the name of the agent's runtime, which is empty if the agent did not open.
    pub(crate) fn run_and_identify(
        &'static self,
        factory: &Factory,
        options: &Options,
    ) -> (Outcome, String) {
        let pulse = Arc::new(Pulse::default());
        let outcome = self.watch(factory, options, &pulse);
        (outcome, pulse.runtime.get().cloned().unwrap_or_default())
    }

    fn watch(&'static self, factory: &Factory, options: &Options, pulse: &Arc<Pulse>) -> Outcome {
        let (sender, receiver) = mpsc::channel();
        let (factory, own_options, own_pulse) =
            (factory.clone(), options.clone(), Arc::clone(pulse));
        let worker = thread::Builder::new().name(self.id.into()).spawn(move || {
            let outcome = match factory.subject(self.variant) {
                Ok(subject) => Bench::run(self, subject, own_options, own_pulse),
                Err(error) => Outcome::Fail(Failure::new("the agent opens", error)),
            };
            // Nobody listens once the rule has been given up.
            let _ = sender.send(outcome);
        });
        let worker = match worker {
            Ok(worker) => worker,
            Err(error) => return Outcome::Fail(Failure::new("the rule's thread starts", error)),
        };

        // No wait of a rule goes this long without a beat.
        let limit = options.deadline() * 2 + Duration::from_secs(2);
        loop {
            match receiver.recv_timeout(limit) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) if pulse.has_beaten.swap(false, Relaxed) => {}
                Err(RecvTimeoutError::Timeout) => return Outcome::Fail(pulse.give_up(limit)),
                Err(RecvTimeoutError::Disconnected) => {
                    let panic = worker.join().err();
                    let message = panic.as_deref().map_or("no message", panic_message);
                    let seen = format_args!("a panic: {message}");
                    return Outcome::Fail(Failure::new("the rule runs to its end", seen));
                }
            }
        }
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<&str>().copied();
    text.or_else(|| panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}
