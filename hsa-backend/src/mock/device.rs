//! What the mock does with the packets that the processor hands it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;
use std::time::Duration;

use aql_core::pm4::{Command, Commands, IndirectBuffer};
use aql_core::{AgentDispatch, Decoded, FenceScope, PacketId, SignalHandle, Status, gem5};
use aql_queue::{Device, Dispatch, LaunchOutcome};
use parking_lot::Mutex;

use super::error::DeviceError;
use super::job::Job;
use super::machine::{DispatchLog, Machine};
use super::ring::MockRing;
use super::signal::SignalCell;
use crate::MemoryKind;
use crate::driver::QueueRequest;

pub(super) struct MockDevice {
    machine: Arc<Machine>,
    ring: Arc<MockRing>,
    is_profiling: bool,
    /// The compute units that the queue's dispatches take turns on.
    units: Vec<u32>,
    /// The dispatch that finished last, and when it was launched.
    finished: Option<(PacketId, Duration)>,
    error: Arc<Mutex<Option<DeviceError>>>,
}

impl MockDevice {
    /// The device explains each status that it returns in `error`.
    pub(super) fn new(
        ring: &Arc<MockRing>,
        request: &QueueRequest,
        error: Arc<Mutex<Option<DeviceError>>>,
    ) -> Self {
        let machine = &ring.machine;
        let units = request.compute_units.clone();
        let units = units.unwrap_or_else(|| (0..machine.info.compute_units).collect());
        Self {
            machine: Arc::clone(machine),
            ring: Arc::clone(ring),
            is_profiling: request.profiling,
            units,
            finished: None,
            error,
        }
    }

    fn fail(&self, error: impl Into<DeviceError>) -> Status {
        self.error.lock().insert(error.into()).status
    }

    fn start(&self, id: PacketId, decoded: &Decoded) -> Result<LaunchOutcome<Job>, DeviceError> {
        match decoded {
            Decoded::KernelDispatch(_) | Decoded::ExtendedDispatch(_) => {
                let job = Job::start(&self.ring, id, Dispatch::new(decoded)?, &self.units)?;
                return Ok(LaunchOutcome::Running(job));
            }
            Decoded::AgentDispatch(call) => self.call(call)?,
            Decoded::Pm4IndirectBuffer(packet) => self.run_pm4(packet.buffer()?)?,
            Decoded::Pm4Slot(slot) => {
                slot.buffer().map_or(Ok(()), |buffer| self.run_pm4(buffer))?;
            }
            other => {
                return Err(DeviceError::new(
                    Status::INVALID_PACKET_FORMAT,
                    format!("the mock cannot run a {}", other.name()),
                ));
            }
        }
        Ok(LaunchOutcome::Done)
    }

    fn call(&self, call: &AgentDispatch) -> Result<(), DeviceError> {
        match gem5::Function::recognize(call) {
            Some(gem5::Function::Nop) => Ok(()),
            Some(gem5::Function::StealKernelSignal { kernel_id, destination }) => {
                let Some(signal) = self.machine.dispatches.lock().signal_of(kernel_id) else {
                    let detail = format!(
                        "kernel {kernel_id} is not among the last {} dispatched",
                        DispatchLog::KEPT
                    );
                    return Err(DeviceError::new(Status::INVALID_ARGUMENT, detail));
                };
                Ok(self.machine.space.write(
                    destination,
                    &signal.get().to_le_bytes(),
                    "return address",
                )?)
            }
            _ => {
                let detail = format!("the mock has no agent function {}", call.function());
                Err(DeviceError::new(Status::INVALID_PACKET_FORMAT, detail))
            }
        }
    }

    /// Runs the stores of a PM4 buffer. Its other commands have no meaning here.
    fn run_pm4(&self, buffer: IndirectBuffer) -> Result<(), DeviceError> {
        let space = &self.machine.space;
        let mut bytes = vec![0; buffer.dwords() as usize * 4];
        space.read(buffer.address(), &mut bytes, "executable memory", |kind| {
            kind == MemoryKind::Executable
        })?;
        for command in Commands::new(&bytes) {
            if let Command::WriteData(write) = command? {
                for (address, value) in write.stores() {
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
        self.start(id, packet).map_err(|error| self.fail(error))
    }

    fn poll(&mut self, job: &mut Job) -> Result<Poll<()>, Status> {
        let state = job.poll(&self.machine).map_err(|error| self.fail(error))?;
        if state.is_ready() {
            self.finished = Some((job.id(), job.started()));
            job.end(&self.ring.order);
        }
        Ok(state)
    }

    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        let cell = SignalCell::find(&self.machine, signal).map_err(|bad| self.fail(bad))?;
        let value = cell.load();
        self.ring.order.loaded(&cell.clock, value);
        Ok(value)
    }

    fn complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<(), Status> {
        let cell = SignalCell::find(&self.machine, signal).map_err(|bad| self.fail(bad))?;
        if let Some((_, launched)) =
            self.finished.filter(|&(last, _)| last == id && self.is_profiling)
        {
            *cell.dispatch_time.lock() = launched..self.machine.now();
        }
        let order = &self.ring.order;
        cell.update(&self.machine, |it| {
            order.complete(id, &cell.clock, || it.fetch_sub(1, SeqCst))
        });
        Ok(())
    }

    fn acquire(&mut self, scope: FenceScope) {
        self.machine.caches.lock().acquire(scope);
    }

    fn release(&mut self, scope: FenceScope) {
        self.machine.caches.lock().release(scope, &self.machine.space);
    }
}
