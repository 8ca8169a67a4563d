//! A little-endian 64-bit index that only grows, on a chip whose widest atomic has 32 bits.

use core::sync::atomic::Ordering::{Acquire, Release};

use crate::sync::bus;

#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Halves {
    low: bus::AtomicU32,
    high: bus::AtomicU32,
}

impl Halves {
    #[inline]
    pub(crate) fn load(&self) -> u64 {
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
    pub(crate) fn store(&self, index: u64) {
        // The low half goes first: the other order would jump 2^32 ahead on a carry.
        // Pairs with the acquire of the low half.
        self.low.store((index as u32).to_le(), Release);
        // Pairs with the acquires of the high half.
        self.high.store(((index >> 32) as u32).to_le(), Release);
    }
}
