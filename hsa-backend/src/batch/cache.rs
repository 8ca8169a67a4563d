//! What a batch has been lowered to, kept so that a replay redoes only what was patched.
//!
//! Kernargs must not change while they are in flight. So a batch that is patched and submitted again
//! before it has finished has several copies, which take turns.

use aql_core::kernarg::QueueArgs;

use super::pool::Pooled;
use super::recording::Recording;
use crate::{Agent, SubmitError};

/// A batch with more in flight than this is lowered anew.
const MAX_COPIES: usize = 4;

#[derive(Default)]
pub(super) struct Cache(Vec<Entry>);

struct Entry {
    lowered: Pooled,
    /// The operations that have been patched since it was last submitted.
    stale: Vec<usize>,
}

impl Cache {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// A copy for `queue` that is up to date, if there is one or one can be made so.
    pub(super) fn get(
        &mut self,
        recording: &Recording,
        agent: &Agent,
        queue: impl FnOnce() -> QueueArgs,
    ) -> Result<Option<Pooled>, SubmitError> {
        let queue = (recording.needs_queue && !self.0.is_empty()).then(queue);
        let suits = |entry: &Entry| entry.lowered.queue == queue;
        if let Some(entry) = self.0.iter().find(|entry| suits(entry) && entry.stale.is_empty()) {
            return Ok(Some(entry.lowered.clone()));
        }
        for entry in self.0.iter_mut().filter(|entry| suits(entry)) {
            if let Some(lowered) = entry.lowered.get_mut() {
                let mut stale = entry.stale.iter();
                stale
                    .try_for_each(|&operation| recording.lower_again(operation, agent, lowered))?;
                entry.stale.clear();
                return Ok(Some(entry.lowered.clone()));
            }
        }
        Ok(None)
    }

    /// Gives back the copy that this one takes the place of, to be dropped after any lock.
    pub(super) fn insert(&mut self, lowered: Pooled) -> Option<Pooled> {
        self.0.push(Entry { lowered, stale: Vec::new() });
        (self.0.len() > MAX_COPIES).then(|| self.0.remove(0).lowered)
    }

    /// Notes that the packets or the kernargs of `operation` have changed.
    #[inline]
    pub(super) fn patch(&mut self, recording: &Recording, operation: usize) {
        self.0.retain_mut(|entry| {
            if entry.stale.last() != Some(&operation) {
                entry.stale.push(operation);
            }
            // A list this long is that of a copy which nothing submits.
            entry.stale.len() <= recording.accesses.len()
        });
    }

    /// Notes that `access`, which is one of `operation`'s, holds something else now. No copy keeps
    /// the old thing alive for longer than it is in flight.
    pub(super) fn replace(
        &mut self,
        recording: &Recording,
        agent: &Agent,
        operation: usize,
        access: usize,
    ) {
        // With no copy left, the next submission reports the error.
        let is_usable = recording.accesses[access].check_usable_by(agent).is_ok();
        self.0.retain_mut(|entry| {
            let idle = entry.lowered.get_mut().filter(|_| is_usable);
            idle.map(|lowered| recording.hold_again(operation, access, lowered)).is_some()
        });
    }
}
