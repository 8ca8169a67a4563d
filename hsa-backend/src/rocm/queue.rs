//! Queues. Indices and doorbell go through the runtime's functions, which profilers may replace.

use std::any::Any;
use std::mem::offset_of;
use std::{env, mem, ptr};

use aql_core::{
    AmdQueue, DeviceAddress, HsaQueue, Packet, PacketId, QueueType, SignalKind, Status,
};
use aql_queue::{
    ConsumerRing, HardwareDoorbell, NoDoorbell, ProducerRing, Ring, RingMemory, RingPointers,
    SharedRing, SharedWriteIndex, Slots,
};

use super::device::{Device, Ownership};
use super::faults::{self, Watch};
use super::permit::Permit;
use super::queue_pointer::QueuePointer;
use super::signal::{RocmSignal, snapshot};
use super::sys::{self, check};
use super::vram::Purpose;
use crate::driver::{DriverQueue, ErrorSink, QueueRequest, SoftQueue};
use crate::queue::functions::{HsaSignal, QueueFunctions, StoreSignal};
use crate::{AgentInfo, Error, Signal, StillRunning};

/// Asks the runtime to choose a segment's size. A user's hint is never passed on: with any but 0,
/// ROCr 6.3 refuses the queue and ROCr 7 crashes. Scratch memory grows as kernels need it.
const NO_HINT: u32 = u32::MAX;

/// The fields are in the order in which they must be dropped.
#[derive(Debug)]
pub(super) struct RocmQueue {
    watch: Option<Watch>,
    /// For the slots and the fence. Only a snapshot after an error reads its indices.
    ring: SharedRing,
    memory: RingMemory,
    doorbell: sys::Signal,
    raw: QueuePointer,
    soft_doorbell: Option<Signal>,
    /// Present if it is a hardware queue of our own.
    _permit: Option<Permit>,
}

impl RocmQueue {
    pub(super) fn hardware(
        device: &'static Device,
        request: &QueueRequest,
        errors: ErrorSink,
    ) -> Result<Self, Error> {
        device.require_gpu("hardware queues")?;
        if request.queue_type == QueueType::COOPERATIVE {
            // The runtime shares one with the whole process, and keeps its errors to itself.
            return Err(Error::Unsupported(
                "a cooperative queue of its own; borrow the runtime's".into(),
            ));
        }
        let Device { api, info, vram, queue_limit, .. } = device;
        let permit = queue_limit.take().ok_or_else(|| Error::Runtime {
            operation: format!("creating a queue beyond the limit of {}", queue_limit.most).into(),
            status: Status::OUT_OF_RESOURCES,
        })?;
        let size = request.size;
        let guard = if has_rings_in_device_memory(device)? {
            vram.lock_to_allocate(Purpose::Queue, u64::from(size) * size_of::<Packet>() as u64)?
        } else {
            vram.lock_to_create_queue()?
        };
        let mut pointer = ptr::null_mut();
        // SAFETY: the runtime checks the request, and the callback uses no data.
        let code = unsafe {
            (api.hsa_queue_create)(
                device.handle,
                size,
                request.queue_type.get(),
                faults::on_queue_error,
                ptr::null_mut(),
                NO_HINT,
                NO_HINT,
                &mut pointer,
            )
        };
        drop(guard);
        check(code, || {
            let AgentInfo { min_queue_size: min, max_queue_size: max, .. } = info;
            format!(
                "creating a queue of {size} slots (sizes are powers of two from {min} to {max})"
            )
        })?;
        vram.note_queue();
        let raw = QueuePointer::new(device, pointer, Ownership::Owned);
        raw.configure(request)?;
        Ok(Self { _permit: Some(permit), ..Self::new(raw, Some(errors), None)? })
    }

    pub(super) fn soft(
        device: &'static Device,
        request: &QueueRequest,
        soft: &SoftQueue,
    ) -> Result<Self, Error> {
        let region = device.pools.ring_region.ok_or(Error::Unsupported("soft queues".into()))?;
        let doorbell = (soft.doorbell.driver() as &dyn Any).downcast_ref::<RocmSignal>();
        let doorbell = doorbell.ok_or(Error::ForeignHandle("doorbell signal"))?.raw();
        let size = request.size;
        let mut pointer = ptr::null_mut();
        // SAFETY: the runtime checks the request, and the queue keeps its doorbell alive.
        let code = unsafe {
            (device.api.hsa_soft_queue_create)(
                region,
                size,
                request.queue_type.get(),
                soft.features.bits(),
                doorbell,
                &mut pointer,
            )
        };
        check(code, || format!("creating a soft queue of {size} slots"))?;
        Self::new(
            QueuePointer::new(device, pointer, Ownership::Owned),
            None,
            Some(soft.doorbell.clone()),
        )
    }

