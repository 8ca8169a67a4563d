//! What an inspection found.

use std::sync::Arc;

use aql_core::{Decoded, DeviceAddress, PacketId, QueueSize};

/// The queues of a process, and why any of them are stuck.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Every queue that a GPU serves, in the order of their creation.
    pub queues: Vec<Queue>,
    /// The root causes. A queue that only waits for another one has no finding.
    pub findings: Vec<Finding>,
}

/// A queue at the end of the watch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Queue {
    /// The address of its `hsa_queue_t`.
    pub address: DeviceAddress,
    /// The number of slots.
    pub size: QueueSize,
    /// The read index.
    pub read_index: PacketId,
    /// The write index.
    pub write_index: PacketId,
    /// What it did while it was watched.
    pub state: QueueState,
    /// The slots in use, from the read index on. They end at the write index, unless that has
    /// stopped at an unpublished slot.
    pub packets: Vec<PendingPacket>,
    /// How many more such slots the ring has, which could not be read or are over the limit.
    pub unread_packets: u32,
}

/// What a queue did while it was watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum QueueState {
    /// It had no work.
    Idle,
    /// It made progress, or a value that it waits for changed.
    Moving,
    /// It stayed at one packet.
    Stuck,
}

impl QueueState {
    /// A stable name, such as `idle`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Moving => "moving",
            Self::Stuck => "stuck",
        }
    }
}

/// A slot that the read index has not passed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingPacket {
    /// The packet's id.
    pub id: PacketId,
    /// What the slot holds.
    pub packet: Decoded,
    /// The demangled name of its kernel, if that is known. It comes from the process, so escape
    /// it before printing it.
    pub kernel: Option<Arc<str>>,
}

/// A root cause of a hang.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of cause.
    pub kind: FindingKind,
    /// What is stuck. It may quote a kernel's name, which is not escaped.
    pub message: String,
    /// Why that happens, and what to look for. Findings that are alike have the same text.
    pub advice: String,
}

/// The kinds of root cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FindingKind {
    /// Packets wait for each other.
    Cycle,
    /// A packet waits for a signal that no pending packet completes.
    OrphanSignal,
    /// A slot was reserved, and its header was never written.
    UnpublishedSlot,
    /// A kernel has not finished.
    RunningKernel,
    /// The queue does not move, though its packet is no kernel and waits for nothing.
    StalledQueue,
}

impl FindingKind {
    /// A stable name, such as `orphan_signal`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cycle => "cycle",
            Self::OrphanSignal => "orphan_signal",
            Self::UnpublishedSlot => "unpublished_slot",
            Self::RunningKernel => "running_kernel",
            Self::StalledQueue => "stalled_queue",
        }
    }
}
