//! The protocol of the HSA specification.

use core::sync::atomic::Ordering::{Acquire, Release};

use aql_core::PacketId;

use super::protocol::{Miss, Protocol, Steps, check_read_index, limit};
use super::{Producer, ReserveError};
use crate::SharedWriteIndex;
use crate::ring::last_before;
use crate::sync::chip::AtomicU64;

/// Producers claim slots on the shared write index, as HSA specifies, so foreign ones can join in.
///
/// The write index covers slots that are still being written, and doorbells arrive in any order.
/// AMD reports that on Intel hosts a GPU can then fetch a new header with an old body. Use
/// [`Ordered`](crate::Ordered) unless other code submits to the same queue.
#[derive(Debug)]
pub struct Standard {
    /// A bound on the write index, from a read index that was loaded earlier.
    limit: AtomicU64,
}

impl Standard {
    const_fn! {
        pub(crate) const fn starting_at(read_index: PacketId) -> Self {
            Self { limit: AtomicU64::new(read_index.get()) }
        }
    }
}

impl<R: SharedWriteIndex> Producer<R, Standard> {
    /// One of any number of producers of `ring`.
    ///
    /// # Safety
    ///
    /// Every other producer of the ring must claim its slots on the write index too.
    pub unsafe fn standard(ring: R) -> Self {
        Self { protocol: Standard::starting_at(ring.read_index()), ring }
    }
}

impl<R: SharedWriteIndex> Protocol<R> for Standard {}

impl<R: SharedWriteIndex> Steps<R> for Standard {
    #[inline]
    unsafe fn claim(&self, ring: &R, count: u32) -> Result<PacketId, Miss> {
        let first = ring.write_index();
        let end = first.wrapping_add(count.into());
        // Pairs with the release in `raise_limit`, and passes on what its read index ordered.
        if end.is_after(PacketId::new(self.limit.load(Acquire))) {
            return Err(Miss::Limit);
        }
        // SAFETY: `end` is after `first`.
        let exchange = unsafe { ring.compare_exchange_write_index(first, end) };
        exchange.map(|()| first).map_err(|_| Miss::Race)
    }

    unsafe fn raise_limit(&self, ring: &R, count: u32) -> Result<(), ReserveError> {
        // In the other order, the agent could pass the write index that we had loaded.
        let (read, next) = (ring.read_index(), ring.write_index());
        check_read_index(read, next)?;
        let fresh = limit(ring, read, next.wrapping_add(count.into()))?;
        // Pairs with the acquire in `claim`. A stale store only makes the bound too small.
        self.limit.store(fresh.get(), Release);
        Ok(())
    }

    #[inline]
    unsafe fn finish(&self, ring: &R, first: PacketId, count: u32) {
        // SAFETY: the claim moved the write index past these ids.
        unsafe { ring.ring_doorbell(last_before(first.wrapping_add(count.into()))) }
    }
}
