//! What is known of a signal's present use.

use std::sync::Arc;

use crate::WaitError;
use crate::driver::DriverSignal;
use crate::owned::Owned;

/// Counts a signal's rounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RoundNumber(u64);

/// One use of a signal, from when the host sets it to when the host sets it again.
///
/// A queue that stops cannot tell which steps of an unfinished batch had completed. So its error
/// counts only for the round in which the batch was submitted, and only once no running queue has
/// yet to complete the signal.
#[derive(Debug, Default)]
pub(super) struct Round {
    number: RoundNumber,
    /// The completions that running queues still hold.
    expected: usize,
    /// Why a queue that was to complete the signal has stopped.
    abandoned: Option<WaitError>,
    /// The signal that the agent writes this one's dispatch times to, if that is another one. It is
    /// held without its own round, or signals could keep each other alive in a chain.
    pub timed_by: Option<Arc<Owned<dyn DriverSignal>>>,
    /// The state of the timed signal before its latest run, if the driver shows its timestamps.
    pub before: Option<Snapshot>,
    /// The completions that have been expected, in all rounds.
    pub uses: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Snapshot {
    pub value: i64,
    pub end_timestamp: u64,
}

impl Snapshot {
    pub(super) fn of(signal: &dyn DriverSignal) -> Option<Self> {
        let contents = signal.amd_signal()?;
        Some(Self { value: contents.value.get(), end_timestamp: contents.end_ts.get() })
    }
}

impl Round {
    pub(super) fn next(&self, before: Option<Snapshot>) -> Self {
        Self { number: RoundNumber(self.number.0 + 1), before, uses: self.uses, ..Self::default() }
    }

    pub(super) fn expect(&mut self) -> RoundNumber {
        self.expected += 1;
        self.uses += 1;
        self.number
    }

    /// Ends what [`expect`](Self::expect) began, with the queue's error if it has stopped.
    pub(super) fn settle(&mut self, round: RoundNumber, stopped: Option<&WaitError>) {
        if round == self.number {
            self.expected -= 1;
            self.abandoned = self.abandoned.take().or_else(|| stopped.cloned());
        }
    }

    /// Why the signal will not be completed in this round, if that is known.
    pub(super) fn failure(&self) -> Option<&WaitError> {
        self.abandoned.as_ref().filter(|_| self.expected == 0)
    }
}
