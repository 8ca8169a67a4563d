//! A 64-bit index that another bus master reads or writes.

#[cfg(target_has_atomic = "64")]
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aql_core::PacketId;

/// A little-endian read or write index in shared memory.
///
/// A chip without 64-bit atomics accesses it in halves. Since an index only grows, that can make
/// it seem behind for a moment when it crosses a multiple of 2^32, but never ahead.
#[derive(Debug, Default)]
#[repr(C, align(8))]
pub struct SharedIndex {
    #[cfg(target_has_atomic = "64")]
    whole: crate::sync::bus::AtomicU64,
    #[cfg(not(target_has_atomic = "64"))]
    halves: super::halves::Halves,
}

#[cfg(target_has_atomic = "64")]
impl SharedIndex {
    /// Loads the index with acquire order.
    #[inline]
    pub fn load(&self) -> PacketId {
        // Pairs with the release in `store`.
        PacketId::new(u64::from_le(self.whole.load(Acquire)))
    }

    /// Stores the index with release order.
    #[inline]
    pub fn store(&self, id: PacketId) {
        // Pairs with the acquire in `load`.
        self.whole.store(id.get().to_le(), Release);
    }

    #[inline]
    pub(super) fn compare_exchange(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId> {
        let (current, new) = (current.get().to_le(), new.get().to_le());
        let exchange = self.whole.compare_exchange(current, new, Relaxed, Relaxed);
        exchange.map(drop).map_err(|seen| PacketId::new(u64::from_le(seen)))
    }
}

#[cfg(not(target_has_atomic = "64"))]
impl SharedIndex {
    /// Loads the index with acquire order.
    #[inline]
    pub fn load(&self) -> PacketId {
        PacketId::new(self.halves.load())
    }

    /// Stores the index with release order.
    #[inline]
    pub fn store(&self, id: PacketId) {
        self.halves.store(id.get());
    }
}
