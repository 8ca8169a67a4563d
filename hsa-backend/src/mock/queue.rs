//! The mock's queues, as a driver hands them out.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use aql_core::{
    AmdQueue, DeviceAddress, HsaQueue, PacketId, QueueSize, QueueType, SignalKind, Status,
};
use aql_queue::{
    ConsumerRing, HardwareDoorbell, ProducerRing, Ring, RingMemory, SharedRing, SharedWriteIndex,
    Slots,
};

use super::MockRing;
use super::engine::{Engine, Runner};
use super::signal::MockSignal;
use super::space::{Mapping, Object};
use crate::Error;
use crate::driver::{DriverQueue, DriverSignal, ErrorSink, QueueRequest};

/// Queue ids are unique within the process.
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

pub(super) struct MockQueue {
    ring: Arc<MockRing>,
    address: DeviceAddress,
    is_direct: AtomicBool,
    /// Absent if the queue is soft or borrowed.
    runner: Option<Arc<Runner>>,
    /// Keep the addresses in the descriptor taken. Absent if the queue is borrowed.
    _mappings: Option<(Mapping, MockSignal)>,
    _engine: Arc<Engine>,
}

impl MockQueue {
    pub(super) fn create(
        engine: &Arc<Engine>,
        request: &QueueRequest,
        errors: ErrorSink,
    ) -> Result<Self, Error> {
        let (machine, info) = (&engine.machine, &engine.machine.info);
        let refuse = |why: String, status| Error::Runtime {
            operation: format!("creating a queue {why}").into(),
            status,
        };
        let size = match QueueSize::new(request.size) {
            Ok(size) if request.soft.is_some() && request.size <= info.max_queue_size => size,
            Ok(size) if request.size <= info.max_queue_size => {
                QueueSize::new(request.size.max(info.min_queue_size)).unwrap_or(size)
            }
            _ => {
                let why = format!(
                    "of {} slots (sizes are powers of two up to {})",
                    request.size, info.max_queue_size
                );
                return Err(refuse(why, Status::INVALID_ARGUMENT));
            }
        };
        if ![QueueType::MULTI, QueueType::SINGLE].contains(&request.queue_type) {
            return Err(refuse(
                format!("of type {:?}", request.queue_type),
                Status::INVALID_ARGUMENT,
            ));
        }

        let own_doorbell = MockSignal::new(machine, 0);
        let soft = request.soft.as_ref();
        let doorbell = soft.map_or(own_doorbell.handle(), |soft| soft.doorbell.handle());
        let features = soft.map_or(info.features, |soft| soft.features);
        // Kernels have no business in the ring, so its address leads nowhere.
        let base = DeviceAddress::new(own_doorbell.handle().get() + 64);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let descriptor = HsaQueue::new(request.queue_type, features, base, size, doorbell, id);
        let soft_doorbell = soft.map(|_| MockSignal::borrow(machine, doorbell)).transpose()?;
        let ring = MockRing::new(machine, descriptor, request, soft_doorbell);
        let ring = Arc::new(ring.map_err(|error| Error::Driver(error.into()))?);

        let runner = soft.is_none().then(|| {
            // SAFETY: the ring is new, and only a soft queue gives out its consumer's side.
            Arc::new(unsafe { Runner::new(Arc::clone(&ring), request.profiling, errors) })
        });
        if let Some(runner) = &runner {
            let mut runners = machine.runners.lock();
            if runners.len() >= info.max_queues as usize {
                return Err(refuse(
                    format!("beyond the limit of {}", info.max_queues),
                    Status::OUT_OF_RESOURCES,
                ));
            }
            *runners = runners.iter().chain([runner]).cloned().collect();
        }
        let mapping = Mapping::new(machine, Object::Queue(Arc::downgrade(&ring)));
        Ok(Self {
            ring,
            address: mapping.address,
            is_direct: false.into(),
            runner,
            _mappings: Some((mapping, own_doorbell)),
            _engine: Arc::clone(engine),
        })
    }

