//! Work that is recorded once, and submitted any number of times.

mod launch;
mod render;
mod step;

use aql_core::{
    BarrierAnd, BarrierOr, Dialect, Geometry, KernelDispatch, Packet, PacketType,
    Pm4IndirectBuffer, SignalHandle, kernarg,
};

use self::launch::layout_of;
pub use self::launch::{Arg, Launch, LaunchError};
use self::step::Recording;
pub use self::step::{Step, StepId};
use crate::{Agent, Buffer, Error, Kernel, Signal};

/// Something that must outlive the packets that name it.
#[derive(Clone, Debug)]
pub(crate) enum Resource {
    Dependency(Signal),
    Completion(Signal),
    Buffer(Buffer),
    Kernel(Kernel),
}

impl Resource {
    pub(crate) fn as_completion(&self) -> Option<&Signal> {
        if let Self::Completion(signal) = self { Some(signal) } else { None }
    }

    fn check_owner(&self, agent: &Agent) -> Result<(), Error> {
        match self {
            Self::Dependency(signal) | Self::Completion(signal) => {
                agent.check_owns(signal.agent(), "signal")
            }
            Self::Buffer(buffer) => agent.check_owns(buffer.agent(), "buffer"),
            Self::Kernel(kernel) => agent.check_owns(kernel.agent(), "kernel"),
        }
    }
}

/// What a resource is held for, if something else can take its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Fixed,
    Argument { step: usize, index: usize },
}

#[derive(Clone, Debug)]
struct Recorded {
    packet: Packet,
    launch: Option<Kernargs>,
}

/// Where a launch's arguments are.
#[derive(Clone, Copy, Debug)]
struct Kernargs {
    /// In `Batch::kernargs`.
    offset: usize,
    /// In `Batch::resources`.
    kernel: usize,
}

/// A sequence of steps for [`Queue::submit`](crate::Queue::submit), which copies it into the ring
/// for one doorbell.
///
/// Each step waits for all earlier work in its queue and has system-scope fences, unless its
/// [`Step`] says otherwise. A batch can be submitted again, with its arguments
/// [patched](Self::set_arg), or [cleared](Self::clear) and used anew without allocating.
#[derive(Clone, Debug)]
pub struct Batch {
    agent: Agent,
    recording: Recording,
    steps: Vec<Recorded>,
    kernargs: Vec<u8>,
    kernarg_align: usize,
    resources: Vec<(Role, Resource)>,
}

impl Batch {
    pub(crate) fn new(agent: Agent) -> Self {
        Self {
            agent,
            recording: Recording::new(),
            steps: Vec::new(),
            kernargs: Vec::new(),
            kernarg_align: 1,
            resources: Vec::new(),
        }
    }

    /// The number of packets.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Removes every step.
    pub fn clear(&mut self) {
        self.recording = self.recording.next();
        self.steps.clear();
        self.kernargs.clear();
        self.kernarg_align = 1;
        self.resources.clear();
    }

