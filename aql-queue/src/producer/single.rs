//! The protocol of one producer.

use core::cell::Cell;

use aql_core::PacketId;

use super::protocol::{Miss, Protocol, Steps, check_read_index, limit};
use super::{Producer, ReserveError};
use crate::ProducerRing;

/// One producer, and no atomic read-modify-write at all.
///
/// It is not `Sync`, so the compiler keeps a second thread out. Neither the write index nor the
/// doorbell ever covers an unpublished slot. A reservation that is committed ahead of an earlier
/// one is rung when all open reservations are closed.
#[derive(Debug)]
pub struct Single {
    /// The first id that is not reserved.
    next: Cell<PacketId>,
    /// A bound on `next`, from the read index when it was last loaded.
    limit: Cell<PacketId>,
    /// The write index.
    visible: Cell<PacketId>,
    /// How many ids after the write index are committed.
    held_back: Cell<u64>,
}

impl Single {
    pub(crate) const fn starting_at(first: PacketId) -> Self {
        Self {
            next: Cell::new(first),
            limit: Cell::new(first),
            visible: Cell::new(first),
            held_back: Cell::new(0),
        }
    }

    /// Notes a commit that is out of turn, or follows one. Gives the new write index, if it moves.
    #[cold]
    fn reorder(&self, first: PacketId, count: u32) -> Option<PacketId> {
        let (visible, committed) = (self.visible.get(), self.held_back.get() + u64::from(count));
        if visible.wrapping_add(committed) == self.next.get() {
            self.held_back.set(0);
            Some(self.next.get())
        } else if first == visible {
            Some(first.wrapping_add(count.into()))
        } else {
            self.held_back.set(committed);
            None
        }
    }
}

impl<R: ProducerRing> Producer<R, Single> {
    /// The only producer of `ring`, starting at its write index.
    ///
    /// # Safety
    ///
    /// Nothing else may submit to the ring while this producer lives, and every packet before the
    /// write index must be published.
    pub unsafe fn single(ring: R) -> Self {
        Self { protocol: Single::starting_at(ring.write_index()), ring }
    }
}

impl<R: ProducerRing> Protocol<R> for Single {}

impl<R: ProducerRing> Steps<R> for Single {
    #[inline]
    unsafe fn claim(&self, _: &R, count: u32) -> Result<PacketId, Miss> {
        let first = self.next.get();
        let end = first.wrapping_add(count.into());
        if end.is_after(self.limit.get()) {
            return Err(Miss::Limit);
        }
        self.next.set(end);
        Ok(first)
    }

    unsafe fn raise_limit(&self, ring: &R, count: u32) -> Result<(), ReserveError> {
        let (read, next) = (ring.read_index(), self.next.get());
        check_read_index(read, next)?;
        self.limit.set(limit(ring, read, next.wrapping_add(count.into()))?);
        Ok(())
    }

    #[inline]
    unsafe fn finish(&self, ring: &R, first: PacketId, count: u32) {
        let end = if first == self.visible.get() && self.held_back.get() == 0 {
            Some(first.wrapping_add(count.into()))
        } else {
            self.reorder(first, count)
        };
        if let Some(end) = end {
            self.visible.set(end);
            // SAFETY: no open reservation lies before `end`, and there is no other producer.
            unsafe { ring.announce(end) }
        }
    }
}
