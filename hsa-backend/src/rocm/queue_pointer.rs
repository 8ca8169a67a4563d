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
use crate::driver::QueueRequest;
use crate::{Error, Priority, StillRunning};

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

    /// Applies what `request` asks for beyond the size and the type. The queue must be new.
    pub(super) fn configure(&self, request: &QueueRequest) -> Result<(), Error> {
        let api = self.device.api;
        if request.profiling {
            // SAFETY: the queue is live.
            let code = unsafe { (api.hsa_amd_profiling_set_profiler_enabled)(self.pointer, 1) };
            check(code, || "turning profiling on")?;
        }
        let priority = match request.priority {
            Priority::Low => Some(sys::HSA_AMD_QUEUE_PRIORITY_LOW),
            Priority::Normal => None,
            Priority::High => Some(sys::HSA_AMD_QUEUE_PRIORITY_HIGH),
        };
        if let Some(priority) = priority {
            // SAFETY: the queue is live.
            let code = unsafe { (api.hsa_amd_queue_set_priority)(self.pointer, priority) };
            check(code, || format!("giving a queue the priority {:?}", request.priority))?;
        }
        let Some(units) = &request.compute_units else { return Ok(()) };
        let words = self.device.info.compute_units.div_ceil(u32::BITS);
        let word = |index| {
            let own = units.iter().filter(|&unit| unit / u32::BITS == index);
            own.fold(0, |word, unit| word | 1 << (unit % u32::BITS))
        };
        let mask: Vec<u32> = (0..words).map(word).collect();
        // SAFETY: the queue is live, and the mask has that many bits.
        let code = unsafe {
            (api.hsa_amd_queue_cu_set_mask)(self.pointer, words * u32::BITS, mask.as_ptr())
        };
        check(code, || {
            format!(
                "keeping a queue to the compute units {units:?} (from gfx10 on, they must come in pairs)"
            )
        })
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
        let api = self.device.api;
        let slots = api.pointer_info(self.descriptor().base_address.get() as usize);
        if slots
            .is_some_and(|(it, _)| it.kind == sys::HSA_EXT_POINTER_TYPE_HSA && api.is_cpu(it.owner))
        {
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
