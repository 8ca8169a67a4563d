//! Validation for a packet whose agent may not be known.

use std::str::FromStr;

use aql_core::{
    AgentLimits, Decoded, Dialect, Finding, GeometryError, GfxTarget, ParseTargetError, Severity,
    Status,
};

use super::{Doubt, Found};

/// The agent that packets were meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Agent {
    /// An AMD GPU.
    Gpu(GfxTarget),
    /// An AMD NPU.
    Npu,
}

impl FromStr for Agent {
    type Err = ParseTargetError;

    fn from_str(name: &str) -> Result<Self, ParseTargetError> {
        if name.eq_ignore_ascii_case("npu") { Ok(Self::Npu) } else { name.parse().map(Self::Gpu) }
    }
}

/// An error or a warning about a packet, in words. `aql decode` lists these as its findings.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remark {
    /// Whether it is an error or a warning.
    pub severity: Severity,
    /// What is wrong, or odd.
    pub message: String,
    /// The status with which a queue stops for it.
    pub status: Option<Status>,
}

impl Remark {
    fn warning(message: impl ToString) -> Self {
        Self { severity: Severity::Warning, message: message.to_string(), status: None }
    }
}

/// Decodes a packet and says what is wrong with it.
pub fn examine(found: &Found, agent: Option<Agent>) -> (Decoded, Vec<Remark>) {
    let limits = limits(found, agent);
    let decoded = found.packet.decode(limits.dialect);
    let findings = decoded.validate(&limits);
    let mut remarks: Vec<_> =
        findings.iter().map(|&finding| remark(finding, &decoded, found, agent)).collect();
    match found.doubt {
        // A packet that is not yet in a ring may be at any address, so a valid one needs no warning.
        Some(Doubt::Unaligned { .. }) if !findings.has_errors() => {}
        doubt => remarks.extend(doubt.map(Remark::warning)),
    }
    (decoded, remarks)
}

fn limits(found: &Found, agent: Option<Agent>) -> AgentLimits {
    let mut limits = AgentLimits::DEFAULT;
    match (agent, GfxTarget::new(12, 5, 0)) {
        (Some(Agent::Gpu(target)), _) => return AgentLimits::for_target(target),
        (None, Some(gfx1250)) if found.is_extended_dispatch => {
            return AgentLimits::for_target(gfx1250);
        }
        (Some(Agent::Npu), _) => {
            limits.dialect = Dialect::Npu;
            limits.kernel_dispatch = false;
        }
        (None, _) => {}
    }
    limits.agent_dispatch = true;
    limits
}

fn remark(finding: Finding, decoded: &Decoded, found: &Found, agent: Option<Agent>) -> Remark {
    let with = |hint| Remark {
        severity: finding.severity(),
        message: format!("{finding}{hint}"),
        status: finding.status(),
    };
    match (finding, agent) {
        (Finding::Geometry(GeometryError::Dimensions { count: 0 }), _)
            if found.is_setup_unreliable =>
        {
            Remark::warning(format_args!(
                "{finding}; HIP's fault dumps and newest logs show 0 even for kernels that did launch"
            ))
        }
        (Finding::UnknownFormat { format: 3 }, None) => Remark::warning(
            "vendor format 3 is ambiguous: an extended dispatch on gfx1250, bare PM4 on gfx8, or a command \
             on an NPU; say which with --gfx",
        ),
        (Finding::UnknownFormat { format }, Some(Agent::Npu)) => Remark::warning(format_args!(
            "vendor format {format} of an NPU is not decoded or checked"
        )),
        (Finding::Unsupported { .. }, Some(Agent::Gpu(target)))
            if matches!(decoded, Decoded::BarrierValue(_)) =>
        {
            Remark::warning(format_args!("{target} is not known to run barrier-value packets"))
        }
        (Finding::GroupSegment { .. }, None) if !found.is_extended_dispatch => {
            with(" on most GPUs; for gfx950 or gfx1250, pass --gfx")
        }
        (Finding::ReservedByte { offset: 48.., .. }, _)
            if matches!(decoded, Decoded::KernelDispatch(_)) =>
        {
            with("; HIP keeps a correlation id in bytes 48 to 55 when it is profiled")
        }
        _ => with(""),
    }
}
