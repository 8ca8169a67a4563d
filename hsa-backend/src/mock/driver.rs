//! The mock as a [`Driver`].

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use aql_core::{DeviceAddress, KernelObject, SignalHandle};
use parking_lot::Mutex;

use super::config::NOMINAL_DEVICE_MEMORY;
use super::engine::Engine;
use super::interpreter::{Interpreter, LoadedProgram};
use super::job::{Code, MockKernel};
use super::machine::Machine;
use super::memory::MockMemory;
use super::queue::MockQueue;
use super::signal::{self, MockSignal};
use super::space::Mapping;
use super::workgroup::Body;
use crate::code_object::{CodeObject, KernelInfo};
use crate::driver::{
    Driver, DriverMemory, DriverModule, DriverQueue, DriverSignal, ErrorSink, QueueRequest, System,
    poll_any,
};
use crate::{AgentInfo, Error, MemoryKind, Until, WaitMode};

#[derive(Clone)]
pub(super) struct MockDriver {
    pub(super) engine: Arc<Engine>,
    bodies: Bodies,
    interpreter: Option<Arc<dyn Interpreter>>,
}

/// The host functions that stand in for kernels, by name.
type Bodies = Arc<Mutex<HashMap<String, Body>>>;

impl MockDriver {
    pub(super) fn new(engine: Engine, interpreter: Option<Arc<dyn Interpreter>>) -> Self {
        Self { engine: Arc::new(engine), bodies: Bodies::default(), interpreter }
    }

    pub(super) fn register(&self, name: String, body: Body) {
        let replaced = self.bodies.lock().insert(name, body);
        // Not under the lock: a host kernel may own handles.
        drop(replaced);
    }

    pub(super) fn module(&self) -> MockModule {
        MockModule {
            machine: Arc::clone(self.machine()),
            bodies: Arc::clone(&self.bodies),
            program: None,
            placed: Mutex::default(),
        }
    }

    pub(super) fn machine(&self) -> &Arc<Machine> {
        &self.engine.machine
    }
}

impl fmt::Debug for MockDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MockDriver").field(&self.engine).finish()
    }
}

// SAFETY: the mock checks every address against its table, so no handle can lead it astray.
unsafe impl Driver for MockDriver {
    fn info(&self) -> &AgentInfo {
        &self.machine().info
    }

    fn create_queue(
        &self,
        request: &QueueRequest,
        errors: ErrorSink,
    ) -> Result<Box<dyn DriverQueue>, Error> {
        Ok(Box::new(MockQueue::create(&self.engine, request, errors)?))
    }

    fn create_signal(&self, initial: i64) -> Result<Box<dyn DriverSignal>, Error> {
        Ok(Box::new(MockSignal::new(self.machine(), initial)))
    }

    fn allocate(&self, kind: MemoryKind, len: usize) -> Result<Box<dyn DriverMemory>, Error> {
        Ok(Box::new(MockMemory::zeroed(self.machine(), kind, len)?))
    }

    fn allocate_uninit(
        &self,
        kind: MemoryKind,
        len: usize,
    ) -> Result<Box<dyn DriverMemory>, Error> {
        Ok(Box::new(MockMemory::zeroed(self.machine(), kind, len)?.with_junk()))
    }

