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

/// Implements one of the ring traits for a wrapper, by passing every call to the ring inside it.
///
/// The expression must give the same ring each time, and its type must implement the trait. So
/// dereference a `Box` or an `Arc`, as in `|queue| *queue.ring`.
///
/// ```
/// use aql_queue::{SharedRing, forward_ring};
///
/// struct Named(SharedRing, &'static str);
///
/// // SAFETY: the ring is never replaced.
/// forward_ring!(unsafe impl Ring for Named, |named| named.0);
/// // SAFETY: as for `Ring`.
/// forward_ring!(unsafe impl ProducerRing for Named, |named| named.0);
/// ```
#[macro_export]
macro_rules! forward_ring {
    (unsafe impl $([$($generics:tt)*])? $trait:ident for $type:ty, |$this:ident| $ring:expr) => {
        // SAFETY: every call goes to one ring, which makes the same promises.
        unsafe impl<$($($generics)*)?> $crate::$trait for $type {
            $crate::forward_ring!(@$trait, $trait, $this, $ring);
        }
    };
    (@Ring, $($to:tt)*) => {
        $crate::forward_ring!(@fn slots() -> $crate::Slots<'_>, $($to)*);
        $crate::forward_ring!(@fn read_index() -> $crate::__PacketId, $($to)*);
        $crate::forward_ring!(@fn write_index() -> $crate::__PacketId, $($to)*);
    };
    (@ProducerRing, $($to:tt)*) => {
        $crate::forward_ring!(@unsafe fn set_write_index(end) -> (), $($to)*);
        $crate::forward_ring!(@unsafe fn ring_doorbell(last) -> (), $($to)*);
        $crate::forward_ring!(@unsafe fn announce(end) -> (), $($to)*);
        $crate::forward_ring!(@fn fence() -> (), $($to)*);
        $crate::forward_ring!(@fn needs_fence() -> bool, $($to)*);
    };
    (@SharedWriteIndex, $($to:tt)*) => {
        $crate::forward_ring!(
            @unsafe fn compare_exchange_write_index(current, new)
                -> ::core::result::Result<(), $crate::__PacketId>,
            $($to)*
        );
    };
    (@ConsumerRing, $($to:tt)*) => {
        $crate::forward_ring!(@unsafe fn set_read_index(end) -> (), $($to)*);
    };
    // The calls name their trait, since a method call would prefer an inherent method of that name.
    (@fn $name:ident() -> $result:ty, $trait:ident, $this:ident, $ring:expr) => {
        #[inline]
        fn $name(&self) -> $result {
            let $this = self;
            $crate::$trait::$name(&$ring)
        }
    };
    (@unsafe fn $name:ident($($id:ident),*) -> $result:ty, $trait:ident, $this:ident, $ring:expr) => {
        #[inline]
        unsafe fn $name(&self, $($id: $crate::__PacketId),*) -> $result {
            let $this = self;
            let ring = &$ring;
            // SAFETY: the caller's promise is passed on.
            unsafe { $crate::$trait::$name(ring, $($id),*) }
        }
    };
}

forward_ring!(unsafe impl[R: Ring + ?Sized] Ring for &R, |ring| **ring);
forward_ring!(unsafe impl[R: ProducerRing + ?Sized] ProducerRing for &R, |ring| **ring);
forward_ring!(unsafe impl[R: SharedWriteIndex + ?Sized] SharedWriteIndex for &R, |ring| **ring);
forward_ring!(unsafe impl[R: ConsumerRing + ?Sized] ConsumerRing for &R, |ring| **ring);

/// The id before `end`: a doorbell takes the last packet's id, not the write index.
#[inline]
pub(crate) fn last_before(end: PacketId) -> PacketId {
    PacketId::new(end.get().wrapping_sub(1))
}
