//! A ROCr agent as a [`Driver`].

use std::fmt;
use std::path::Path;

use aql_core::{DeviceAddress, SignalHandle};
use parking_lot::Mutex;

use super::memory::{DeviceMemory, HostMemory, Staging};
use super::module::RocmModule;
use super::pools::Pools;
use super::queue::RocmQueue;
use super::signal::RocmSignal;
use super::{Runtime, info, sys};
use crate::code_object::CodeObject;
use crate::driver::{
    Driver, DriverMemory, DriverModule, DriverQueue, DriverSignal, ErrorSink, QueueRequest,
};
use crate::{AgentInfo, DeviceKind, Error, MemoryKind};

/// What the process keeps for each of the runtime's agents.
pub(super) struct Device {
    pub(super) handle: sys::Agent,
    pub(super) info: AgentInfo,
    pub(super) pools: Pools,
    /// Made for the first copy. It is never freed, so a copy that a fault cuts short harms nothing.
    pub(super) staging: Mutex<Option<Staging>>,
}

impl Device {
    pub(super) fn new(
        api: &sys::Api,
        library: &Path,
        handle: sys::Agent,
        all: &[sys::Agent],
    ) -> Self {
        let pools = Pools::choose(api, handle, all);
        Self { handle, info: info::read(api, library, handle, &pools), pools, staging: None.into() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct RocmAgent {
    pub(super) runtime: &'static Runtime,
    pub(super) device: &'static Device,
}

impl RocmAgent {
    #[inline]
    pub(super) fn api(self) -> &'static sys::Api {
        &self.runtime.api
    }

    pub(super) fn require_gpu(self, what: &'static str) -> Result<(), Error> {
        (self.device.info.device == DeviceKind::Gpu)
            .then_some(())
            .ok_or(Error::Unsupported(what.into()))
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
            Some(soft) => RocmQueue::soft(*self, request, soft)?,
            None => RocmQueue::hardware(*self, request, errors)?,
        }))
    }

    fn create_signal(&self, initial: i64) -> Result<Box<dyn DriverSignal>, Error> {
        Ok(Box::new(RocmSignal::new(*self, initial)?))
    }

    fn allocate(&self, kind: MemoryKind, len: usize) -> Result<Box<dyn DriverMemory>, Error> {
        Ok(match kind {
            MemoryKind::Device => Box::new(DeviceMemory::new(*self, len)?),
            _ => Box::new(HostMemory::new(*self, kind, len)?),
        })
    }

    unsafe fn load(&self, code: &CodeObject) -> Result<Box<dyn DriverModule>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(Box::new(unsafe { RocmModule::load(*self, code) }?))
    }

    // `wait_any` keeps its default, which polls. In ROCr 7, `hsa_amd_signal_wait_any` reads out of
    // bounds when it times out, and can write out of bounds when it does not.

    unsafe fn borrow_queue(
        &self,
        queue: DeviceAddress,
        errors: ErrorSink,
    ) -> Result<Box<dyn DriverQueue>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(Box::new(unsafe { RocmQueue::borrow(*self, queue, errors) }?))
    }

    unsafe fn borrow_signal(&self, signal: SignalHandle) -> Result<Box<dyn DriverSignal>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(Box::new(unsafe { RocmSignal::borrow(*self, signal) }?))
    }

    unsafe fn store_result(&self, address: DeviceAddress, result: u64) -> Result<(), Error> {
        let place = std::ptr::with_exposed_provenance_mut::<u64>(address.get() as usize);
        // SAFETY: the caller vouches for the 8 bytes, and host memory has one address on both sides.
        unsafe { place.write_unaligned(result) };
        Ok(())
    }

    fn raw_attribute(&self, attribute: u32, out: &mut [u8; 256]) -> Result<(), Error> {
        self.api().get_standard(self.device.handle, attribute, out)
    }

    fn raw_handle(&self) -> u64 {
        self.device.handle.0
    }
}

impl fmt::Debug for RocmAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RocmAgent").field(&self.device.info.name).finish()
    }
}
