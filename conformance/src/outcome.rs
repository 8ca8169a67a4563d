//! How a rule ended.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Starts the note of a rule about a race that ran out of time.
pub(crate) const FEW_TRIES: &str = "there was time for";

/// The result of one rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The agent keeps the rule.
    Pass {
        /// What it chose where it had a choice, and which parts could not be checked.
        notes: Vec<String>,
    },
    /// It breaks the rule, or the rule timed out or crashed.
    Fail(Failure),
    /// The rule did not run.
    Skip {
        /// What is missing.
        reason: String,
    },
    /// It breaks the rule in a way that is [listed](crate::Deviations) as known.
    Deviation {
        /// What the list says.
        reason: String,
        /// What happened.
        failure: Failure,
    },
}

impl Outcome {
    /// `pass`, `fail`, `skip` or `deviation`.
    pub const fn status(&self) -> &'static str {
        match self {
            Self::Pass { .. } => "pass",
            Self::Fail(_) => "fail",
            Self::Skip { .. } => "skip",
            Self::Deviation { .. } => "deviation",
        }
    }

    /// The notes, the reason or the failure, in one line that may be empty.
    pub fn detail(&self) -> String {
        match self {
            Self::Pass { notes } => notes.join("; "),
            Self::Fail(failure) => failure.to_string(),
            Self::Skip { reason } => reason.clone(),
            Self::Deviation { reason, failure } => format!("{reason} ({failure})"),
        }
    }

    /// Whether a rule about a race passed with fewer tries than it wanted. This is for the `aql`
    /// command, and may change in any release.
    #[doc(hidden)]
    pub fn had_few_tries(&self) -> bool {
        matches!(self, Self::Pass { notes } if notes.iter().any(|note| note.starts_with(FEW_TRIES)))
    }

    /// What went wrong, whether or not it is a known deviation.
    pub const fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Fail(failure) | Self::Deviation { failure, .. } => Some(failure),
            Self::Pass { .. } | Self::Skip { .. } => None,
        }
    }
}

/// How an agent broke a rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// What should have happened.
    pub expected: String,
    /// What did.
    pub seen: String,
    /// The packets involved, decoded, in the order of their publication.
    pub packets: Vec<String>,
}

impl Failure {
    /// A failure that involves no packet.
    pub fn new(expected: impl fmt::Display, seen: impl fmt::Display) -> Self {
        Self { expected: expected.to_string(), seen: seen.to_string(), packets: Vec::new() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected: {}; seen: {}", self.expected, self.seen)
    }
}

impl std::error::Error for Failure {}
