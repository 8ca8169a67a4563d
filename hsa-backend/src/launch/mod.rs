//! One run of a kernel.

mod arg;
mod cache;
mod error;
mod hidden;
mod kernargs;
mod shape;

use aql_core::kernarg::ArgKind;
use aql_core::{AgentLimits, Geometry};

pub use self::arg::Arg;
pub(crate) use self::cache::LaunchCache;
pub use self::error::{LaunchError, LaunchFailure};
pub(crate) use self::hidden::{Environment, Needs};
pub(crate) use self::kernargs::KernargWriter;
pub(crate) use self::shape::{Dispatch, Shape};
use crate::{Buffer, Kernel};

/// A kernel with its grid and its arguments.
///
/// Hidden arguments are filled in from these. The queue adds those for [`Services`](crate::Services),
/// such as `printf` and `malloc`. A kernel that was compiled for clusters gets an extended
/// dispatch, and its grid must be a whole number of them.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub(crate) kernel: &'a Kernel,
    /// Empty if the arguments are packed.
    pub(crate) args: &'a [Arg<'a>],
    packed: Option<&'a [u8]>,
    pub(crate) retained: &'a [&'a Buffer],
    pub(crate) supplied: &'a [(ArgKind, u64)],
    pub(crate) shape: Shape,
}

impl<'a> Launch<'a> {
    /// Runs `kernel` over `geometry`. `args` are its explicit arguments, in order.
    #[inline]
    pub fn new(kernel: &'a Kernel, geometry: Geometry, args: &'a [Arg<'a>]) -> Self {
        Self {
            kernel,
            args,
            packed: None,
            retained: &[],
            supplied: &[],
            shape: Shape::new(geometry),
        }
    }

    /// Runs `kernel` with arguments that are already laid out as the start of its kernarg segment.
    ///
    /// They must cover its explicit arguments. Hidden arguments that follow from the launch or the
    /// queue are filled in, and so are services that are null. Any others are left as given, or else 0. Buffers that the bytes point
    /// to should be [retained](Self::retaining).
    #[inline]
    pub fn packed(kernel: &'a Kernel, geometry: Geometry, kernargs: &'a [u8]) -> Self {
        Self { packed: Some(kernargs), ..Self::new(kernel, geometry, &[]) }
    }

    /// Names buffers that the kernel reaches by some other way than an [`Arg::Buffer`]. They are kept
    /// alive and fenced as its arguments are.
    #[must_use]
    pub fn retaining(self, buffers: &'a [&'a Buffer]) -> Self {
        Self { retained: buffers, ..self }
    }

    /// Gives hidden arguments these values, whatever they would be otherwise, and through any patch.
    /// One that the kernel does not declare is left out. Buffers that they point to should be
    /// [retained](Self::retaining).
    #[must_use]
    pub fn with_hidden(self, values: &'a [(ArgKind, u64)]) -> Self {
        Self { supplied: values, ..self }
    }

    /// Adds group memory after the kernel's fixed part, as HIP's `extern __shared__` needs.
    #[must_use]
    pub fn with_dynamic_group_size(mut self, bytes: u32) -> Self {
        self.shape.hidden.dynamic_group_size = bytes;
        self
    }

    /// Sets the private memory that each work-item gets beyond the kernel's fixed part. The default
    /// is 1 KiB for a kernel with a dynamic stack, and otherwise 0.
    #[must_use]
    pub fn with_extra_private_size(mut self, bytes: u32) -> Self {
        self.shape.extra_private_size = Some(bytes);
        self
    }

    /// Sets what OpenCL adds to global ids.
    #[must_use]
    pub fn with_global_offset(mut self, offset: [u64; 3]) -> Self {
        self.shape.hidden.global_offset = offset;
        self
    }

    /// Has the packet state the geometry's own number of dimensions, which OpenCL's `get_work_dim`
    /// reads before code object version 5.
    ///
    /// By default it states 3, as HIP's packets do: HIP kernels may read all three workgroup ids,
    /// and those of unstated axes are undefined.
    #[must_use]
    pub fn with_exact_dimensions(mut self) -> Self {
        self.shape.has_exact_dimensions = true;
        self
    }

    #[inline]
    pub(crate) fn buffers(&self) -> impl Iterator<Item = &'a Buffer> + use<'a> {
        self.args.iter().filter_map(|arg| arg.buffer()).chain(self.retained.iter().copied())
    }

    /// The same as [`buffers`](Self::buffers), for a third of the instructions.
    #[inline(always)]
    pub(crate) fn visit_buffers(&self, mut visit: impl FnMut(&'a Buffer)) {
        for arg in self.args {
            if let Some(buffer) = arg.buffer() {
                visit(buffer);
            }
        }
        for buffer in self.retained {
            visit(buffer);
        }
    }

    /// Checks it, writes its arguments to a zeroed `segment` of the kernel's size, and makes the packet.
    #[inline(always)]
    pub(crate) fn prepare(
        &self,
        segment: &mut [u8],
        limits: &AgentLimits,
    ) -> Result<Dispatch, LaunchError> {
        let (info, writer) = (self.kernel.info(), self.kernel.writer()?);
        self.shape.check(info)?;
        if !self.supplied.is_empty() {
            self.supplied.iter().try_for_each(hidden::check)?;
        }
        match self.packed {
            Some(packed) => writer.write_packed(segment, packed)?,
            None => writer.write_args(segment, self.args, info)?,
        }
        let sizes = self.args.iter().filter_map(|arg| arg.group_memory());
        let group_size = writer.group_size(&self.shape.hidden, sizes.clone())?;
        writer.write_derived(segment, &self.shape.hidden, sizes);
        self.shape.dispatch(self.kernel, info, group_size, limits)
    }
}
