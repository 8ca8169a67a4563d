//! Work that is recorded once, and submitted any number of times.
//!
//! A batch records operations (`operation`, `recording`). Its first submission lowers them to packets
//! and kernargs (`lowered`), in storage from the queue (`pool`). The batch keeps that (`cache`), so a
//! replay only copies packets, and holds all that they name by one count (`resources`).
//! A patch (`patch`) lowers just its own operation again.

mod by_index;
mod cache;
mod labels;
mod lowered;
mod operation;
mod patch;
mod pool;
mod recording;
mod resources;
mod retired;
mod reuse;
mod step;

use std::{fmt, iter};

use aql_core::{DeviceAddress, Dialect, Packet, PacketType, Pm4IndirectBuffer};
use parking_lot::Mutex;

use self::cache::Cache;
pub(crate) use self::lowered::Lowered;
pub(crate) use self::operation::Access;
use self::operation::{Kind, RecordedLaunch, RecorderId};
pub(crate) use self::pool::Pool;
use self::recording::Recording;
pub(crate) use self::recording::closing_marker;
pub(crate) use self::resources::{Completion, Resources, kernel_object};
pub use self::step::{Step, StepId};
use crate::launch::{Environment, Needs};
use crate::{Agent, Event, Launch, LaunchError, Signal, SubmitError, WaitError};

/// A sequence of steps for [`Queue::submit`](crate::Queue::submit), which copies it into the ring
/// for one doorbell.
///
/// Each step waits for all earlier work in its queue and has system-scope fences, unless its
/// [`Step`] says otherwise. A batch can be submitted again, with its [arguments](Self::set_arg),
/// [grids](Self::set_geometry) and [signals](Self::set_signal) patched, or
/// [cleared](Self::clear) and used anew without allocating.
pub struct Batch {
    agent: Agent,
    id: RecorderId,
    recording: Recording,
    cache: Mutex<Cache>,
}

impl Batch {
    pub(crate) fn new(agent: Agent) -> Self {
        Self {
            agent,
            id: RecorderId::new(),
            recording: Recording::default(),
            cache: Mutex::default(),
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

    /// Holds back the queue until a [`Submission`](crate::Submission), a copy or any other
    /// [`Event`] has finished.
    ///
    /// It is an error if that is already known never to finish. If it fails later, the queue stops
    /// with its error, within a second of reaching this step. A wait for a [`Signal`] never stops it.
    pub fn wait_for(&mut self, event: impl Into<Event>) -> Result<Step<'_>, WaitError> {
        let signal = event.into().dependency_of(&self.agent)?;
        Ok(self.push(Kind::WaitAll, signal.map(Access::WaitsFor)))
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
    /// must stay within its buffers. Memory given as an [`Arg::Address`](crate::Arg::Address), or
    /// inside other bytes, must stay alive until then, which [`Step::retain`] can see to.
    pub unsafe fn launch(&mut self, launch: &Launch<'_>) -> Result<Step<'_>, LaunchError> {
        let writer = launch.kernel.writer()?;
        let all_kernargs = &mut self.recording.kernargs;
        let len_before = all_kernargs.len();
        let start = len_before.next_multiple_of(writer.align);
        let kernargs = start..start + writer.len;
        all_kernargs.resize(kernargs.end, 0);
        let dispatch = launch
            .prepare(&mut all_kernargs[start..], self.agent.limits())
            .inspect_err(|_| all_kernargs.truncate(len_before))?;
        self.recording.kernarg_align = self.recording.kernarg_align.max(writer.align);
        if writer.hidden.has_work(launch.supplied) {
            let Recording { kernargs, needs, .. } = &mut self.recording;
            writer.hidden.add_needs(
                &kernargs[start..],
                launch.supplied,
                needs.get_or_insert_default(),
            );
        }

        let kernel = launch.kernel.clone();
        // Packed arguments can be patched too, so each needs its place.
        let args = launch.args.iter().map(|&arg| Access::of(arg));
        let args = args.chain(iter::repeat(Access::Value)).take(writer.explicit_count());
        let retained = launch.retained.iter().map(|&buffer| Access::Buffer(buffer.clone()));
        let accesses = args.chain([Access::Runs(kernel.clone())]).chain(retained);
        let (shape, supplied) = (launch.shape, launch.supplied.into());
        let recorded = RecordedLaunch { kernel, shape, dispatch, kernargs, supplied };
        Ok(self.push(Kind::Launch(recorded), accesses))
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

    /// The batch as a queue of `agent` takes it. `environment` asks that queue for its services.
    pub(crate) fn lowered(
        &self,
        agent: &Agent,
        pool: &Pool,
        environment: impl FnOnce(&Needs) -> Environment,
    ) -> Result<Lowered, SubmitError> {
        agent.check_owns(&self.agent, "batch")?;
        let environment = self.recording.needs.as_ref().map(environment);
        self.cache.lock().lower(&self.recording, agent, pool, environment)
    }

    /// Every change but a patch goes through here, so that what was lowered is never stale.
    fn edit(&mut self) -> &mut Recording {
        self.cache.get_mut().clear();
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
        let Recording { operations, labels, .. } = &self.recording;
        let steps =
            operations.iter().map(|step| labels.get(step.first_packet).unwrap_or(step.kind.name()));
        f.debug_struct("Batch")
            .field("agent", &self.agent)
            .field("steps", &Vec::from_iter(steps))
            .finish_non_exhaustive()
    }
}
