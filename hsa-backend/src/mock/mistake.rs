//! What a producer can do wrong.

use std::fmt;

use aql_core::PacketId;
use parking_lot::Mutex;

/// Something that HSA, or the chosen protocol, asks of a producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Obligation {
    /// A slot stays INVALID until its body is written.
    HeaderLast,
    /// A slot is written only when it is free, and never after it is published.
    SlotOwnership,
    /// Every reserved slot is published.
    PublishAll,
    /// Every batch is followed by a doorbell with its last id.
    RingLastId,
    /// Packets are valid, and their reserved fields are 0.
    ValidPacket,
    /// Under the ordered protocol, no doorbell covers an unpublished slot or goes backward.
    RingInOrder,
    /// Kernargs, buffers, signals and code outlive the packets that name them.
    KeepAlive,
    /// A wait for space ends when the queue fails.
    HeedFailure,
}

impl Obligation {
    /// The id of the conformance rule that states it.
    pub const fn rule(self) -> &'static str {
        match self {
            Self::HeaderLast => "PROD-01",
            Self::SlotOwnership => "PROD-02",
            Self::PublishAll => "PROD-03",
            Self::RingLastId => "PROD-04",
            Self::ValidPacket => "PROD-05",
            Self::RingInOrder => "PROD-06",
            Self::KeepAlive => "PROD-07",
            Self::HeedFailure => "PROD-08",
        }
    }
}

/// A broken [`Obligation`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mistake {
    /// Which one.
    pub obligation: Obligation,
    /// The id of the queue.
    pub queue: u64,
    /// The packet that shows it.
    pub packet: PacketId,
    /// What the mock saw.
    pub detail: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { obligation, queue, packet, detail } = self;
        write!(f, "{}: queue {queue}, packet {}: {detail}", obligation.rule(), packet.get())
    }
}

#[derive(Default)]
pub(super) struct Mistakes(Mutex<Vec<Mistake>>);

impl Mistakes {
    const KEPT: usize = 1024;

    pub(super) fn note(&self, mistake: Mistake) {
        let mut all = self.0.lock();
        if all.len() < Self::KEPT {
            all.push(mistake);
        }
    }

    pub(super) fn all(&self) -> Vec<Mistake> {
        self.0.lock().clone()
    }
}
