//! What the GPUs of one mock system share.

use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant};

use aql_queue::Wakeup;
use parking_lot::RwLock;

use super::allocation::GpuIndex;
use super::races::RaceDetector;
use super::space::{AddressSpace, SharedTable};
use crate::driver::System;

pub(super) struct MockSystem {
    pub(super) id: System,
    pub(super) races: RaceDetector,
    table: SharedTable,
    /// One for each GPU.
    sleepers: RwLock<Vec<Arc<Sleeper>>>,
    epoch: Instant,
}

/// The thread of one GPU, which sleeps while that has nothing to do.
#[derive(Default)]
pub(super) struct Sleeper {
    pub(super) wakeup: Wakeup,
    pub(super) thread: OnceLock<Thread>,
}

impl Sleeper {
    pub(super) fn wake(&self) {
        self.wakeup.notify(|| self.thread.get().into_iter().for_each(Thread::unpark));
    }
}

impl MockSystem {
    pub(super) fn new() -> Self {
        Self {
            id: System::detecting_races(),
            races: RaceDetector::default(),
            table: SharedTable::default(),
            sleepers: RwLock::default(),
            epoch: Instant::now(),
        }
    }

    pub(super) fn add_gpu(&self) -> (AddressSpace, Arc<Sleeper>) {
        let mut sleepers = self.sleepers.write();
        let space = AddressSpace::new(self.table.clone(), GpuIndex(sleepers.len() as u32));
        (space, Arc::clone(sleepers.push_mut(Arc::default())))
    }

    /// Any GPU may be waiting for a signal that has changed.
    pub(super) fn wake_all(&self) {
        self.sleepers.read().iter().for_each(|sleeper| sleeper.wake());
    }

    /// The system clock, which is never 0.
    pub(super) fn now(&self) -> Duration {
        self.epoch.elapsed() + Duration::from_secs(1)
    }
}
