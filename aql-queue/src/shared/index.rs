//! A 64-bit index that another bus master reads or writes.

use core::sync::atomic::Ordering::{Acquire, Release};

use aql_core::PacketId;

use crate::sync::bus;

/// A little-endian read or write index in shared memory.
///
/// A chip without 64-bit atomics accesses it in halves. Since an index only grows, that can make
/// it seem behind for a moment when it crosses a multiple of 2^32, but never ahead.
#[derive(Debug, Default)]
#[repr(C, align(8))]
pub struct SharedIndex {
    #[cfg(target_has_atomic = "64")]
    whole: bus::AtomicU64,
    #[cfg(not(target_has_atomic = "64"))]
    halves: Halves,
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
        use core::sync::atomic::Ordering::Relaxed;
        let (current, new) = (current.get().to_le(), new.get().to_le());
        let exchange = self.whole.compare_exchange(current, new, Relaxed, Relaxed);
        exchange
            .map(drop)
            .map_err(|seen| PacketId::new(u64::from_le(seen)))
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

#[cfg(any(test, not(target_has_atomic = "64")))]
#[derive(Debug, Default)]
#[repr(C)]
struct Halves {
    low: bus::AtomicU32,
    high: bus::AtomicU32,
}

#[cfg(any(test, not(target_has_atomic = "64")))]
impl Halves {
    #[inline]
    fn load(&self) -> u64 {
        // Pairs with the release of the high half: the low half is then at least as new.
        let high = self.high.load(Acquire);
        // Pairs with the release of the low half.
        let low = self.low.load(Acquire);
        // Pairs with the release of the high half, for the case that it is the one returned.
        let again = self.high.load(Acquire);
        // If the high half moved, the index has passed that boundary. Saying so needs no retry.
        let low = if high == again { u32::from_le(low) } else { 0 };
        u64::from(u32::from_le(again)) << 32 | u64::from(low)
    }

    #[inline]
    fn store(&self, index: u64) {
        // The low half goes first: the other order would jump 2^32 ahead on a carry.
        // Pairs with the acquire of the low half.
        self.low.store((index as u32).to_le(), Release);
        // Pairs with the acquires of the high half.
        self.high.store(((index >> 32) as u32).to_le(), Release);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::Halves;

    #[test]
    fn halves_hold_all_64_bits() {
        let halves = Halves::default();
        for index in [
            1,
            0xFFFF_FFFF,
            0x1_0000_0000,
            0x1234_5678_9ABC_DEF0,
            u64::MAX,
        ] {
            halves.store(index);
            assert_eq!(halves.load(), index);
        }
    }
}
