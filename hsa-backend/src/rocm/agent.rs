//! A ROCr agent as a [`Driver`].

use std::sync::atomic::AtomicU32;
use std::{ptr, slice};

use aql_core::{DeviceAddress, SignalHandle};

use super::device::Device;
use super::memory::{DeviceMemory, HostMemory, Staging};
use super::module::RocmModule;
use super::queue::RocmQueue;
use super::signal::RocmSignal;
use super::vram::Purpose;
use crate::code_object::CodeObject;
use crate::driver::{
    Driver, DriverMemory, DriverModule, DriverQueue, DriverSignal, ErrorSink, QueueRequest,
};
use crate::{AgentInfo, Error, MemoryKind, words};

#[derive(Clone, Copy, Debug)]
pub(super) struct RocmAgent {
    pub(super) device: &'static Device,
    staging: &'static Staging,
}

impl RocmAgent {
    /// Neither part is ever freed, so a copy that a fault cuts short harms nothing.
    pub(super) fn new(device: Device) -> Self {
        let device = Box::leak(Box::new(device));
        Self { device, staging: Box::leak(Box::new(Staging::new(device))) }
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
        Ok(if kind.is_on_device() {
            Box::new(DeviceMemory::new(self.staging, kind, len)?)
        } else {
            Box::new(HostMemory::new(self.device, kind, len)?)
        })
    }

    unsafe fn load(&self, code: &CodeObject) -> Result<Box<dyn DriverModule>, Error> {
        let _guard = self.device.vram.lock_to_allocate(Purpose::Code, code.loaded_size())?;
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
        // A `Buffer` may be reading these bytes, so they are written by the same atomic words.
        let offset = address.get() as usize % size_of::<AtomicU32>();
        let first = ptr::with_exposed_provenance(address.get() as usize - offset);
        let count = (offset + size_of_val(&result)).div_ceil(size_of::<AtomicU32>());
        // SAFETY: the caller vouches for the 8 bytes, the agent's memory is made of whole words, and
        // host memory has one address on both sides.
        words::write(unsafe { slice::from_raw_parts(first, count) }, offset, &result.to_le_bytes())
    }

    fn raw_attribute(&self, attribute: u32, out: &mut [u8; 256]) -> Result<(), Error> {
        self.device.api.get_standard(self.device.handle, attribute, out)
    }

    fn raw_handle(&self) -> u64 {
        self.device.handle.0
    }
}
