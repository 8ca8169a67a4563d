//! Why packets did not go into the ring.

use aql_core::{Packet, PacketId, PacketType, QueueSize};

/// Why no slots were reserved. Nothing was claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReserveError {
    /// There is no room now, and the caller would not wait any longer.
    #[error("the ring is full")]
    Full,
    /// The batch is larger than the ring, so waiting cannot help.
    #[error("a batch of {requested} packets can never fit a ring of {} slots; submit it in chunks", size.get())]
    NeverFits {
        /// The number of slots asked for.
        requested: usize,
        /// The number of slots in the ring.
        size: QueueSize,
    },
    /// The agent claims to have read packets that were never reserved. Either it has gone wrong,
    /// or other code submits to a ring whose protocol does not allow that.
    #[error("the read index is {}, but only packets before {} were reserved", read.get(), reserved.get())]
    ReadIndexAhead {
        /// The read index.
        read: PacketId,
        /// The first id that is not reserved.
        reserved: PacketId,
    },
}

/// Why packets were not written to a reservation. None of them was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// A packet has the type INVALID.
    #[error("packet {index} has the type INVALID, which would stall the ring")]
    InvalidPacket {
        /// Its position among the packets given.
        index: usize,
    },
    /// There are more packets than unwritten slots.
    #[error("{given} packets do not fit the {remaining} slots left in the reservation")]
    Overflow {
        /// The number of packets given.
        given: usize,
        /// The number of unwritten slots.
        remaining: usize,
    },
}

/// Why a batch was not submitted. Nothing was claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SubmitError {
    /// A packet has the type INVALID.
    #[error("packet {index} has the type INVALID, which would stall the ring")]
    InvalidPacket {
        /// Its position among the packets given.
        index: usize,
    },
    /// The slots could not be reserved.
    #[error(transparent)]
    Reserve(#[from] ReserveError),
}

/// Why a chunked submission stopped, and how far it got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("stopped after {submitted} packets: {cause}")]
#[non_exhaustive]
pub struct ChunkError {
    /// How many packets are in the ring. Submitting the rest completes the sequence.
    pub submitted: usize,
    /// What stopped it.
    pub cause: SubmitError,
}

#[inline]
pub(super) fn find_invalid(packets: &[Packet]) -> Option<usize> {
    packets.iter().position(|packet| packet.header().packet_type() == PacketType::Invalid)
}