    /// # Safety
    ///
    /// `queue` must be null, or a queue of the runtime that outlives the result.
    pub(super) unsafe fn borrow(
        device: &'static Device,
        queue: DeviceAddress,
        errors: ErrorSink,
    ) -> Result<Self, Error> {
        if queue.is_null() {
            return Err(Error::Runtime {
                operation: "borrowing a null queue".into(),
                status: Status::INVALID_QUEUE,
            });
        }
        device.vram.note_queue();
        let pointer = ptr::with_exposed_provenance_mut(queue.get() as usize);
        Self::new(QueuePointer::new(device, pointer, Ownership::Borrowed), Some(errors), None)
    }

    fn new(
        raw: QueuePointer,
        errors: Option<ErrorSink>,
        soft_doorbell: Option<Signal>,
    ) -> Result<Self, Error> {
        let descriptor = raw.descriptor();
        let memory = raw.ring_memory();
        let index = |offset| raw.pointer.cast_const().wrapping_byte_add(offset).cast();
        let pointers = RingPointers {
            slots: ptr::with_exposed_provenance(descriptor.base_address.get() as usize),
            size: descriptor.size.get(),
            write_index: index(offset_of!(AmdQueue, write_dispatch_id)),
            read_index: index(offset_of!(AmdQueue, read_dispatch_id)),
        };
        // SAFETY: every queue of ROCr's is an `amd_queue_t`, and `raw` outlives the view.
        let ring = unsafe {
            SharedRing::attach(pointers, NoDoorbell).map(|ring| ring.with_memory(memory))
        }
        .map_err(|error| Error::Driver(error.into()))?;
        let dialect = raw.device.info.limits.dialect;
        // SAFETY: the watch is dropped before the queue is destroyed.
        let watch = errors
            .map(|errors| unsafe { Watch::new(raw.pointer, ring, dialect, errors) })
            .transpose()?;
        Ok(Self {
            watch,
            ring,
            memory,
            doorbell: sys::Signal(descriptor.doorbell_signal.get()),
            raw,
            soft_doorbell,
            _permit: None,
        })
    }

    #[inline]
    fn api(&self) -> &sys::Api {
        self.raw.device.api
    }
}

/// It is an error if the host could not write to such a ring, since ROCr would then crash.
fn has_rings_in_device_memory(Device { api, pools, .. }: &Device) -> Result<bool, Error> {
    const VARIABLE: &str = "HSA_ALLOCATE_QUEUE_DEV_MEM";
    // ROCr 5.2 knows neither the variable nor this attribute.
    let is_known = || api.get(sys::System, sys::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR).is_some();
    let is_wanted = env::var_os(VARIABLE).is_some_and(|value| value == "1") && is_known();
    if is_wanted && !pools.is_device_memory_linked_to(api, pools.host) {
        let what = format!("rings in device memory, which need a large BAR; unset {VARIABLE}");
        return Err(Error::Unsupported(what.into()));
    }
    Ok(is_wanted)
}

// SAFETY: the slots never move, and the runtime loads the read index with acquire order.
unsafe impl Ring for RocmQueue {
    fn slots(&self) -> Slots<'_> {
        self.ring.slots()
    }

    fn read_index(&self) -> PacketId {
        // SAFETY: the queue is live.
        PacketId::new(unsafe { (self.api().hsa_queue_load_read_index_scacquire)(self.raw.pointer) })
    }

    fn write_index(&self) -> PacketId {
        // SAFETY: the queue is live.
        PacketId::new(unsafe {
            (self.api().hsa_queue_load_write_index_scacquire)(self.raw.pointer)
        })
    }
}

// SAFETY: both stores have release order, which on the hosts that ROCr supports also keeps a later
// release store behind them.
unsafe impl ProducerRing for RocmQueue {
    unsafe fn set_write_index(&self, end: PacketId) {
        // SAFETY: the queue is live.
        unsafe { (self.api().hsa_queue_store_write_index_screlease)(self.raw.pointer, end.get()) }
    }

    unsafe fn ring_doorbell(&self, last: PacketId) {
        // SAFETY: the doorbell lives as long as its queue.
        unsafe { (self.api().hsa_signal_store_screlease)(self.doorbell, last.get().cast_signed()) }
    }

    fn fence(&self) {
        self.ring.fence();
    }
}