    /// Adds a step that does nothing, to carry a signal or fences.
    pub fn marker(&mut self) -> Step<'_> {
        self.wait_all(&[])
    }

    /// Holds back the queue until each of `signals` has been 0. It takes a packet for every five.
    pub fn wait_all(&mut self, signals: &[&Signal]) -> Step<'_> {
        let first = self.len();
        for group in signals.chunks(5).chain(signals.is_empty().then_some(signals)) {
            let dependencies = self.depend_on(group);
            self.push(BarrierAnd::new().with_dependencies(dependencies).with_barrier(true).build());
        }
        Step::new(self, first)
    }

    /// Holds back the queue until any of `signals` is 0. There must be from 1 to 5 of them, or the
    /// program does not compile.
    pub fn wait_any<const N: usize>(&mut self, signals: [&Signal; N]) -> Step<'_> {
        const { assert!(1 <= N && N <= 5, "a barrier-OR waits for 1 to 5 signals") };
        let dependencies = self.depend_on(&signals);
        self.push(BarrierOr::new().with_dependencies(dependencies).with_barrier(true).build())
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
        let align = info.kernarg_align.max(kernarg::MIN_ALIGNMENT).next_power_of_two() as usize;
        let (before, offset) = (self.kernargs.len(), self.kernargs.len().next_multiple_of(align));
        self.kernargs.resize(offset + info.needed_kernarg_size() as usize, 0);
        let packet =
            self.dispatch(launch, offset).inspect_err(|_| self.kernargs.truncate(before))?;
        self.kernarg_align = self.kernarg_align.max(align);

        let (first, kernel) = (self.len(), self.resources.len());
        self.steps.push(Recorded { packet, launch: Some(Kernargs { offset, kernel }) });
        self.resources.push((Role::Fixed, Resource::Kernel(launch.kernel.clone())));
        for (index, arg) in launch.args.iter().enumerate() {
            if let Some((buffer, _)) = arg.buffer() {
                let role = Role::Argument { step: first, index };
                self.resources.push((role, Resource::Buffer(buffer.clone())));
            }
        }
        Ok(Step::new(self, first))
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
        let launch = self
            .steps
            .get(step.index)
            .filter(|_| step.recording == self.recording)
            .and_then(|step| step.launch);
        let Some((at, (_, Resource::Kernel(kernel)))) =
            launch.map(|at| (at, &self.resources[at.kernel]))
        else {
            return Err(LaunchError::NotALaunch);
        };
        arg.check(index)?;
        layout_of(kernel.info())?.patch(&mut self.kernargs[at.offset..], index, arg.lower())?;
        if let Some((buffer, _)) = arg.buffer() {
            let held =
                (Role::Argument { step: step.index, index }, Resource::Buffer(buffer.clone()));
            match self.resources.iter_mut().find(|(role, _)| *role == held.0) {
                Some(old) => *old = held,
                None => self.resources.push(held),
            }
        }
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
        let (first, commands) = (self.len(), commands.with_barrier(true));
        if self.agent.info().limits.dialect == Dialect::Gfx8 {
            self.steps.extend(commands.to_gfx8().map(|packet| Recorded { packet, launch: None }));
        } else {
            self.push(commands.build());
        }
        Step::new(self, first)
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
        Ok(self.push(packet))
    }

    /// Writes the arguments of `launch` at `offset`, and makes its packet.
    fn dispatch(&mut self, launch: &Launch<'_>, offset: usize) -> Result<Packet, LaunchError> {
        let info = launch.kernel.info();
        let args = launch.args.iter().map(|arg| arg.lower());
        let group_size =
            layout_of(info)?.write(&mut self.kernargs[offset..], args, &launch.hidden)?;
        let given = launch.hidden.geometry;
        let workgroup = given.workgroup_size().map(u32::from);
        let geometry = Geometry::with_dimensions(
            launch.packet_dimensions,
            given.grid_size().map(u64::from),
            workgroup,
        )?;
        let dispatch = KernelDispatch::new(launch.kernel.object(), geometry)
            .with_barrier(true)
            .with_group_segment_size(group_size)
            .with_private_segment_size(info.private_size.saturating_add(launch.extra_private_size));
        Ok(dispatch.build_for(&self.agent.info().limits)?)
    }

    fn depend_on(&mut self, signals: &[&Signal]) -> [SignalHandle; 5] {
        let held =
            signals.iter().map(|&signal| (Role::Fixed, Resource::Dependency(signal.clone())));
        self.resources.extend(held);
        std::array::from_fn(|index| {
            signals.get(index).map(|signal| signal.handle()).unwrap_or_default()
        })
    }

    fn push(&mut self, packet: Packet) -> Step<'_> {
        let first = self.len();
        self.steps.push(Recorded { packet, launch: None });
        Step::new(self, first)
    }
}
