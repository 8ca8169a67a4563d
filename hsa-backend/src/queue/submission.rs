//! Submitting a batch, and waiting for it.

use std::sync::Arc;

use aql_core::kernarg::QueueArgs;
use aql_core::{Packet, PacketId};
use aql_queue::ReserveError;

use super::in_flight::{InFlight, Part};
use super::lifecycle::Core;
use super::state::Number;
use super::{Protocol, Queue};
use crate::batch::closing_marker;
use crate::deadline::{Countdown, retry};
use crate::launch::{Environment, Needs};
use crate::services::PrintJob;
use crate::wait::Goal;
use crate::{Batch, Deadline, Launch, Signal, SubmitError, Until, Wait, WaitError, WaitMode};

/// A batch or a [plan](crate::Plan) that has been submitted. Dropping this neither waits for the work
/// nor cancels it.
#[derive(Clone, Debug)]
pub struct Submission {
    core: Arc<Core>,
    number: Number,
    first: PacketId,
    /// Its private signal, if the driver detects races. Holding that keeps it from being used again,
    /// so a load of it always tells the driver of this work and no other.
    pub(crate) witness: Option<Signal>,
}

impl Submission {
    pub(super) fn new(core: &Arc<Core>, number: Number, entry: &InFlight) -> Self {
        let witness = entry.done.agent().system().detects_races().then(|| entry.done.clone());
        Self { core: Arc::clone(core), number, first: entry.ids.start, witness }
    }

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
        Wait::for_work(Some(Arc::clone(&self.core)), self.unfinished(), deadline.into())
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
            None => {
                let _ = self.witness.as_ref().map(Signal::load);
                Ok(None)
            }
        }
    }
}

impl<P: Protocol> Queue<P> {
    /// Submits a copy of `batch` in consecutive slots, with one doorbell. The batch can be changed
    /// or submitted again at once.
    ///
    /// The queue keeps the batch's signals, buffers, kernargs and code alive until it has finished.
    /// To learn of that, it may need one slot more than the batch has packets, and another for buffered
    /// `printf`. Nothing is allocated unless more is in flight than ever before.
    pub fn submit(
        &self,
        batch: &Batch,
        deadline: impl Into<Deadline>,
    ) -> Result<Submission, SubmitError> {
        let part = self.lower(batch)?;
        let (slots, size) = (part.slots(), self.size());
        if slots > size.get() as usize {
            return Err(SubmitError::BatchTooLong { packets: batch.len(), slots, size });
        }
        self.submit_part(&part, deadline.into())
    }

