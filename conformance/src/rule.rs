//! What a rule is. The rules themselves are in `rules`.

use std::fmt;

use crate::factory::Variant;
use crate::fixture::{Checked, Fixture};
use crate::{Factory, Options, Outcome};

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
    pub(crate) body: fn(&Fixture) -> Checked,
}

impl Rule {
    /// Not one of the suite: it passes if a fresh queue runs one empty barrier. Once it fails, the
    /// agent can run no further rule.
    pub const LIVENESS: &'static Self = &Self {
        id: "LIVENESS",
        statement: "A fresh queue runs a marker",
        source: "",
        class: Class::Spec,
        risk: Risk::Safe,
        variant: None,
        body: |f| f.queue()?.run(&f.marker()?),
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
        crate::runner::run(self, factory, options).outcome
    }
}
