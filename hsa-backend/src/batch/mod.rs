//! Work that is recorded once, and submitted any number of times.
//!
//! A batch records operations (`operation`, `recording`). Its first submission lowers them to packets
//! and kernargs (`lowered`), in storage from the queue (`pool`). The batch keeps that until it is
//! changed, so a replay only copies packets, and holds all that they name by one count.

mod launch;
mod lowered;
mod operation;
mod pool;
mod recording;
mod step;

use std::fmt;
use std::sync::Arc;

use aql_core::kernarg::{self, QueueArgs};
use aql_core::{DeviceAddress, Dialect, Packet, PacketType, Pm4IndirectBuffer};
use parking_lot::Mutex;

pub use self::launch::{Arg, Launch, LaunchError, LaunchFailure};
use self::operation::{Access, Kind, Operation, RecordedLaunch, RecorderId};
pub(crate) use self::pool::{Pool, Pooled};
use self::recording::Recording;
pub use self::step::{Step, StepId};
use crate::{Agent, Signal, Submission, SubmitError, WaitError};

/// A sequence of steps for [`Queue::submit`](crate::Queue::submit), which copies it into the ring
/// for one doorbell.
///
/// Each step waits for all earlier work in its queue and has system-scope fences, unless its
/// [`Step`] says otherwise. A batch can be submitted again, with its arguments
/// [patched](Self::set_arg), or [cleared](Self::clear) and used anew without allocating.
pub struct Batch {
    agent: Agent,
    id: RecorderId,
    recording: Recording,
    /// What the recording was lowered to, if it has not changed since.
    lowered: Mutex<Option<Pooled>>,
}

impl Batch {
    pub(crate) fn new(agent: Agent) -> Self {
        Self {
            agent,
            id: RecorderId::new(),
            recording: Recording::default(),
            lowered: Mutex::default(),
        }
    }

    /// The number of packets that its steps take.
    pub fn len(&self) -> usize {
        self.recording.packet_count()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.recording.operations.is_empty()
    }

    /// The packets that a queue gets: those of the steps, and a closing marker if the last of them
    /// cannot report the batch's end.
    ///
    /// The queue supplies the kernarg addresses and the last completion signal, so here they are null.
    pub fn packets(&self) -> Vec<Packet> {
        let mut packets = Vec::new();
        self.recording.lower_packets(&self.agent, DeviceAddress::NULL, &mut packets);
        packets
    }

    /// Removes every step.
    pub fn clear(&mut self) {
        self.id = self.id.after_clear();
        self.edit().clear();
    }

