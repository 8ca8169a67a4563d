//! The mock's signals.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use aql_core::{AmdSignal, SignalHandle};
use parking_lot::Mutex;

use super::config::Quirks;
use super::machine::Machine;
use super::races::SignalClock;
use super::space::{BadAddress, Mapping};
use crate::deadline::Backoff;
use crate::driver::DriverSignal;
use crate::{Error, Until, WaitMode};

#[derive(Debug, Default)]
pub(super) struct SignalCell {
    value: AtomicI64,
    /// The host threads that sleep until the value changes.
    sleepers: Mutex<Vec<Thread>>,
    /// What is woken by the next change: one waker for each view of the signal.
    wakers: Mutex<Vec<Waker>>,
    pub(super) clock: SignalClock,
    pub(super) dispatch_time: Mutex<Range<Duration>>,
}

impl SignalCell {
    pub(super) fn find(machine: &Machine, signal: SignalHandle) -> Result<Arc<Self>, BadAddress> {
        machine.space.object(signal.get(), "signal")
    }

    pub(super) fn load(&self) -> i64 {
        self.value.load(SeqCst)
    }

    /// Updates the value, and wakes whoever may be waiting for it.
    pub(super) fn update<T>(&self, machine: &Machine, change: impl FnOnce(&AtomicI64) -> T) -> T {
        let outcome = change(&self.value);
        // A sleeper joins the list before it reads the value, so it is woken or sees the change.
        self.sleepers.lock().iter().for_each(Thread::unpark);
        self.wakers.lock().drain(..).for_each(Waker::wake);
        machine.system.wake_all();
        outcome
    }
}

/// Waits until `is_ready`, which may change only when one of `signals` does.
pub(super) fn wait(
    machine: &Machine,
    signals: &[&MockSignal],
    mut is_ready: impl FnMut() -> bool,
    timeout: Duration,
    mode: WaitMode,
) {
    /// As in ROCr, a sleeping wait spins first, since most waits are short.
    const SPIN: Duration = Duration::from_micros(50);
    if machine.random_if(Quirks::SPURIOUS_WAKEUPS, 2) == 1 {
        return;
    }
    let start = Instant::now();
    let spin = if mode == WaitMode::Spin { timeout } else { timeout.min(SPIN) };
    let mut backoff = Backoff::new(spin.into());
    while !is_ready() {
        if backoff.pause_as(WaitMode::Spin).is_break() {
            return sleep(signals, is_ready, timeout.saturating_sub(start.elapsed()));
        }
    }
}

fn sleep(signals: &[&MockSignal], mut is_ready: impl FnMut() -> bool, timeout: Duration) {
    let start = Instant::now();
    let this = thread::current();
    for signal in signals {
        signal.cell.sleepers.lock().push(this.clone());
    }
    while !is_ready()
        && let Some(left) = timeout.checked_sub(start.elapsed())
    {
        thread::park_timeout(left);
    }
    for signal in signals {
        signal.cell.sleepers.lock().retain(|sleeper| sleeper.id() != this.id());
    }
}

#[derive(Debug)]
pub(super) struct MockSignal {
    machine: Arc<Machine>,
    handle: SignalHandle,
    cell: Arc<SignalCell>,
    /// Absent if the signal is borrowed.
    _mapping: Option<Mapping>,
}

impl MockSignal {
    pub(super) fn new(machine: &Arc<Machine>, initial: i64) -> Self {
        let cell = Arc::new(SignalCell { value: initial.into(), ..SignalCell::default() });
        cell.clock.store_on_host(machine, || ());
        let mapping = machine.space.map(Arc::clone(&cell));
        let handle = SignalHandle::new(mapping.address.get());
        Self { machine: Arc::clone(machine), handle, cell, _mapping: Some(mapping) }
    }

    pub(super) fn borrow(machine: &Arc<Machine>, handle: SignalHandle) -> Result<Self, Error> {
        let cell = SignalCell::find(machine, handle)?;
        Ok(Self { machine: Arc::clone(machine), handle, cell, _mapping: None })
    }

    fn update<T>(&self, change: impl FnOnce(&AtomicI64) -> T) -> T {
        let Self { machine, cell, .. } = self;
        cell.update(machine, |value| cell.clock.update_on_host(machine, || change(value)))
    }
}

impl DriverSignal for MockSignal {
    fn handle(&self) -> SignalHandle {
        self.handle
    }

    fn load(&self) -> i64 {
        self.cell.clock.load_on_host(&self.machine, || self.cell.load())
    }

    fn store(&self, new: i64) {
        let Self { machine, cell, .. } = self;
        cell.update(machine, |value| {
            cell.clock.store_on_host(machine, || value.store(new, SeqCst));
        });
    }

    fn add(&self, delta: i64) {
        self.update(|value| value.fetch_add(delta, SeqCst));
    }

    fn compare_exchange(&self, current: i64, new: i64) -> i64 {
        let exchange = |value: &AtomicI64| value.compare_exchange(current, new, SeqCst, SeqCst);
        let seen = self.update(exchange).unwrap_or_else(|seen| seen);
        // An exchange acquires, as a load does.
        self.load();
        seen
    }

    fn wait(&self, until: Until, timeout: Duration, mode: WaitMode) -> i64 {
        let mut seen = self.load();
        let is_ready = || {
            if !until.holds(seen) {
                seen = self.load();
            }
            until.holds(seen)
        };
        wait(&self.machine, &[self], is_ready, timeout, mode);
        seen
    }

    fn wake_on_change(&self, seen: i64, waker: &Waker) -> bool {
        let mut wakers = self.cell.wakers.lock();
        if self.cell.load() != seen {
            waker.wake_by_ref();
        } else if !wakers.iter().any(|other| other.data() == waker.data()) {
            wakers.push(waker.clone());
        }
        true
    }

    fn dispatch_time(&self) -> Result<Range<Duration>, Error> {
        let time = self.cell.dispatch_time.lock().clone();
        if time.end.is_zero() { Err(Error::NotTimed) } else { Ok(time) }
    }

    fn amd_signal(&self) -> Option<AmdSignal> {
        let time = self.cell.dispatch_time.lock().clone();
        let mut signal = AmdSignal::new(self.cell.load());
        signal.start_ts.set(time.start.as_nanos() as u64);
        signal.end_ts.set(time.end.as_nanos() as u64);
        Some(signal)
    }
}
