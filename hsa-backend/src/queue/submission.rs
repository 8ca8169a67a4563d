//! Submitting a batch, and waiting for it.

use std::sync::Arc;

use aql_core::PacketId;
use aql_queue::ReserveError;

use super::flight::BatchNumber;
use super::lifecycle::State;
use super::{Protocol, Queue};
use crate::deadline::Patience;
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
        let flight = self.state.flight.lock();
        let Some(done) = flight.signal_of(self.number).cloned() else {
            // Either it finished, or the queue was dropped first.
            return if flight.has_reclaimed(self.number) { Ok(()) } else { self.state.check() };
        };
        drop(flight);
        let waited = done.wait_while(|| self.state.check(), mode, Until::ZERO, deadline.into());
        waited.map_err(|error| match error {
            // The private signal means nothing to the caller.
            WaitError::TimedOut { .. } => WaitError::TimedOut { signal: None },
            other => other,
        })?;
        drop(done);
        self.state.flight.lock().reclaim();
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
        batch.check_owner(self.agent())?;
        let mut patience = Patience::new(deadline.into());
        loop {
            if let Some(submission) = self.try_submit(batch)? {
                return Ok(submission);
            }
            if patience.pause().is_break() {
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

    /// Gives `None` if the ring is full. The lock is never held while waiting.
    fn try_submit(&self, batch: &Batch) -> Result<Option<Submission>, SubmitError> {
        let state = &self.handle.core.state;
        let mut flight = state.flight.lock();
        state.check()?;
        flight.reclaim();

        // Slots cannot be handed back, so they are claimed when nothing else can fail.
        let room = flight.find_room(self.agent(), batch)?;
        let (done, kernargs) = (room.done.handle(), flight.kernargs(&room));
        let base = kernargs.map(|(_, block)| block.address).unwrap_or_default();
        if let Some((buffer, block)) = kernargs {
            batch.write_kernargs(buffer, block.offset, &self.handle)?;
        }
        let mut slots = match self.producer.try_reserve(batch.slots_needed()) {
            Ok(slots) => slots,
            Err(error) => {
                flight.cancel(room);
                return match error {
                    ReserveError::Full => Ok(None),
                    ReserveError::NeverFits { requested: slots, size } => {
                        Err(SubmitError::BatchTooLong { packets: batch.len(), slots, size })
                    }
                    error => Err(SubmitError::Ring(error.into())),
                };
            }
        };

        let (first, number) = (slots.next_id(), flight.launch(room, batch));
        for packet in batch.packets(base, done) {
            // SAFETY: the flight now holds all that the safe steps name until `done` reads 0, and
            // whoever recorded an unsafe step vouched for the rest.
            let written = unsafe { slots.push(&packet) };
            debug_assert_eq!(
                written,
                Ok(()),
                "a batch counts its slots and holds no INVALID packet"
            );
        }
        slots.commit();
        Ok(Some(Submission { state: Arc::clone(state), number, first }))
    }
}
