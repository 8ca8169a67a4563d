//! What can go wrong with a copy.

use std::time::Duration;

use aql_core::{DeviceAddress, Status};

use super::describe_label;

/// Why a copy or a fill was refused, or did not complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CopyError {
    /// The agent reported a failure.
    #[error("the GPU failed to copy {len} bytes")]
    Failed {
        /// The length of the part that failed.
        len: usize,
    },
    /// The agent gave no answer. The memory at both ends is never freed.
    #[error("the GPU did not finish a copy in {0:?}")]
    TimedOut(Duration),
    /// An earlier copy timed out, and this one would wait behind it.
    #[error("an earlier copy on this GPU never finished")]
    EarlierCopyUnfinished,
    /// The two ends have different lengths.
    #[error("cannot copy {from} bytes to a buffer of {to}; take a view of the longer one")]
    Lengths {
        /// The length of the target.
        to: usize,
        /// The length of the source.
        from: usize,
    },
    /// The two ends have bytes in common.
    #[error("a copy of {len} bytes from {from} to {to} overlaps itself")]
    Overlap {
        /// The start of the target.
        to: DeviceAddress,
        /// The start of the source.
        from: DeviceAddress,
        /// The length of each.
        len: usize,
    },
    /// The buffer to fill is not a whole number of patterns long.
    #[error("cannot fill {len} bytes with a pattern of {pattern}")]
    Pattern {
        /// The buffer's length.
        len: usize,
        /// The pattern's length.
        pattern: usize,
    },
    /// The step to patch is not a copy or a fill in this plan.
    #[error("the step is not a copy or a fill in this plan")]
    NotACopy,
}

/// What went wrong with an asynchronous copy or fill.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("writing {len} bytes at {to}{} failed: {cause}", describe_label(label.as_deref()))]
#[non_exhaustive]
pub struct CopyFailure {
    /// The start of its target.
    pub to: DeviceAddress,
    /// Its length.
    pub len: usize,
    /// Its step's label.
    pub label: Option<String>,
    /// The runtime's status, if it was the runtime that refused.
    pub status: Option<Status>,
    /// The driver's reason.
    pub cause: String,
}
