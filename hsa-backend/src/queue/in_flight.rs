//! Batches in flight, and what they keep alive.
//!
//! Each batch ends by completing a private signal. Nothing else releases what it needs: the read
//! index can pass a running packet, and a user can store to any signal that they hold.

use std::collections::VecDeque;
use std::mem;

use crate::batch::Pooled;
use crate::{Agent, Error, Signal, WaitError};

/// Counts a queue's batches from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BatchNumber(u64);

#[derive(Debug)]
struct Pending {
    done: Signal,
    batch: Pooled,
}

#[derive(Debug, Default)]
pub(super) struct InFlight {
    /// The number of the front of `pending`.
    oldest: BatchNumber,
    pending: VecDeque<Pending>,
    /// Private signals of finished batches.
    spare: VecDeque<Signal>,
}

impl InFlight {
    /// Takes out the oldest batch, if it has finished.
    pub(super) fn pop_finished(&mut self) -> Option<Pooled> {
        let Pending { done, batch } = self.pending.pop_front_if(|batch| batch.done.load() == 0)?;
        self.spare.push_back(done);
        self.oldest.0 += 1;
        Some(batch)
    }

    /// A private signal for the next batch. One is created only if none is free.
    pub(super) fn take_signal(&mut self, agent: &Agent) -> Result<Signal, Error> {
        // A thread that waits for a finished batch still holds a clone of its signal. Setting that
        // signal back to 1 would make the thread miss the completion.
        let unused = self.spare.iter().position(|signal| !signal.has_clones());
        unused
            .and_then(|index| self.spare.swap_remove_front(index))
            .map_or_else(|| agent.signal(0), Ok)
    }

    /// Gives back a signal that was not used.
    pub(super) fn return_signal(&mut self, signal: Signal) {
        self.spare.push_front(signal);
    }

    /// Sets `done` to 1, and holds `batch` until it is 0 again.
    pub(super) fn push(&mut self, done: Signal, batch: Pooled) -> BatchNumber {
        done.driver().store(1);
        for completion in &batch.completions {
            completion.signal.take_times_from(completion.timed_by.clone());
        }
        let number = BatchNumber(self.oldest.0 + self.pending.len() as u64);
        self.pending.push_back(Pending { done, batch });
        number
    }

    pub(super) fn has_released(&self, batch: BatchNumber) -> bool {
        batch < self.oldest
    }

    /// The private signal of a batch that is still held.
    pub(super) fn signal_of(&self, batch: BatchNumber) -> Option<&Signal> {
        let index = usize::try_from(batch.0.checked_sub(self.oldest.0)?).ok()?;
        self.pending.get(index).map(|batch| &batch.done)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Ends the waits on the completion signals of unfinished batches with the error `why`.
    pub(super) fn abandon(&self, why: &WaitError) {
        let unfinished = self.pending.iter().filter(|pending| pending.done.load() != 0);
        for completion in unfinished.flat_map(|pending| &pending.batch.completions) {
            completion.signal.abandon(why);
        }
    }

    /// Gives up everything but the count of finished batches.
    pub(super) fn close(&mut self) -> Self {
        mem::replace(self, Self { oldest: self.oldest, ..Self::default() })
    }
}
