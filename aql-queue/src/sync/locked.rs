//! A 64-bit counter for the cores and interrupt handlers of a 32-bit chip.

use core::cell::Cell;
use core::sync::atomic::Ordering;

use critical_section::Mutex;

/// The part of an `AtomicU64` that the crate uses. A critical section acquires as it begins and
/// releases as it ends, which is as strong as any ordering that the crate asks for.
#[derive(Debug)]
pub(crate) struct AtomicU64(Mutex<Cell<u64>>);

impl AtomicU64 {
    pub(crate) const fn new(value: u64) -> Self {
        Self(Mutex::new(Cell::new(value)))
    }

    #[inline]
    pub(crate) fn load(&self, _: Ordering) -> u64 {
        critical_section::with(|section| self.0.borrow(section).get())
    }

    #[inline]
    pub(crate) fn store(&self, value: u64, _: Ordering) {
        critical_section::with(|section| self.0.borrow(section).set(value));
    }

    #[inline]
    pub(crate) fn compare_exchange(
        &self,
        current: u64,
        new: u64,
        _: Ordering,
        _: Ordering,
    ) -> Result<u64, u64> {
        critical_section::with(|section| {
            let cell = self.0.borrow(section);
            if cell.get() == current { Ok(cell.replace(new)) } else { Err(cell.get()) }
        })
    }
}
