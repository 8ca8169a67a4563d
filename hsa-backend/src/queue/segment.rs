//! A stream's steps between two checkpoints: their packets, their kernargs and what they keep alive.

use aql_core::{BarrierAnd, DeviceAddress, FenceScope, Packet};
use rustc_hash::FxHashSet;

use crate::batch::{Access, Resources, kernel_object};
use crate::launch::Dispatch;
use crate::memory::KernargMemory;
use crate::{Agent, Error, Launch, Signal};

/// The most steps between two checkpoints.
const MAX_STEPS: usize = 128;
/// Its kernarg memory has room for at least this many launches like its first.
const MIN_LAUNCHES: usize = 32;
const MIN_KERNARG_BYTES: usize = 64 << 10;

/// One step of a stream.
#[derive(Clone, Copy)]
pub(crate) enum StreamStep<'a> {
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

impl<'a> StreamStep<'a> {
    #[inline(always)]
    fn kernargs(&self) -> Option<Kernargs<'a>> {
        match *self {
            Self::Launch { kernargs, .. } if !kernargs.bytes.is_empty() => Some(kernargs),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn packet(&self, kernargs: DeviceAddress) -> Packet {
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
    pub(super) fn new() -> Box<Self> {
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
    pub(super) fn make_room(&mut self, step: &StreamStep<'_>, agent: &Agent) -> Result<(), Error> {
        let Some(Kernargs { bytes, align }) = step.kernargs() else { return Ok(()) };
        let len = (MIN_LAUNCHES * (bytes.len() + align)).next_power_of_two().max(MIN_KERNARG_BYTES);
        if self.memory.as_ref().is_none_or(|memory| memory.len() < len) {
            self.memory = Some(KernargMemory::new(agent, len)?);
        }
        Ok(())
    }

    /// Where the kernargs of `step` go, unless it needs a new segment.
    #[inline(always)]
    pub(super) fn place(&self, step: &StreamStep<'_>) -> Option<usize> {
        // A wait may be long, and the launches before it must not be held meanwhile.
        let follows_launch = || self.packets.last().and_then(kernel_object).is_some();
        if self.packets.len() == MAX_STEPS
            || (matches!(step, StreamStep::Wait(_)) && follows_launch())
        {
            return None;
        }
        let Some(Kernargs { bytes, align }) = step.kernargs() else { return Some(self.used) };
        let memory = self.memory.as_ref()?;
        Some(memory.aligned(self.used, align)).filter(|start| start + bytes.len() <= memory.len())
    }

    /// Writes the kernargs of `step` at `offset`, which it does not yet take, and gives their address.
    #[inline(always)]
    pub(super) fn write_kernargs(
        &mut self,
        step: &StreamStep<'_>,
        offset: usize,
        label: Option<&str>,
    ) -> Result<DeviceAddress, Error> {
        match (step, step.kernargs(), &mut self.memory) {
            (StreamStep::Launch { launch, .. }, Some(kernargs), Some(memory)) => {
                memory.write(offset, kernargs.bytes, label, launch.buffers())?;
                Ok(memory.address(offset))
            }
            _ => Ok(DeviceAddress::NULL),
        }
    }

    #[inline(always)]
    pub(super) fn push(
        &mut self,
        step: &StreamStep<'_>,
        offset: usize,
        packet: &Packet,
        label: Option<&str>,
    ) {
        match *step {
            StreamStep::Launch { launch, kernargs, .. } => {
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
            StreamStep::Wait(_) => {}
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
