//! A stream's steps between two checkpoints, as work that a queue holds.
//!
//! The latest segment is *open*: steps are added to it one by one, and no packet names its signal yet.
//! A checkpoint, which is a marker with that signal and a system-scope release, closes it. From then on
//! it is like any batch. Both happen under the state's lock, so the cleanup timer can close it too.

use std::sync::Weak;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::{BarrierAnd, DeviceAddress, FenceScope, Packet, PacketId};
use rustc_hash::FxHashSet;

use super::drain::Enqueue;
use super::in_flight::InFlight;
use super::lifecycle::{Attached, Core};
use super::state::Locked;
use super::submission::retry;
use super::{Queue, Submission};
use crate::batch::{Access, Resources, closing_marker, kernel_object};
use crate::launch::Dispatch;
use crate::memory::KernargMemory;
use crate::timeline::PendingSpan;
use crate::{Agent, Deadline, Error, Launch, Signal, SubmitError};

/// The most steps between two checkpoints.
const MAX_STEPS: usize = 128;
/// Its kernarg memory has room for at least this many launches like its first.
const MIN_LAUNCHES: usize = 32;
const MIN_KERNARG_BYTES: usize = 64 << 10;

/// One step of a stream.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Launch {
        launch: &'a Launch<'a>,
        dispatch: &'a Dispatch,
        kernargs: Kernargs<'a>,
        acquire: FenceScope,
    },
    Wait(&'a Signal),
}

#[derive(Clone, Copy)]
pub(crate) struct Kernargs<'a> {
    pub bytes: &'a [u8],
    pub align: usize,
}

impl<'a> Step<'a> {
    #[inline(always)]
    fn kernargs(&self) -> Option<Kernargs<'a>> {
        match *self {
            Self::Launch { kernargs, .. } if !kernargs.bytes.is_empty() => Some(kernargs),
            _ => None,
        }
    }

    #[inline(always)]
    fn packet(&self, kernargs: DeviceAddress) -> Packet {
        let (packet, acquire, release) = match *self {
            Self::Launch { dispatch, acquire, .. } => {
                (dispatch.packet(kernargs), acquire, FenceScope::Agent)
            }
            Self::Wait(signal) => {
                let barrier =
                    BarrierAnd::new().with_barrier(true).with_dependencies([signal.handle()]);
                (barrier.build(), FenceScope::None, FenceScope::None)
            }
        };
        packet.with_header(packet.header().with_acquire(acquire).with_release(release))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Published,
    RingFull,
    NeedsSegment,
}

pub(super) struct Segment {
    pub packets: Vec<Packet>,
    pub resources: Resources,
    memory: Option<KernargMemory>,
    /// How much of the kernarg memory is taken.
    used: usize,
    /// The ids of the kernels and allocations that it holds. Finding one here spares two atomic
    /// updates of its count.
    held_ids: FxHashSet<usize>,
}

impl Segment {
    fn new() -> Box<Self> {
        let packets = Vec::with_capacity(MAX_STEPS);
        Box::new(Self {
            packets,
            resources: Resources::default(),
            memory: None,
            used: 0,
            held_ids: FxHashSet::default(),
        })
    }

    /// Lets go of everything but its storage.
    pub(super) fn clear(&mut self) {
        self.packets.clear();
        self.resources.clear();
        self.used = 0;
        self.held_ids.clear();
    }

    /// Gives an empty segment the memory that `step` needs.
    fn make_room(&mut self, step: &Step<'_>, agent: &Agent) -> Result<(), Error> {
        let Some(Kernargs { bytes, align }) = step.kernargs() else { return Ok(()) };
        let len = (MIN_LAUNCHES * (bytes.len() + align)).next_power_of_two().max(MIN_KERNARG_BYTES);
        if self.memory.as_ref().is_none_or(|memory| memory.len() < len) {
            self.memory = Some(KernargMemory::new(agent, len)?);
        }
        Ok(())
    }

