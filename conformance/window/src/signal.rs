//! Signals in AMD's layout. They raise no interrupt: the host polls.

#[cfg(target_has_atomic = "64")]
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use zerocopy::little_endian::I64;

use crate::Record;

/// An `amd_signal_t`. A signal's handle is the address of one.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Signal {
    /// 1, the user kind.
    pub kind: Record<I64>,
    #[cfg(target_has_atomic = "64")]
    value: core::sync::atomic::AtomicI64,
    #[cfg(not(target_has_atomic = "64"))]
    halves: Halves,
    /// The mailbox and the timestamps, which are all 0.
    pub rest: Record<[u8; 48]>,
}

#[cfg(target_has_atomic = "64")]
impl Signal {
    /// Loads the value with acquire order.
    #[inline]
    pub fn load(&self) -> i64 {
        i64::from_le(self.value.load(Acquire))
    }

    /// Adds to the value atomically. It acquires and releases.
    #[inline]
    pub fn add(&self, amount: i64) {
        if cfg!(target_endian = "little") {
            self.value.fetch_add(amount, AcqRel);
        } else {
            self.value
                .update(AcqRel, Acquire, |old| i64::from_le(old).wrapping_add(amount).to_le());
        }
    }

    /// Stores the value with release order.
    #[inline]
    pub fn store(&self, value: i64) {
        self.value.store(value.to_le(), Release);
    }

    /// Stores `new` if the value is `current`, and gives the value seen. It acquires and releases.
    #[inline]
    pub fn compare_exchange(&self, current: i64, new: i64) -> i64 {
        let (Ok(seen) | Err(seen)) =
            self.value.compare_exchange(current.to_le(), new.to_le(), AcqRel, Acquire);
        i64::from_le(seen)
    }
}

#[cfg(not(target_has_atomic = "64"))]
impl Signal {
    /// Loads the value with acquire order.
    #[inline]
    pub fn load(&self) -> i64 {
        self.halves.load()
    }

    /// Adds to the value. It acquires and releases.
    ///
    /// No update is lost, whoever else adds. But while a carry passes from one half to the other,
    /// a reader can see a value that is off by 2^32.
    #[inline]
    pub fn add(&self, amount: i64) {
        self.halves.add(amount);
    }
}

#[cfg(any(test, not(target_has_atomic = "64")))]
use halves::Halves;

#[cfg(any(test, not(target_has_atomic = "64")))]
mod halves {
    use core::sync::atomic::AtomicU32;
    use core::sync::atomic::Ordering::{AcqRel, Acquire};

    #[derive(Debug, Default)]
    #[repr(C)]
    pub(super) struct Halves {
        low: AtomicU32,
        high: AtomicU32,
    }

    impl Halves {
        #[inline]
        pub(super) fn load(&self) -> i64 {
            loop {
                let high = self.high.load(Acquire);
                let low = self.low.load(Acquire);
                if self.high.load(Acquire) == high {
                    let [high, low] = [high, low].map(|half| i64::from(u32::from_le(half)));
                    return high << 32 | low;
                }
            }
        }

        #[inline]
        pub(super) fn add(&self, amount: i64) {
            let carries = |half: &AtomicU32, amount: u32| {
                let sum = |old| u32::from_le(old).overflowing_add(amount);
                sum(half.update(AcqRel, Acquire, |old| sum(old).0.to_le())).1
            };
            let carry = carries(&self.low, amount as u32);
            let high = ((amount >> 32) as u32).wrapping_add(carry.into());
            if high != 0 {
                carries(&self.high, high);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Halves;

    #[test]
    fn halves_add_as_one_number() {
        let halves = Halves::default();
        let mut sum = 0i64;
        for amount in [5, -1, -5, 1, 1 << 32, -1, 1, i64::MAX, -(7 << 40) - 3] {
            halves.add(amount);
            sum = sum.wrapping_add(amount);
            assert_eq!(halves.load(), sum);
        }
    }
}
