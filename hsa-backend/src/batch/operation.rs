//! What a batch records, and the packets that each operation becomes.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::kernarg::ArgKind;
use aql_core::{
    BarrierAnd, BarrierOr, DeviceAddress, FenceScope, Header, Packet, Pm4IndirectBuffer,
    SignalHandle,
};

use crate::launch::{Dispatch, Shape};
use crate::{Agent, Arg, Buffer, Error, Kernel, Signal};

/// The signals that one barrier packet can wait for.
pub(super) const DEPENDENCIES: usize = 5;

/// One step of a batch. Nothing in it depends on the order in which it was adjusted.
#[derive(Clone, Debug)]
pub(super) struct Operation {
    pub recorder: RecorderId,
    pub kind: Kind,
    pub order: Order,
    /// Its part of the batch's list. A launch's arguments come first, one for each.
    pub accesses: Range<usize>,
    /// The position of its first packet among the batch's.
    pub first_packet: usize,
}

/// One batch between two clears. A clone is another batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RecorderId {
    batch: u64,
    clears: u64,
}

impl RecorderId {
    pub(super) fn new() -> Self {
        static BATCHES: AtomicU64 = AtomicU64::new(0);
        Self { batch: BATCHES.fetch_add(1, Relaxed), clears: 0 }
    }

    pub(super) fn after_clear(self) -> Self {
        Self { clears: self.clears + 1, ..self }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    WaitAll,
    WaitAny,
    Launch(RecordedLaunch),
    Pm4(Pm4IndirectBuffer),
    /// The same for gfx8, where it takes three slots.
    Gfx8Pm4(Pm4IndirectBuffer),
    Packet(Packet),
}

#[derive(Clone, Debug)]
pub(super) struct RecordedLaunch {
    pub kernel: Kernel,
    pub shape: Shape,
    pub dispatch: Dispatch,
    /// Its part of the batch's kernargs.
    pub kernargs: Range<usize>,
    /// The hidden arguments that the user gave.
    pub supplied: Box<[(ArgKind, u64)]>,
}

/// Where an operation departs from what its packets say by default.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Order {
    pub concurrent: bool,
    pub acquire: Option<FenceScope>,
    pub release: Option<FenceScope>,
}

/// Something that an operation uses, and that must outlive its packets.
#[derive(Clone, Debug)]
pub(crate) enum Access {
    WaitsFor(Signal),
    Completes(Signal),
    Runs(Kernel),
    /// An argument, or what a step retains.
    Buffer(Buffer),
    /// The same, if the step is known only to read it.
    Reads(Buffer),
    /// The same, if the step is known to write it.
    Writes(Buffer),
    /// An argument that asks for this many bytes of group memory.
    GroupMemory(u32),
    /// Any other argument.
    Value,
}

impl Access {
    pub(super) fn of(arg: Arg<'_>) -> Self {
        let buffer = arg.buffer().cloned().map(|buffer| match arg {
            Arg::Reads(_) => Self::Reads(buffer),
            Arg::Writes(_) => Self::Writes(buffer),
            _ => Self::Buffer(buffer),
        });
        buffer.or(arg.group_memory().map(Self::GroupMemory)).unwrap_or(Self::Value)
    }

    pub(super) fn buffer(&self) -> Option<&Buffer> {
        match self {
            Self::Buffer(buffer) | Self::Reads(buffer) | Self::Writes(buffer) => Some(buffer),
            _ => None,
        }
    }

    pub(super) fn dependency(&self) -> Option<&Signal> {
        match self {
            Self::WaitsFor(signal) => Some(signal),
            _ => None,
        }
    }

    pub(super) fn kernel(&self) -> Option<&Kernel> {
        match self {
            Self::Runs(kernel) => Some(kernel),
            _ => None,
        }
    }

    pub(super) fn group_memory(&self) -> Option<u32> {
        match self {
            Self::GroupMemory(bytes) => Some(*bytes),
            _ => None,
        }
    }

    /// Whether it keeps the same thing alive as `other`.
    pub(super) fn holds_the_same(&self, other: &Self) -> bool {
        match (self.buffer(), other.buffer()) {
            (Some(one), Some(other)) => one.allocation_id() == other.allocation_id(),
            _ => matches!((self, other), (Self::Value, Self::Value)),
        }
    }

    /// Programs match on `ForeignHandle` here, so it also stands for what has not been shared.
    pub(super) fn check_usable_by(&self, agent: &Agent) -> Result<(), Error> {
        let foreign = |what| move |_| Error::ForeignHandle(what);
        match self {
            Self::WaitsFor(signal) | Self::Completes(signal) => {
                signal.check_usable_by(agent).map_err(foreign("signal"))
            }
            Self::Runs(kernel) => agent.check_owns(kernel.agent(), "kernel"),
            Self::Buffer(buffer) | Self::Reads(buffer) | Self::Writes(buffer) => {
                buffer.check_usable_by(agent).map_err(foreign("buffer"))
            }
            Self::GroupMemory(_) | Self::Value => Ok(()),
        }
    }
}

