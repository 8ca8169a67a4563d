//! Known departures from the rules.

use serde::Deserialize;

use crate::{Outcome, Rule};

/// Failures that are known, and so do not fail a run.
///
/// ```
/// use aql_conformance::{Deviations, Failure, Outcome, Rule};
///
/// let known = Deviations::from_json(r#"{
///     "version": 1,
///     "deviations": [{"id": "BAR-03", "reason": "barrier-OR is not built yet"}]
/// }"#)?;
/// let failed = Outcome::Fail(Failure::new("no queue error", "INVALID_PACKET_FORMAT"));
/// let excused = known.excuse(Rule::find("BAR-03").unwrap(), "my runtime", failed);
/// assert_eq!(excused.status(), "deviation");
/// # Ok::<(), aql_conformance::DeviationsError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Deviations(Vec<Deviation>);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Deviation {
    id: String,
    reason: String,
    /// Text that the runtime's name must contain.
    #[serde(default)]
    runtime: String,
    /// Text that what was seen must contain, so that any other failure is still one.
    #[serde(default)]
    seen: String,
}

/// Why a list of deviations was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeviationsError {
    /// It is not JSON of the right shape.
    #[error("{0}")]
    Syntax(String),
    /// It is in a format that this version does not know.
    #[error("its version is {0}, but this suite reads version {VERSION}")]
    Version(u64),
    /// It names a rule that does not exist.
    #[error("there is no rule {0:?}")]
    NoSuchRule(String),
}

const VERSION: u64 = 1;

impl Default for Deviations {
    /// The known deviations of ROCm.
    fn default() -> Self {
        Self(vec![Deviation {
            id: "QUEUE-04".into(),
            reason: "ROCr refuses a size below the minimum".into(),
            runtime: "ROCr".into(),
            seen: "INVALID_ARGUMENT".into(),
        }])
    }
}

impl Deviations {
    /// A list of your own, in addition to ROCm's.
    ///
    /// Each entry has an `id` and a `reason`. It can be narrowed by `runtime` and `seen`: text that
    /// the [runtime's name](hsa_backend::AgentInfo::runtime) and the
    /// [failure](crate::Failure::seen) must contain.
    pub fn from_json(json: &str) -> Result<Self, DeviationsError> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
        }
        #[derive(Deserialize)]
        struct Body {
            deviations: Vec<Deviation>,
        }

        let syntax = |error: serde_json::Error| {
            let cause = if error.is_data() { "" } else { "it is not valid JSON: " };
            DeviationsError::Syntax(format!("{cause}{error}"))
        };
        let Head { version } = serde_json::from_str(json).map_err(syntax)?;
        if version != VERSION {
            return Err(DeviationsError::Version(version));
        }
        let Body { mut deviations } = serde_json::from_str(json).map_err(syntax)?;
        if let Some(unknown) = deviations.iter().find(|known| Rule::find(&known.id).is_none()) {
            return Err(DeviationsError::NoSuchRule(unknown.id.clone()));
        }
        deviations.extend(Self::default().0);
        Ok(Self(deviations))
    }

    /// Turns a failure of `rule` on `runtime` into a deviation, if it is listed.
    pub fn excuse(&self, rule: &Rule, runtime: &str, outcome: Outcome) -> Outcome {
        let Outcome::Fail(failure) = outcome else {
            return outcome;
        };
        let listed = self.0.iter().find(|known| {
            known.id.eq_ignore_ascii_case(rule.id)
                && runtime.contains(&known.runtime)
                && failure.seen.contains(&known.seen)
        });
        match listed {
            Some(known) => Outcome::Deviation { reason: known.reason.clone(), failure },
            None => Outcome::Fail(failure),
        }
    }
}
