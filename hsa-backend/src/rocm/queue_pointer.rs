//! The runtime's own handle of a queue, and how it is stopped and destroyed.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, ptr, thread};

use aql_core::HsaQueue;
use aql_queue::RingMemory;
use parking_lot::Mutex;

use super::device::{Device, Ownership};
use super::faults;
use super::signal::snapshot;
use super::sys::{self, check};
use crate::{Error, StillRunning};

/// An `hsa_queue_t *`, which is live until it is released.
#[derive(Debug)]
pub(super) struct QueuePointer {
    pub(super) device: &'static Device,
    pub(super) pointer: *mut sys::Queue,
    pub(super) ownership: Ownership,
    is_inactive: Mutex<bool>,
}

// SAFETY: the runtime's queue functions may be called from any thread.
unsafe impl Send for QueuePointer {}
// SAFETY: as for `Send`.
unsafe impl Sync for QueuePointer {}

impl QueuePointer {
    pub(super) fn new(
        device: &'static Device,
        pointer: *mut sys::Queue,
        ownership: Ownership,
    ) -> Self {
        if ownership == Ownership::Owned {
            faults::forget(pointer.addr());
        }
        Self { device, pointer, ownership, is_inactive: Mutex::new(false) }
    }

    /// Whether the queue is off the GPU. ROCr suspends one before it reports its error, and the
    /// kernel driver evicts all those of a GPU that has faulted.
    pub(super) fn has_stopped(&self) -> bool {
        *self.is_inactive.lock()
            || faults::has_failed(self.pointer.addr())
            || faults::has_faulted(self.device.handle)
    }

    /// # Safety
    ///
    /// The queue must not be used afterwards.
    pub(super) unsafe fn release(&mut self) -> Result<(), Error> {
        match std::mem::replace(&mut self.ownership, Ownership::Borrowed) {
            Ownership::Borrowed => Ok(()),
            // ROCr's error handler quits for good when it sees a memory fault, and destroying the
            // queue would wait for ever for it. The fault has stopped the queue, so it is leaked.
            Ownership::Owned if faults::has_faulted(self.device.handle) => Ok(()),
            // SAFETY: the queue is ours, and the caller makes no more use of it.
            Ownership::Owned => unsafe { self.destroy() },
        }
    }

    /// ROCr's destructor waits for ever if the queue's error handler ends at just the wrong moment.
    /// So it runs on a thread that can be left behind. The handler reports no error once the
    /// destructor has begun, so a hang is known only by its length.
    ///
    /// # Safety
    ///
    /// The queue must be ours, and must not be used afterwards.
    unsafe fn destroy(&self) -> Result<(), Error> {
        const GRACE: Duration = Duration::from_secs(1);
        /// Longer than the 9 seconds that the kernel driver gives a queue to stop.
        const LIMIT: Duration = Duration::from_secs(15);
        self.device.vram.forbid_trimming();
        let function = self.device.api.hsa_queue_destroy;
        let address = self.pointer.expose_provenance();
        let destroy = move || {
            // SAFETY: as the caller promises. Only one of the two calls below is made.
            check(
                unsafe { function(ptr::with_exposed_provenance_mut(address)) },
                || "destroying a queue",
            )
        };
        let (running, ended) = mpsc::channel::<()>();
        let spawned = thread::Builder::new().name("hsa-destroy".into()).spawn(move || {
            let _running = running;
            destroy()
        });
        let Ok(thread) = spawned else {
            return destroy();
        };
        let start = Instant::now();
        while ended.recv_timeout(GRACE) == Err(RecvTimeoutError::Timeout) {
            // A queue that has stopped harms nothing by being left behind.
            if self.has_stopped() {
                return Ok(());
            }
            if start.elapsed() > LIMIT {
                return Err(StillRunning::RuntimeHung.into());
            }
        }
        thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    }

    /// # Safety
    ///
    /// As for [`DriverQueue::inactivate_quiescent`](crate::driver::DriverQueue::inactivate_quiescent).
    pub(super) unsafe fn inactivate(&self) -> Result<(), Error> {
        self.device.vram.forbid_trimming();
        // A second call returns at once, even if the first has yet to take the queue off the GPU.
        let mut is_inactive = self.is_inactive.lock();
        // SAFETY: the queue is live, and the caller promises that its error handler will not run.
        let code = unsafe { (self.device.api.hsa_queue_inactivate)(self.pointer) };
        check(code, || "inactivating a queue")?;
        *is_inactive = true;
        Ok(())
    }

    pub(super) fn address(&self) -> u64 {
        self.pointer.expose_provenance() as u64
    }

    pub(super) fn descriptor(&self) -> HsaQueue {
        // SAFETY: the queue is live.
        zerocopy::transmute!(unsafe { snapshot::<5>(self.address()) })
    }

    /// A ring is write-combined if it is in a GPU's memory, as `HSA_ALLOCATE_QUEUE_DEV_MEM` and
    /// newer HIP can arrange. So one whose owner is unknown is fenced too.
    pub(super) fn ring_memory(&self) -> RingMemory {
        let slots = ptr::with_exposed_provenance(self.descriptor().base_address.get() as usize);
        let mut info =
            sys::PointerInfo { size: size_of::<sys::PointerInfo>() as u32, ..Default::default() };
        // SAFETY: `info` states its size, and no list of agents is asked for.
        let code = unsafe {
            (self.device.api.hsa_amd_pointer_info)(
                slots,
                &mut info,
                None,
                ptr::null_mut(),
                ptr::null_mut(),
            )
        };
        let is_known =
            code == sys::HSA_STATUS_SUCCESS && info.kind == sys::HSA_EXT_POINTER_TYPE_HSA;
        let owner_kind = || self.device.api.get(info.owner, sys::HSA_AGENT_INFO_DEVICE);
        if is_known && owner_kind() == Some(sys::HSA_DEVICE_TYPE_CPU) {
            RingMemory::Coherent
        } else {
            RingMemory::WriteCombined
        }
    }
}

impl Drop for QueuePointer {
    fn drop(&mut self) {
        // SAFETY: this is its last use.
        let _ = unsafe { self.release() };
    }
}