pub(super) fn completions(accesses: &[Access]) -> impl Iterator<Item = &Signal> {
    accesses.iter().filter_map(|access| match access {
        Access::Completes(signal) => Some(signal),
        _ => None,
    })
}

/// The handles for each barrier packet. There is a packet even for no dependencies.
fn dependency_groups(accesses: &[Access]) -> impl Iterator<Item = [SignalHandle; DEPENDENCIES]> {
    let count = accesses.iter().map_while(Access::dependency).count();
    (0..count.max(1)).step_by(DEPENDENCIES).map(|first| {
        std::array::from_fn(|index| {
            let signal = accesses.get(first + index).and_then(Access::dependency);
            signal.map_or(SignalHandle::NULL, Signal::handle)
        })
    })
}

impl Operation {
    /// How many packets [`lower`](Self::lower) appends.
    pub(super) fn packet_count(&self, accesses: &[Access]) -> usize {
        let own = match self.kind {
            Kind::WaitAll => dependency_groups(accesses).count(),
            Kind::Gfx8Pm4(commands) => commands.to_gfx8().len(),
            Kind::WaitAny | Kind::Launch(_) | Kind::Pm4(_) | Kind::Packet(_) => 1,
        };
        own + completions(accesses).count().saturating_sub(self.has_free_signal().into())
    }

    /// Whether its own packet can complete one of its signals.
    pub(super) fn has_free_signal(&self) -> bool {
        match self.kind {
            Kind::WaitAll | Kind::WaitAny | Kind::Launch(_) => true,
            Kind::Pm4(commands) | Kind::Gfx8Pm4(commands) => commands.completion_signal().is_null(),
            Kind::Packet(packet) => packet.completion_signal().is_null(),
        }
    }

    /// Appends its packets. The batch's kernargs start at `kernargs`.
    pub(super) fn lower(
        &self,
        accesses: &[Access],
        kernargs: DeviceAddress,
        packets: &mut Vec<Packet>,
    ) {
        let first = packets.len();
        match &self.kind {
            Kind::WaitAll => packets.extend(dependency_groups(accesses).map(|group| {
                BarrierAnd::new().with_dependencies(group).with_barrier(true).build()
            })),
            Kind::WaitAny => {
                packets.extend(dependency_groups(accesses).map(|group| {
                    BarrierOr::new().with_dependencies(group).with_barrier(true).build()
                }));
            }
            Kind::Launch(launch) => packets.push(launch.packet(kernargs)),
            Kind::Pm4(commands) => packets.push(commands.build()),
            Kind::Gfx8Pm4(commands) => packets.extend(commands.to_gfx8()),
            Kind::Packet(packet) => packets.push(*packet),
        }
        let last = packets.len() - 1;

        let mut edit = |index: usize, change: &dyn Fn(Header) -> Header| {
            packets[index] = packets[index].with_header(change(packets[index].header()));
        };
        if self.order.concurrent {
            edit(first, &|header| header.with_barrier(false));
        }
        if let Some(scope) = self.order.acquire {
            // A wait acquires in its last packet; the PM4 form of gfx8 does so in its first.
            edit(first, &|header| header.with_acquire(scope));
            edit(last, &|header| header.with_acquire(scope));
        }
        if let Some(scope) = self.order.release {
            edit(last, &|header| header.with_release(scope));
        }

        let mut handles = completions(accesses).map(Signal::handle);
        if self.has_free_signal()
            && let Some(handle) = handles.next()
        {
            packets[last] = packets[last].with_completion_signal(handle);
        }
        let marker = BarrierAnd::new().with_barrier(true);
        packets.extend(handles.map(|handle| marker.with_completion_signal(handle).build()));
    }
}

impl Kind {
    /// What to call the operation in a listing.
    pub(super) fn name(&self) -> &str {
        match self {
            Self::WaitAll => "wait for all",
            Self::WaitAny => "wait for any",
            Self::Launch(launch) => launch.kernel.demangled_name(),
            Self::Pm4(_) | Self::Gfx8Pm4(_) => "PM4",
            Self::Packet(_) => "packet",
        }
    }
}

impl RecordedLaunch {
    fn packet(&self, kernargs: DeviceAddress) -> Packet {
        let address = match kernargs {
            DeviceAddress::NULL => DeviceAddress::NULL,
            start => DeviceAddress::new(start.get() + self.kernargs.start as u64),
        };
        self.dispatch.packet(address)
    }
}
