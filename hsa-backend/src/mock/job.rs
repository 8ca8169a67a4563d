//! A kernel dispatch in progress.

use std::fmt;
use std::iter::Peekable;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use aql_core::kernarg::MIN_ALIGNMENT;
use aql_core::{DeviceAddress, Geometry, KernelObject, Packet, PacketId, Status, Workgroups};

use super::device::Problem;
use super::machine::Machine;
use super::workgroup::{Cause, HostKernel, Refusal};
use super::{Interrupt, Obligation, Quirks, Workgroup, cache};
use crate::MemoryKind;
use crate::error::panic_message;

/// About how many work-items one poll runs, so that a large grid does not hold up other queues.
const ITEMS_PER_POLL: u64 = 1 << 14;
const JUNK: u8 = 0xCD;

/// What the two kinds of dispatch packet have in common.
pub(super) struct Request {
    pub(super) packet: Packet,
    pub(super) geometry: Geometry,
    pub(super) kernel: KernelObject,
    pub(super) kernargs: DeviceAddress,
    pub(super) group_size: u32,
    pub(super) private_size: u32,
}

/// What every workgroup of a dispatch sees.
pub(super) struct Dispatch {
    pub(super) id: PacketId,
    pub(super) packet: Packet,
    pub(super) geometry: Geometry,
    pub(super) kernel: Arc<HostKernel>,
    pub(super) kernargs: Vec<u8>,
    pub(super) unit: usize,
    pub(super) launched: Duration,
}

/// The current workgroup's group and private memory, which grow when first used.
pub(super) struct Segments {
    group_size: usize,
    private_size: usize,
    group: Vec<u8>,
    private: Vec<u8>,
}

impl Segments {
    pub(super) fn group(&mut self) -> &mut [u8] {
        self.group.resize(self.group_size, JUNK);
        &mut self.group
    }

    pub(super) fn private(&mut self, item: usize) -> &mut [u8] {
        let end = (item + 1) * self.private_size;
        self.private.resize(end.max(self.private.len()), JUNK);
        &mut self.private[end - self.private_size..end]
    }
}

/// A kernel dispatch that the mock's [`Device`](aql_queue::Device) has launched.
pub struct Job {
    pub(super) dispatch: Dispatch,
    kernel: KernelObject,
    kernargs: DeviceAddress,
    segments: Segments,
    workgroups: Peekable<Workgroups>,
    /// Polls to sit out before starting.
    delay: u32,
}

impl Job {
    /// The id of its packet.
    pub fn id(&self) -> PacketId {
        self.dispatch.id
    }

    pub(super) fn start(
        machine: &Machine,
        id: PacketId,
        request: &Request,
    ) -> Result<Self, Problem> {
        let Request { packet, geometry, group_size, private_size, .. } = *request;
        let kernel = machine.space.kernel(request.kernel)?;
        let info = &kernel.info;
        let invalid =
            |status, detail| Problem::new(status, detail).blaming(Obligation::ValidPacket);
        for (name, given, needed) in
            [("group", group_size, info.group_size), ("private", private_size, info.private_size)]
        {
            if given < needed {
                let detail = format!(
                    "it gives {given} bytes of {name} memory, but {} needs {needed}",
                    info.name
                );
                return Err(invalid(Status::INVALID_ALLOCATION, detail));
            }
        }
        let align = info.kernarg_align.max(MIN_ALIGNMENT);
        if !request.kernargs.get().is_multiple_of(align.into()) {
            let detail =
                format!("its kernargs at {} are not aligned to {align} bytes", request.kernargs);
            return Err(invalid(Status::INVALID_ARGUMENT, detail));
        }
        let kernargs =
            read_kernargs(machine, request.kernargs, info.needed_kernarg_size() as usize)?;
        let unit = machine.dispatches.lock().record(packet.completion_signal()) % cache::UNITS;
        let (group_size, private_size) = (group_size as usize, private_size as usize);
        Ok(Self {
            dispatch: Dispatch {
                id,
                packet,
                geometry,
                kernel,
                kernargs,
                unit,
                launched: machine.now(),
            },
            kernel: request.kernel,
            kernargs: request.kernargs,
            segments: Segments { group_size, private_size, group: Vec::new(), private: Vec::new() },
            workgroups: geometry.workgroups().peekable(),
            delay: machine.whim(Quirks::OUT_OF_ORDER, 8),
        })
    }

    pub(super) fn poll(&mut self, machine: &Machine) -> Result<Poll<()>, Problem> {
        if self.delay > 0 {
            self.delay -= 1;
            machine.has_worked.store(true, Relaxed);
            return Ok(Poll::Pending);
        }
        let mut items = 0;
        while let Some(&place) = self.workgroups.peek() {
            if items >= ITEMS_PER_POLL || self.run(machine, place)?.is_pending() {
                return Ok(Poll::Pending);
            }
            self.workgroups.next();
            self.segments.group.clear();
            self.segments.private.clear();
            items += place.size().into_iter().map(u64::from).product::<u64>();
            machine.has_worked.store(true, Relaxed);
        }
        // A GPU reads code and kernargs for as long as the kernel runs.
        machine.space.kernel(self.kernel)?;
        if read_kernargs(machine, self.kernargs, self.dispatch.kernargs.len())?
            != self.dispatch.kernargs
        {
            let problem =
                Problem::new(Status::INVALID_ARGUMENT, "its kernargs changed while it ran".into());
            return Err(problem.blaming(Obligation::KeepAlive));
        }
        Ok(Poll::Ready(()))
    }

    fn run(&mut self, machine: &Machine, place: aql_core::Workgroup) -> Result<Poll<()>, Problem> {
        let Self { dispatch, segments, .. } = self;
        let mut group = Workgroup { machine, dispatch, segments, place };
        let what =
            match panic::catch_unwind(AssertUnwindSafe(|| (dispatch.kernel.body)(&mut group))) {
                Ok(Ok(())) => return Ok(Poll::Ready(())),
                Ok(Err(Interrupt::Yield)) => return Ok(Poll::Pending),
                Ok(Err(Interrupt::Fault(Refusal(Cause::Address(address))))) => {
                    let mut problem = Problem::from(address);
                    problem.detail =
                        format!("kernel {}: {}", dispatch.kernel.info.name, problem.detail);
                    return Err(problem);
                }
                Ok(Err(Interrupt::Fault(Refusal(Cause::Argument(what))))) => what,
                Ok(Err(Interrupt::Trap)) => "it trapped".into(),
                Err(panic) => format!("it panicked: {}", panic_message(&*panic)),
            };
        let detail =
            format!("kernel {}, workgroup {:?}: {what}", dispatch.kernel.info.name, place.id());
        Err(Problem::new(Status::EXCEPTION, detail))
    }
}

fn read_kernargs(
    machine: &Machine,
    address: DeviceAddress,
    len: usize,
) -> Result<Vec<u8>, Problem> {
    let mut bytes = vec![0; len];
    if len > 0 {
        machine
            .space
            .read(address, &mut bytes, "kernarg memory", |kind| kind == MemoryKind::Kernarg)?;
    }
    Ok(bytes)
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("id", &self.id()).finish_non_exhaustive()
    }
}
