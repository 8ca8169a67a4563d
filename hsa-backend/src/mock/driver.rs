//! The mock as a [`Driver`].

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use aql_core::{DeviceAddress, KernelObject, SignalHandle, Status};
use parking_lot::Mutex;
use zerocopy::FromZeros;

use super::engine::Engine;
use super::machine::Machine;
use super::queue::MockQueue;
use super::signal::{self, MockSignal};
use super::space::{Allocation, Mapping};
use super::workgroup::{Body, HostKernel};
use crate::code_object::{CodeObject, KernelInfo};
use crate::driver::{
    Driver, DriverMemory, DriverModule, DriverQueue, DriverSignal, ErrorSink, QueueRequest,
    poll_any,
};
use crate::{AgentInfo, Error, MemoryKind, Until, WaitMode};

#[derive(Clone)]
pub(super) struct MockDriver {
    pub(super) engine: Arc<Engine>,
    bodies: Bodies,
}

/// The host functions that stand in for kernels, by name.
type Bodies = Arc<Mutex<HashMap<String, Body>>>;

impl MockDriver {
    pub(super) fn new(engine: Engine) -> Self {
        Self { engine: Arc::new(engine), bodies: Bodies::default() }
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
            placed: Mutex::default(),
        }
    }

    fn machine(&self) -> &Arc<Machine> {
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
        let words =
            <[AtomicU32]>::new_box_zeroed_with_elems(len / 4).map_err(|_| Error::Runtime {
                operation: format!("allocating {len} bytes of {kind} memory").into(),
                status: Status::OUT_OF_RESOURCES,
            })?;
        let memory = Arc::new(Allocation { kind, words });
        let mapping = self.machine().space.map_memory(Arc::clone(&memory));
        Ok(Box::new(MockMemory { memory, mapping }))
    }

    unsafe fn load(&self, _: &CodeObject) -> Result<Box<dyn DriverModule>, Error> {
        Ok(Box::new(self.module()))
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

struct MockMemory {
    memory: Arc<Allocation>,
    mapping: Mapping,
}

impl DriverMemory for MockMemory {
    fn address(&self) -> DeviceAddress {
        self.mapping.address
    }

    fn words(&self) -> Option<&[AtomicU32]> {
        (!self.memory.kind.is_on_device()).then_some(&self.memory.words)
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        crate::words::write(&self.memory.words, offset, bytes)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        crate::words::read(&self.memory.words, offset, bytes)
    }
}

impl fmt::Debug for MockMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MockMemory").field(&self.address()).finish()
    }
}

/// The host kernels that stand in for a code object's, by name, once they are asked for.
pub(super) struct MockModule {
    machine: Arc<Machine>,
    bodies: Bodies,
    placed: Mutex<HashMap<String, Mapping>>,
}

impl MockModule {
    pub(super) fn place(&self, info: &KernelInfo, body: Body) -> KernelObject {
        let kernel = || Arc::new(HostKernel { info: info.clone(), body });
        let mut placed = self.placed.lock();
        let mapping =
            placed.entry(info.name.clone()).or_insert_with(|| self.machine.space.map(kernel()));
        KernelObject::new(mapping.address.get())
    }
}

impl DriverModule for MockModule {
    fn kernel_object(&self, kernel: &KernelInfo) -> Result<KernelObject, Error> {
        let body = self.bodies.lock().get(&kernel.name).cloned().ok_or_else(|| {
            let name = &kernel.name;
            Error::Unsupported(
                format!(
                    "the kernel {name:?}; give the mock a host function for it with Mock::register"
                )
                .into(),
            )
        })?;
        Ok(self.place(kernel, body))
    }
}

impl fmt::Debug for MockModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MockModule").field(&self.placed).finish()
    }
}