// SAFETY: it is the exchange that every other user of the runtime relies on.
unsafe impl SharedWriteIndex for RocmQueue {
    unsafe fn compare_exchange_write_index(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId> {
        let exchange = self.api().hsa_queue_cas_write_index_scacq_screl;
        // SAFETY: the queue is live.
        let seen = PacketId::new(unsafe { exchange(self.raw.pointer, current.get(), new.get()) });
        if seen == current { Ok(()) } else { Err(seen) }
    }
}

// SAFETY: the store has release order.
unsafe impl ConsumerRing for RocmQueue {
    unsafe fn set_read_index(&self, end: PacketId) {
        // SAFETY: the queue is live, and only a soft one gives out its consumer's side.
        unsafe { (self.api().hsa_queue_store_read_index_screlease)(self.raw.pointer, end.get()) }
    }
}

// SAFETY: the ring lives as long as the queue. To suspend, inactivate or destroy one, the driver
// takes it off the GPU and waits until its waves have stopped.
unsafe impl DriverQueue for RocmQueue {
    fn descriptor(&self) -> HsaQueue {
        self.raw.descriptor()
    }

    fn address(&self) -> DeviceAddress {
        DeviceAddress::new(self.raw.address())
    }

    unsafe fn add_write_index(&self, count: u64) -> PacketId {
        // SAFETY: the queue is live.
        PacketId::new(unsafe {
            (self.api().hsa_queue_add_write_index_scacq_screl)(self.raw.pointer, count)
        })
    }

    /// `hsa_queue_inactivate` frees state that ROCr's error handler uses, even if that is about to
    /// run, and nothing tells whether it is. So it is not called here.
    fn inactivate(&self) -> Result<(), Error> {
        if self.raw.ownership == Ownership::Borrowed {
            return Err(Error::Unsupported("inactivating a borrowed queue".into()));
        }
        let is_soft = self.soft_doorbell.is_some();
        if is_soft || self.raw.has_stopped() { Ok(()) } else { Err(StillRunning::Work.into()) }
    }

    unsafe fn inactivate_quiescent(&self) -> Result<(), Error> {
        match self.inactivate() {
            // SAFETY: the caller's promise is passed on.
            Err(Error::StillRunning(_)) => unsafe { self.raw.inactivate() },
            other => other,
        }
    }

    /// `hsa_queue_destroy` waits for ROCr's error handler first, so it is safe at any time.
    unsafe fn destroy(&mut self) -> Result<(), Error> {
        self.watch = None;
        // SAFETY: the caller only drops the queue afterwards.
        unsafe { self.raw.release() }
    }

    fn memory(&self) -> RingMemory {
        self.memory
    }

    fn doorbell_kind(&self) -> SignalKind {
        // SAFETY: the doorbell is live, and an `amd_signal_t` starts with its kind.
        let [kind] = unsafe { snapshot(self.doorbell.0) };
        SignalKind::new(kind.cast_signed())
    }

    unsafe fn direct(&self) -> Result<SharedRing<HardwareDoorbell>, Error> {
        // SAFETY: every queue of ROCr's is an `amd_queue_t`, and the caller keeps this one alive.
        unsafe {
            SharedRing::from_amd_queue(self.raw.pointer.cast())
                .map(|ring| ring.with_memory(self.memory))
        }
        .map_err(|error| {
            Error::Unsupported(format!("a direct doorbell on this queue: {error}").into())
        })
    }

    /// The runtime has mapped all of a queue to its GPU, at the host's addresses.
    fn share_with_kernels(&self) -> Result<DeviceAddress, Error> {
        Ok(self.address())
    }

    fn functions(&self) -> Option<QueueFunctions> {
        type Declared = unsafe extern "C" fn(sys::Signal, i64);
        let api = self.api();
        Some(QueueFunctions {
            queue: self.raw.pointer,
            doorbell: HsaSignal(self.doorbell.0),
            // The runtime's stronger orders cost an `lfence` and an `sfence`. A claim needs neither:
            // the read index hands a slot to the producer, and its header hands it back.
            load_write_index: api.hsa_queue_load_write_index_relaxed,
            store_write_index: api.hsa_queue_store_write_index_screlease,
            cas_write_index: api.hsa_queue_cas_write_index_relaxed,
            // SAFETY: both types declare one C function, since both handles are `hsa_signal_t`.
            store_signal: unsafe {
                mem::transmute::<Declared, StoreSignal>(api.hsa_signal_store_screlease)
            },
        })
    }

    fn amd_queue(&self) -> Option<AmdQueue> {
        // SAFETY: every queue of ROCr's is an `amd_queue_t`.
        Some(zerocopy::transmute!(unsafe { snapshot::<32>(self.raw.address()) }))
    }

    fn consumer_side(&self) -> Option<&dyn ConsumerRing> {
        self.soft_doorbell.is_some().then_some(self)
    }
}
