//! How long to wait, and how to pass the time.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::WaitError;

/// When a wait gives up. It converts from a [`Duration`] or an [`Instant`].
///
/// A duration counts from when the call first has to wait. Zero means one try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline(Limit);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Limit {
    After(Duration),
    At(Instant),
}

impl From<Duration> for Deadline {
    #[inline]
    fn from(timeout: Duration) -> Self {
        Self(Limit::After(timeout))
    }
}

impl From<Instant> for Deadline {
    #[inline]
    fn from(moment: Instant) -> Self {
        Self(Limit::At(moment))
    }
}

/// What a thread does while it waits for a signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WaitMode {
    /// It sleeps if the wait is not over at once.
    #[default]
    Sleep,
    /// It keeps its core, to notice the change sooner.
    Spin,
}

/// Calls `attempt` until it gives something or the time is up. Between calls it spins, then yields,
/// and then sleeps for up to half a millisecond.
///
/// The last call starts after the deadline, so a thread that was descheduled misses nothing.
pub fn poll<T>(deadline: impl Into<Deadline>, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let mut backoff = Backoff::new(deadline.into());
    loop {
        match attempt() {
            None if backoff.pause().is_continue() => {}
            None => return attempt(),
            found => return found,
        }
    }
}

/// Repeats `attempt` until it gives a value or an error, or the time is up.
#[inline]
pub(crate) fn retry<T, E: From<WaitError>>(
    deadline: Deadline,
    mut attempt: impl FnMut() -> Result<Option<T>, E>,
) -> Result<T, E> {
    let mut backoff = Backoff::new(deadline);
    loop {
        if let Some(value) = attempt()? {
            return Ok(value);
        }
        if backoff.pause().is_break() {
            return Err(WaitError::TimedOut { signal: None }.into());
        }
    }
}

/// A deadline whose wait has begun, or is about to.
#[derive(Debug)]
pub(crate) struct Countdown(Limit);

impl Countdown {
    #[inline]
    pub(crate) fn new(deadline: Deadline) -> Self {
        Self(deadline.0)
    }

    /// The time that is left, unless it is up. The first call starts the clock.
    pub(crate) fn left(&mut self) -> Option<Duration> {
        let now = Instant::now();
        let left = match self.0 {
            Limit::At(end) => end.saturating_duration_since(now),
            Limit::After(timeout) => {
                // A timeout that the clock cannot hold never ends.
                self.0 = now.checked_add(timeout).map_or(self.0, Limit::At);
                timeout
            }
        };
        (!left.is_zero()).then_some(left)
    }

    /// The deadline for one of several waits that share this one.
    pub(crate) fn rest(&mut self) -> Deadline {
        self.left().unwrap_or_default().into()
    }
}

/// One wait in progress, whose pauses grow.
#[derive(Debug)]
pub(crate) struct Backoff {
    countdown: Countdown,
    pauses: u32,
}

impl Backoff {
    const SPINS: u32 = 16;
    const YIELDS: u32 = 256;
    const LONGEST_SLEEP: Duration = Duration::from_micros(500);

    #[inline]
    pub(crate) fn new(deadline: Deadline) -> Self {
        Self { countdown: Countdown::new(deadline), pauses: 0 }
    }

    /// Whether the wait has lasted so long that its next pause is a sleep.
    pub(crate) fn would_sleep(&self) -> bool {
        self.pauses >= Self::YIELDS
    }

    /// Pauses between two polls, for longer each time, or breaks if the time is up.
    pub(crate) fn pause(&mut self) -> ControlFlow<()> {
        self.pause_as(WaitMode::Sleep)
    }

    pub(crate) fn pause_as(&mut self, mode: WaitMode) -> ControlFlow<()> {
        let Some(left) = self.countdown.left() else {
            return ControlFlow::Break(());
        };
        self.pauses = self.pauses.saturating_add(1);
        if self.pauses <= Self::SPINS {
            hint::spin_loop();
        } else if self.pauses <= Self::YIELDS || mode == WaitMode::Spin {
            thread::yield_now();
        } else {
            let sleep = Duration::from_micros(10) * (self.pauses - Self::YIELDS);
            thread::sleep(sleep.min(Self::LONGEST_SLEEP).min(left));
        }
        ControlFlow::Continue(())
    }
}
