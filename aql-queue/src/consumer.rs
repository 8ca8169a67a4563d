//! The agent's end of the ring.

mod bus;
mod read_ahead;
mod source;

use core::ops::Range;
use core::task::Poll;

use aql_core::{Packet, PacketId, Status};

pub use self::bus::{Bus, BusConsumer, RingAddresses};
pub use self::read_ahead::{Burst, ReadAhead, WordByWord};
pub use self::source::PacketSource;
use crate::ConsumerRing;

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

    fn poll_write_back(&mut self, id: PacketId, packet: &Packet) -> Result<Poll<()>, Status> {
        check_within(id, self.retired..self.fetched)?;
        // The release of the completion signal orders this before the host's look at it.
        self.ring.slots().get(id).write_body(packet);
        Ok(Poll::Ready(()))
    }

    fn seek(&mut self, next: PacketId) -> Result<(), Status> {
        // Fetching again, rather than trusting `next`, keeps unpublished slots from being retired.
        while next.is_after(self.fetched) && self.fetch().is_some() {}
        if self.fetched == next { Ok(()) } else { Err(Status::INVALID_INDEX) }
    }
}

/// Checks that `id` is one of `ids`, which may wrap at 2^64.
fn check_within(id: PacketId, ids: Range<PacketId>) -> Result<(), Status> {
    let offset = |id: PacketId| id.get().wrapping_sub(ids.start.get());
    if offset(id) < offset(ids.end) { Ok(()) } else { Err(Status::INVALID_INDEX) }
}
