//! Where an interpreter of machine code plugs in.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use aql_core::{DeviceAddress, GfxTarget, Status};

use super::bus::Bus;
use super::error::DeviceError;
use super::machine::Machine;
use super::memory::MockMemory;
use super::running::{Port, pointer_args};
use crate::code_object::{CodeObject, KernelInfo, KernelRole, Variable};
use crate::driver::DriverMemory;
use crate::error::panic_message;
use crate::role::Role;
use crate::{Error, MemoryKind};

/// Runs machine code for a mock. See [`MockBuilder::interpreter`](super::MockBuilder::interpreter).
pub trait Interpreter: Send + Sync {
    /// Reads a code object that is being loaded on a mock of `target`.
    fn load(&self, code: &CodeObject, target: GfxTarget) -> Result<Box<dyn Program>, Error>;
}

/// A code object, as an [`Interpreter`] has read it.
pub trait Program: Send + Sync {
    /// The bytes of memory that its code and variables take.
    fn size(&self) -> usize;

    /// What that memory must hold, if it starts at `base`.
    fn bytes_at(&self, base: DeviceAddress) -> Vec<u8>;

    /// Starts the dispatch of `bus`, whose kernel is in the memory at `base`.
    fn start(
        &self,
        base: DeviceAddress,
        kernel: &KernelInfo,
        bus: &Bus<'_>,
    ) -> Result<Box<dyn Execution>, KernelFault>;
}

/// One dispatch of an interpreted kernel.
pub trait Execution: Send + Sync {
    /// Runs for a short while, since one thread serves every queue.
    fn run(&mut self, bus: &Bus<'_>) -> Result<Progress, KernelFault>;
}

/// Why an interpreted kernel fails its queue.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct KernelFault {
    status: Status,
    detail: String,
}

impl KernelFault {
    /// The mock adds the kernel's name to `detail`. For a memory fault it also adds the buffer
    /// nearest to the address that the [`Bus`] last refused.
    pub fn new(status: Status, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into() }
    }
}

/// How far an [`Execution`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// The kernel has ended.
    Done,
    /// It has more to do at once.
    Running,
    /// It is waiting, so the mock may pause.
    Sleeping,
}

pub(super) struct LoadedProgram {
    program: Box<dyn Program>,
    memory: MockMemory,
    variables: Vec<Variable>,
}

impl LoadedProgram {
    pub(super) fn new(
        machine: &Arc<Machine>,
        interpreter: &dyn Interpreter,
        code: &CodeObject,
    ) -> Result<Self, Error> {
        if machine.config.is_stepped
            && code.kernels().iter().any(|kernel| kernel.role != KernelRole::Normal)
        {
            let what =
                "constructors or destructors while it is stepped, since nothing would run them";
            return Err(Error::Unsupported(what.into()));
        }
        let program = interpreter.load(code, machine.config.target)?;
        let size = program.size().next_multiple_of(4);
        let memory = MockMemory::zeroed(machine, MemoryKind::Device, size)?.for_program();
        // A runtime's loader sees to the caches, so no launch needs a fence for this.
        Role::Bookkeeping.run(|| memory.write(0, &program.bytes_at(memory.address())))?;
        Ok(Self { program, memory, variables: code.variables()? })
    }

    pub(super) fn variable_address(&self, symbol: &str) -> Option<DeviceAddress> {
        let variable = self.variables.iter().find(|variable| variable.symbol == symbol)?;
        Some(DeviceAddress::new(self.memory.address().get().wrapping_add(variable.offset)))
    }
}

/// The work of a job whose kernel is interpreted.
pub(super) struct Interpreted {
    loaded: Arc<LoadedProgram>,
    /// Absent until the first poll.
    execution: Option<Box<dyn Execution>>,
}

impl Interpreted {
    pub(super) fn new(loaded: &Arc<LoadedProgram>) -> Self {
        Self { loaded: Arc::clone(loaded), execution: None }
    }

    pub(super) fn poll(&mut self, port: Port<'_>) -> Result<Poll<()>, DeviceError> {
        let bus = Bus { port, refused: Cell::new(None) };
        let (status, what) = match panic::catch_unwind(AssertUnwindSafe(|| self.run(&bus))) {
            Ok(Ok(progress)) => {
                port.machine.has_worked.fetch_or(progress != Progress::Sleeping, Relaxed);
                return Ok(if progress == Progress::Done {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                });
            }
            Ok(Err(KernelFault { status, detail })) => (status, detail),
            Err(panic) => {
                (Status::EXCEPTION, format!("the interpreter panicked: {}", panic_message(&*panic)))
            }
        };
        let detail = format!("kernel {}, {what}", port.running.info.demangled_name());
        Err(match bus.refused.get().filter(|_| status == Status::MEMORY_FAULT) {
            Some(bad) => {
                let nearest = nearest_buffer(port, bad.address.get()).unwrap_or_default();
                DeviceError { detail: detail + &nearest, ..bad.into() }
            }
            None => DeviceError::new(status, detail),
        })
    }

    fn run(&mut self, bus: &Bus<'_>) -> Result<Progress, KernelFault> {
        let LoadedProgram { program, memory, .. } = &*self.loaded;
        let execution = match &mut self.execution {
            Some(execution) => execution,
            none => none.insert(program.start(memory.address(), &bus.port.running.info, bus)?),
        };
        execution.run(bus)
    }
}

/// Names the argument whose buffer is nearest to an address that the kernel got wrong.
fn nearest_buffer(Port { machine, running }: Port<'_>, address: u64) -> Option<String> {
    let buffer_at = |pointer: u64| {
        let view = running.views.iter().find(|view| view.contains(&pointer));
        let found = machine.space.memory(DeviceAddress::new(pointer), 1, "buffer", |_| true);
        let (memory, offset) = found.ok()?;
        let base = pointer - offset as u64;
        Some(view.cloned().unwrap_or(base..base + memory.len() as u64))
    };
    let distance = |buffer: &Range<u64>| {
        buffer.start.saturating_sub(address).max(address.saturating_sub(buffer.end))
    };
    let (index, buffer) = (pointer_args(&running.info, &running.kernargs).into_iter())
        .filter_map(|(index, pointer)| Some((index, buffer_at(pointer)?)))
        .min_by_key(|(_, buffer)| distance(buffer))?;
    let (start, len) = (DeviceAddress::new(buffer.start), buffer.end - buffer.start);
    Some(format!("; the nearest buffer is that of argument {index}, of {len} bytes at {start}"))
}