    /// Adds a step that does nothing, to carry a signal or fences.
    pub fn marker(&mut self) -> Step<'_> {
        self.wait_all(&[])
    }

    /// Holds back the queue until each of `signals` has been 0. It takes a packet for every five.
    pub fn wait_all(&mut self, signals: &[&Signal]) -> Step<'_> {
        self.push(Kind::WaitAll, dependencies(signals))
    }

    /// Holds back the queue until a submission, which may be another queue's, has finished.
    ///
    /// It is an error if that one's queue has already stopped without finishing it. If it stops
    /// later, this step never ends, and waits for this batch run into their deadline.
    pub fn wait_for(&mut self, submission: &Submission) -> Result<Step<'_>, WaitError> {
        Ok(self.push(Kind::WaitAll, submission.unfinished()?.map(Access::WaitsFor)))
    }

    /// Holds back the queue until any of `signals` is 0. There must be from 1 to 5 of them, or the
    /// program does not compile.
    pub fn wait_any<const N: usize>(&mut self, signals: [&Signal; N]) -> Step<'_> {
        const { assert!(1 <= N && N <= 5, "a barrier-OR waits for 1 to 5 signals") };
        self.push(Kind::WaitAny, dependencies(&signals))
    }

    /// Adds a run of a kernel, after checking its geometry and its arguments.
    ///
    /// # Safety
    ///
    /// The kernel must be sound to run with these arguments, whenever the batch is submitted: it
    /// must stay within its buffers. Memory given as [`Arg::Address`], or inside an [`Arg::Bytes`],
    /// must stay alive until then, which [`Step::retain`] can see to.
    pub unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Step<'_>, LaunchError> {
        launch.check()?;
        let info = launch.kernel.info();
        let layout = info.layout()?;
        let align = info.kernarg_align.max(kernarg::MIN_ALIGNMENT).next_power_of_two() as usize;
        let all_kernargs = &mut self.recording.kernargs;
        let len_before = all_kernargs.len();
        let start = len_before.next_multiple_of(align);
        let kernargs = start..start + layout.segment_size() as usize;
        all_kernargs.resize(kernargs.end, 0);
        let dispatch = launch
            .dispatch(&layout, &mut all_kernargs[start..], &self.agent.info().limits)
            .inspect_err(|_| all_kernargs.truncate(len_before))?;
        self.recording.kernarg_align = self.recording.kernarg_align.max(align);

        let kernel = launch.kernel.clone();
        let recorded =
            RecordedLaunch { kernel, dispatch, kernargs, needs_queue: layout.needs_queue() };
        Ok(self.push(Kind::Launch(recorded), launch.args.iter().map(|arg| arg.access())))
    }

    /// Replaces explicit argument `index` of the launch `step`, for later submissions.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch), with the new argument.
    pub unsafe fn set_arg(
        &mut self,
        step: StepId,
        index: usize,
        arg: Arg<'_>,
    ) -> Result<(), LaunchError> {
        let Recording { operations, accesses, kernargs, .. } = self.edit();
        let operation = operations.get(step.index).filter(|found| found.recorder == step.recorder);
        let Some(Operation { kind: Kind::Launch(launch), accesses: own, .. }) = operation else {
            return Err(LaunchError::NotALaunch);
        };
        arg.check(index)?;
        let layout = launch.kernel.info().layout()?;
        layout.patch(&mut kernargs[launch.kernargs.clone()], index, arg.lower())?;
        accesses[own.start + index] = arg.access();
        Ok(())
    }

    /// Adds a run of a PM4 buffer: one packet, or on gfx8 three.
    ///
    /// A batch takes consecutive slots, so a profiler's start and stop packets on either side of a
    /// launch bracket it even when other threads submit too.
    ///
    /// # Safety
    ///
    /// The commands must be valid for this GPU, in [executable](crate::MemoryKind::Executable)
    /// memory, and sound to run. They and the memory that they name must stay alive and unchanged
    /// while the batch is in flight, which [`Step::retain`] can see to.
    pub unsafe fn pm4(&mut self, commands: Pm4IndirectBuffer) -> Step<'_> {
        let commands = commands.with_barrier(true);
        match self.agent.info().limits.dialect {
            Dialect::Gfx8 => self.push(Kind::Gfx8Pm4(commands), []),
            _ => self.push(Kind::Pm4(commands), []),
        }
    }

    /// Adds any packet as it is, such as an agent dispatch.
    ///
    /// # Safety
    ///
    /// As for [`Queue::submit_packets`](crate::Queue::submit_packets), whenever the batch is
    /// submitted. [`Step::retain`] and [`Step::signal`] can keep its memory and signal alive.
    pub unsafe fn packet(
        &mut self,
        packet: impl Into<Packet>,
    ) -> Result<Step<'_>, aql_queue::WriteError> {
        let packet = packet.into();
        if packet.header().packet_type() == PacketType::Invalid {
            return Err(aql_queue::WriteError::InvalidPacket { index: self.len() });
        }
        Ok(self.push(Kind::Packet(packet), []))
    }

    /// The batch as a queue of `agent` takes it. `queue` describes that queue.
    pub(crate) fn lowered(
        &self,
        agent: &Agent,
        pool: &Arc<Pool>,
        queue: impl Fn() -> QueueArgs,
    ) -> Result<Pooled, SubmitError> {
        agent.check_owns(&self.agent, "batch")?;
        let kept = self.lowered.lock().clone();
        if let Some(kept) = kept.filter(|kept| kept.queue.is_none_or(|other| other == queue())) {
            return Ok(kept);
        }
        let Recording { kernargs, kernarg_align, .. } = &self.recording;
        let lowered = pool.lower(agent, kernargs.len(), *kernarg_align, |lowered| {
            self.recording.lower(agent, &queue, lowered)
        })?;
        // What was lowered for another queue is dropped after the lock.
        let _replaced = self.lowered.lock().replace(lowered.clone());
        Ok(lowered)
    }

    /// Every change goes through here, so that what was lowered is never stale.
    fn edit(&mut self) -> &mut Recording {
        *self.lowered.get_mut() = None;
        &mut self.recording
    }

    fn push(&mut self, kind: Kind, accesses: impl IntoIterator<Item = Access>) -> Step<'_> {
        let id = StepId { recorder: self.id, index: self.recording.operations.len() };
        let recording = self.edit();
        recording.push(id.recorder, kind, accesses);
        Step::new(recording, id)
    }
}

fn dependencies(signals: &[&Signal]) -> impl Iterator<Item = Access> {
    signals.iter().map(|&signal| Access::WaitsFor(signal.clone()))
}

impl Clone for Batch {
    fn clone(&self) -> Self {
        Self { recording: self.recording.clone(), ..Self::new(self.agent.clone()) }
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.recording.operations.iter().map(|operation| operation.kind.label());
        f.debug_struct("Batch")
            .field("agent", &self.agent)
            .field("steps", &Vec::from_iter(steps))
            .finish_non_exhaustive()
    }
}
