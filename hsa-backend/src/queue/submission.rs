//! Submitting a batch, and waiting for it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::PacketId;
use aql_core::kernarg::QueueArgs;
use aql_queue::ReserveError;

use super::lifecycle::Core;
use super::state::Number;
use super::{Protocol, Queue};
use crate::batch::Pooled;
use crate::deadline::Backoff;
use crate::wait::Goal;
use crate::{Batch, Deadline, Launch, Signal, SubmitError, Until, Wait, WaitError, WaitMode};

/// A batch that is on its way. Dropping this neither waits for the batch nor cancels it.
#[derive(Clone, Debug)]
pub struct Submission {
    core: Arc<Core>,
    number: Number,
    first: PacketId,
}

impl Submission {
    /// The id of the batch's first packet.
    pub fn first_id(&self) -> PacketId {
        self.first
    }

    /// Whether the batch has finished, without waiting. It is an error if its queue stopped first.
    pub fn is_finished(&self) -> Result<bool, WaitError> {
        Ok(self.unfinished()?.is_none())
    }

    /// Waits until every packet of the batch has completed and its writes are visible to the host.
    ///
    /// The result can be awaited, or [blocked on](Wait::block). If it times out, the error says
    /// which packet the queue stands at, and what that waits for.
    pub fn finished(&self, deadline: impl Into<Deadline>) -> Wait<()> {
        Wait::for_batch(Arc::clone(&self.core), self.unfinished(), deadline.into())
    }

    /// Sleeps until the batch has [finished](Self::finished).
    pub fn wait(&self, deadline: impl Into<Deadline>) -> Result<(), WaitError> {
        self.wait_as(WaitMode::Sleep, deadline)
    }

    /// [Waits](Self::wait), spinning or sleeping.
    pub fn wait_as(&self, mode: WaitMode, deadline: impl Into<Deadline>) -> Result<(), WaitError> {
        if let Some(done) = self.unfinished()? {
            let goal = Goal { signals: &[(done, Until::ZERO)], queue: Some(&self.core) };
            goal.block(mode, deadline.into()).map_err(|failure| failure.error.without_value())?;
        }
        self.core.release_finished();
        Ok(())
    }

    /// The batch's private signal, unless it has finished or never will.
    pub(crate) fn unfinished(&self) -> Result<Option<Signal>, WaitError> {
        let state = self.core.state.lock();
        match state.find(self.number)?.filter(|work| work.done.load() != 0) {
            Some(work) => state.check().map(|()| Some(work.done.clone())),
            None => Ok(None),
        }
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
        self.core.release_finished();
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
        let core = &self.core;
        let mut entry = core.spares.take(self.agent())?;
        let mut state = core.state.lock();
        state.check()?;

        // Slots cannot be handed back, so they are claimed when nothing else can fail.
        let mut slots = match self.producer.try_reserve(lowered.packets.len()) {
            Ok(slots) => slots,
            Err(error) => {
                core.spares.put(entry);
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
        let last = last.with_completion_signal(entry.done.handle());
        entry.start(first, &lowered.packets, Some(lowered.clone()));
        let number = state.push(entry);
        core.batches_end.fetch_add(lowered.packets.len() as u64, Relaxed);
        // Each call fences a write-combined ring once, however many packets it is given.
        for packets in [earlier, &[last]].into_iter().filter(|packets| !packets.is_empty()) {
            // SAFETY: the state now holds all that the safe steps name until the batch's end, and
            // whoever recorded an unsafe step vouched for the rest.
            let written = unsafe { slots.extend(packets) };
            debug_assert_eq!(written, Ok(()), "the packets fit, and none is INVALID");
        }
        slots.commit();
        core.schedule_cleanup(state.oldest());
        Ok(Some(Submission { core: Arc::clone(core), number, first }))
    }
}
