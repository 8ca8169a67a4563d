//! What a platform provides: one narrow trait for each role.

use aql_core::PacketId;

use crate::Slots;

/// A ring's slots and its two indices, as either side reads them.
///
/// # Safety
///
/// Producers and consumers decide from these answers which slots they own, and an agent follows
/// the addresses in those slots. An implementation must:
///
/// - give the same slots on every call, also after `self` has moved;
/// - never give a read index that is ahead of the one last stored, and load it with acquire order.
///
/// A method of this trait or of its subtraits that unwinds may stall the ring for good.
pub unsafe trait Ring {
    /// The slots.
    fn slots(&self) -> Slots<'_>;

    /// The oldest packet whose slot is not yet retired. It says nothing about completion, and it
    /// may be ahead of the write index.
    fn read_index(&self) -> PacketId;

    /// The id after the last one that producers have announced.
    fn write_index(&self) -> PacketId;
}

/// The producer's side of a ring.
///
/// # Safety
///
/// An agent that sees the effect of `set_write_index` or `ring_doorbell` must also see every write
/// that happened before the call. A later release store must not overtake either of them.
/// `needs_fence` may be false only if release order keeps a header behind its body.
pub unsafe trait ProducerRing: Ring {
    /// Stores the write index.
    ///
    /// # Safety
    ///
    /// The caller must be the only one that changes the write index now, and must not lower it.
    unsafe fn set_write_index(&self, end: PacketId);

    /// Tells the agent that packets up to and including `last` are ready.
    ///
    /// # Safety
    ///
    /// `last` must be below the write index.
    unsafe fn ring_doorbell(&self, last: PacketId);

    /// Stores the write index, and rings for the packet before it. Behind a trait object this is
    /// one call instead of two.
    ///
    /// # Safety
    ///
    /// As for [`set_write_index`](Self::set_write_index), and `end` must raise the index.
    #[inline]
    unsafe fn announce(&self, end: PacketId) {
        // SAFETY: the caller alone raises the write index, and the id rung is below it.
        unsafe {
            self.set_write_index(end);
            self.ring_doorbell(last_before(end));
        }
    }

    /// Drains this core's write-combining buffers, if the slots are in memory that has them.
    /// It is called between bodies and headers, and again after the headers.
    fn fence(&self);

    /// Whether [`fence`](Self::fence) does anything. If not, a batch is written in one pass.
    #[inline]
    fn needs_fence(&self) -> bool {
        true
    }
}

/// A write index that foreign producers update too.
///
/// # Safety
///
/// The exchange must be atomic towards every producer of the ring, on this chip or not.
pub unsafe trait SharedWriteIndex: ProducerRing {
    /// Stores `new` if the write index is `current`, and otherwise gives the value seen.
    ///
    /// # Safety
    ///
    /// `new` must not be below `current`. On success the caller owns the ids between them.
    unsafe fn compare_exchange_write_index(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId>;
}

/// The consumer's side of a ring.
///
/// # Safety
///
/// The read index must be stored with release order.
pub unsafe trait ConsumerRing: Ring {
    /// Stores the read index.
    ///
    /// # Safety
    ///
    /// The caller must be the ring's only consumer, and must have freed every slot before `end`.
    unsafe fn set_read_index(&self, end: PacketId);
}

/// How a [`SharedRing`](crate::SharedRing) wakes its agent.
///
/// # Safety
///
/// `ring` has the duties of [`ProducerRing::ring_doorbell`].
pub unsafe trait Doorbell {
    /// Tells the agent that packets up to and including `last` are ready.
    ///
    /// # Safety
    ///
    /// `last` must be below the write index.
    unsafe fn ring(&self, last: PacketId);
}

/// The doorbell of a ring whose agent polls, and of the consumer's view of any ring.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoDoorbell;

// SAFETY: it has no effect that could be seen early.
unsafe impl Doorbell for NoDoorbell {
    #[inline]
    unsafe fn ring(&self, _: PacketId) {}
}

// SAFETY: every call goes to `R`, which makes the same promises.
unsafe impl<R: Ring + ?Sized> Ring for &R {
    #[inline]
    fn slots(&self) -> Slots<'_> {
        R::slots(self)
    }

    #[inline]
    fn read_index(&self) -> PacketId {
        R::read_index(self)
    }

    #[inline]
    fn write_index(&self) -> PacketId {
        R::write_index(self)
    }
}

// SAFETY: every call goes to `R`, which makes the same promises.
unsafe impl<R: ProducerRing + ?Sized> ProducerRing for &R {
    #[inline]
    unsafe fn set_write_index(&self, end: PacketId) {
        // SAFETY: the caller's promise is passed on.
        unsafe { R::set_write_index(self, end) }
    }

    #[inline]
    unsafe fn ring_doorbell(&self, last: PacketId) {
        // SAFETY: the caller's promise is passed on.
        unsafe { R::ring_doorbell(self, last) }
    }

    #[inline]
    unsafe fn announce(&self, end: PacketId) {
        // SAFETY: the caller's promise is passed on.
        unsafe { R::announce(self, end) }
    }

    #[inline]
    fn fence(&self) {
        R::fence(self);
    }

    #[inline]
    fn needs_fence(&self) -> bool {
        R::needs_fence(self)
    }
}

// SAFETY: every call goes to `R`, which makes the same promises.
unsafe impl<R: SharedWriteIndex + ?Sized> SharedWriteIndex for &R {
    #[inline]
    unsafe fn compare_exchange_write_index(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId> {
        // SAFETY: the caller's promise is passed on.
        unsafe { R::compare_exchange_write_index(self, current, new) }
    }
}

// SAFETY: every call goes to `R`, which makes the same promises.
unsafe impl<R: ConsumerRing + ?Sized> ConsumerRing for &R {
    #[inline]
    unsafe fn set_read_index(&self, end: PacketId) {
        // SAFETY: the caller's promise is passed on.
        unsafe { R::set_read_index(self, end) }
    }
}

/// Whether `a` comes after `b`. Ids are compared by distance, so they may wrap.
#[inline]
pub(crate) fn is_after(a: PacketId, b: PacketId) -> bool {
    a.get().wrapping_sub(b.get()).cast_signed() > 0
}

/// The id before `end`: a doorbell takes the last packet's id, not the write index.
#[inline]
pub(crate) fn last_before(end: PacketId) -> PacketId {
    PacketId::new(end.get().wrapping_sub(1))
}