    /// Where the kernargs of `step` go, unless it needs a new segment.
    #[inline(always)]
    fn place(&self, step: &Step<'_>) -> Option<usize> {
        // A wait may be long, and the launches before it must not be held meanwhile.
        let follows_launch = || self.packets.last().and_then(kernel_object).is_some();
        if self.packets.len() == MAX_STEPS || (matches!(step, Step::Wait(_)) && follows_launch()) {
            return None;
        }
        let Some(Kernargs { bytes, align }) = step.kernargs() else { return Some(self.used) };
        let memory = self.memory.as_ref()?;
        Some(memory.aligned(self.used, align)).filter(|start| start + bytes.len() <= memory.len())
    }

    /// Writes the kernargs of `step` at `offset`, which it does not yet take, and gives their address.
    #[inline(always)]
    fn write_kernargs(&mut self, step: &Step<'_>, offset: usize) -> Result<DeviceAddress, Error> {
        match (step, step.kernargs(), &mut self.memory) {
            (Step::Launch { launch, .. }, Some(kernargs), Some(memory)) => {
                memory.write(offset, kernargs.bytes, launch.buffers())?;
                Ok(memory.address(offset))
            }
            _ => Ok(DeviceAddress::NULL),
        }
    }

    #[inline(always)]
    fn push(&mut self, step: &Step<'_>, offset: usize, packet: &Packet, label: Option<&str>) {
        match *step {
            Step::Launch { launch, kernargs, .. } => {
                self.used = offset + kernargs.bytes.len();
                self.hold(launch.kernel.id(), || Access::Runs(launch.kernel.clone()));
                launch.visit_buffers(
                    #[inline(always)]
                    |buffer| {
                        self.hold(buffer.allocation_id(), || Access::Buffer(buffer.clone()));
                    },
                );
            }
            // The queue's entry holds the signal, as it does a batch's.
            Step::Wait(_) => {}
        }
        let (packets, labels) = (&mut self.packets, &mut self.resources.labels);
        match label {
            Some(label) => labels.set(packets.len(), label),
            None => labels.end(packets.len()),
        }
        packets.push(*packet);
    }

    #[inline(always)]
    fn hold(&mut self, id: usize, access: impl FnOnce() -> Access) {
        if !self.held_ids.contains(&id) {
            self.held_ids.insert(id);
            self.resources.held.push(access());
        }
    }
}

impl Queue {
    /// Submits a stream's `step`, waiting for room until the deadline. Nothing but the cleanup timer
    /// may use the queue meanwhile.
    ///
    /// # Safety
    ///
    /// A launch must be sound to run, and all that it names must be usable by this queue's agent.
    #[inline(always)]
    pub(crate) unsafe fn append(
        &self,
        step: &Step<'_>,
        label: Option<&str>,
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
        unsafe { self.append_slowly(*step, label, deadline) }
    }

    /// # Safety
    ///
    /// As for [`append`](Self::append).
    #[cold]
    unsafe fn append_slowly(
        &self,
        step: Step<'_>,
        label: Option<&str>,
        deadline: Deadline,
    ) -> Result<(), SubmitError> {
        let mut span = match (&self.core.track, step) {
            (Some(track), Step::Launch { launch, .. }) => {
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
                self.open_segment(Some(&step))?;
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
        step: &Step<'_>,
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
        let mut packet = step.packet(segment.write_kernargs(step, offset)?);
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
        if let Step::Wait(signal) = *step {
            dependencies.push(signal.clone());
        }
        segment.push(step, offset, &packet, label);
        ids.end = id.wrapping_add(1);
        self.core.count_packets(1);
        Ok(Outcome::Published)
    }

    /// Starts a segment that has room for `step`. No other may be open.
    #[cold]
    fn open_segment(&self, step: Option<&Step<'_>>) -> Result<(), SubmitError> {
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
        Ok(())
    }

    /// Gives what finishes with all of a stream's work so far. It submits a checkpoint, unless one
    /// is the last thing that was submitted and is still held.
    pub(crate) fn checkpoint(&self, deadline: Deadline) -> Result<Submission, SubmitError> {
        retry(deadline, || {
            loop {
                let mut state = self.core.state.lock();
                state.check()?;
                if let Some((number, entry)) = state.newest().filter(|(_, it)| it.batch.is_none()) {
                    let is_closed = !entry.is_open || self.core.checkpoint(&*self.producer, entry);
                    return Ok(is_closed.then(|| Submission::new(&self.core, number, entry)));
                }
                drop(state);
                self.open_segment(None)?;
            }
        })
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