    /// [Submits](Self::submit) a batch of any length. One that is longer than the ring goes in parts,
    /// each as there is room for it.
    ///
    /// A part starts only when the one before it has finished, and other threads' work can come between.
    ///
    /// # Errors
    ///
    /// [`SubmitError::Incomplete`] if the deadline passes or the queue stops after the first part.
    pub fn submit_in_parts(
        &self,
        batch: &Batch,
        deadline: impl Into<Deadline>,
    ) -> Result<Submission, SubmitError> {
        let mut part = self.lower(batch)?;
        let (total, size) = (part.packets.len(), self.size().get() as usize);
        // The agent runs one half of the ring while the other is filled. A marker ends each part.
        let longest = if part.slots() <= size { total } else { (size / 2).max(2) - 1 };
        let (mut countdown, mut first) = (Countdown::new(deadline.into()), None);
        loop {
            let submitted = part.packets.start;
            part.packets.end = total.min(submitted + longest);
            let latest = match self.submit_part(&part, countdown.rest()) {
                Err(cause) if submitted > 0 => {
                    let (packets, cause) = (batch.len(), Box::new(cause));
                    return Err(SubmitError::Incomplete { submitted, packets, cause });
                }
                outcome => outcome?,
            };
            let first = *first.get_or_insert(latest.first);
            if part.packets.end == total {
                return Ok(Submission { first, ..latest });
            }
            part.packets.start = part.packets.end;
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

    /// What hidden arguments say about this queue and its services.
    pub(crate) fn environment(&self, needs: &Needs) -> Environment {
        let queue = *self.args.get_or_init(|| match self.driver().amd_queue() {
            Some(descriptor) => QueueArgs::new(self.address(), &descriptor),
            None => QueueArgs { address: self.address(), ..QueueArgs::default() },
        });
        self.core.services.environment(self.agent(), queue, needs, || self.core.sink())
    }

    fn lower(&self, batch: &Batch) -> Result<Part, SubmitError> {
        self.check()?;
        self.core.release_finished();
        let lowered = batch.lowered(self.agent(), &self.pool, |needs| self.environment(needs))?;
        Ok(Part { packets: 0..lowered.commands.packets.len(), lowered })
    }

    fn submit_part(&self, part: &Part, deadline: Deadline) -> Result<Submission, SubmitError> {
        let mut entry = self.core.spares.take(self.agent())?;
        let all = &part.lowered.commands.packets;
        let own = &all[part.packets.clone()];
        let (last, earlier) = match own.split_last() {
            Some((last, earlier)) if part.packets.end == all.len() => (*last, earlier),
            _ => (closing_marker(), own),
        };
        if let buffers @ [_, ..] = part.printf_buffers() {
            entry.printing = Some(PrintJob::new(self.agent(), buffers)?.into());
        }
        let finished = entry.printing.as_ref().map_or(&entry.done, |job| &job.finished);
        let last = last.with_completion_signal(finished.handle());
        let mut timed = Vec::new();
        if let Some(track) = &self.core.track {
            timed.extend(earlier.iter().chain([&last]));
            let resources = &mut part.lowered.resources.lock();
            entry.spans = track.time_batch(resources, part.packets.start, &mut timed, finished)?;
        }
        let earlier = timed.split_last().map_or(earlier, |(_, earlier)| earlier);
        let ending: &[Packet] = match &entry.printing {
            Some(job) => &[last, job.barrier().with_completion_signal(entry.done.handle())],
            None => &[last],
        };

        let mut entry = Some(entry);
        let outcome = retry(deadline, || self.try_publish_part(&mut entry, part, earlier, ending));
        if let Some(mut unused) = entry {
            unused.spans.clear();
            unused.printing = None;
            self.core.spares.put(unused);
        }
        outcome
    }

    /// Takes `entry`, or gives `None` if the ring is full. The lock is never held while waiting.
    fn try_publish_part(
        &self,
        entry: &mut Option<InFlight>,
        part: &Part,
        earlier: &[Packet],
        ending: &[Packet],
    ) -> Result<Option<Submission>, SubmitError> {
        let (core, count) = (&self.core, earlier.len() + ending.len());
        let mut state = core.state.lock();
        state.check()?;
        // Slots cannot be handed back, so they are claimed when nothing else can fail.
        let mut slots = match self.producer.try_reserve(count) {
            Ok(slots) => slots,
            Err(ReserveError::Full) => return Ok(None),
            Err(error) => return Err(SubmitError::Ring(error.into())),
        };

        let (first, mut entry) = (slots.next_id(), entry.take().expect("only a success takes it"));
        entry.start(first, count, Some(part.clone()));
        entry.can_overtake = ending.last().is_some_and(|last| !last.header().barrier());
        if let Some(job) = &entry.printing {
            core.services.print_after(Arc::clone(job));
        }
        state.push(entry);
        let (number, entry) = state.newest().expect("it has just been added");
        let submission = Submission::new(core, number, entry);
        core.count_packets(count);
        // Each call fences a write-combined ring once, however many packets it is given.
        for packets in [earlier, ending].into_iter().filter(|packets| !packets.is_empty()) {
            // SAFETY: the state now holds all that the safe steps name until the batch's end, and
            // whoever recorded an unsafe step vouched for the rest.
            let written = unsafe { slots.extend(packets) };
            debug_assert_eq!(written, Ok(()), "the packets fit, and none is INVALID");
        }
        slots.commit();
        core.schedule_cleanup(state.oldest());
        Ok(Some(submission))
    }
}