    unsafe fn register_memory(
        &self,
        words: NonNull<[AtomicU32]>,
    ) -> Result<Box<dyn DriverMemory>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(Box::new(unsafe { MockMemory::register(self.machine(), words) }))
    }

    unsafe fn borrow_memory(
        &self,
        address: DeviceAddress,
        len: usize,
    ) -> Result<(MemoryKind, Box<dyn DriverMemory>), Error> {
        let memory = MockMemory::borrow(self.machine(), address, len)?;
        Ok((memory.kind(), Box::new(memory)))
    }

    fn available_memory(&self) -> Result<u64, Error> {
        let machine = self.machine();
        let size = machine.config.device_memory.unwrap_or(NOMINAL_DEVICE_MEMORY);
        Ok(size.saturating_sub(machine.device_bytes.load(Relaxed)))
    }

    fn system_time(&self) -> Option<Duration> {
        Some(self.machine().now())
    }

    fn system(&self) -> Option<&System> {
        Some(&self.machine().system.id)
    }

    fn raw_handle(&self) -> u64 {
        self.machine().space.gpu.0.into()
    }

    unsafe fn load(&self, code: &CodeObject) -> Result<Box<dyn DriverModule>, Error> {
        let load = |interpreter: &Arc<_>| LoadedProgram::new(self.machine(), &**interpreter, code);
        let program = self.interpreter.as_ref().map(load).transpose()?.map(Arc::new);
        Ok(Box::new(MockModule { program, ..self.module() }))
    }

    fn wait_any(&self, signals: &[(&dyn DriverSignal, Until)], timeout: Duration, mode: WaitMode) {
        let is_ready = || signals.iter().any(|(signal, until)| until.holds(signal.load()));
        let ours = signals.iter().map(|&(signal, _)| (signal as &dyn Any).downcast_ref());
        match ours.collect::<Option<Vec<_>>>() {
            Some(ours) => signal::wait(self.machine(), &ours, is_ready, timeout, mode),
            None => poll_any(signals, timeout, mode),
        }
    }

    unsafe fn borrow_queue(
        &self,
        queue: DeviceAddress,
        _: ErrorSink,
    ) -> Result<Box<dyn DriverQueue>, Error> {
        Ok(Box::new(MockQueue::borrow(&self.engine, queue)?))
    }

    unsafe fn borrow_signal(&self, signal: SignalHandle) -> Result<Box<dyn DriverSignal>, Error> {
        Ok(Box::new(MockSignal::borrow(self.machine(), signal)?))
    }

    unsafe fn store_result(&self, address: DeviceAddress, result: u64) -> Result<(), Error> {
        Ok(self.machine().space.write(address, &result.to_le_bytes(), "return address")?)
    }

    fn shut_down(&self) {
        self.engine.stop();
    }
}

/// A code object's kernels, by name, once they are asked for.
pub(super) struct MockModule {
    machine: Arc<Machine>,
    bodies: Bodies,
    program: Option<Arc<LoadedProgram>>,
    placed: Mutex<HashMap<String, Mapping>>,
}

impl MockModule {
    pub(super) fn place(&self, info: &KernelInfo, code: Code) -> KernelObject {
        let kernel = || Arc::new(MockKernel { info: info.clone().into(), code });
        let mut placed = self.placed.lock();
        let mapping =
            placed.entry(info.name.clone()).or_insert_with(|| self.machine.space.map(kernel()));
        KernelObject::new(mapping.address.get())
    }
}

impl DriverModule for MockModule {
    fn kernel_object(&self, kernel: &KernelInfo) -> Result<KernelObject, Error> {
        let body = self.bodies.lock().get(&kernel.name).cloned().map(Code::Host);
        let code = body.or_else(|| self.program.clone().map(Code::Interpreted)).ok_or_else(|| {
            let name = &kernel.name;
            Error::Unsupported(
                format!(
                    "the kernel {name:?}; give the mock a host function for it with Mock::register, \
                     or an interpreter with MockBuilder::interpreter"
                )
                .into(),
            )
        })?;
        Ok(self.place(kernel, code))
    }

    fn variable_address(&self, symbol: &str) -> Result<DeviceAddress, Error> {
        let what = "global variables without an interpreter; see MockBuilder::interpreter";
        let program = self.program.as_ref().ok_or(Error::Unsupported(what.into()))?;
        let missing = || Error::NoSuchVariable { name: symbol.into(), available: Vec::new() };
        program.variable_address(symbol).ok_or_else(missing)
    }
}

impl fmt::Debug for MockModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MockModule").field(&self.placed).finish()
    }
}
