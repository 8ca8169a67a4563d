//! Submitting a batch, and waiting for it.

use std::sync::Arc;

use aql_core::PacketId;
use aql_core::kernarg::QueueArgs;
use aql_queue::ReserveError;

use super::in_flight::BatchNumber;
use super::lifecycle::State;
use super::{Protocol, Queue};
use crate::batch::Pooled;
use crate::deadline::Backoff;
use crate::{Batch, Deadline, Launch, SubmitError, Until, WaitError, WaitMode};

/// A batch that is on its way. Dropping this neither waits for the batch nor cancels it.
#[derive(Clone, Debug)]
pub struct Submission {
    state: Arc<State>,
    number: BatchNumber,
    first: PacketId,
}

impl Submission {
    /// The id of the batch's first packet.
    pub fn first_id(&self) -> PacketId {
        self.first
    }

    /// Sleeps until every packet of the batch has completed and its writes are visible to the host.
    pub fn wait(&self, deadline: impl Into<Deadline>) -> Result<(), WaitError> {
        self.wait_as(WaitMode::Sleep, deadline)
    }

    /// [Waits](Self::wait), spinning or sleeping.
    pub fn wait_as(&self, mode: WaitMode, deadline: impl Into<Deadline>) -> Result<(), WaitError> {
        let in_flight = self.state.in_flight.lock();
        let Some(done) = in_flight.signal_of(self.number).cloned() else {
            // Either it finished, or the queue was dropped first.
            return if in_flight.has_released(self.number) { Ok(()) } else { self.state.check() };
        };
        drop(in_flight);
        let waited = done.wait_while(|| self.state.check(), mode, Until::ZERO, deadline.into());
        waited.map_err(|error| match error {
            // The private signal means nothing to the caller.
            WaitError::TimedOut { .. } => WaitError::TimedOut { signal: None },
            other => other,
        })?;
        drop(done);
        self.state.release_finished();
        Ok(())
    }
}

impl<P: Protocol> Queue<P> {
    /// Submits a copy of `batch` in consecutive slots, with one doorbell. The batch can be changed
    /// or submitted again at once.
    ///
    /// The queue keeps the batch's signals, buffers, kernargs and code alive until it has finished.
    /// To learn of that, it may need one slot more than the batch has packets. Nothing is allocated
    /// unless more is in flight than ever before.
    pub fn submit(
        &self,
        batch: &Batch,
        deadline: impl Into<Deadline>,
    ) -> Result<Submission, SubmitError> {
        self.check()?;
        self.core.state.release_finished();
        let lowered = batch.lowered(self.agent(), &self.pool, || self.queue_args())?;
        let mut backoff = Backoff::new(deadline.into());
        loop {
            if let Some(submission) = self.try_submit(batch, &lowered)? {
                return Ok(submission);
            }
            if backoff.pause().is_break() {
                return Err(WaitError::TimedOut { signal: None }.into());
            }
        }
    }

    /// Submits one launch, as a batch of its own.
    ///
    /// # Safety
    ///
    /// As for [`Batch::launch`].
    pub unsafe fn launch(
        &self,
        launch: &Launch<'_>,
        deadline: impl Into<Deadline>,
    ) -> Result<Submission, SubmitError> {
        let spare = self.scratch.lock().pop();
        let mut batch = spare.unwrap_or_else(|| self.agent().batch());
        // SAFETY: the caller's promise is passed on.
        let recorded = unsafe { batch.launch(launch) }.map(drop);
        let outcome = recorded.map_err(Into::into).and_then(|()| self.submit(&batch, deadline));
        batch.clear();
        self.scratch.lock().push(batch);
        outcome
    }

    /// What hidden arguments say about this queue.
    fn queue_args(&self) -> QueueArgs {
        let address = self.address();
        match self.driver().amd_queue() {
            Some(descriptor) => QueueArgs::new(address, &descriptor),
            None => QueueArgs { address, ..QueueArgs::default() },
        }
    }

    /// Gives `None` if the ring is full. The lock is never held while waiting.
    fn try_submit(
        &self,
        batch: &Batch,
        lowered: &Pooled,
    ) -> Result<Option<Submission>, SubmitError> {
        let state = &self.core.state;
        let mut in_flight = state.in_flight.lock();
        state.check()?;

        // Slots cannot be handed back, so they are claimed when nothing else can fail.
        let done = in_flight.take_signal(self.agent())?;
        let mut slots = match self.producer.try_reserve(lowered.packets.len()) {
            Ok(slots) => slots,
            Err(error) => {
                in_flight.return_signal(done);
                return match error {
                    ReserveError::Full => Ok(None),
                    ReserveError::NeverFits { requested: slots, size } => {
                        Err(SubmitError::BatchTooLong { packets: batch.len(), slots, size })
                    }
                    error => Err(SubmitError::Ring(error.into())),
                };
            }
        };

        let first = slots.next_id();
        let (last, earlier) = lowered.packets.split_last().expect("a lowered batch has a packet");
        let last = last.with_completion_signal(done.handle());
        let number = in_flight.push(done, lowered.clone());
        // Each call fences a write-combined ring once, however many packets it is given.
        for packets in [earlier, &[last]].into_iter().filter(|packets| !packets.is_empty()) {
            // SAFETY: `in_flight` now holds all that the safe steps name until `done` reads 0, and
            // whoever recorded an unsafe step vouched for the rest.
            let written = unsafe { slots.extend(packets) };
            debug_assert_eq!(written, Ok(()), "the packets fit, and none is INVALID");
        }
        slots.commit();
        Ok(Some(Submission { state: Arc::clone(state), number, first }))
    }
}
