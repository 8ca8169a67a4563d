//! The agent's end of the ring.

mod read_ahead;

use aql_core::{Packet, PacketId};

pub use self::read_ahead::{Burst, ReadAhead, WordByWord};
use crate::ConsumerRing;

/// Where a [`Processor`](crate::Processor) gets its packets.
///
/// [`Consumer`] is the real one. Wrap it to wait for a doorbell, to trace or to inject faults.
pub trait PacketSource {
    /// Takes the next packet, if it is published. Its slot stays in use until it is retired.
    fn fetch(&mut self) -> Option<(PacketId, Packet)>;

    /// Gives the slots of all fetched packets before `end` back to the producers.
    fn retire(&mut self, end: PacketId);
}

impl<S: PacketSource + ?Sized> PacketSource for &mut S {
    #[inline]
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        S::fetch(self)
    }

    #[inline]
    fn retire(&mut self, end: PacketId) {
        S::retire(self, end);
    }
}

/// Takes packets from a ring, in order.
///
/// It goes by the slots' headers alone, so no value of the write index can mislead it, and it never
/// waits for a producer. It may therefore see a packet before the doorbell rings, as HSA allows.
#[derive(Debug)]
pub struct Consumer<R> {
    ring: R,
    /// Our copy of the read index: a producer could overwrite the one in the ring.
    retired: PacketId,
    fetched: PacketId,
}

impl<R: ConsumerRing> Consumer<R> {
    /// Starts at the ring's read index.
    ///
    /// # Safety
    ///
    /// The ring must have no other consumer while this one lives.
    pub unsafe fn new(ring: R) -> Self {
        let start = ring.read_index();
        Self { ring, retired: start, fetched: start }
    }

    /// The ring.
    pub const fn ring(&self) -> &R {
        &self.ring
    }

    /// The id of the packet that will be fetched next.
    pub const fn next_id(&self) -> PacketId {
        self.fetched
    }

    /// Shows up to `most` packets to `each`, retires them with one store of the read index, and
    /// says how many there were.
    #[inline]
    pub fn drain(&mut self, most: usize, mut each: impl FnMut(PacketId, &Packet)) -> usize {
        let mut count = 0;
        while count < most {
            let Some((id, packet)) = self.fetch() else {
                break;
            };
            each(id, &packet);
            count += 1;
        }
        self.retire(self.fetched);
        count
    }
}

impl<R: ConsumerRing> PacketSource for Consumer<R> {
    #[inline]
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        let (id, slots) = (self.fetched, self.ring.slots());
        if id == self.retired.wrapping_add(slots.size().get().into()) {
            // The slot still holds the packet of one lap ago.
            return None;
        }
        let packet = slots.get(id).fetch()?;
        self.fetched = id.wrapping_add(1);
        Some((id, packet))
    }

    #[inline]
    fn retire(&mut self, end: PacketId) {
        let end = if end.is_after(self.fetched) { self.fetched } else { end };
        if !end.is_after(self.retired) {
            return;
        }
        let slots = self.ring.slots();
        while self.retired != end {
            slots.get(self.retired).free();
            self.retired = self.retired.wrapping_add(1);
        }
        // SAFETY: `new` made us the only consumer, and the slots before `end` are free.
        unsafe { self.ring.set_read_index(end) }
    }
}
