//! The mock's queues, as a driver hands them out.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use aql_core::{AmdQueue, DeviceAddress, HsaQueue, SignalKind};
use aql_queue::{ConsumerRing, HardwareDoorbell, Ring, RingMemory, SharedRing, forward_ring};

use super::engine::Engine;
use super::ring::MockRing;
use super::runner::Runner;
use super::shared_queue;
use super::signal::MockSignal;
use super::space::Mapping;
use crate::Error;
use crate::driver::{DriverQueue, DriverSignal, ErrorSink, QueueRequest};

/// Queue ids are unique within the process.
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

pub(super) struct MockQueue {
    ring: Arc<MockRing>,
    address: DeviceAddress,
    is_direct: AtomicBool,
    /// Where kernels see it, once it is shared with them.
    shared: OnceLock<Mapping>,
    /// Absent if the queue is soft or borrowed.
    runner: Option<Arc<Runner>>,
    /// They keep the queue and its doorbell in the address space. Absent if the queue is borrowed.
    _mappings: Option<(Mapping, MockSignal)>,
    engine: Arc<Engine>,
}

impl MockQueue {
    pub(super) fn create(
        engine: &Arc<Engine>,
        request: &QueueRequest,
        errors: ErrorSink,
    ) -> Result<Self, Error> {
        let machine = &engine.machine;
        let info = &machine.info;
        let size = request.checked_size(info)?;

        let own_doorbell = MockSignal::new(machine, 0);
        let soft = request.soft.as_ref();
        let doorbell = soft.map_or(own_doorbell.handle(), |soft| soft.doorbell.handle());
        let features = soft.map_or(info.features, |soft| soft.features);
        // No kernel should touch the ring by this way, so it gets the unmapped address after the doorbell.
        let base = DeviceAddress::new(own_doorbell.handle().get() + 64);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let descriptor = HsaQueue::new(request.queue_type, features, base, size, doorbell, id);
        let soft_doorbell = soft.map(|_| MockSignal::borrow(machine, doorbell)).transpose()?;
        let ring = MockRing::new(machine, descriptor, request, soft_doorbell);
        let ring = Arc::new(ring.map_err(|error| Error::Driver(error.into()))?);

        let runner = soft.is_none().then(|| {
            // SAFETY: the ring is new, and only a soft queue gives out its consumer's side.
            Arc::new(unsafe {
                Runner::new(Arc::clone(&ring), request, engine.interceptor.as_ref(), errors)
            })
        });
        if let Some(runner) = &runner {
            engine.add(runner)?;
        }
        let mapping = machine.space.map(Arc::clone(&ring));
        Ok(Self {
            ring,
            address: mapping.address,
            is_direct: false.into(),
            shared: OnceLock::new(),
            runner,
            _mappings: Some((mapping, own_doorbell)),
            engine: Arc::clone(engine),
        })
    }

    pub(super) fn borrow(engine: &Arc<Engine>, address: DeviceAddress) -> Result<Self, Error> {
        let ring = engine.machine.space.object(address.get(), "queue")?;
        Ok(Self {
            ring,
            address,
            is_direct: false.into(),
            shared: OnceLock::new(),
            runner: None,
            _mappings: None,
            engine: Arc::clone(engine),
        })
    }
}

impl Drop for MockQueue {
    fn drop(&mut self) {
        let machine = &self.ring.machine;
        if let Some(runner) = &self.runner {
            runner.stop();
            self.engine.remove(runner);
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

    fn share_with_kernels(&self) -> Result<DeviceAddress, Error> {
        Ok(self.shared.get_or_init(|| shared_queue::map(&self.ring)).address)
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

// SAFETY: the ring is never replaced.
forward_ring!(unsafe impl Ring for MockQueue, |queue| *queue.ring);
forward_ring!(unsafe impl ProducerRing for MockQueue, |queue| *queue.ring);
forward_ring!(unsafe impl SharedWriteIndex for MockQueue, |queue| *queue.ring);

impl fmt::Debug for MockQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ring.fmt(f)
    }
}
