//! What an agent says about itself.

use aql_core::AgentLimits;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::Window;

bitflags::bitflags! {
    /// What an agent offers beyond barrier-AND and barrier-OR. The suite skips rules that need
    /// anything else, and a host ignores bits that it does not know.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Capabilities: u32 {
        /// It runs the suite's kernels, which a dispatch names [by number](crate::KERNEL_STRIDE).
        const KERNELS = 1 << 0;
        /// A kernel that waits does not hold back a later dispatch without the barrier bit.
        const CONCURRENT_KERNELS = 1 << 1;
        /// It runs AMD's barrier-value packet.
        const BARRIER_VALUE = 1 << 2;
        /// It runs agent dispatches of [`CHECKSUM_FUNCTION`](crate::CHECKSUM_FUNCTION).
        const CHECKSUM = 1 << 3;
        /// Its updates of signals are atomic towards the host's.
        const HOST_ATOMICS = 1 << 4;
        /// A new queue's read index may be other than 0.
        const PRESET_PACKET_ID = 1 << 5;
        /// It reports ROCm's statuses, and its read index catches up when a queue is idle.
        const AMD_SEMANTICS = 1 << 6;
        /// No packet can hang or harm it.
        const FAULT_PROOF = 1 << 7;
        /// It is the device itself, not a model or a stand-in.
        const HARDWARE = 1 << 8;
    }
}

/// An agent's address map, capabilities and limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Description {
    /// The address of the window as the agent sees it. Every address in the window is the agent's.
    pub base: U64,
    /// The size of the window in bytes.
    pub size: U64,
    /// Its [`Capabilities`].
    pub capabilities: U32,
    /// The most queues that it serves at once.
    pub max_queues: U32,
    /// The fewest slots in a queue, a power of two.
    pub min_queue_size: U32,
    /// The most slots in a queue, a power of two.
    pub max_queue_size: U32,
    /// The most work-items in a workgroup, and along each of its axes.
    pub max_workgroup_size: U32,
    /// The most group memory of a workgroup, in bytes.
    pub max_group_size: U32,
    /// The most private memory of a work-item, in bytes.
    pub max_private_size: U32,
    /// Zero.
    pub reserved: [U32; 3],
    /// Its name in UTF-8, padded with zeros.
    pub name: [u8; 64],
}

impl Description {
    /// An agent on `window` with no capabilities, and every limit at 0. A long name is cut short.
    pub fn new(window: &Window<'_>, name: &str) -> Self {
        let mut description = Self::new_zeroed();
        description.base.set(window.base().get());
        description.size.set(window.size() as u64);
        description.name.iter_mut().zip(name.bytes()).for_each(|(to, from)| *to = from);
        description
    }

    /// The capabilities that this version knows.
    pub const fn capabilities(&self) -> Capabilities {
        Capabilities::from_bits_truncate(self.capabilities.get())
    }

    /// The packets that the agent takes.
    pub fn limits(&self) -> AgentLimits {
        let offers = |capability| self.capabilities().contains(capability);
        let mut limits = AgentLimits::DEFAULT;
        limits.workgroup_max_size = self.max_workgroup_size.get();
        limits.workgroup_max_dim = [limits.workgroup_max_size.try_into().unwrap_or(u16::MAX); 3];
        limits.group_segment_max_size = self.max_group_size.get();
        limits.private_segment_max_size = self.max_private_size.get();
        limits.kernel_dispatch = offers(Capabilities::KERNELS);
        limits.agent_dispatch = offers(Capabilities::CHECKSUM);
        limits.barrier_value = offers(Capabilities::BARRIER_VALUE);
        limits.pm4 = false;
        limits.extended_dispatch = false;
        limits
    }
}
