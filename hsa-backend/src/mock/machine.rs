//! What all the parts of one mock GPU share.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use aql_core::SignalHandle;
use parking_lot::Mutex;

use super::cache::Caches;
use super::config::{Config, Quirks};
use super::mistake::Mistakes;
use super::space::AddressSpace;
use super::system::{MockSystem, Sleeper};
use crate::AgentInfo;

pub(super) struct Machine {
    pub(super) info: AgentInfo,
    pub(super) config: Config,
    pub(super) system: Arc<MockSystem>,
    pub(super) space: AddressSpace,
    /// The device memory that is allocated.
    pub(super) device_bytes: AtomicU64,
    pub(super) caches: Mutex<Caches>,
    pub(super) dispatches: Mutex<DispatchLog>,
    pub(super) mistakes: Mistakes,
    /// How many queues have a doorbell that is rung by a plain store, which wakes nobody.
    pub(super) direct_queues: AtomicUsize,
    /// Set when a kernel finishes a workgroup, which the processor does not count as progress.
    pub(super) has_worked: AtomicBool,
    pub(super) sleeper: Arc<Sleeper>,
    random: Mutex<fastrand::Rng>,
}

impl Machine {
    pub(super) fn new(config: Config, system: Arc<MockSystem>) -> Self {
        let (space, sleeper) = system.add_gpu();
        Self {
            random: fastrand::Rng::with_seed(config.seed).into(),
            info: AgentInfo { node: space.gpu.0, ..config.info() },
            config,
            system,
            space,
            device_bytes: AtomicU64::new(0),
            caches: Mutex::default(),
            dispatches: Mutex::default(),
            mistakes: Mistakes::default(),
            direct_queues: AtomicUsize::new(0),
            has_worked: AtomicBool::new(false),
            sleeper,
        }
    }

    /// Tells the engine that a doorbell has rung.
    pub(super) fn wake(&self) {
        self.sleeper.wake();
    }

    /// A random number below `bound` if the mock has `quirk`, and otherwise 0.
    pub(super) fn random_if(&self, quirk: Quirks, bound: u32) -> u32 {
        if self.config.quirks.contains(quirk) { self.random.lock().u32(..bound) } else { 0 }
    }

    pub(super) fn now(&self) -> Duration {
        self.system.now()
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config.fmt(f)
    }
}

/// The completion signals of the latest kernel dispatches, by gem5's kernel id.
#[derive(Default)]
pub(super) struct DispatchLog {
    forgotten: usize,
    signals: VecDeque<SignalHandle>,
}

impl DispatchLog {
    /// Gem5 remembers them all, but the mock's memory must not grow.
    pub(super) const KEPT: usize = 4096;

    /// Records a dispatch, and gives its kernel id.
    pub(super) fn record(&mut self, signal: SignalHandle) -> usize {
        if self.signals.len() == Self::KEPT {
            self.signals.pop_front();
            self.forgotten += 1;
        }
        self.signals.push_back(signal);
        self.forgotten + self.signals.len() - 1
    }

    pub(super) fn signal_of(&self, kernel_id: i32) -> Option<SignalHandle> {
        let index = usize::try_from(kernel_id).ok()?.checked_sub(self.forgotten)?;
        self.signals.get(index).copied()
    }
}
