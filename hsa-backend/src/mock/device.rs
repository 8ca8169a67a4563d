//! What the mock does with the packets that the processor hands it.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use aql_core::pm4::{Command, Commands, IndirectBuffer, Pm4Error};
use aql_core::{
    AgentDispatch, Decoded, DeviceAddress, FenceScope, GeometryError, PacketId, SignalHandle,
    Status, gem5,
};
use aql_queue::{Device, LaunchOutcome};
use parking_lot::Mutex;

use super::job::Request;
use super::machine::{DispatchLog, Machine};
use super::space::{BadAddress, Found};
use super::{Job, MockRing, Obligation};
use crate::{Error, MemoryKind};

/// Why the device stops a queue, in more words than the processor carries.
#[derive(Debug)]
pub(super) struct Problem {
    pub(super) status: Status,
    pub(super) address: Option<DeviceAddress>,
    pub(super) detail: String,
    pub(super) blame: Option<Obligation>,
}

impl Problem {
    pub(super) fn new(status: Status, detail: String) -> Self {
        Self { status, address: None, detail, blame: None }
    }

    pub(super) fn blaming(self, obligation: Obligation) -> Self {
        Self { blame: Some(obligation), ..self }
    }
}

impl From<BadAddress> for Problem {
    fn from(bad: BadAddress) -> Self {
        let blame = (bad.found == Found::Freed).then_some(Obligation::KeepAlive);
        Self {
            status: Status::MEMORY_FAULT,
            address: Some(bad.address),
            detail: bad.to_string(),
            blame,
        }
    }
}

impl From<BadAddress> for Error {
    fn from(bad: BadAddress) -> Self {
        Self::Driver(bad.to_string().into())
    }
}

impl From<GeometryError> for Problem {
    fn from(error: GeometryError) -> Self {
        Self::new(Status::INVALID_ARGUMENT, error.to_string())
    }
}

impl From<Pm4Error> for Problem {
    fn from(error: Pm4Error) -> Self {
        Self::new(Status::INVALID_PACKET_FORMAT, error.to_string())
    }
}

pub(super) struct MockDevice {
    machine: Arc<Machine>,
    is_profiling: bool,
    /// The dispatch that finished last, and when it was launched.
    finished: Option<(PacketId, Duration)>,
    problem: Arc<Mutex<Option<Problem>>>,
}

impl MockDevice {
    /// The device leaves the story behind each status that it returns in `problem`.
    pub(super) fn new(
        ring: &MockRing,
        is_profiling: bool,
        problem: Arc<Mutex<Option<Problem>>>,
    ) -> Self {
        Self { machine: Arc::clone(&ring.machine), is_profiling, finished: None, problem }
    }

    fn fail(&self, problem: impl Into<Problem>) -> Status {
        self.problem.lock().insert(problem.into()).status
    }

    fn start(&self, id: PacketId, decoded: &Decoded) -> Result<LaunchOutcome<Job>, Problem> {
        macro_rules! dispatch {
            ($packet:ident) => {{
                let request = Request {
                    packet: decoded.encode(),
                    geometry: $packet.geometry()?,
                    kernel: $packet.kernel_object(),
                    kernargs: $packet.kernarg_address(),
                    group_size: $packet.group_segment_size(),
                    private_size: $packet.private_segment_size(),
                };
                return Job::start(&self.machine, id, &request).map(LaunchOutcome::Running);
            }};
        }
        match decoded {
            Decoded::KernelDispatch(packet) => dispatch!(packet),
            Decoded::ExtendedDispatch(packet) => dispatch!(packet),
            Decoded::AgentDispatch(call) => self.call(call)?,
            Decoded::Pm4IndirectBuffer(packet) => self.run_pm4(packet.buffer()?)?,
            Decoded::Pm4Slot(slot) => {
                slot.buffer().map_or(Ok(()), |buffer| self.run_pm4(buffer))?;
            }
            other => {
                return Err(Problem::new(
                    Status::INVALID_PACKET_FORMAT,
                    format!("the mock cannot run a {}", other.name()),
                ));
            }
        }
        Ok(LaunchOutcome::Done)
    }

    fn call(&self, call: &AgentDispatch) -> Result<(), Problem> {
        match gem5::Function::recognize(call) {
            Some(gem5::Function::Nop) => Ok(()),
            Some(gem5::Function::StealKernelSignal { kernel_id, destination }) => {
                let Some(signal) = self.machine.dispatches.lock().signal_of(kernel_id) else {
                    let detail = format!(
                        "kernel {kernel_id} is not among the last {} dispatched",
                        DispatchLog::KEPT
                    );
                    return Err(Problem::new(Status::INVALID_ARGUMENT, detail));
                };
                Ok(self.machine.space.write(
                    destination,
                    &signal.get().to_le_bytes(),
                    "return address",
                )?)
            }
            _ => {
                let detail = format!("the mock has no agent function {}", call.function());
                Err(Problem::new(Status::INVALID_PACKET_FORMAT, detail))
            }
        }
    }

    /// Runs the stores of a PM4 buffer. Its other commands have no meaning here.
    fn run_pm4(&self, buffer: IndirectBuffer) -> Result<(), Problem> {
        let (space, mut bytes) = (&self.machine.space, vec![0; buffer.dwords() as usize * 4]);
        space.read(buffer.address(), &mut bytes, "executable memory", |kind| {
            kind == MemoryKind::Executable
        })?;
        for command in Commands::new(&bytes) {
            if let Command::WriteData(write) = command? {
                for (address, value) in write.stores().filter(|_| write.is_to_memory()) {
                    space.write(address, &value.to_le_bytes(), "memory written")?;
                }
            }
        }
        Ok(())
    }
}

impl Device for MockDevice {
    type Job = Job;

    fn launch(&mut self, id: PacketId, packet: &Decoded) -> Result<LaunchOutcome<Job>, Status> {
        self.start(id, packet).map_err(|problem| self.fail(problem))
    }

    fn poll(&mut self, job: &mut Job) -> Result<Poll<()>, Status> {
        let state = job.poll(&self.machine).map_err(|problem| self.fail(problem))?;
        if state.is_ready() {
            self.finished = Some((job.id(), job.dispatch.launched));
        }
        Ok(state)
    }

    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        Ok(self.machine.space.signal(signal).map_err(|bad| self.fail(bad))?.load())
    }

    fn complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<(), Status> {
        let cell = self.machine.space.signal(signal).map_err(|bad| self.fail(bad))?;
        if let Some((_, launched)) =
            self.finished.filter(|&(last, _)| last == id && self.is_profiling)
        {
            *cell.dispatch_time.lock() = launched..self.machine.now();
        }
        cell.add(&self.machine, -1);
        Ok(())
    }

    fn acquire(&mut self, scope: FenceScope) {
        self.machine.caches.lock().acquire(scope);
    }

    fn release(&mut self, scope: FenceScope) {
        self.machine.caches.lock().release(scope, &self.machine.space);
    }
}
