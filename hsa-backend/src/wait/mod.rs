//! Waiting for signals, on a thread or in a task.
//!
//! A waiter subscribes to its signals and to its queue (`waiters`), looks, and sleeps. A change of
//! value and a failure both wake it. A thread is unparked directly, and a task through a background
//! thread (`future`, `worker`). A change is reported by the driver, or by a thread that sleeps until
//! the signal's interrupt (`watcher`). A signal that has neither is polled (`poller`).

mod failure;
mod future;
mod poller;
mod waiters;
mod watcher;
mod worker;

use std::borrow::Borrow;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

pub use self::failure::{QueuePosition, WaitFailure};
pub use self::future::Wait;
pub(crate) use self::waiters::{Subscription, Waiters};
pub(crate) use self::worker::{CLEANUP, Lease, Timer, calling};
use crate::deadline::Countdown;
use crate::queue::Core;
use crate::{Deadline, Signal, Until, WaitError, WaitMode};

/// Most waits are over within this, so a thread spends it in the driver before it subscribes.
const FIRST_PAUSE: Duration = Duration::from_micros(200);
/// The longest that a thread sleeps in a driver, where no failure can wake it.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// How long to pause between two looks, so that a change is seen at most an eighth late.
fn pause_after(waited: Duration, longest: Duration) -> Duration {
    (waited / 8).clamp(FIRST_PAUSE, longest)
}

/// Has the waiters of `signal` woken once its value is no longer `seen`. Gives `false` if they must poll.
fn report_change(signal: &Signal, seen: i64) -> bool {
    if signal.driver().is_interrupt_driven() {
        return watcher::watch(signal, seen);
    }
    signal.driver().wake_on_change(seen, &Arc::clone(signal.waiters()).into())
}

/// What a wait is for: one of `signals` to meet its condition, for as long as `queue` runs.
pub(crate) struct Goal<'a, S> {
    pub signals: &'a [(S, Until)],
    pub queue: Option<&'a Core>,
}

/// The position of the signal that met its condition, and its value.
pub(crate) type Outcome = Result<(usize, i64), WaitFailure>;

impl<S: Borrow<Signal>> Goal<'_, S> {
    fn each(&self) -> impl Iterator<Item = (&Signal, Until)> {
        self.signals.iter().map(|(signal, until)| (signal.borrow(), *until))
    }

    /// The outcome, if there is one yet. `unmet` is given each signal that is still to change, with
    /// the value that was seen.
    fn look(&self, mut unmet: impl FnMut(&Signal, i64)) -> Option<Outcome> {
        // Failures are read first, so that work that finished before one counts as finished.
        let failure = match self.queue {
            Some(queue) => queue.check().err().map(WaitFailure::from),
            None => self.each().enumerate().find_map(|(index, (signal, _))| {
                let failure = WaitFailure::from(signal.check().err()?);
                Some(WaitFailure {
                    signal_index: (self.signals.len() > 1).then_some(index),
                    ..failure
                })
            }),
        };
        for (index, (signal, until)) in self.each().enumerate() {
            let value = signal.load();
            if until.holds(value) {
                return Some(Ok((index, value)));
            }
            unmet(signal, value);
        }
        failure.map(Err)
    }

    fn timed_out(&self) -> Outcome {
        let mut last_seen = None;
        self.look(|_, value| last_seen = Some(value)).unwrap_or_else(|| {
            Err(WaitError::TimedOut { signal: last_seen.filter(|_| self.signals.len() == 1) }
                .into())
        })
    }

    fn subscribe(&self, waker: &Waker) -> Vec<Subscription> {
        let all =
            self.each().map(|(signal, _)| signal.waiters()).chain(self.queue.map(Core::waiters));
        all.map(|waiters| waiters.subscribe(waker)).collect()
    }

    /// Waits on this thread.
    pub(crate) fn block(&self, mode: WaitMode, deadline: Deadline) -> Outcome {
        if let Some(outcome) = self.look(|_, _| {}) {
            return outcome;
        }
        let start = Instant::now();
        let mut countdown = Countdown::new(deadline);
        let mut subscriptions = None;
        let mut can_park = false;
        while let Some(left) = countdown.left() {
            if can_park {
                thread::park_timeout(left);
            } else {
                let longest = if mode == WaitMode::Spin { FIRST_PAUSE } else { LONGEST_PAUSE };
                let pause = left.min(pause_after(start.elapsed(), longest));
                if let Some(outcome) = self.wait_in_driver(pause, mode) {
                    return outcome;
                }
            }
            can_park = mode == WaitMode::Sleep;
            if can_park {
                subscriptions.get_or_insert_with(|| {
                    self.subscribe(&Arc::new(Unparker(thread::current())).into())
                });
            }
            if let Some(outcome) =
                self.look(|signal, seen| can_park = can_park && report_change(signal, seen))
            {
                return outcome;
            }
        }
        self.timed_out()
    }

    fn wait_in_driver(&self, timeout: Duration, mode: WaitMode) -> Option<Outcome> {
        if let [(signal, until)] = self.signals {
            // The driver may have seen a value that has passed again.
            let value = signal.borrow().driver().wait(*until, timeout, mode);
            return until.holds(value).then_some(Ok((0, value))).or_else(|| self.look(|_, _| {}));
        }
        let drivers: Vec<_> = self.each().map(|(signal, until)| (signal.driver(), until)).collect();
        let agent = self.each().next().map(|(signal, _)| signal.agent());
        match agent.filter(|agent| self.each().all(|(signal, _)| signal.agent() == *agent)) {
            Some(agent) => agent.driver().wait_any(&drivers, timeout, mode),
            // No one driver can sleep on the signals of several agents.
            None => crate::driver::poll_any(&drivers, timeout, mode),
        }
        None
    }
}

/// Parks this thread until one of `signals` changes or fails, unless one is 0 or has failed already.
/// It may return early.
pub(crate) fn park_until_change<'a>(signals: impl Iterator<Item = &'a Signal>, timeout: Duration) {
    let waker = Waker::from(Arc::new(Unparker(thread::current())));
    // The poller needs this thread.
    let mut lease = None;
    let mut subscriptions = Vec::new();
    for signal in signals {
        subscriptions.push(signal.waiters().subscribe(&waker));
        let seen = signal.load();
        if seen == 0 || signal.check().is_err() {
            return;
        }
        if !report_change(signal, seen) {
            lease.get_or_insert_with(|| worker::TASKS.lease());
            poller::watch(signal, seen);
        }
    }
    thread::park_timeout(timeout);
}

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
