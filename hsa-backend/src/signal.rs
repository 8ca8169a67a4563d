//! Signals, and waiting for them.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use aql_core::{Condition, SignalHandle};
use parking_lot::Mutex;

use crate::deadline::Backoff;
use crate::driver::DriverSignal;
use crate::{Agent, Deadline, Error, WaitError, WaitMode};

/// What a wait waits for: a signed comparison of a signal's value with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Until(pub Condition, pub i64);

impl Until {
    /// The value is 0, as it is when a signal that started at 1 has been completed.
    pub const ZERO: Self = Self(Condition::Eq, 0);

    /// Whether `value` ends the wait.
    pub fn holds(self, value: i64) -> bool {
        self.0.holds(value, self.1)
    }
}

/// A 64-bit value that the host and an agent can both update and wait for.
///
/// Clones refer to the same signal. Loads acquire and updates release. To reuse a signal,
/// [`store`](Self::store) its starting value again.
#[derive(Clone, Debug)]
pub struct Signal(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    driver: Box<dyn DriverSignal>,
    handle: SignalHandle,
    /// Why a batch that was to complete this signal never will.
    abandoned: Mutex<Option<WaitError>>,
    /// The signal that the agent writes this one's dispatch times to, if that is another one.
    timed_by: Mutex<Option<Signal>>,
    agent: Agent,
}

impl Signal {
    pub(crate) fn new(agent: Agent, driver: Box<dyn DriverSignal>) -> Self {
        Self(Arc::new(Shared {
            handle: driver.handle(),
            driver,
            abandoned: None.into(),
            timed_by: None.into(),
            agent,
        }))
    }

    /// What packets call it. On ROCm this is the `hsa_signal_t`.
    #[inline]
    pub fn handle(&self) -> SignalHandle {
        self.0.handle
    }

    /// The agent that made it.
    pub fn agent(&self) -> &Agent {
        &self.0.agent
    }

    /// The driver's signal, for tests of the runtime itself.
    pub fn driver(&self) -> &dyn DriverSignal {
        &*self.0.driver
    }

    /// Loads the value.
    pub fn load(&self) -> i64 {
        self.driver().load()
    }

    /// Stores `value`, and forgets any failure of the queue that last used the signal.
    pub fn store(&self, value: i64) {
        *self.0.abandoned.lock() = None;
        self.take_times_from(None);
        self.driver().store(value);
    }

    /// Atomically adds `delta`, which may be negative.
    pub fn add(&self, delta: i64) {
        self.driver().add(delta);
    }

    /// Atomically stores `new` if the value is `current`, and otherwise gives the value seen.
    pub fn compare_exchange(&self, current: i64, new: i64) -> Result<(), i64> {
        let seen = self.driver().compare_exchange(current, new);
        if seen == current { Ok(()) } else { Err(seen) }
    }

    /// Sleeps until `until` holds, and gives the value that met it.
    ///
    /// The wait ends with an error if a [`Batch`](crate::Batch) was to complete the signal and its
    /// queue stops. A queue does not know the signals of raw packets: wait for those with
    /// [`QueueHandle::wait`](crate::QueueHandle::wait).
    pub fn wait(&self, until: Until, deadline: impl Into<Deadline>) -> Result<i64, WaitError> {
        self.wait_as(WaitMode::Sleep, until, deadline)
    }

    /// [Waits](Self::wait), spinning or sleeping.
    pub fn wait_as(
        &self,
        mode: WaitMode,
        until: Until,
        deadline: impl Into<Deadline>,
    ) -> Result<i64, WaitError> {
        self.wait_while(|| self.check(), mode, until, deadline.into())
    }

    /// Waits until any of `signals` meets its condition, and gives its position and its value.
    pub fn wait_any(
        mode: WaitMode,
        signals: &[(&Self, Until)],
        deadline: impl Into<Deadline>,
    ) -> Result<(usize, i64), WaitError> {
        let mut backoff = Backoff::new(deadline.into());
        let drivers: Vec<_> = signals.iter().map(|(s, until)| (s.driver(), *until)).collect();
        let agent = signals.first().map(|(signal, _)| signal.agent());
        let common = agent.filter(|agent| signals.iter().all(|(s, _)| s.agent() == *agent));
        loop {
            let health = signals.iter().try_for_each(|(signal, _)| signal.check());
            let values = signals.iter().map(|(signal, _)| signal.load());
            if let Some(met) = values.enumerate().find(|&(at, value)| signals[at].1.holds(value)) {
                return Ok(met);
            }
            health?;
            let slice = backoff.slice().ok_or(WaitError::TimedOut { signal: None })?;
            match common {
                Some(agent) => agent.driver().wait_any(&drivers, slice, mode),
                // No one driver can sleep on the signals of several agents.
                None => drop(backoff.pause_as(mode)),
            }
        }
    }

    /// When the last dispatch that completed this signal started and ended, on the system clock.
    /// Its queue must have been built with [`profiling`](crate::QueueBuilder::profiling).
    ///
    /// If a step has several signals, each gives the times that the first of them has.
    pub fn dispatch_time(&self) -> Result<Range<Duration>, Error> {
        let timed_by = self.0.timed_by.lock().clone();
        timed_by.as_ref().unwrap_or(self).driver().dispatch_time()
    }

    /// Waits for as long as `healthy` has no error to give.
    pub(crate) fn wait_while(
        &self,
        healthy: impl Fn() -> Result<(), WaitError>,
        mode: WaitMode,
        until: Until,
        deadline: Deadline,
    ) -> Result<i64, WaitError> {
        let mut backoff = Backoff::new(deadline);
        loop {
            // Health is read first, so that work that finished before a failure counts as finished.
            let health = healthy();
            let value = self.load();
            if until.holds(value) {
                return Ok(value);
            }
            health?;
            let value = self.driver().wait(
                until,
                backoff.slice().ok_or(WaitError::TimedOut { signal: Some(value) })?,
                mode,
            );
            if until.holds(value) {
                return Ok(value);
            }
        }
    }

    pub(crate) fn abandon(&self, why: &WaitError) {
        *self.0.abandoned.lock() = Some(why.clone());
    }

    pub(crate) fn take_times_from(&self, other: Option<Self>) {
        let _replaced = mem::replace(&mut *self.0.timed_by.lock(), other);
    }

    pub(crate) fn has_clones(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    fn check(&self) -> Result<(), WaitError> {
        self.0.abandoned.lock().clone().map_or(Ok(()), Err)
    }
}
