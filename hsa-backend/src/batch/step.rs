//! Adjusting the step that was just recorded.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::{FenceScope, Header};

use super::{Batch, Resource, Role};
use crate::{Buffer, Signal};

/// Names a step of a [`Batch`] until the batch is cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepId {
    pub(super) recording: Recording,
    pub(super) index: usize,
}

/// One batch, between two clears.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Recording {
    batch: u64,
    clears: u64,
}

impl Recording {
    pub(super) fn new() -> Self {
        static BATCHES: AtomicU64 = AtomicU64::new(0);
        Self { batch: BATCHES.fetch_add(1, Relaxed), clears: 0 }
    }

    pub(super) fn next(self) -> Self {
        Self { clears: self.clears + 1, ..self }
    }
}

/// The last step of a [`Batch`], to be adjusted or ignored.
#[derive(Debug)]
pub struct Step<'a> {
    batch: &'a mut Batch,
    /// The step's packets run from here to the end of the batch. There is at least one.
    first: usize,
}

impl<'a> Step<'a> {
    pub(super) fn new(batch: &'a mut Batch, first: usize) -> Self {
        Self { batch, first }
    }

    /// Its name, for [`Batch::set_arg`].
    pub fn id(&self) -> StepId {
        StepId { recording: self.batch.recording, index: self.first }
    }

    /// Subtracts 1 from `signal` when the step has completed. Each signal after the first takes a
    /// packet of its own.
    pub fn signal(self, signal: &Signal) -> Self {
        if !self.batch.steps[self.last()].packet.completion_signal().is_null() {
            self.batch.marker();
        }
        let last = self.last();
        let packet = &mut self.batch.steps[last].packet;
        *packet = packet.with_completion_signal(signal.handle());
        self.hold(Resource::Completion(signal.clone()))
    }

    /// Keeps `buffer` alive while the batch is in flight.
    pub fn retain(self, buffer: &Buffer) -> Self {
        self.hold(Resource::Buffer(buffer.clone()))
    }

    /// Lets the step start before earlier work has completed, by clearing its barrier bit.
    pub fn concurrent(self) -> Self {
        let first = self.first;
        self.edit(first, |header| header.with_barrier(false))
    }

    /// Sets the scope of the fence before the step.
    pub fn acquire(self, scope: FenceScope) -> Self {
        // A wait acquires in its last packet; the PM4 form of gfx8 does so in its first.
        let (first, last) = (self.first, self.last());
        let acquire = |header: Header| header.with_acquire(scope);
        self.edit(first, acquire).edit(last, acquire)
    }

    /// Sets the scope of the fence after the step.
    pub fn release(self, scope: FenceScope) -> Self {
        let last = self.last();
        self.edit(last, |header| header.with_release(scope))
    }

    fn last(&self) -> usize {
        self.batch.len() - 1
    }

    fn edit(self, index: usize, change: impl Fn(Header) -> Header) -> Self {
        let packet = &mut self.batch.steps[index].packet;
        *packet = packet.with_header(change(packet.header()));
        self
    }

    fn hold(self, resource: Resource) -> Self {
        self.batch.resources.push((Role::Fixed, resource));
        self
    }
}
