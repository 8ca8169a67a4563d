//! What a batch records, and the packets that each operation becomes.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::{
    BarrierAnd, BarrierOr, DeviceAddress, ExtendedDispatch, FenceScope, Header, KernelDispatch,
    Packet, Pm4IndirectBuffer, SignalHandle,
};

use crate::{Buffer, Kernel, Signal};

/// The signals that one barrier packet can wait for.
const DEPENDENCIES: usize = 5;

/// One step of a batch. Nothing in it depends on the order in which it was adjusted.
#[derive(Clone, Debug)]
pub(super) struct Operation {
    pub recorder: RecorderId,
    pub kind: Kind,
    pub order: Order,
    /// Its part of the batch's list. A launch's arguments come first, one for each.
    pub accesses: Range<usize>,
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
    pub dispatch: Dispatch,
    /// Its part of the batch's kernargs.
    pub kernargs: Range<usize>,
    /// Whether its hidden arguments describe the queue that runs it.
    pub needs_queue: bool,
}

/// A launch's packet, less its kernarg address.
#[derive(Clone, Copy, Debug)]
pub(super) enum Dispatch {
    Plain(KernelDispatch),
    Clustered(ExtendedDispatch),
}

/// Where an operation departs from what its packets say by default.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Order {
    pub concurrent: bool,
    pub acquire: Option<FenceScope>,
    pub release: Option<FenceScope>,
}

/// A signal or a buffer that an operation uses.
#[derive(Clone, Debug)]
pub(super) enum Access {
    WaitsFor(Signal),
    Completes(Signal),
    /// `None` for an argument that is not a buffer.
    Argument(Option<Buffer>),
    Retains(Buffer),
}

pub(super) fn completions(accesses: &[Access]) -> impl Iterator<Item = &Signal> {
    accesses.iter().filter_map(|access| match access {
        Access::Completes(signal) => Some(signal),
        _ => None,
    })
}

/// The handles for each barrier packet. There is a packet even for no dependencies.
fn dependency_groups(accesses: &[Access]) -> impl Iterator<Item = [SignalHandle; DEPENDENCIES]> {
    let count = accesses.iter().take_while(|access| matches!(access, Access::WaitsFor(_))).count();
    (0..count.max(1)).step_by(DEPENDENCIES).map(|first| {
        std::array::from_fn(|index| match accesses.get(first + index) {
            Some(Access::WaitsFor(signal)) => signal.handle(),
            _ => SignalHandle::NULL,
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
    pub(super) fn label(&self) -> &str {
        match self {
            Self::WaitAll => "wait for all",
            Self::WaitAny => "wait for any",
            Self::Launch(launch) => &launch.kernel.info().name,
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
        match self.dispatch {
            Dispatch::Plain(dispatch) => dispatch.with_kernarg_address(address).build(),
            Dispatch::Clustered(dispatch) => dispatch.with_kernarg_address(address).build(),
        }
    }
}
