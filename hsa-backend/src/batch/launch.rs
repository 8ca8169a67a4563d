//! One run of a kernel.

use std::fmt;

use aql_core::kernarg::{self, ArgSpec, Layout, LayoutError, WriteError};
use aql_core::{
    AgentLimits, DeviceAddress, Dimensions, ExtendedDispatch, Finding, Geometry, GeometryError,
    KernelDispatch,
};
use zerocopy::{Immutable, IntoBytes};

use super::operation::{Access, Dispatch};
use crate::{Buffer, Kernel};

/// Keeps a corrupt code object from exhausting memory.
const MAX_KERNARGS: u32 = 1 << 20;

/// The value of one of a kernel's explicit arguments.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Arg<'a> {
    /// The bytes of a number, an array or a structure. [`Arg::of`] makes one.
    Bytes(&'a [u8]),
    /// A pointer to the start of a buffer, which is kept alive while the kernel runs.
    Buffer(&'a Buffer),
    /// The same, this many bytes into the buffer.
    BufferAt(&'a Buffer, usize),
    /// A pointer to memory that the caller keeps alive.
    Address(DeviceAddress),
    /// For an OpenCL `local` pointer: how many bytes of group memory it points to.
    GroupMemory(u32),
}

impl<'a> Arg<'a> {
    /// A number, an array, or a structure without padding.
    pub fn of<T: IntoBytes + Immutable + ?Sized>(value: &'a T) -> Self {
        Self::Bytes(value.as_bytes())
    }

    pub(super) fn access(self) -> Access {
        Access::Argument(self.buffer().map(|(buffer, _)| buffer.clone()))
    }

    fn buffer(self) -> Option<(&'a Buffer, usize)> {
        match self {
            Self::Buffer(buffer) => Some((buffer, 0)),
            Self::BufferAt(buffer, offset) => Some((buffer, offset)),
            _ => None,
        }
    }

    pub(super) fn check(self, index: usize) -> Result<(), LaunchError> {
        match self.buffer() {
            Some((buffer, offset)) if offset > buffer.len() => {
                Err(LaunchError::BufferOffset { index, offset, len: buffer.len() })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn lower(self) -> kernarg::Arg<'a> {
        match self {
            Self::Bytes(bytes) => kernarg::Arg::Bytes(bytes),
            Self::Buffer(buffer) => buffer.address().into(),
            Self::BufferAt(buffer, offset) => {
                DeviceAddress::new(buffer.address().get().wrapping_add(offset as u64)).into()
            }
            Self::Address(address) => address.into(),
            Self::GroupMemory(bytes) => kernarg::Arg::GroupMemory(bytes),
        }
    }
}

impl<'a> From<&'a Buffer> for Arg<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        Self::Buffer(buffer)
    }
}

/// A kernel with its grid and its arguments.
///
/// Hidden arguments are filled in from these. Pointers to a language runtime's services, such as
/// `printf` and `malloc`, are null. A kernel that was compiled for clusters gets an extended
/// dispatch, and its grid must be a whole number of them.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub(super) kernel: &'a Kernel,
    pub(super) args: &'a [Arg<'a>],
    hidden: kernarg::LaunchArgs,
    extra_private_size: u32,
    packet_dimensions: Dimensions,
}

impl<'a> Launch<'a> {
    /// What a kernel whose stack has no static bound gets, unless told otherwise.
    const DEFAULT_STACK: u32 = 1024;

