//! What a code object's metadata says about one argument.

use core::{fmt, str::FromStr};

use crate::Axis;

/// An argument's `.value_kind`. The caller gives the explicit ones; the hidden ones are derived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ArgKind {
    /// A scalar, vector or structure, copied.
    ByValue,
    /// A pointer to global or constant memory.
    GlobalBuffer,
    /// A pointer to group memory that the launch sizes: a 4-byte offset into the group segment.
    DynamicSharedPointer,
    /// A pointer to a sampler descriptor.
    Sampler,
    /// A pointer to an image descriptor.
    Image,
    /// A pointer to an OpenCL pipe.
    Pipe,
    /// A pointer to an OpenCL device queue.
    Queue,
    /// Padding.
    HiddenNone,
    /// What OpenCL adds to global ids.
    HiddenGlobalOffset(Axis),
    /// The number of whole workgroups.
    HiddenBlockCount(Axis),
    /// The size of a whole workgroup.
    HiddenGroupSize(Axis),
    /// The size of the partial workgroup, or 0 if there is none.
    HiddenRemainder(Axis),
    /// The number of dimensions.
    HiddenGridDims,
    /// The service behind buffered `printf`.
    HiddenPrintfBuffer,
    /// The service through which a kernel calls the host.
    HiddenHostcallBuffer,
    /// The service behind cooperative groups.
    HiddenMultigridSyncArg,
    /// The service behind `malloc` in a kernel.
    HiddenHeapV1,
    /// The service on which a kernel enqueues others.
    HiddenDefaultQueue,
    /// The service that ties enqueued kernels to their parent.
    HiddenCompletionAction,
    /// Bytes of dynamic group memory.
    HiddenDynamicLdsSize,
    /// The high half of the address at which private memory appears, on gfx8.
    HiddenPrivateBase,
    /// The high half of the address at which group memory appears, on gfx8.
    HiddenSharedBase,
    /// The address of the queue.
    HiddenQueuePtr,
}

macro_rules! names {
    ($($name:literal => $variant:ident $(($axis:path))?,)*) => {
        impl ArgKind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$variant $(($axis))?),*];

            /// The kind's name in metadata, which [`FromStr`] reads.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant $(($axis))? => $name,)*
                }
            }
        }
    };
}

names! {
    "by_value" => ByValue,
    "global_buffer" => GlobalBuffer,
    "dynamic_shared_pointer" => DynamicSharedPointer,
    "sampler" => Sampler,
    "image" => Image,
    "pipe" => Pipe,
    "queue" => Queue,
    "hidden_none" => HiddenNone,
    "hidden_global_offset_x" => HiddenGlobalOffset(Axis::X),
    "hidden_global_offset_y" => HiddenGlobalOffset(Axis::Y),
    "hidden_global_offset_z" => HiddenGlobalOffset(Axis::Z),
    "hidden_block_count_x" => HiddenBlockCount(Axis::X),
    "hidden_block_count_y" => HiddenBlockCount(Axis::Y),
    "hidden_block_count_z" => HiddenBlockCount(Axis::Z),
    "hidden_group_size_x" => HiddenGroupSize(Axis::X),
    "hidden_group_size_y" => HiddenGroupSize(Axis::Y),
    "hidden_group_size_z" => HiddenGroupSize(Axis::Z),
    "hidden_remainder_x" => HiddenRemainder(Axis::X),
    "hidden_remainder_y" => HiddenRemainder(Axis::Y),
    "hidden_remainder_z" => HiddenRemainder(Axis::Z),
    "hidden_grid_dims" => HiddenGridDims,
    "hidden_printf_buffer" => HiddenPrintfBuffer,
    "hidden_hostcall_buffer" => HiddenHostcallBuffer,
    "hidden_multigrid_sync_arg" => HiddenMultigridSyncArg,
    "hidden_heap_v1" => HiddenHeapV1,
    "hidden_default_queue" => HiddenDefaultQueue,
    "hidden_completion_action" => HiddenCompletionAction,
    "hidden_dynamic_lds_size" => HiddenDynamicLdsSize,
    "hidden_private_base" => HiddenPrivateBase,
    "hidden_shared_base" => HiddenSharedBase,
    "hidden_queue_ptr" => HiddenQueuePtr,
}

