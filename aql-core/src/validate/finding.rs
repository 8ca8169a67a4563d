use core::{fmt, ops::Deref};

use crate::pm4::Pm4Error;
use crate::{Axis, GeometryError, Status};

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum Severity {
    /// Odd, but agents run it.
    Warning,
    /// The agent would refuse the packet, or run it wrongly.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// One thing that is wrong with a packet. Its message names the field, the value and the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields are")]
pub enum Finding {
    #[error("packet type is {code}, but HSA defines only 0 to 5")]
    UnknownType { code: u8 },
    #[error("vendor format {format} is not one that this agent is known to run")]
    UnknownFormat { format: u8 },
    #[error(
        "all 64 bytes are zero, which is a vendor packet of format 0; a free slot must have type INVALID (1)"
    )]
    ZeroedSlot,
    #[error("this agent does not run {kind} packets")]
    Unsupported { kind: &'static str },
    #[error("{fence} fence scope is 3, but must be 0 (none), 1 (agent) or 2 (system)")]
    UndefinedScope { fence: &'static str },
    #[error("condition is {code}, but must be 0 (EQ), 1 (NE), 2 (LT) or 3 (GTE)")]
    UndefinedCondition { code: u32 },
    #[error(transparent)]
    Geometry(GeometryError),
    #[error("workgroup size is {size} work-items in all, above the limit of {limit}")]
    WorkgroupVolume { size: u64, limit: u32 },
    #[error("group segment size is {size} bytes, above the limit of {limit}")]
    GroupSegment { size: u32, limit: u32 },
    #[error("private segment size is {size} bytes, above the limit of {limit}")]
    PrivateSegment { size: u32, limit: u32 },
    #[error("kernel object is null")]
    NullKernelObject,
    #[error("{field} is {address:#x}, but must be a multiple of {alignment}")]
    Misaligned { field: &'static str, address: u64, alignment: u8 },
    #[error(transparent)]
    Pm4(Pm4Error),
    #[error("the indirect buffer's valid bit (bit 23 of its fourth dword) is clear")]
    BufferNotValid,
    #[error("the count of remaining dwords is {count}, but must be 10")]
    RemainingDwords { count: u32 },
    #[error("the slot does not end with a RELEASE_MEM of event index 7, so it is never retired")]
    SlotNotRetired,
    #[error(
        "grid size is at least {size} work-items in all, above the agent's stated limit of {limit}"
    )]
    GridVolume { size: u64, limit: u64 },
    #[error(
        "grid size {axis} is {grid}, less than the workgroup's {workgroup}; the grid counts work-items, not workgroups"
    )]
    GridBelowWorkgroup { axis: Axis, grid: u32, workgroup: u16 },
    #[error("every dependency of this barrier-OR is null, so it never completes")]
    NoDependency,
    #[error(
        "no value of the signal meets the condition under mask {mask:#x} and value {value:#x}, so the barrier never completes"
    )]
    Unsatisfiable { mask: i64, value: i64 },
    #[error("reserved bits of {field} are {bits:#x}, not 0")]
    ReservedBits { field: &'static str, bits: u16 },
    #[error("reserved byte {offset} is {value:#04x}, not 0")]
    ReservedByte { offset: u8, value: u8 },
    #[error("the grid has {count} workgroups along {axis}, above the limit of {limit}")]
    WorkgroupCount { axis: Axis, count: u32, limit: u32 },
}

impl Finding {
    /// Whether this is an error or a warning.
    #[inline]
    pub const fn severity(&self) -> Severity {
        match self {
            Self::GridVolume { .. }
            | Self::GridBelowWorkgroup { .. }
            | Self::NoDependency
            | Self::Unsatisfiable { .. }
            | Self::ReservedBits { .. }
            | Self::ReservedByte { .. } => Severity::Warning,
            _ => Severity::Error,
        }
    }

    /// The status with which a packet processor stops its queue for this. It is `None` for
    /// warnings, and for a misaligned address, which a processor passes on unexamined.
    #[inline]
    pub const fn status(&self) -> Option<Status> {
        Some(match self {
            Self::Geometry(GeometryError::Dimensions { .. } | GeometryError::UnusedAxis { .. }) => {
                Status::INCOMPATIBLE_ARGUMENTS
            }
            Self::Geometry(_) | Self::WorkgroupVolume { .. } | Self::WorkgroupCount { .. } => {
                Status::INVALID_ARGUMENT
            }
            Self::GroupSegment { .. } => Status::INVALID_ALLOCATION,
            Self::PrivateSegment { .. } => Status::OUT_OF_RESOURCES,
            Self::NullKernelObject => Status::INVALID_CODE_OBJECT,
            Self::Misaligned { .. } => return None,
            _ if matches!(self.severity(), Severity::Warning) => return None,
            _ => Status::INVALID_PACKET_FORMAT,
        })
    }
}

/// Everything that is wrong with one packet. It dereferences to a slice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Findings(heapless::Vec<Finding, { Self::CAPACITY }>);

impl Findings {
    /// The most that a dispatch, the packet with the most checks, can have.
    const CAPACITY: usize = 24;

    pub(super) fn push(&mut self, finding: Finding) {
        let pushed = self.0.push(finding);
        debug_assert!(pushed.is_ok(), "a new check needs a larger capacity");
    }

    /// The findings that are errors.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.iter().filter(|finding| finding.severity() == Severity::Error)
    }

    /// Whether any finding is an error.
    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }
}

impl Deref for Findings {
    type Target = [Finding];

    fn deref(&self) -> &[Finding] {
        &self.0
    }
}

impl<'a> IntoIterator for &'a Findings {
    type Item = &'a Finding;
    type IntoIter = core::slice::Iter<'a, Finding>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
