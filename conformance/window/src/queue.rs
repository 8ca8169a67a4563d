//! What the host and the agent share about one queue.

use aql_core::{AmdSignal, HsaQueue, Packet, PacketId, Status};
use aql_queue::{Fault, RingPointers, SharedIndex, Slot};
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Record, Word};

/// A queue, without its slots. The host fills it in, and its first 256 bytes are an `amd_queue_t`.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Queue {
    /// The queue's type, size and ring.
    pub descriptor: Record<HsaQueue>,
    reserved0: [Word; 4],
    /// The write index.
    pub write_index: SharedIndex,
    reserved1: [Word; 16],
    /// The read index.
    pub read_index: SharedIndex,
    /// 128, the offset of the read index.
    pub read_index_offset: Word,
    reserved2: [Word; 29],
    /// The signal that the descriptor names. It is of the doorbell kind, and points to `doorbell`.
    pub doorbell_signal: Record<AmdSignal>,
    /// The id last rung, and until then the first id less 1. An agent may poll the slots instead.
    pub doorbell: SharedIndex,
    reserved3: [Word; 14],
    /// 0, until the agent stops the queue and stores an `hsa_status_t`.
    pub error: Word,
    reserved4: Word,
    /// The packet to blame, which the agent writes before `error`.
    pub fault: Record<FaultReport>,
}

/// The packet that stopped a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct FaultReport {
    /// Its id.
    pub id: U64,
    /// Its bytes.
    pub packet: Packet,
}

impl Queue {
    /// The parts of this queue's ring, given its slots.
    pub fn ring(&self, slots: &[Slot]) -> RingPointers {
        RingPointers {
            slots: slots.as_ptr(),
            size: slots.len().try_into().unwrap_or(0),
            write_index: &self.write_index,
            read_index: &self.read_index,
        }
    }

    /// Tells the host that the queue has stopped.
    pub fn report(&self, fault: &Fault) {
        self.fault.set(&FaultReport { id: fault.id.get().into(), packet: fault.packet });
        self.error.store(fault.status.get());
    }

    /// Why the queue has stopped, if it has.
    pub fn reported(&self) -> Option<(Status, FaultReport)> {
        let status = Status::new(self.error.load());
        (status != Status::SUCCESS).then(|| (status, self.fault.get()))
    }
}

/// The agent-dispatch function by which a host checks that packets arrive whole, once and in place.
///
/// The agent keeps a 64-bit sum for each queue, from 0, and adds the packet's [`checksum`] to it.
/// If the packet has a return address, the agent stores the new sum there.
pub const CHECKSUM_FUNCTION: u16 = 0x8000;

/// A digest of a packet and its id. Changing any one of their 64-bit words changes it.
#[inline]
pub fn checksum(id: PacketId, packet: &Packet) -> u64 {
    let words: [U64; 8] = zerocopy::transmute!(*packet);
    let mix = |digest: u64| digest.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    words.iter().fold(mix(id.get()), |digest, word| mix(digest ^ word.get()))
}
