//! The one thread that runs all of a mock's queues.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

use aql_core::Status;
use aql_queue::Activity;
use parking_lot::Mutex;

use super::config::Quirks;
use super::machine::Machine;
use super::runner::{Interceptor, Runner};
use crate::Error;
use crate::deadline::Backoff;

/// Keeps the mock's thread running.
pub(super) struct Engine {
    pub(super) machine: Arc<Machine>,
    pub(super) interceptor: Option<Interceptor>,
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// What the thread holds. It does not hold the engine, whose drop stops it.
struct Shared {
    machine: Arc<Machine>,
    /// Replaced as a whole, so that a step can go through it without holding the lock.
    runners: Mutex<Arc<[Arc<Runner>]>>,
    is_stopping: AtomicBool,
}

impl Shared {
    fn step(&self) -> Activity {
        let runners = Arc::clone(&self.runners.lock());
        let activity = runners.iter().map(|runner| runner.poll()).max().unwrap_or(Activity::Idle);
        if self.machine.has_worked.swap(false, Relaxed) { Activity::Progressed } else { activity }
    }

    fn run(&self) {
        let machine = &self.machine;
        machine.sleeper.thread.get_or_init(thread::current);
        let restart = || Backoff::new(Duration::MAX.into());
        let mut backoff = restart();
        while !self.is_stopping.load(Acquire) {
            let activity = self.step();
            // Nothing wakes the thread for a write to memory.
            let must_poll = activity == Activity::Running
                || machine.config.quirks.contains(Quirks::EAGER)
                || machine.direct_queues.load(Relaxed) > 0;
            if activity == Activity::Progressed {
                backoff = restart();
            } else if must_poll || !backoff.would_sleep() {
                let _ = backoff.pause();
            } else {
                machine.sleeper.wakeup.sleep(thread::park);
            }
        }
    }
}

impl Engine {
    pub(super) fn start(machine: Machine, interceptor: Option<Interceptor>) -> io::Result<Self> {
        let machine = Arc::new(machine);
        let shared = Arc::new(Shared {
            machine: Arc::clone(&machine),
            runners: Mutex::default(),
            is_stopping: AtomicBool::new(false),
        });
        let spawn = || {
            let shared = Arc::clone(&shared);
            thread::Builder::new().name("hsa-mock".into()).spawn(move || shared.run())
        };
        let thread = (!machine.config.is_stepped).then(spawn).transpose()?;
        Ok(Self { machine, interceptor, shared, thread: thread.into() })
    }

    /// Polls each queue once.
    pub(super) fn step(&self) -> Activity {
        self.shared.step()
    }

    pub(super) fn add(&self, runner: &Arc<Runner>) -> Result<(), Error> {
        let mut runners = self.shared.runners.lock();
        let limit = self.machine.info.max_queues;
        if runners.len() >= limit as usize {
            let operation = format!("creating a queue beyond the limit of {limit}").into();
            return Err(Error::Runtime { operation, status: Status::OUT_OF_RESOURCES });
        }
        // Queues of a higher priority are polled first.
        let place = runners.partition_point(|other| other.priority >= runner.priority);
        *runners =
            runners[..place].iter().chain([runner]).chain(&runners[place..]).cloned().collect();
        Ok(())
    }

    pub(super) fn remove(&self, runner: &Arc<Runner>) {
        let mut runners = self.shared.runners.lock();
        *runners = runners.iter().filter(|other| !Arc::ptr_eq(other, runner)).cloned().collect();
    }

    pub(super) fn stop(&self) {
        self.shared.is_stopping.store(true, Release);
        self.machine.wake();
        // A host kernel can hold the last handle, and its thread cannot join itself.
        if self
            .machine
            .sleeper
            .thread
            .get()
            .is_some_and(|engine| engine.id() == thread::current().id())
        {
            return;
        }
        let mut thread = self.thread.lock();
        if let Some(thread) = thread.take() {
            let _ = thread.join();
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.machine.fmt(f)
    }
}