impl ArgKind {
    /// Whether the argument is absent from the kernel's source.
    #[inline]
    pub const fn is_hidden(self) -> bool {
        !(self.is_explicit_pointer() || matches!(self, Self::ByValue | Self::DynamicSharedPointer))
    }

    /// Whether the argument points to something that a language runtime provides. It stays null
    /// unless [`Layout::write_service`](super::Layout::write_service) sets it.
    pub const fn is_service(self) -> bool {
        matches!(
            self,
            Self::HiddenPrintfBuffer
                | Self::HiddenHostcallBuffer
                | Self::HiddenMultigridSyncArg
                | Self::HiddenHeapV1
                | Self::HiddenDefaultQueue
                | Self::HiddenCompletionAction
        )
    }

    #[inline]
    pub(super) const fn is_explicit_pointer(self) -> bool {
        matches!(self, Self::GlobalBuffer | Self::Sampler | Self::Image | Self::Pipe | Self::Queue)
    }

    /// The size in bytes, where the kind settles it.
    pub const fn size(self) -> Option<u32> {
        match self {
            Self::ByValue | Self::HiddenNone => None,
            Self::HiddenGroupSize(_) | Self::HiddenRemainder(_) | Self::HiddenGridDims => Some(2),
            Self::DynamicSharedPointer
            | Self::HiddenBlockCount(_)
            | Self::HiddenDynamicLdsSize
            | Self::HiddenPrivateBase
            | Self::HiddenSharedBase => Some(4),
            _ => Some(8),
        }
    }
}

impl fmt::Display for ArgKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Text was not the name of an [`ArgKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("not a kind of argument in code object versions 3 to 6")]
#[non_exhaustive]
pub struct ParseKindError;

impl FromStr for ArgKind {
    type Err = ParseKindError;

    fn from_str(name: &str) -> Result<Self, ParseKindError> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name).ok_or(ParseKindError)
    }
}

/// One entry of a kernel's `.args`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ArgSpec {
    /// Where it starts in the kernarg segment.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// What it is.
    pub kind: ArgKind,
    /// For a [`DynamicSharedPointer`](ArgKind::DynamicSharedPointer), the alignment of its memory.
    pub pointee_align: u32,
}

impl ArgSpec {
    /// An argument with a pointee alignment of 1.
    pub const fn new(offset: u32, size: u32, kind: ArgKind) -> Self {
        Self { offset, size, kind, pointee_align: 1 }
    }

    /// Sets [`pointee_align`](Self::pointee_align).
    #[must_use]
    pub const fn with_pointee_align(self, pointee_align: u32) -> Self {
        Self { pointee_align, ..self }
    }

    /// The whole hidden block of code object versions 5 and 6, placed at `offset`.
    ///
    /// This is for kernels whose metadata is not at hand. The compiler puts the block at the first
    /// multiple of 8 after the explicit arguments, and may cut it short; a [`Layout`](super::Layout)
    /// leaves out what does not fit.
    pub fn hidden_block_v5(offset: u32) -> impl Iterator<Item = Self> + Clone {
        use {ArgKind::*, Axis::*};
        const BLOCK: &[(u32, ArgKind)] = &[
            (0, HiddenBlockCount(X)),
            (4, HiddenBlockCount(Y)),
            (8, HiddenBlockCount(Z)),
            (12, HiddenGroupSize(X)),
            (14, HiddenGroupSize(Y)),
            (16, HiddenGroupSize(Z)),
            (18, HiddenRemainder(X)),
            (20, HiddenRemainder(Y)),
            (22, HiddenRemainder(Z)),
            (40, HiddenGlobalOffset(X)),
            (48, HiddenGlobalOffset(Y)),
            (56, HiddenGlobalOffset(Z)),
            (64, HiddenGridDims),
            (72, HiddenPrintfBuffer),
            (80, HiddenHostcallBuffer),
            (88, HiddenMultigridSyncArg),
            (96, HiddenHeapV1),
            (104, HiddenDefaultQueue),
            (112, HiddenCompletionAction),
            (120, HiddenDynamicLdsSize),
            (192, HiddenPrivateBase),
            (196, HiddenSharedBase),
            (200, HiddenQueuePtr),
        ];
        BLOCK.iter().filter_map(move |&(at, kind)| {
            Some(Self::new(offset.checked_add(at)?, kind.size()?, kind))
        })
    }

    #[inline]
    pub(super) const fn end(&self) -> u64 {
        self.offset as u64 + self.size as u64
    }
}
