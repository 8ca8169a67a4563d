//! A kernel dispatch in progress.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use aql_core::{DeviceAddress, KernelObject, PacketId, Status, Workgroups};
use aql_queue::{Dispatch, KernelNeeds};

use super::allocation::KnownLaunch;
use super::config::Quirks;
use super::error::DeviceError;
use super::interpreter::{Interpreted, LoadedProgram};
use super::machine::Machine;
use super::mistake::Obligation;
use super::races::QueueOrder;
use super::ring::MockRing;
use super::running::{Port, RunningKernel, pointer_args};
use super::space::BadAddress;
use super::workgroup::{Body, Cause, Interrupt, Refusal, Workgroup};
use crate::MemoryKind;
use crate::code_object::KernelInfo;
use crate::error::panic_message;

/// About how many work-items one poll runs, so that a large grid does not hold up other queues.
const ITEMS_PER_POLL: u64 = 1 << 14;

/// What a kernel object leads to.
pub(super) struct MockKernel {
    pub(super) info: Arc<KernelInfo>,
    pub(super) code: Code,
}

pub(super) enum Code {
    Host(Body),
    Interpreted(Arc<LoadedProgram>),
}

impl MockKernel {
    fn find(machine: &Machine, kernel: KernelObject) -> Result<Arc<Self>, BadAddress> {
        machine.space.object(kernel.get(), "kernel object")
    }
}

enum Work {
    Host(Body, Workgroups),
    Interpreted(Interpreted),
}

/// A kernel dispatch that the mock's [`Device`](aql_queue::Device) has launched.
pub struct Job {
    running: RunningKernel,
    work: Work,
    /// Polls to sit out before starting.
    delay: u32,
}

impl Job {
    /// The id of its packet.
    pub fn id(&self) -> PacketId {
        self.running.id
    }

    pub(super) fn started(&self) -> Duration {
        self.running.started
    }

    /// Tells the race detector that it has ended.
    pub(super) fn end(&mut self, order: &QueueOrder) {
        let RunningKernel { id, dispatch, trace, .. } = &mut self.running;
        order.end_dispatch(*id, dispatch.packet.header(), trace.get_mut());
    }

    pub(super) fn start(
        ring: &MockRing,
        id: PacketId,
        dispatch: Dispatch,
        units: &[u32],
    ) -> Result<Self, DeviceError> {
        let machine = &ring.machine;
        let kernel = MockKernel::find(machine, dispatch.kernel_object)?;
        let info = &kernel.info;
        let needs = KernelNeeds::new()
            .with_group_segment_size(info.group_size)
            .with_private_segment_size(info.private_size)
            .with_kernarg_alignment(info.kernarg_align);
        dispatch.check(needs).map_err(|error| {
            let detail = format!("kernel {}: {error}", info.name);
            DeviceError::new(error.into(), detail).blaming(Obligation::ValidPacket)
        })?;
        let kernargs =
            read_kernargs(machine, dispatch.kernarg_address, info.needed_kernarg_size() as usize)?;
        let block = machine.space.memory(dispatch.kernarg_address, 0, "kernarg memory", |_| true);
        let KnownLaunch { label, views } =
            block.map(|(memory, offset)| memory.launch_at(offset)).unwrap_or_default();
        let label = (!label.is_empty()).then(|| label.into());
        let number = machine.dispatches.lock().record(dispatch.packet.completion_signal());
        let mut trace = ring.order.start_dispatch(id, info, label, pointer_args(info, &kernargs));
        if matches!(kernel.code, Code::Interpreted(_)) && machine.config.hides_atomic_stores() {
            trace.hide_atomic_stores();
        }
        Ok(Self {
            running: RunningKernel {
                id,
                dispatch,
                info: Arc::clone(info),
                kernargs,
                views,
                unit: units[number % units.len()] as usize,
                started: machine.now(),
                has_yielded: false,
                trace: trace.into(),
                group: Vec::new(),
                private: Vec::new(),
            },
            work: match &kernel.code {
                Code::Host(body) => Work::Host(Arc::clone(body), dispatch.geometry.workgroups()),
                Code::Interpreted(program) => Work::Interpreted(Interpreted::new(program)),
            },
            delay: machine.random_if(Quirks::OUT_OF_ORDER, 8),
        })
    }

    pub(super) fn poll(&mut self, machine: &Machine) -> Result<Poll<()>, DeviceError> {
        if self.delay > 0 {
            self.delay -= 1;
            machine.has_worked.store(true, Relaxed);
            return Ok(Poll::Pending);
        }
        let running = &mut self.running;
        let state = match &mut self.work {
            Work::Host(body, workgroups) => {
                workgroups.run_some(ITEMS_PER_POLL, |place| run(machine, body, running, place))?
            }
            Work::Interpreted(interpreted) => interpreted.poll(Port { machine, running })?,
        };
        if state.is_pending() {
            return Ok(Poll::Pending);
        }
        // A GPU reads code and kernargs for as long as the kernel runs.
        let RunningKernel { dispatch, kernargs, .. } = running;
        MockKernel::find(machine, dispatch.kernel_object)?;
        if read_kernargs(machine, dispatch.kernarg_address, kernargs.len())? != *kernargs {
            let detail = "its kernargs changed while it ran".into();
            return Err(
                DeviceError::new(Status::INVALID_ARGUMENT, detail).blaming(Obligation::KeepAlive)
            );
        }
        Ok(Poll::Ready(()))
    }
}

/// Calls the host function for one workgroup.
fn run(
    machine: &Machine,
    body: &Body,
    running: &mut RunningKernel,
    place: aql_core::Workgroup,
) -> Result<Poll<()>, DeviceError> {
    let mut group = Workgroup { machine, running, place };
    let what = match panic::catch_unwind(AssertUnwindSafe(|| body(&mut group))) {
        Ok(Ok(())) => {
            running.group.clear();
            running.private.clear();
            machine.has_worked.store(true, Relaxed);
            return Ok(Poll::Ready(()));
        }
        Ok(Err(Interrupt::Yield)) => {
            running.has_yielded = true;
            return Ok(Poll::Pending);
        }
        Ok(Err(Interrupt::Fault(Refusal(Cause::Address(address))))) => {
            let detail = format!("kernel {}: {address}", running.info.name);
            return Err(DeviceError { detail, ..address.into() });
        }
        Ok(Err(Interrupt::Fault(Refusal(Cause::Argument(what))))) => what,
        Ok(Err(Interrupt::Trap)) => "it trapped".into(),
        Err(panic) => format!("it panicked: {}", panic_message(&*panic)),
    };
    let detail = format!("kernel {}, workgroup {:?}: {what}", running.info.name, place.id());
    Err(DeviceError::new(Status::EXCEPTION, detail))
}

fn read_kernargs(
    machine: &Machine,
    address: DeviceAddress,
    len: usize,
) -> Result<Vec<u8>, DeviceError> {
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
