//! Adjusting the step that was just recorded.

use std::fmt;

use aql_core::FenceScope;

use super::operation::{Access, Operation, RecorderId};
use super::recording::Recording;
use crate::{Buffer, Signal};

/// Names a step of a [`Batch`](crate::Batch) until the batch is cleared, or of a
/// [`Graph`](crate::Graph). It also names that step in the clones and plans that are made after it
/// was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepId {
    pub(super) recorder: RecorderId,
    pub(super) index: usize,
}

/// The last step of a [`Batch`](crate::Batch), to be adjusted in any order or ignored.
pub struct Step<'a> {
    recording: &'a mut Recording,
    id: StepId,
}

impl<'a> Step<'a> {
    pub(super) fn new(recording: &'a mut Recording, id: StepId) -> Self {
        Self { recording, id }
    }

    /// Its name, for [`Batch::set_arg`](crate::Batch::set_arg) and the other patches.
    pub fn id(&self) -> StepId {
        self.id
    }

    /// Says what errors and [timelines](crate::Timeline) are to call the step.
    pub fn label(mut self, label: &str) -> Self {
        let packet = self.operation().first_packet;
        self.recording.labels.set(packet, label);
        self
    }

    /// Subtracts 1 from `signal` when the step has completed. Each signal after the first takes a
    /// packet of its own.
    pub fn signal(self, signal: &Signal) -> Self {
        self.access(Access::Completes(signal.clone()))
    }

    /// Keeps `buffer` alive while the batch is in flight.
    pub fn retain(self, buffer: &Buffer) -> Self {
        self.access(Access::Buffer(buffer.clone()))
    }

    /// [Retains](Self::retain) a buffer that the step only reads, by some other way than an argument.
    pub fn reads(self, buffer: &Buffer) -> Self {
        self.access(Access::Reads(buffer.clone()))
    }

    /// [Retains](Self::retain) a buffer that the step writes and may also read, by some other way
    /// than an argument.
    pub fn writes(self, buffer: &Buffer) -> Self {
        self.access(Access::Writes(buffer.clone()))
    }

    /// Lets the step start before earlier work has completed, by clearing its barrier bit.
    pub fn concurrent(mut self) -> Self {
        self.operation().order.concurrent = true;
        self
    }

    /// Sets the scope of the fence before the step.
    ///
    /// A launch gets more where it could not read its own arguments otherwise: the first in a batch
    /// that has any gets at least agent scope, and on a GPU that
    /// [caches fine-grained memory](aql_core::GfxTarget::caches_fine_grained_memory) all get system scope.
    pub fn acquire(mut self, scope: FenceScope) -> Self {
        self.operation().order.acquire = Some(scope);
        self
    }

    /// Sets the scope of the fence after the step.
    pub fn release(mut self, scope: FenceScope) -> Self {
        self.operation().order.release = Some(scope);
        self
    }

    fn operation(&mut self) -> &mut Operation {
        &mut self.recording.operations[self.id.index]
    }

    fn access(mut self, access: Access) -> Self {
        self.recording.accesses.push(access);
        self.operation().accesses.end += 1;
        self
    }
}

impl<'a> fmt::Debug for Step<'a> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Step").field(&self.id).finish()
    }
}
