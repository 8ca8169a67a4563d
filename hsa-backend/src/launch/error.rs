//! Why a launch is refused.

use std::fmt;

use aql_core::kernarg::{ArgKind, ArgSpec, LayoutError, WriteError};
use aql_core::{Finding, GeometryError};

use super::kernargs::MAX_KERNARGS;
use crate::{ErrorKind, Kernel};

/// Why a launch was not recorded or patched. The batch is as it was.
///
/// [`about`](Self::about) adds the kernel's name and signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// The arguments do not match the kernel's.
    #[error(transparent)]
    Arguments(#[from] WriteError),
    /// The kernel's metadata is not sound.
    #[error(transparent)]
    Metadata(#[from] LayoutError),
    /// The geometry is not valid.
    #[error(transparent)]
    Geometry(#[from] GeometryError),
    /// The dispatch is beyond the agent's limits.
    #[error(transparent)]
    Limits(#[from] Finding),
    /// A pointer argument is beyond its buffer.
    #[error("argument {index} points {offset} bytes into a buffer of {len}")]
    BufferOffset {
        /// The argument's position.
        index: usize,
        /// Its offset.
        offset: usize,
        /// The buffer's length.
        len: usize,
    },
    /// The workgroup is larger than the kernel was compiled for.
    #[error("the workgroup has {size} work-items, but the kernel allows {limit}")]
    WorkgroupTooLarge {
        /// Its work-items.
        size: u64,
        /// The kernel's limit.
        limit: u32,
    },
    /// The kernel was compiled for another workgroup size.
    #[error("the workgroup is {workgroup:?}, but the kernel requires {required:?}")]
    WorkgroupNotAsRequired {
        /// The size given.
        workgroup: [u32; 3],
        /// The size required.
        required: [u32; 3],
    },
    /// The kernel was compiled for whole workgroups only.
    #[error(
        "the grid {grid:?} is not a multiple of the workgroup {workgroup:?}, as the kernel requires"
    )]
    PartialWorkgroup {
        /// The grid, in work-items.
        grid: [u32; 3],
        /// The workgroup.
        workgroup: [u32; 3],
    },
    /// The kernel's metadata asks for more kernarg memory than any real kernel has.
    #[error(
        "the kernel asks for {size} bytes of kernargs aligned to {align}; the limit for each is {MAX_KERNARGS}"
    )]
    KernargsTooLarge {
        /// Their size.
        size: u32,
        /// Their alignment.
        align: u32,
    },
    /// The step to patch is not a launch in this batch.
    #[error("the step is not a launch in this batch")]
    NotALaunch,
    /// Packed arguments are too few or too many bytes.
    #[error("the packed arguments have {len} bytes, but the kernel takes from {min} to {max}")]
    PackedSize {
        /// Their size.
        len: usize,
        /// Where the kernel's explicit arguments end.
        min: usize,
        /// The size of its kernarg segment.
        max: usize,
    },
    /// The step to patch is not in this batch, or the step to follow is not an earlier one of this graph.
    #[error("the step was not recorded earlier in this batch or graph")]
    NoSuchStep,
    /// The step to patch has fewer signals of that kind.
    #[error("there is no signal {index} to replace: the step has {count}")]
    NoSuchSignal {
        /// The position asked for.
        index: usize,
        /// How many it has.
        count: usize,
    },
    /// What was given to [`Launch::with_hidden`](crate::Launch::with_hidden) is no hidden argument, or
    /// is too large for it.
    #[error("{kind} is not a hidden argument that can hold {value:#x}")]
    Hidden {
        /// The argument.
        kind: ArgKind,
        /// Its value.
        value: u64,
    },
}

impl LaunchError {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }

    /// Adds the name and the arguments of the kernel that was to be launched or patched.
    pub fn about(self, kernel: &Kernel) -> LaunchFailure {
        let info = kernel.info();
        let explicit = info.args.iter().filter(|arg| !arg.kind.is_hidden());
        LaunchFailure {
            error: self,
            kernel: info.demangled_name().into(),
            signature: explicit.copied().collect(),
        }
    }
}

/// A [`LaunchError`], with the kernel that it is about.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct LaunchFailure {
    /// What is wrong.
    pub error: LaunchError,
    /// The kernel's demangled name.
    pub kernel: String,
    /// Its explicit arguments.
    pub signature: Vec<ArgSpec>,
}

impl fmt::Display for LaunchFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot launch {}: {}", self.kernel.escape_debug(), self.error)?;
        if matches!(self.error, LaunchError::Arguments(_) | LaunchError::BufferOffset { .. }) {
            let args =
                self.signature.iter().map(|arg| format!("{} of {} bytes", arg.kind, arg.size));
            write!(f, "; it takes ({})", Vec::from_iter(args).join(", "))?;
        }
        Ok(())
    }
}
