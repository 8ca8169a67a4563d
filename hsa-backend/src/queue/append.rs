//! Submitting a stream's steps and checkpoints.
//!
//! The latest segment is *open*: steps are added to it one by one, and no packet names its signal yet.
//! A checkpoint, which is a marker with that signal and a system-scope release, closes it. From then on
//! it is like any batch. Both happen under the state's lock, so the cleanup timer can close it too.

use std::sync::Weak;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::{DeviceAddress, PacketId};

use super::drain::Enqueue;
use super::in_flight::InFlight;
use super::lifecycle::{Attached, Core};
use super::segment::{Segment, StreamStep};
use super::state::{Locked, Number};
use super::{Queue, Submission};
use crate::batch::closing_marker;
use crate::deadline::retry;
use crate::timeline::PendingSpan;
use crate::{Deadline, SubmitError, WaitError};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Published,
    RingFull,
    NeedsSegment,
}

impl Queue {
    /// Submits a stream's `step`, waiting for room until the deadline. Nothing but the cleanup timer
    /// may use the queue meanwhile. If the step opens a segment, `latest` is set to that.
    ///
    /// # Safety
    ///
    /// A launch must be sound to run, and all that it names must be usable by this queue's agent.
    #[inline(always)]
    pub(crate) unsafe fn append(
        &self,
        step: &StreamStep<'_>,
        label: Option<&str>,
        latest: &mut Option<Submission>,
        deadline: Deadline,
    ) -> Result<(), SubmitError> {
        if self.core.track.is_none() {
            // SAFETY: the caller's promise is passed on.
            let outcome =
                unsafe { self.try_append(&mut self.core.state.lock(), step, label, &mut None) };
            if outcome? == Outcome::Published {
                return Ok(());
            }
        }
        // SAFETY: as above.
        unsafe { self.append_slowly(*step, label, latest, deadline) }
    }

    /// # Safety
    ///
    /// As for [`append`](Self::append).
    #[cold]
    unsafe fn append_slowly(
        &self,
        step: StreamStep<'_>,
        label: Option<&str>,
        latest: &mut Option<Submission>,
        deadline: Deadline,
    ) -> Result<(), SubmitError> {
        let mut span = match (&self.core.track, step) {
            (Some(track), StreamStep::Launch { launch, .. }) => {
                Some(track.time_launch(launch.kernel, label, &step.packet(DeviceAddress::NULL))?)
            }
            _ => None,
        };
        retry(deadline, || {
            loop {
                let mut state = self.core.state.lock();
                // SAFETY: the caller's promise is passed on.
                match unsafe { self.try_append(&mut state, &step, label, &mut span) }? {
                    Outcome::Published => return Ok(Some(())),
                    Outcome::RingFull => return Ok(None),
                    Outcome::NeedsSegment => {}
                }
                if let Some((_, entry)) = state.newest().filter(|(_, entry)| entry.is_open)
                    && !self.core.checkpoint(&*self.producer, entry)
                {
                    return Ok(None);
                }
                drop(state);
                *latest = Some(self.open_segment(Some(&step))?);
            }
        })
    }

    /// # Safety
    ///
    /// As for [`append`](Self::append).
    #[inline(always)]
    unsafe fn try_append(
        &self,
        state: &mut Locked<'_, InFlight>,
        step: &StreamStep<'_>,
        label: Option<&str>,
        span: &mut Option<PendingSpan>,
    ) -> Result<Outcome, SubmitError> {
        state.check()?;
        let Some((_, entry)) = state.newest() else { return Ok(Outcome::NeedsSegment) };
        let InFlight { is_open: true, segment: Some(segment), spans, ids, dependencies, .. } =
            entry
        else {
            return Ok(Outcome::NeedsSegment);
        };
        let Some(offset) = segment.place(step) else { return Ok(Outcome::NeedsSegment) };
        let mut packet = step.packet(segment.write_kernargs(step, offset, label)?);
        if let Some(span) = span {
            packet = packet.with_completion_signal(span.signal().handle());
        }
        // SAFETY: `step` borrows what it names until the segment holds that, and the segment is not
        // released before its checkpoint has completed. The caller vouches for the rest.
        let Ok(id) = (unsafe { self.producer.try_submit(&[packet]) }) else {
            return Ok(Outcome::RingFull);
        };
        if let Some(span) = span.take() {
            spans.push(span);
        }
        if let StreamStep::Wait(signal) = *step {
            dependencies.push(signal.clone());
        }
        segment.push(step, offset, &packet, label);
        ids.end = id.wrapping_add(1);
        self.core.count_packets(1);
        Ok(Outcome::Published)
    }

