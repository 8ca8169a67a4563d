//! Checks a packet against an agent.
//!
//! The checks are written once and report to a sink, which either collects their findings or stops
//! at the first that matters.

mod checks;
mod dispatch;
mod finding;
mod limits;

use core::ops::ControlFlow::{self, Break, Continue};

pub use finding::{Finding, Findings, Severity};
pub use limits::AgentLimits;

use crate::{Decoded, Status};

/// Takes findings, and says whether to go on looking.
trait Sink {
    type Stop;

    /// Whether it has any use for warnings. If not, the checks for them compile to nothing.
    const WARNINGS: bool;

    fn report(&mut self, finding: Finding) -> ControlFlow<Self::Stop>;

    #[inline]
    fn report_if(&mut self, wrong: bool, finding: Finding) -> ControlFlow<Self::Stop> {
        if wrong { self.report(finding) } else { Continue(()) }
    }
}

impl Sink for Findings {
    type Stop = core::convert::Infallible;
    const WARNINGS: bool = true;

    fn report(&mut self, finding: Finding) -> ControlFlow<Self::Stop> {
        self.push(finding);
        Continue(())
    }
}

/// Stops at the first error for which the function gives a value.
struct First<F>(F);

impl<T, F: Fn(Finding) -> Option<T>> Sink for First<F> {
    type Stop = T;
    const WARNINGS: bool = false;

    #[inline]
    fn report(&mut self, finding: Finding) -> ControlFlow<T> {
        self.0(finding).map_or(Continue(()), Break)
    }
}

impl Decoded {
    /// Everything that is wrong with the packet on an agent with these limits, errors first.
    ///
    /// An [`Invalid`](Self::Invalid) slot has no findings, since every ring is full of them.
    pub fn validate(&self, limits: &AgentLimits) -> Findings {
        let mut findings = Findings::default();
        let Continue(()) = checks::packet(self, limits, &mut findings);
        findings
    }

    /// The status with which an agent with these limits stops its queue at this packet, if it does.
    ///
    /// This is the first [`Finding::status`] of [`validate`](Self::validate), without the cost of
    /// looking for warnings or of formatting code.
    #[inline]
    pub fn fault(&self, limits: &AgentLimits) -> Option<Status> {
        checks::packet(self, limits, &mut First(|finding: Finding| finding.status())).break_value()
    }

    #[inline(always)]
    pub(crate) fn first_error(&self, limits: &AgentLimits) -> Option<Finding> {
        checks::packet(self, limits, &mut First(Some)).break_value()
    }
}