    pub(super) fn borrow(engine: &Arc<Engine>, address: DeviceAddress) -> Result<Self, Error> {
        let ring = engine.machine.space.queue(address)?;
        Ok(Self {
            ring,
            address,
            is_direct: false.into(),
            runner: None,
            _mappings: None,
            _engine: Arc::clone(engine),
        })
    }
}

impl Drop for MockQueue {
    fn drop(&mut self) {
        let machine = &self.ring.machine;
        if let Some(runner) = &self.runner {
            runner.stop();
            let mut runners = machine.runners.lock();
            *runners =
                runners.iter().filter(|other| !Arc::ptr_eq(other, runner)).cloned().collect();
        }
        machine.direct_queues.fetch_sub(usize::from(*self.is_direct.get_mut()), Relaxed);
    }
}

// SAFETY: the slots live as long as the ring that we hold, and a stopped runner never polls again.
unsafe impl DriverQueue for MockQueue {
    fn descriptor(&self) -> HsaQueue {
        self.ring.descriptor
    }

    fn address(&self) -> DeviceAddress {
        self.address
    }

    fn inactivate(&self) -> Result<(), Error> {
        self.runner.iter().for_each(|runner| runner.stop());
        Ok(())
    }

    fn memory(&self) -> RingMemory {
        self.ring.memory()
    }

    fn doorbell_kind(&self) -> SignalKind {
        if self.ring.is_soft() {
            SignalKind::USER
        } else {
            self.ring.machine.config.doorbell_kind()
        }
    }

    unsafe fn direct(&self) -> Result<SharedRing<HardwareDoorbell>, Error> {
        let kind = self.doorbell_kind();
        if kind != SignalKind::DOORBELL {
            return Err(Error::Unsupported(
                format!("a direct doorbell: its doorbell is of kind {kind:?}").into(),
            ));
        }
        if self.memory() == RingMemory::WriteCombined {
            return Err(Error::Unsupported(
                "a direct doorbell on a modelled write-combined ring".into(),
            ));
        }
        if !self.is_direct.swap(true, Relaxed) {
            self.ring.machine.direct_queues.fetch_add(1, Relaxed);
            self.ring.machine.wake();
        }
        // SAFETY: the caller keeps `self`, and so the ring, alive.
        unsafe { self.ring.direct() }.map_err(|error| Error::Driver(error.into()))
    }

    fn amd_queue(&self) -> Option<AmdQueue> {
        let mut queue = AmdQueue::new(self.descriptor());
        queue.write_dispatch_id.set(self.ring.write_index().get());
        queue.read_dispatch_id.set(self.ring.retired().get());
        if self.doorbell_kind() == SignalKind::LEGACY_DOORBELL {
            queue.max_legacy_doorbell_dispatch_id_plus_1.set(self.ring.rung().get());
        }
        Some(queue)
    }

    fn consumer_side(&self) -> Option<&dyn ConsumerRing> {
        self.ring.is_soft().then_some(&*self.ring)
    }
}

// SAFETY: every call goes to the ring, which makes the same promises.
unsafe impl Ring for MockQueue {
    fn slots(&self) -> Slots<'_> {
        self.ring.slots()
    }

    fn read_index(&self) -> PacketId {
        self.ring.read_index()
    }

    fn write_index(&self) -> PacketId {
        self.ring.write_index()
    }
}

// SAFETY: as for `Ring`.
unsafe impl ProducerRing for MockQueue {
    unsafe fn set_write_index(&self, end: PacketId) {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.ring.set_write_index(end) }
    }

    unsafe fn ring_doorbell(&self, last: PacketId) {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.ring.ring_doorbell(last) }
    }

    fn fence(&self) {
        self.ring.fence();
    }
}

// SAFETY: as for `Ring`.
unsafe impl SharedWriteIndex for MockQueue {
    unsafe fn compare_exchange_write_index(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.ring.compare_exchange_write_index(current, new) }
    }
}

impl fmt::Debug for MockQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ring.fmt(f)
    }
}
