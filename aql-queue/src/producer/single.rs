//! The protocol of one producer.

use core::cell::Cell;

use aql_core::PacketId;

use super::protocol::{Protocol, Steps, announce, check_read_index, limit};
use super::{Producer, ReserveError};
use crate::ProducerRing;
use crate::ring::is_after;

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
    /// The number of open reservations.
    open: Cell<u32>,
}

impl Single {
    pub(crate) const fn starting_at(first: PacketId) -> Self {
        Self {
            next: Cell::new(first),
            limit: Cell::new(first),
            visible: Cell::new(first),
            open: Cell::new(0),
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
        Self {
            protocol: Single::starting_at(ring.write_index()),
            ring,
        }
    }
}

impl<R: ProducerRing> Protocol<R> for Single {}

impl<R: ProducerRing> Steps<R> for Single {
    #[inline]
    unsafe fn claim(&self, ring: &R, count: u32) -> Result<PacketId, ReserveError> {
        let first = self.next.get();
        let end = first.wrapping_add(count.into());
        if is_after(end, self.limit.get()) {
            let read = ring.read_index();
            check_read_index(read, first)?;
            self.limit.set(limit(ring, read));
            if is_after(end, self.limit.get()) {
                return Err(ReserveError::Full);
            }
        }
        self.next.set(end);
        self.open.set(self.open.get().wrapping_add(1));
        Ok(first)
    }

    #[inline]
    unsafe fn finish(&self, ring: &R, first: PacketId, count: u32) {
        self.open.set(self.open.get().wrapping_sub(1));
        let end = if self.open.get() == 0 {
            self.next.get()
        } else if first == self.visible.get() {
            first.wrapping_add(count.into())
        } else {
            return;
        };
        self.visible.set(end);
        // SAFETY: no open reservation lies before `end`, and there is no other producer.
        unsafe { announce(ring, end) }
    }
}
