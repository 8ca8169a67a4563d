//! Ordered publication, by passing a baton.
//!
//! Only the holder of the baton stores the write index and rings. The baton rests on the first
//! slot of the oldest open reservation. A commit that finds it there rings for itself and for the
//! finished reservations behind it, and puts it down after them. Any other commit leaves its length
//! on its first slot and returns.
//!
//! At each boundary between reservations, the owner and the holder both try to change one mark from
//! empty. Exactly one succeeds, and the other takes over, so no commit is lost.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aql_core::{PacketId, QueueSize};

use super::protocol::{Miss, Protocol, Steps, check_read_index, limit};
use super::{Producer, ReserveError};
use crate::ProducerRing;
use crate::sync::Padded;
use crate::sync::chip::{AtomicU32, AtomicU64};

const EMPTY: u32 = 0;
/// No length can equal this, since a ring has at most 2^31 slots.
const BATON: u32 = u32::MAX;

/// The word that the [`Ordered`] protocol keeps for each slot.
///
/// Headers cannot serve instead: the agent may reset one before it moves the read index.
#[derive(Debug, Default)]
pub struct Mark(AtomicU32);

impl Mark {
    const_fn! {
        /// An unused mark.
        pub const fn new() -> Self {
            Self(AtomicU32::new(EMPTY))
        }
    }
}

/// [`Producer::ordered`] needs a mark for each slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a ring of {} slots needs as many marks, but got {marks}", size.get())]
#[non_exhaustive]
pub struct TooFewMarks {
    /// The number of marks given.
    pub marks: usize,
    /// The number of slots.
    pub size: QueueSize,
}

/// Many producers, all of them using one [`Producer`]. This is the protocol to prefer.
///
/// Neither the write index nor the doorbell ever covers an unpublished slot or moves backward, and
/// a commit never waits for another producer. In return, a commit can return before it is rung:
/// whoever closes the reservations ahead of it rings for it. `M` holds the [`Mark`]s.
#[derive(Debug)]
pub struct Ordered<M> {
    claims: Padded<Claims>,
    /// The end of the committed prefix. It follows the write index, and is private.
    visible: Padded<AtomicU64>,
    marks: M,
}

#[derive(Debug)]
struct Claims {
    /// The first id that is not reserved.
    next: AtomicU64,
    /// A bound on `next`, from indices that were loaded earlier.
    limit: AtomicU64,
}

impl<M> Ordered<M> {
    const_fn! {
        const fn starting_at(first: PacketId, marks: M) -> Self {
            let first = first.get();
            let claims = Claims { next: AtomicU64::new(first), limit: AtomicU64::new(first) };
            Self { claims: Padded(claims), visible: Padded(AtomicU64::new(first)), marks }
        }
    }
}

impl<const N: usize> Ordered<[Mark; N]> {
    const_fn! {
        /// For a ring of `N` slots.
        pub(crate) const fn inline(first: PacketId) -> Self {
            let mut marks: [Mark; N] = array_of!(Mark::new(); N);
            let baton = first.get() as usize & N.wrapping_sub(1);
            if let Some((_, [mark, ..])) = marks.split_at_mut_checked(baton) {
                *mark = Mark(AtomicU32::new(BATON));
            }
            Self::starting_at(first, marks)
        }
    }
}

impl<R: ProducerRing, M: AsRef<[Mark]>> Producer<R, Ordered<M>> {
    /// The only producer of `ring`, starting at its write index. Threads share it by reference.
    ///
    /// `marks` is an array, a `Vec` or a slice with at least one [`Mark`] for each slot.
    ///
    /// # Safety
    ///
    /// Nothing else may submit to the ring while this producer lives, and every packet before the
    /// write index must be published. `marks` must always give the same slice, which no other
    /// producer may use.
    pub unsafe fn ordered(ring: R, marks: M) -> Result<Self, TooFewMarks> {
        let (size, first) = (ring.slots().size(), ring.write_index());
        let all = marks.as_ref();
        if all.len() < size.get() as usize {
            return Err(TooFewMarks { marks: all.len(), size });
        }
        let baton = size.slot(first).as_usize();
        for (slot, mark) in all.iter().enumerate() {
            mark.0.store(if slot == baton { BATON } else { EMPTY }, Relaxed);
        }
        Ok(Self { ring, protocol: Ordered::starting_at(first, marks) })
    }
}

impl<R: ProducerRing, M: AsRef<[Mark]>> Protocol<R> for Ordered<M> {}

impl<R: ProducerRing, M: AsRef<[Mark]>> Steps<R> for Ordered<M> {
    #[inline]
    unsafe fn claim(&self, _: &R, count: u32) -> Result<PacketId, Miss> {
        let claims = &self.claims.0;
        let first = PacketId::new(claims.next.load(Relaxed));
        let end = first.wrapping_add(count.into());
        // Pairs with the release in `raise_limit`, and passes on what its loads ordered.
        if end.is_after(PacketId::new(claims.limit.load(Acquire))) {
            return Err(Miss::Limit);
        }
        let exchange = claims.next.compare_exchange(first.get(), end.get(), Relaxed, Relaxed);
        exchange.map(|_| first).map_err(|_| Miss::Race)
    }

    unsafe fn raise_limit(&self, ring: &R, count: u32) -> Result<(), ReserveError> {
        let claims = &self.claims.0;
        let (read, next) = (ring.read_index(), PacketId::new(claims.next.load(Relaxed)));
        check_read_index(read, next)?;
        // Pairs with the release in `finish`: a mark is emptied before its next lap uses it.
        let visible = PacketId::new(self.visible.0.load(Acquire));
        // An eager agent can retire a slot whose mark is still in use.
        let oldest = if read.is_after(visible) { visible } else { read };
        let fresh = limit(ring, oldest, next.wrapping_add(count.into()))?;
        // Pairs with the acquire in `claim`. A stale store only makes the bound too small.
        claims.limit.store(fresh.get(), Release);
        Ok(())
    }

    #[inline(always)]
    unsafe fn finish(&self, ring: &R, first: PacketId, count: u32) {
        let (marks, size) = (self.marks.as_ref(), ring.slots().size());
        // SAFETY: a slot index is below the size, and both constructors ensure that many marks.
        let mark = |id| unsafe { &marks.get_unchecked(size.slot(id).as_usize()).0 };

        // Pairs with the release of the baton: the last holder's ring comes before ours.
        if mark(first).load(Acquire) != BATON {
            // The release pairs with the holder's acquires of a length: our packets come before the
            // ring that covers them. The acquire pairs with the release of the baton.
            if mark(first).compare_exchange(EMPTY, count, Release, Acquire).is_ok() {
                return;
            }
        }

        let (mut end, mut length) = (first, count);
        loop {
            while length != EMPTY {
                mark(end).store(EMPTY, Relaxed);
                end = end.wrapping_add(length.into());
                // Pairs with the release of a length.
                length = mark(end).load(Acquire);
            }
            // Pairs with the acquire in `raise_limit`.
            self.visible.0.store(end.get(), Release);
            // SAFETY: all before `end` is published, and the baton makes us the only caller.
            unsafe { ring.announce(end) };
            // The release pairs with the next holder's acquires of the baton. The acquire pairs
            // with the release of a length.
            match mark(end).compare_exchange(EMPTY, BATON, Release, Acquire) {
                Ok(_) => return,
                Err(left) => length = left,
            }
        }
    }
}
