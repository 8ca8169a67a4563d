//! The mock's signals.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicUsize};
use std::time::{Duration, Instant};

use aql_core::{AmdSignal, SignalHandle};
use parking_lot::{Condvar, Mutex};

use super::Quirks;
use super::machine::Machine;
use super::space::{Mapping, Object};
use crate::deadline::Patience;
use crate::driver::DriverSignal;
use crate::{Error, Until, WaitMode};

/// Every access to the value is sequentially consistent, which [`Waiters`] relies on.
#[derive(Debug, Default)]
pub(super) struct SignalCell {
    value: AtomicI64,
    pub(super) dispatch_time: Mutex<Range<Duration>>,
}

impl SignalCell {
    pub(super) fn load(&self) -> i64 {
        self.value.load(SeqCst)
    }

    /// Updates the value, and wakes whoever may be waiting for it.
    pub(super) fn update<T>(&self, machine: &Machine, change: impl FnOnce(&AtomicI64) -> T) -> T {
        let outcome = change(&self.value);
        machine.waiters.wake_all();
        machine.wake();
        outcome
    }

    pub(super) fn add(&self, machine: &Machine, delta: i64) {
        self.update(machine, |value| value.fetch_add(delta, SeqCst));
    }
}

/// The host threads that sleep on any of an agent's signals.
#[derive(Default)]
pub(super) struct Waiters {
    count: AtomicUsize,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Waiters {
    fn wake_all(&self) {
        // Either this sees the sleeper's increment, or the sleeper sees the new value.
        if self.count.load(SeqCst) != 0 {
            let _held = self.lock.lock();
            self.changed.notify_all();
        }
    }

    fn sleep_until(&self, is_ready: impl Fn() -> bool, timeout: Duration) {
        let mut held = self.lock.lock();
        self.count.fetch_add(1, SeqCst);
        self.changed.wait_while_for(&mut held, |()| !is_ready(), timeout);
        self.count.fetch_sub(1, SeqCst);
    }
}

pub(super) fn wait(
    machine: &Machine,
    is_ready: impl Fn() -> bool,
    timeout: Duration,
    mode: WaitMode,
) {
    /// As in ROCr, a sleeping wait spins first, since most waits are short.
    const SPIN: Duration = Duration::from_micros(50);
    if machine.whim(Quirks::SPURIOUS_WAKEUPS, 2) == 1 {
        return;
    }
    let start = Instant::now();
    let spin = if mode == WaitMode::Spin { timeout } else { timeout.min(SPIN) };
    let mut patience = Patience::new(spin.into());
    while !is_ready() {
        if patience.pause_as(WaitMode::Spin).is_break() {
            return machine.waiters.sleep_until(is_ready, timeout.saturating_sub(start.elapsed()));
        }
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
        let mapping = Mapping::new(machine, Object::Signal(Arc::clone(&cell)));
        let handle = SignalHandle::new(mapping.address.get());
        Self { machine: Arc::clone(machine), handle, cell, _mapping: Some(mapping) }
    }

    pub(super) fn borrow(machine: &Arc<Machine>, handle: SignalHandle) -> Result<Self, Error> {
        let cell = machine.space.signal(handle)?;
        Ok(Self { machine: Arc::clone(machine), handle, cell, _mapping: None })
    }
}

impl DriverSignal for MockSignal {
    fn handle(&self) -> SignalHandle {
        self.handle
    }

    fn load(&self) -> i64 {
        self.cell.load()
    }

    fn store(&self, new: i64) {
        self.cell.update(&self.machine, |value| value.store(new, SeqCst));
    }

    fn add(&self, delta: i64) {
        self.cell.add(&self.machine, delta);
    }

    fn compare_exchange(&self, current: i64, new: i64) -> i64 {
        let exchange = |value: &AtomicI64| value.compare_exchange(current, new, SeqCst, SeqCst);
        self.cell.update(&self.machine, exchange).unwrap_or_else(|seen| seen)
    }

    fn wait(&self, until: Until, timeout: Duration, mode: WaitMode) -> i64 {
        let seen = std::cell::Cell::new(self.load());
        let is_ready = || {
            until.holds(seen.get()) || {
                seen.set(self.load());
                until.holds(seen.get())
            }
        };
        wait(&self.machine, is_ready, timeout, mode);
        seen.get()
    }

    fn dispatch_time(&self) -> Result<Range<Duration>, Error> {
        Ok(self.cell.dispatch_time.lock().clone())
    }

    fn amd_signal(&self) -> Option<AmdSignal> {
        let (time, mut signal) =
            (self.cell.dispatch_time.lock().clone(), AmdSignal::new(self.load()));
        signal.start_ts.set(time.start.as_nanos() as u64);
        signal.end_ts.set(time.end.as_nanos() as u64);
        Some(signal)
    }
}
