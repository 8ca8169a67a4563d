//! Counting things of which the kernel driver gives a process only so many.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Debug)]
pub(super) struct Limit {
    pub(super) most: u32,
    taken: AtomicU32,
}

/// Counts against its limit until it is dropped.
#[derive(Debug)]
pub(super) struct Permit(&'static Limit);

impl Limit {
    pub(super) const fn new(most: u32) -> Self {
        Self { most, taken: AtomicU32::new(0) }
    }

    pub(super) fn take(&'static self) -> Option<Permit> {
        let one_more = |taken| (taken < self.most).then(|| taken + 1);
        self.taken.try_update(Relaxed, Relaxed, one_more).ok().map(|_| Permit(self))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.taken.fetch_sub(1, Relaxed);
    }
}
