//! A queue's life, as one state machine under one lock. `tests/loom` checks it.
//!
//! ```text
//! Batches --first raw use--> Raw
//!    |                        |
//!    +------------------------+--error, inactivation, shutdown or drop--> Stopped
//! ```
//!
//! - In `Batches` all work comes through this lock, so the list of unfinished work is complete.
//! - In `Raw` producers may also write to the ring and ring the doorbell without the lock.
//! - In `Stopped` no work is taken, and every wait has been woken. The agent may still be running:
//!   stopping it comes afterwards, so nothing that it waits for can be waiting for the queue.
//!
//! The lock is never held while waiting, and no work is dropped under it, since that can run a
//! user's code. Only the locks of a batch's resources, signals, waiters and the driver are taken under it.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crate::sync::{AtomicBool, Mutex, MutexGuard, Ordering};
use crate::wait::Waiters;

/// What a queue holds for a submission until it has finished.
pub(crate) trait Work {
    /// Why a queue stops.
    type Reason: Clone;

    /// Once this is true, it stays so.
    fn is_finished(&self) -> bool;

    /// Called once if the queue stops while it holds the work.
    fn on_stop(&mut self, why: &Self::Reason);
}

/// Counts a queue's submissions from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Number(u64);

enum Phase<R> {
    Batches,
    Raw,
    Stopped { why: R, was_raw: bool },
}

pub(crate) struct State<W: Work> {
    inner: Mutex<Inner<W>>,
    /// Copies of the phase, for the paths that take no lock.
    is_raw: AtomicBool,
    is_stopped: AtomicBool,
    is_doorbell_off: AtomicBool,
    waiters: Arc<Waiters>,
}

struct Inner<W: Work> {
    phase: Phase<W::Reason>,
    /// The number of the front of `work`.
    oldest: Number,
    work: VecDeque<W>,
    /// What had finished among the work that was given up, in order.
    finished_early: Vec<Number>,
}

/// The state, locked.
pub(crate) struct Locked<'a, W: Work>(MutexGuard<'a, Inner<W>>);

impl<W: Work> State<W> {
    pub(crate) fn new() -> Self {
        let inner = Inner {
            phase: Phase::Batches,
            oldest: Number(0),
            work: VecDeque::new(),
            finished_early: Vec::new(),
        };
        Self {
            inner: Mutex::new(inner),
            is_raw: AtomicBool::new(false),
            is_stopped: AtomicBool::new(false),
            is_doorbell_off: AtomicBool::new(false),
            waiters: Arc::default(),
        }
    }

    pub(crate) fn lock(&self) -> Locked<'_, W> {
        Locked(self.inner.lock())
    }

    /// They are woken when the queue stops.
    pub(crate) fn waiters(&self) -> &Arc<Waiters> {
        &self.waiters
    }

    /// Gives the reason if the queue has stopped.
    #[inline]
    pub(crate) fn check(&self) -> Result<(), W::Reason> {
        // A waiter that must see `stop`'s store has synchronised with it through `waiters`.
        if self.is_stopped.load(Ordering::Relaxed) { self.lock().check() } else { Ok(()) }
    }

    #[inline]
    pub(crate) fn is_raw(&self) -> bool {
        self.is_raw.load(Ordering::Relaxed)
    }

    /// Must come before a producer uses the ring without the lock. If the queue has stopped before
    /// any did, its doorbell is turned off, since the driver may be giving that to another queue.
    #[inline]
    pub(crate) fn enter_raw(&self) -> Result<(), W::Reason> {
        if self.is_raw() {
            return Ok(());
        }
        let mut inner = self.inner.lock();
        if let Phase::Stopped { why, was_raw } = &inner.phase {
            if !was_raw {
                self.turn_doorbell_off();
            }
            return Err(why.clone());
        }
        inner.phase = Phase::Raw;
        self.is_raw.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn turn_doorbell_off(&self) {
        self.is_doorbell_off.store(true, Ordering::Relaxed);
    }

    /// Whether producers must leave the doorbell and the write index alone.
    #[inline]
    pub(crate) fn is_doorbell_off(&self) -> bool {
        self.is_doorbell_off.load(Ordering::Relaxed)
    }

    /// Ends every wait with `why`. Gives `false` if the queue had already stopped.
    pub(crate) fn stop(&self, why: W::Reason) -> bool {
        let mut inner = self.inner.lock();
        let was_raw = match inner.phase {
            Phase::Batches => false,
            Phase::Raw => true,
            Phase::Stopped { .. } => return false,
        };
        self.is_raw.store(false, Ordering::Relaxed);
        self.is_stopped.store(true, Ordering::Relaxed);
        inner.work.iter_mut().for_each(|work| work.on_stop(&why));
        inner.phase = Phase::Stopped { why, was_raw };
        drop(inner);
        self.waiters.wake_all();
        true
    }

    /// Hands the work that has finished to `release`, up to the first that has not.
    pub(crate) fn release_finished(&self, release: impl FnMut(W)) {
        let next = || {
            let mut inner = self.inner.lock();
            let finished = inner.work.pop_front_if(|work| work.is_finished())?;
            inner.oldest.0 += 1;
            Some(finished)
        };
        std::iter::from_fn(next).for_each(release);
    }

    /// Gives up the work of a queue that has stopped.
    pub(crate) fn take_work(&self) -> VecDeque<W> {
        let inner = &mut *self.inner.lock();
        let numbered = inner.work.iter().zip(inner.oldest.0..);
        let finished = numbered.filter(|(work, _)| work.is_finished());
        inner.finished_early.extend(finished.map(|(_, number)| Number(number)));
        mem::take(&mut inner.work)
    }
}

impl<W: Work> Locked<'_, W> {
    #[inline]
    pub(crate) fn check(&self) -> Result<(), W::Reason> {
        match &self.0.phase {
            Phase::Stopped { why, .. } => Err(why.clone()),
            Phase::Batches | Phase::Raw => Ok(()),
        }
    }

    /// Whether any producer has ever been free to use the ring without the lock.
    pub(crate) fn has_been_raw(&self) -> bool {
        matches!(self.0.phase, Phase::Raw | Phase::Stopped { was_raw: true, .. })
    }

    pub(crate) fn push(&mut self, work: W) -> Number {
        let number = Number(self.0.oldest.0 + self.0.work.len() as u64);
        self.0.work.push_back(work);
        number
    }

    /// The work of a submission. It is `None` if that finished and was released, and an error if it
    /// was given up.
    pub(crate) fn find(&self, number: Number) -> Result<Option<&W>, W::Reason> {
        let Some(index) = number.0.checked_sub(self.0.oldest.0) else { return Ok(None) };
        match self.0.work.get(index as usize) {
            Some(work) => Ok(Some(work)),
            None if self.0.finished_early.binary_search(&number).is_ok() => Ok(None),
            None => self.check().map(|()| None),
        }
    }

    /// The latest work that it holds.
    #[inline]
    pub(crate) fn newest(&mut self) -> Option<(Number, &mut W)> {
        let end = self.0.oldest.0 + self.0.work.len() as u64;
        self.0.work.back_mut().map(|work| (Number(end - 1), work))
    }

    pub(crate) fn oldest(&self) -> Number {
        self.0.oldest
    }

    pub(crate) fn work(&self) -> &VecDeque<W> {
        &self.0.work
    }

    pub(crate) fn work_mut(&mut self) -> impl Iterator<Item = &mut W> {
        self.0.work.iter_mut()
    }
}