    /// Runs `kernel` over `geometry`. `args` are its explicit arguments, in order.
    pub fn new(kernel: &'a Kernel, geometry: Geometry, args: &'a [Arg<'a>]) -> Self {
        let extra_private_size = if kernel.info().dynamic_stack { Self::DEFAULT_STACK } else { 0 };
        Self {
            kernel,
            args,
            hidden: kernarg::LaunchArgs::new(geometry),
            extra_private_size,
            packet_dimensions: Dimensions::Three,
        }
    }

    /// Adds group memory after the kernel's fixed part, as HIP's `extern __shared__` needs.
    #[must_use]
    pub fn with_dynamic_group_size(mut self, bytes: u32) -> Self {
        self.hidden.dynamic_group_size = bytes;
        self
    }

    /// Sets the private memory that each work-item gets beyond the kernel's fixed part. The default
    /// is 1 KiB for a kernel with a dynamic stack, and otherwise 0.
    #[must_use]
    pub fn with_extra_private_size(mut self, bytes: u32) -> Self {
        self.extra_private_size = bytes;
        self
    }

    /// Sets what OpenCL adds to global ids.
    #[must_use]
    pub fn with_global_offset(mut self, offset: [u64; 3]) -> Self {
        self.hidden.global_offset = offset;
        self
    }

    /// Has the packet state the geometry's own number of dimensions, which OpenCL's `get_work_dim`
    /// reads before code object version 5.
    ///
    /// By default it states 3, as HIP's packets do: HIP kernels may read all three workgroup ids,
    /// and those of unstated axes are undefined.
    #[must_use]
    pub fn with_exact_dimensions(mut self) -> Self {
        self.packet_dimensions = self.hidden.geometry.dimensions();
        self
    }

    /// Checks what the kernarg writer and the agent's limits do not.
    pub(super) fn check(&self) -> Result<(), LaunchError> {
        let info = self.kernel.info();
        let size = info.needed_kernarg_size();
        if size.max(info.kernarg_align) > MAX_KERNARGS {
            return Err(LaunchError::KernargsTooLarge { size, align: info.kernarg_align });
        }
        let grid = self.hidden.geometry.grid_size();
        let workgroup = self.hidden.geometry.workgroup_size().map(u32::from);
        let size = workgroup.iter().map(|&axis| u64::from(axis)).product();
        if size > u64::from(info.max_workgroup_size) {
            return Err(LaunchError::WorkgroupTooLarge { size, limit: info.max_workgroup_size });
        }
        if let Some(required) = info.required_workgroup_size.filter(|&size| size != workgroup) {
            return Err(LaunchError::WorkgroupNotAsRequired { workgroup, required });
        }
        if info.uniform_workgroups
            && grid.iter().zip(workgroup).any(|(grid, group)| grid % group != 0)
        {
            return Err(LaunchError::PartialWorkgroup { grid, workgroup });
        }
        self.args.iter().enumerate().try_for_each(|(index, arg)| arg.check(index))
    }

    /// Writes the arguments to the start of `kernargs`, and makes the packet.
    pub(super) fn dispatch(
        &self,
        layout: &Layout<'_>,
        kernargs: &mut [u8],
        limits: &AgentLimits,
    ) -> Result<Dispatch, LaunchError> {
        let info = self.kernel.info();
        let group_size =
            layout.write(kernargs, self.args.iter().map(|arg| arg.lower()), &self.hidden)?;
        let private_size = info.private_size.saturating_add(self.extra_private_size);
        let geometry = Geometry::with_dimensions(
            self.packet_dimensions,
            self.hidden.geometry.grid_size().map(u64::from),
            self.hidden.geometry.workgroup_size().map(u32::from),
        )?;
        let Some(cluster) = info.cluster_dims.filter(|&cluster| cluster != [1; 3]) else {
            let dispatch = KernelDispatch::new(self.kernel.object(), geometry)
                .with_barrier(true)
                .with_group_segment_size(group_size)
                .with_private_segment_size(private_size);
            dispatch.build_for(limits)?;
            return Ok(Dispatch::Plain(dispatch));
        };
        // A size that does not fit the packet becomes 0, which is refused.
        let cluster = cluster.map(|size| u8::try_from(size).unwrap_or(0));
        let dispatch = ExtendedDispatch::new(self.kernel.object(), geometry, cluster)?
            .with_barrier(true)
            .with_group_segment_size(group_size)
            .with_private_segment_size(private_size);
        dispatch.build_for(limits)?;
        Ok(Dispatch::Clustered(dispatch))
    }
}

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
}

impl LaunchError {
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
