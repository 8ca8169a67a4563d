//! A ring with no protocol on it.

use aql_core::{Packet, PacketId};

use crate::ProducerRing;

/// Slots, indices and doorbell as they are, for conformance tests and for slots that a kernel
/// publishes. Nothing is checked.
///
/// A [`Producer`](crate::Producer) keeps private counters that raw writes would put out of step, so
/// [`Producer::into_raw`](crate::Producer::into_raw) gives one up for the other.
#[derive(Debug)]
pub struct RawView<R> {
    ring: R,
}

impl<R: ProducerRing> RawView<R> {
    /// Views `ring`.
    pub const fn new(ring: R) -> Self {
        Self { ring }
    }

    /// The ring, for its slots, its indices and its doorbell.
    pub const fn ring(&self) -> &R {
        &self.ring
    }

    /// Gives the ring back.
    pub fn into_ring(self) -> R {
        self.ring
    }

    /// Writes bytes 4 to 63 of `packet` to the slot of `id`.
    ///
    /// # Safety
    ///
    /// The caller must own `id`, and its slot must be retired and not yet published.
    pub unsafe fn write_body(&self, id: PacketId, packet: &Packet) {
        self.ring.slots().get(id).write_body(packet);
        self.ring.fence();
    }

    /// Writes the first 32 bits of `packet` to the slot of `id`. The agent may run it at once.
    ///
    /// # Safety
    ///
    /// As for [`write_body`](Self::write_body). The slot's body and this header must make a packet
    /// that is fit for [`Reservation::push`](crate::Reservation::push).
    pub unsafe fn publish(&self, id: PacketId, packet: &Packet) {
        self.ring.slots().get(id).publish(packet);
        self.ring.fence();
    }
}
