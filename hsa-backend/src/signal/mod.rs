//! Signals, and waiting for them.

mod round;

use std::mem;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use aql_core::{Condition, DeviceAddress, SignalHandle};
use parking_lot::Mutex;

pub(crate) use self::round::RoundNumber;
use self::round::{Round, Snapshot};
use crate::driver::DriverSignal;
use crate::owned::Owned;
use crate::wait::{Goal, Waiters};
use crate::{Agent, Deadline, Error, Wait, WaitError, WaitMode};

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
    driver: Arc<Owned<dyn DriverSignal>>,
    handle: SignalHandle,
    round: Mutex<Round>,
    lost: OnceLock<WaitError>,
    /// Whether a plan owns it. Such a signal is never set again after a failure.
    is_private: bool,
    waiters: Arc<Waiters>,
}

impl Signal {
    pub(crate) fn new(agent: Agent, driver: Box<dyn DriverSignal>) -> Self {
        Self::with_privacy(agent, driver, false)
    }

    /// A signal at 1 that is [lost](Self::lost) if the queue which was to complete it stops.
    pub(crate) fn private(agent: &Agent) -> Result<Self, Error> {
        Ok(Self::with_privacy(agent.clone(), agent.running()?.create_signal(1)?, true))
    }

    fn with_privacy(agent: Agent, driver: Box<dyn DriverSignal>, is_private: bool) -> Self {
        Self(Arc::new(Shared {
            handle: driver.handle(),
            driver: Arc::new(Owned::new(agent, driver)),
            round: Mutex::default(),
            lost: OnceLock::new(),
            is_private,
            waiters: Arc::default(),
        }))
    }

    /// What packets call it. On ROCm this is the `hsa_signal_t`.
    #[inline]
    pub fn handle(&self) -> SignalHandle {
        self.0.handle
    }

    /// The agent that made it.
    pub fn agent(&self) -> &Agent {
        self.0.driver.agent()
    }

    /// Lets the queues of another GPU wait for it and complete it. Its
    /// [`dispatch_time`](Self::dispatch_time) is right only for the agent that made it.
    pub fn share_with(&self, agent: &Agent) -> Result<(), Error> {
        // Every agent of a runtime can reach every signal.
        self.0.driver.share_with(agent, "signal", || Ok(()))
    }

    pub(crate) fn check_usable_by(&self, agent: &Agent) -> Result<(), Error> {
        self.0.driver.check_usable_by(agent, "signal", DeviceAddress::new(self.handle().get()))
    }

    /// The driver's signal, for tests of the runtime itself.
    pub fn driver(&self) -> &dyn DriverSignal {
        &**self.0.driver
    }

    /// Loads the value.
    pub fn load(&self) -> i64 {
        self.driver().load()
    }

    /// Stores `value`, and forgets any failure of the queue that last used the signal.
    pub fn store(&self, value: i64) {
        self.start_round(value);
        self.driver().store(value);
        self.waiters().wake_all();
    }

    /// Atomically adds `delta`, which may be negative. Raising the signal from 0 forgets a failure
    /// as [`store`](Self::store) does.
    pub fn add(&self, delta: i64) {
        if delta > 0 && self.load() == 0 {
            self.start_round(delta);
        }
        self.driver().add(delta);
        self.waiters().wake_all();
    }

    /// Atomically stores `new` if the value is `current`, and otherwise gives the value seen.
    pub fn compare_exchange(&self, current: i64, new: i64) -> Result<(), i64> {
        let seen = self.driver().compare_exchange(current, new);
        if seen != current {
            return Err(seen);
        }
        if current == 0 {
            self.start_round(new);
        }
        self.waiters().wake_all();
        Ok(())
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
        let outcome = Goal { signals: &[(self, until)], queue: None }.block(mode, deadline.into());
        outcome.map(|(_, value)| value).map_err(|failure| failure.error)
    }

    /// [Waits](Self::wait) in a task.
    pub fn reached(&self, until: Until, deadline: impl Into<Deadline>) -> Wait<i64> {
        Wait::for_signals(vec![(self.clone(), until)], deadline.into(), |_, value| value)
    }

