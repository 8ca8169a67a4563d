//! What goes into a kernarg segment.

use zerocopy::{Immutable, IntoBytes};

use super::ArgKind;
use crate::{AmdQueue, Axis, DeviceAddress, Geometry};

/// The value of an explicit argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arg<'a> {
    /// For [`ArgKind::ByValue`]: exactly its bytes, little-endian.
    Bytes(&'a [u8]),
    /// For a pointer to a buffer, sampler, image, pipe or queue.
    Address(DeviceAddress),
    /// For [`ArgKind::DynamicSharedPointer`]: how many bytes of group memory to set aside.
    GroupMemory(u32),
}

impl<'a> Arg<'a> {
    /// The bytes of a number, an array or a structure without padding, as the host holds them.
    pub fn of<T: IntoBytes + Immutable + ?Sized>(value: &'a T) -> Self {
        Self::Bytes(value.as_bytes())
    }

    pub(super) const fn description(&self) -> &'static str {
        match self {
            Self::Bytes(_) => "a value",
            Self::Address(_) => "an address",
            Self::GroupMemory(_) => "a size of group memory",
        }
    }
}

impl From<DeviceAddress> for Arg<'_> {
    fn from(address: DeviceAddress) -> Self {
        Self::Address(address)
    }
}

/// What the hidden arguments say about a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchArgs {
    /// The same as in the packet.
    pub geometry: Geometry,
    /// What OpenCL adds to global ids.
    pub global_offset: [u64; 3],
    /// Bytes of group memory that follow the kernel's fixed part: HIP's `extern __shared__`.
    pub dynamic_group_size: u32,
}

impl LaunchArgs {
    /// A launch with no global offset and no dynamic group memory.
    pub const fn new(geometry: Geometry) -> Self {
        Self { geometry, global_offset: [0; 3], dynamic_group_size: 0 }
    }

    /// Sets [`global_offset`](Self::global_offset).
    #[must_use]
    pub const fn with_global_offset(self, global_offset: [u64; 3]) -> Self {
        Self { global_offset, ..self }
    }

    /// Sets [`dynamic_group_size`](Self::dynamic_group_size).
    #[must_use]
    pub const fn with_dynamic_group_size(self, dynamic_group_size: u32) -> Self {
        Self { dynamic_group_size, ..self }
    }

    /// The value of a hidden argument that follows from the launch alone, such as a block count.
    /// Any other kind gives `None`.
    #[inline(always)]
    pub fn hidden(&self, kind: ArgKind) -> Option<u64> {
        let (grid, workgroup) =
            (self.geometry.grid_size(), self.geometry.workgroup_size().map(u32::from));
        // A workgroup's size is never 0. `max` tells the compiler so, which then emits no panic
        // and gets quotient and remainder from one division.
        let divisor = |axis: Axis| workgroup[axis.index()].max(1);
        Some(match kind {
            ArgKind::HiddenGlobalOffset(axis) => self.global_offset[axis.index()],
            ArgKind::HiddenBlockCount(axis) => (grid[axis.index()] / divisor(axis)).into(),
            ArgKind::HiddenGroupSize(axis) => workgroup[axis.index()].into(),
            ArgKind::HiddenRemainder(axis) => (grid[axis.index()] % divisor(axis)).into(),
            ArgKind::HiddenGridDims => self.geometry.dimensions().get().into(),
            ArgKind::HiddenDynamicLdsSize => self.dynamic_group_size.into(),
            _ => return None,
        })
    }
}

/// What the hidden arguments say about the queue that runs a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueArgs {
    /// The address of the queue.
    pub address: DeviceAddress,
    /// Its [`AmdQueue::private_segment_aperture_base_hi`].
    pub private_base: u32,
    /// Its [`AmdQueue::group_segment_aperture_base_hi`].
    pub shared_base: u32,
}

impl QueueArgs {
    /// The arguments for the queue at `address`, of which `queue` is a copy.
    pub const fn new(address: DeviceAddress, queue: &AmdQueue) -> Self {
        Self {
            address,
            private_base: queue.private_segment_aperture_base_hi.get(),
            shared_base: queue.group_segment_aperture_base_hi.get(),
        }
    }

    #[inline]
    pub(super) fn hidden(&self, kind: ArgKind) -> Option<u64> {
        match kind {
            ArgKind::HiddenQueuePtr => Some(self.address.get()),
            ArgKind::HiddenPrivateBase => Some(self.private_base.into()),
            ArgKind::HiddenSharedBase => Some(self.shared_base.into()),
            _ => None,
        }
    }
}
