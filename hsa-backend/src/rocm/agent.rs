//! A ROCr agent as a [`Driver`].

use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use aql_core::{DeviceAddress, SignalHandle};

use super::block::{self, Block};
use super::copy::{self, End};
use super::device::{Device, SYSTEM};
use super::memory::RocmMemory;
use super::module::RocmModule;
use super::queue::RocmQueue;
use super::signal::RocmSignal;
use super::staging::Staging;
use super::{faults, sys};
use crate::code_object::CodeObject;
use crate::driver::{
    Driver, DriverMemory, DriverModule, DriverQueue, DriverSignal, ErrorSink, QueueRequest, System,
};
use crate::memory::words;
use crate::{AgentInfo, Buffer, Error, MemoryKind, Signal};

#[derive(Clone, Copy, Debug)]
pub(super) struct RocmAgent {
    pub(super) device: &'static Device,
    staging: &'static Staging,
}

impl RocmAgent {
    pub(super) fn new(device: &'static Device) -> Self {
        Self { device, staging: Box::leak(Box::new(Staging::new(device))) }
    }

    fn memory(&self, block: Block) -> Box<RocmMemory> {
        Box::new(RocmMemory { block, staging: self.staging })
    }
}

// SAFETY: each object owns its handle, and the runtime behind it is never shut down.
unsafe impl Driver for RocmAgent {
    fn info(&self) -> &AgentInfo {
        &self.device.info
    }

    fn create_queue(
        &self,
        request: &QueueRequest,
        errors: ErrorSink,
    ) -> Result<Box<dyn DriverQueue>, Error> {
        Ok(Box::new(match &request.soft {
            Some(soft) => RocmQueue::soft(self.device, request, soft)?,
            None => RocmQueue::hardware(self.device, request, errors)?,
        }))
    }

    fn create_signal(&self, initial: i64) -> Result<Box<dyn DriverSignal>, Error> {
        Ok(Box::new(RocmSignal::new(self.device, initial)?))
    }

    fn allocate(&self, kind: MemoryKind, len: usize) -> Result<Box<dyn DriverMemory>, Error> {
        // The runtime reuses blocks, so a new one may hold anything.
        let mut memory = self.memory(Block::allocate(self.device, kind, len)?);
        memory.zero()?;
        Ok(memory)
    }

    fn allocate_uninit(
        &self,
        kind: MemoryKind,
        len: usize,
    ) -> Result<Box<dyn DriverMemory>, Error> {
        Ok(self.memory(Block::allocate(self.device, kind, len)?))
    }

    unsafe fn register_memory(
        &self,
        words: NonNull<[AtomicU32]>,
    ) -> Result<Box<dyn DriverMemory>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(self.memory(unsafe { Block::register(self.device, words) }?))
    }

    unsafe fn borrow_memory(
        &self,
        address: DeviceAddress,
        len: usize,
    ) -> Result<(MemoryKind, Box<dyn DriverMemory>), Error> {
        // SAFETY: the caller's promise is passed on.
        let block = unsafe { Block::borrow(self.device, address, len) }?;
        Ok((block.kind, self.memory(block)))
    }

    fn available_memory(&self) -> Result<u64, Error> {
        let available = self.device.is_gpu().then(|| self.device.vram.available()).flatten();
        available.ok_or(Error::Unsupported("a query of free memory".into()))
    }

    unsafe fn start_copy(&self, to: &Buffer, from: &Buffer, done: &Signal) -> Result<(), Error> {
        if !self.device.is_gpu() {
            return to.copy_through_host(from).map(|()| done.store(0));
        }
        let end = |buffer: &Buffer| End {
            address: buffer.address().get() as usize,
            gpu: buffer
                .kind()
                .is_on_device()
                .then(|| sys::Agent(buffer.agent().driver().raw_handle())),
        };
        // SAFETY: the caller's promise is passed on.
        unsafe {
            copy::start(self.device, end(to), end(from), to.len(), sys::Signal(done.handle().get()))
        }
    }

    fn check_running(&self) -> Result<(), Error> {
        faults::check("copying")
    }

    fn system_time(&self) -> Option<Duration> {
        let ticks = self.device.api.get(sys::System, sys::HSA_SYSTEM_INFO_TIMESTAMP)?;
        Some(self.device.duration(ticks))
    }

    fn system(&self) -> Option<&System> {
        Some(&SYSTEM)
    }

    unsafe fn load(&self, code: &CodeObject) -> Result<Box<dyn DriverModule>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(Box::new(unsafe { RocmModule::load(self.device, code) }?))
    }

    // `wait_any` keeps its default. In ROCr 7, `hsa_amd_signal_wait_any` reads out of bounds when it
    // times out, and can write out of bounds when it does not.

    unsafe fn borrow_queue(
        &self,
        queue: DeviceAddress,
        errors: ErrorSink,
    ) -> Result<Box<dyn DriverQueue>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(Box::new(unsafe { RocmQueue::borrow(self.device, queue, errors) }?))
    }

    unsafe fn borrow_signal(&self, signal: SignalHandle) -> Result<Box<dyn DriverSignal>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(Box::new(unsafe { RocmSignal::borrow(self.device, signal) }?))
    }

    unsafe fn store_result(&self, address: DeviceAddress, result: u64) -> Result<(), Error> {
        let address = block::host_address(self.device, address.get() as usize);
        // A `Buffer` may be reading these bytes, so they are written by the same atomic words.
        let offset = address % size_of::<AtomicU32>();
        let first = ptr::with_exposed_provenance(address - offset);
        let count = (offset + size_of_val(&result)).div_ceil(size_of::<AtomicU32>());
        // SAFETY: the caller vouches for the 8 bytes, and the agent's memory is made of whole words.
        words::write(unsafe { slice::from_raw_parts(first, count) }, offset, &result.to_le_bytes())
    }

    fn raw_attribute(&self, attribute: u32, out: &mut [u8; 256]) -> Result<(), Error> {
        self.device.api.get_standard(self.device.handle, attribute, out)
    }

    fn raw_handle(&self) -> u64 {
        self.device.handle.0
    }
}
