//! Letting an idle consumer sleep.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::chip::AtomicU32;

const AWAKE: u32 = 0;
const ASLEEP: u32 = 1;
const NOTIFIED: u32 = 2;

/// Lets one consumer sleep without missing work that arrives between its last look and its sleep.
///
/// It latches the fact of a notification, not the doorbell's value, so a first ring with id 0 and a
/// repeated id wake the consumer like any other. Both sides must be on the same chip.
///
/// ```
/// use std::thread;
///
/// let wakeup = aql_queue::Wakeup::new();
/// let consumer = thread::current();
/// thread::scope(|scope| {
///     // A producer's doorbell, and whoever stores to a signal that a barrier may wait for:
///     scope.spawn(|| wakeup.notify(|| consumer.unpark()));
///     // The consumer, after a poll that found nothing to do:
///     wakeup.sleep(thread::park);
/// });
/// ```
#[derive(Debug, Default)]
pub struct Wakeup {
    state: AtomicU32,
}

impl Wakeup {
    const_fn! {
        /// With no notification pending.
        pub const fn new() -> Self {
            Self { state: AtomicU32::new(AWAKE) }
        }
    }

    /// Announces new work, and calls `wake` if the consumer is asleep or about to be.
    #[inline]
    pub fn notify(&self, wake: impl FnOnce()) {
        // Pairs with the acquire in `sleep`.
        if self.state.swap(NOTIFIED, Release) == ASLEEP {
            wake();
        }
    }

    /// Returns once there has been a notification since the last return. The consumer then sees
    /// everything that was written before it.
    ///
    /// `block` may return early, but it must return if `wake` was called just before it.
    /// `thread::park` with `unpark`, and `wfe` with `sev`, are such pairs. A bare `wfi` is
    /// not: mask interrupts, `wfi` only if `wake` has not set a flag of yours, and unmask them.
    pub fn sleep(&self, mut block: impl FnMut()) {
        if self.state.compare_exchange(AWAKE, ASLEEP, Relaxed, Relaxed).is_ok() {
            while self.state.load(Relaxed) == ASLEEP {
                block();
            }
        }
        // Pairs with the release in `notify`.
        self.state.swap(AWAKE, Acquire);
    }
}
