//! Waits that can be awaited.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};
use std::{fmt, io};

use parking_lot::Mutex;

use super::worker::{Lease, TASKS, Timer};
use super::{Goal, Outcome, Subscription, WaitFailure, poller, report_change};
use crate::deadline::Countdown;
use crate::queue::Core;
use crate::{Deadline, Signal, Until, WaitError, WaitMode};

/// A wait with a deadline, to be awaited on any executor or [blocked on](Self::block).
///
/// Dropping it gives up the wait, and does nothing to the work. All pending waits share a few
/// background threads. A deadline that is a [`Duration`] counts from the first poll.
#[must_use = "it does nothing until it is awaited or blocked on"]
pub struct Wait<T> {
    signals: Vec<(Signal, Until)>,
    /// The queue, if the wait is for one of its submissions.
    queue: Option<Arc<Core>>,
    /// Whether a timeout gives the signal's value. That of an event or a submission means nothing to the caller.
    reports_value: bool,
    /// Set if the outcome was known from the start.
    known: Option<Outcome>,
    countdown: Countdown,
    pending: Option<Pending>,
    /// Makes the result from the position of the signal that met its condition, and its value.
    output: fn(usize, i64) -> T,
}

/// What a wait has set up so that its task is woken.
struct Pending {
    task: Arc<Task>,
    timer: Option<Timer>,
    _subscriptions: Vec<Subscription>,
    _lease: Lease,
}

/// Stands between the wakers that are called under locks and the executor's.
#[derive(Default)]
struct Task(Mutex<Option<Waker>>);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        let waker = self.0.lock().take();
        waker.into_iter().for_each(|waker| TASKS.wake(waker));
    }
}

impl Task {
    fn set(&self, waker: Option<Waker>) {
        let _dropped_after_the_lock = std::mem::replace(&mut *self.0.lock(), waker);
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.task.set(None);
        self.timer.into_iter().for_each(|timer| TASKS.cancel(timer));
    }
}

impl<T> Wait<T> {
    pub(crate) fn for_signals(
        signals: Vec<(Signal, Until)>,
        deadline: Deadline,
        output: fn(usize, i64) -> T,
    ) -> Self {
        Self {
            signals,
            queue: None,
            reports_value: true,
            known: None,
            countdown: Countdown::new(deadline),
            pending: None,
            output,
        }
    }

    /// Waits on this thread instead.
    pub fn block(mut self) -> Result<T, WaitFailure> {
        let deadline = self.countdown.rest();
        let outcome =
            self.known.clone().unwrap_or_else(|| self.goal().block(WaitMode::Sleep, deadline));
        self.finish(outcome)
    }

    fn goal(&self) -> Goal<'_, Signal> {
        Goal { signals: &self.signals, queue: self.queue.as_deref() }
    }

    fn finish(&mut self, mut outcome: Outcome) -> Result<T, WaitFailure> {
        self.pending = None;
        if let Err(WaitFailure { error: WaitError::TimedOut { signal }, position, .. }) =
            &mut outcome
        {
            *signal = signal.filter(|_| self.reports_value);
            *position = self.queue.as_ref().and_then(|queue| queue.position()).map(Box::new);
        }
        outcome.map(|(index, value)| (self.output)(index, value))
    }

    fn subscribe(&self, left: Duration) -> io::Result<Pending> {
        let lease = TASKS.lease()?;
        let task = Arc::<Task>::default();
        let waker = Waker::from(Arc::clone(&task));
        Ok(Pending {
            task,
            _subscriptions: self.goal().subscribe(&waker),
            timer: Instant::now().checked_add(left).map(|end| TASKS.wake_at(end, waker)),
            _lease: lease,
        })
    }

    fn poll_outcome(&mut self, waker: &Waker) -> Option<Outcome> {
        if let Some(outcome) = self.known.clone().or_else(|| self.goal().look(|_, _| {})) {
            return Some(outcome);
        }
        if self.pending.is_none() {
            let left = self.countdown.left();
            self.pending = left.and_then(|left| self.subscribe(left).ok());
        }
        match &self.pending {
            Some(pending) => pending.task.set(Some(waker.clone())),
            // With no thread to wake it, the task can only keep looking.
            None => waker.wake_by_ref(),
        }
        // The clock is read after the waker is set, so the timer cannot have fired unnoticed.
        if self.countdown.left().is_none() {
            return Some(self.goal().timed_out());
        }
        self.goal().look(|signal, seen| {
            if !report_change(signal, seen) {
                poller::watch(signal, seen);
            }
        })
    }
}

impl Wait<()> {
    /// A wait for a submission or an event. `done` is its signal, or none if it has finished, or why it
    /// never will.
    pub(crate) fn for_work(
        queue: Option<Arc<Core>>,
        done: Result<Option<Signal>, WaitError>,
        deadline: Deadline,
    ) -> Self {
        let mut wait = Self::for_signals(Vec::new(), deadline, |_, _| ());
        wait.queue = queue;
        wait.reports_value = false;
        match done {
            Ok(Some(signal)) => wait.signals.push((signal, Until::ZERO)),
            Ok(None) => wait.known = Some(Ok((0, 0))),
            Err(error) => wait.known = Some(Err(error.into())),
        }
        wait
    }
}

impl<T> Future for Wait<T> {
    type Output = Result<T, WaitFailure>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match self.poll_outcome(context.waker()) {
            Some(outcome) => Poll::Ready(self.finish(outcome)),
            None => Poll::Pending,
        }
    }
}

impl<T> fmt::Debug for Wait<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let signals = self.signals.iter().map(|(signal, until)| (signal.handle(), until));
        f.debug_struct("Wait").field("signals", &Vec::from_iter(signals)).finish_non_exhaustive()
    }
}