    /// Starts a segment that has room for `step`. No other may be open.
    #[cold]
    fn open_segment(&self, step: Option<&StreamStep<'_>>) -> Result<Submission, SubmitError> {
        let core = &self.core;
        core.release_finished();
        let mut entry = core.spares.take(self.agent())?;
        let segment = entry.segment.get_or_insert_with(Segment::new);
        step.map_or(Ok(()), |step| segment.make_room(step, self.agent()))?;
        let mut state = core.state.lock();
        state.check()?;
        entry.start(PacketId::new(core.batches_end.load(Relaxed)), 0, None);
        entry.is_open = true;
        state.push(entry);
        core.schedule_cleanup(state.oldest());
        let (number, entry) = state.newest().expect("it has just been added");
        Ok(Submission::new(core, number, entry))
    }

    /// Gives what finishes with all of a stream's work so far. It submits a checkpoint, unless one
    /// is the last thing that was submitted and is still held.
    pub(crate) fn checkpoint(&self, deadline: Deadline) -> Result<Submission, SubmitError> {
        retry(deadline, || {
            loop {
                let mut state = self.core.state.lock();
                state.check()?;
                if let Some((number, entry)) = state.newest().filter(|(_, it)| it.batch.is_none()) {
                    return Ok(self.try_close(number, entry));
                }
                drop(state);
                self.open_segment(None)?;
            }
        })
    }

    /// Gives the newest work that a stream's queue holds, which finishes with all the rest. It submits
    /// a checkpoint only for open steps, and so needs no new signal.
    pub(crate) fn end_of_work(&self, deadline: Deadline) -> Result<Option<Submission>, WaitError> {
        retry(deadline, || {
            let mut state = self.core.state.lock();
            state.check()?;
            Ok(match state.newest() {
                Some((number, entry)) => self.try_close(number, entry).map(Some),
                None => Some(None),
            })
        })
    }

    /// Gives `None` if `entry` is open and the ring is full. The state's lock must be held.
    fn try_close(&self, number: Number, entry: &mut InFlight) -> Option<Submission> {
        let is_closed = !entry.is_open || self.core.checkpoint(&*self.producer, entry);
        is_closed.then(|| Submission::new(&self.core, number, entry))
    }
}

impl Core {
    /// Closes an open `entry`, or gives `false` if the ring is full. The state's lock must be held.
    fn checkpoint(&self, producer: &dyn Enqueue, entry: &mut InFlight) -> bool {
        let mut make = |id: PacketId| {
            entry.is_open = false;
            entry.ids.end = id.wrapping_add(1);
            self.count_packets(1);
            closing_marker().with_completion_signal(entry.done.handle())
        };
        // SAFETY: the marker names only its signal, which the state holds until it is 0.
        unsafe { producer.try_enqueue(&mut make) };
        !entry.is_open
    }

    /// Closes the open segment, if there is one and the ring has room.
    pub(super) fn close_segment(&self, attached: &Attached, state: &mut Locked<'_, InFlight>) {
        if let Some((_, entry)) = state.newest().filter(|(_, entry)| entry.is_open)
            && let Some(producer) = attached.producer.as_ref().and_then(Weak::upgrade)
        {
            self.checkpoint(&*producer, entry);
        }
    }
}