    /// Waits until any of `signals` meets its condition, and gives its position and its value.
    pub fn wait_any(
        mode: WaitMode,
        signals: &[(&Self, Until)],
        deadline: impl Into<Deadline>,
    ) -> Result<(usize, i64), WaitError> {
        let outcome = Goal { signals, queue: None }.block(mode, deadline.into());
        outcome.map_err(|failure| failure.error.without_value())
    }

    /// [Waits for any](Self::wait_any) in a task. If one of them fails, the error says which.
    pub fn any_reached(
        signals: &[(&Self, Until)],
        deadline: impl Into<Deadline>,
    ) -> Wait<(usize, i64)> {
        let signals = signals.iter().map(|&(signal, until)| (signal.clone(), until)).collect();
        Wait::for_signals(signals, deadline.into(), |index, value| (index, value))
    }

    /// When the last dispatch that completed this signal started and ended, on the system clock.
    /// Its queue must have been built with [`profiling`](crate::QueueBuilder::profiling).
    ///
    /// If a step has several signals, each gives the times that the first of them has.
    pub fn dispatch_time(&self) -> Result<Range<Duration>, Error> {
        let round = self.0.round.lock();
        let timed = Arc::clone(round.timed_by.as_ref().unwrap_or(&self.0.driver));
        let before = round.before;
        drop(round);
        // A queue without profiling leaves an earlier run's timestamps in place.
        if let Some((before, now)) = before.zip(Snapshot::of(&**timed))
            && now.value != before.value
            && now.end_timestamp == before.end_timestamp
        {
            return Err(Error::NotTimed);
        }
        timed.dispatch_time()
    }

    fn start_round(&self, value: i64) {
        let before = Snapshot::of(self.driver()).map(|now| Snapshot { value, ..now });
        let mut round = self.0.round.lock();
        let next = round.next(before);
        let ended = mem::replace(&mut *round, next);
        drop(round);
        drop(ended);
    }

    /// Notes that a queue is about to be given a step that completes the signal.
    pub(crate) fn expect(&self, timed_by: Option<&Self>) -> RoundNumber {
        let before = Snapshot::of(timed_by.unwrap_or(self).driver());
        let timed_by = timed_by.map(|signal| Arc::clone(&signal.0.driver));
        let mut round = self.0.round.lock();
        round.before = before;
        let replaced = mem::replace(&mut round.timed_by, timed_by);
        let number = round.expect();
        drop(round);
        drop(replaced);
        number
    }

    /// Notes that the queue is done with that step, with its error if it has stopped.
    pub(crate) fn settle(&self, number: RoundNumber, stopped: Option<&WaitError>) {
        let mut round = self.0.round.lock();
        round.settle(number, stopped);
        if round.failure().is_some() {
            self.waiters().wake_all();
        }
    }

    /// Ends the waits for a signal of this crate's own that will never be completed.
    pub(crate) fn abandon(&self, why: &WaitError) {
        self.0.lost.get_or_init(|| why.clone());
        self.waiters().wake_all();
    }

    /// The reason why it will never reach 0, if there is one. Unlike the failure of a round, a store
    /// does not clear it.
    pub(crate) fn lost(&self) -> Option<WaitError> {
        let why = if self.0.is_private { self.check().err() } else { self.0.lost.get().cloned() };
        why.filter(|_| self.load() != 0)
    }

    /// How many steps have been submitted that complete it.
    pub(crate) fn uses(&self) -> u64 {
        self.0.round.lock().uses
    }

    pub(crate) fn check(&self) -> Result<(), WaitError> {
        let failure = self.0.lost.get().cloned().or_else(|| self.0.round.lock().failure().cloned());
        failure.map_or(Ok(()), Err)
    }

    pub(crate) fn waiters(&self) -> &Arc<Waiters> {
        &self.0.waiters
    }

    /// A number that no other signal has while a reference to this one lives, even a weak one.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn has_clones(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    pub(crate) fn downgrade(&self) -> WeakSignal {
        WeakSignal(Arc::downgrade(&self.0))
    }
}

/// Refers to a signal without keeping it alive.
pub(crate) struct WeakSignal(Weak<Shared>);

impl WeakSignal {
    pub(crate) fn upgrade(&self) -> Option<Signal> {
        self.0.upgrade().map(Signal)
    }
}
