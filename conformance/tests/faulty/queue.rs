//! The wrapper of a driver's queue.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use aql_core::{AmdQueue, DeviceAddress, HsaQueue, Packet, PacketId, SignalKind};
use aql_queue::{
    ConsumerRing, HardwareDoorbell, ProducerRing, RawView, Ring, RingMemory, SharedRing,
    SharedWriteIndex, Slots,
};
use hsa_backend::Error;
use hsa_backend::driver::DriverQueue;

use crate::fault::DoorbellState;

#[derive(Clone, Copy)]
pub(crate) struct QueueHooks {
    pub(crate) created: fn(&FaultyQueue),
    pub(crate) descriptor: fn(&FaultyQueue, &mut HsaQueue),
    pub(crate) amd_queue: fn(&FaultyQueue, &mut AmdQueue),
    pub(crate) read_index: fn(&FaultyQueue) -> u64,
    pub(crate) set_write_index: fn(&FaultyQueue, u64),
    pub(crate) add_write_index: fn(&FaultyQueue, u64) -> u64,
    pub(crate) swap_write_index: fn(&FaultyQueue, u64, u64) -> Result<(), u64>,
    pub(crate) ring: fn(&FaultyQueue, u64),
    pub(crate) fence: fn(&FaultyQueue),
    pub(crate) memory: fn(&FaultyQueue) -> RingMemory,
    pub(crate) inactivate: fn(&FaultyQueue) -> Result<(), Error>,
}

impl QueueHooks {
    pub(crate) const HONEST: Self = Self {
        created: |_| (),
        descriptor: |_, _| (),
        amd_queue: |_, _| (),
        read_index: FaultyQueue::read,
        set_write_index: FaultyQueue::set_write,
        // SAFETY: as for the methods of `FaultyQueue`.
        add_write_index: |queue, count| unsafe { queue.honest.add_write_index(count) }.get(),
        swap_write_index: FaultyQueue::swap_write,
        ring: FaultyQueue::ring,
        fence: |queue| queue.honest.fence(),
        memory: |queue| queue.honest.memory(),
        inactivate: |queue| queue.honest.inactivate(),
    };
}

pub(crate) struct FaultyQueue {
    pub(crate) honest: Box<dyn DriverQueue>,
    pub(crate) hooks: QueueHooks,
    pub(crate) doorbell: Arc<DoorbellState>,
    /// A number in which a fault may keep its state.
    pub(crate) scratch: AtomicU64,
}

/// The honest operations. Misusing them is harmless, since the mock checks every address.
impl FaultyQueue {
    pub(crate) fn read(&self) -> u64 {
        self.honest.read_index().get()
    }

    pub(crate) fn write(&self) -> u64 {
        self.honest.write_index().get()
    }

    pub(crate) fn set_write(&self, end: u64) {
        // SAFETY: the queue is the mock's.
        unsafe { self.honest.set_write_index(PacketId::new(end)) }
    }

    pub(crate) fn swap_write(&self, current: u64, new: u64) -> Result<(), u64> {
        // SAFETY: the queue is the mock's.
        unsafe {
            self.honest.compare_exchange_write_index(PacketId::new(current), PacketId::new(new))
        }
        .map_err(PacketId::get)
    }

    pub(crate) fn ring(&self, last: u64) {
        // SAFETY: the queue is the mock's.
        unsafe { self.honest.ring_doorbell(PacketId::new(last)) }
    }

    pub(crate) fn slot(&self, id: u64) -> Packet {
        self.slots().get(PacketId::new(id)).snapshot()
    }

    pub(crate) fn overwrite(&self, id: u64, packet: Packet) {
        let view = RawView::new(&*self.honest);
        let id = PacketId::new(id);
        // SAFETY: the queue is the mock's.
        unsafe {
            view.write_body(id, &packet);
            view.publish(id, &packet);
        }
    }
}

// SAFETY: a fault breaks these promises on purpose, but only towards the mock.
unsafe impl Ring for FaultyQueue {
    fn slots(&self) -> Slots<'_> {
        self.honest.slots()
    }

    fn read_index(&self) -> PacketId {
        PacketId::new((self.hooks.read_index)(self))
    }

    fn write_index(&self) -> PacketId {
        self.honest.write_index()
    }
}

// SAFETY: as for `Ring`.
unsafe impl ProducerRing for FaultyQueue {
    unsafe fn set_write_index(&self, end: PacketId) {
        (self.hooks.set_write_index)(self, end.get());
    }

    unsafe fn ring_doorbell(&self, last: PacketId) {
        self.doorbell.latest.store(last.get() + 1, SeqCst);
        (self.hooks.ring)(self, last.get());
    }

    fn fence(&self) {
        (self.hooks.fence)(self);
    }
}

// SAFETY: as for `Ring`.
unsafe impl SharedWriteIndex for FaultyQueue {
    unsafe fn compare_exchange_write_index(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId> {
        (self.hooks.swap_write_index)(self, current.get(), new.get()).map_err(PacketId::new)
    }
}

// SAFETY: as for `Ring`.
unsafe impl DriverQueue for FaultyQueue {
    fn descriptor(&self) -> HsaQueue {
        let mut descriptor = self.honest.descriptor();
        (self.hooks.descriptor)(self, &mut descriptor);
        descriptor
    }

    fn address(&self) -> DeviceAddress {
        self.honest.address()
    }

    unsafe fn add_write_index(&self, count: u64) -> PacketId {
        PacketId::new((self.hooks.add_write_index)(self, count))
    }

    fn inactivate(&self) -> Result<(), Error> {
        (self.hooks.inactivate)(self)
    }

    fn memory(&self) -> RingMemory {
        (self.hooks.memory)(self)
    }

    fn doorbell_kind(&self) -> SignalKind {
        self.honest.doorbell_kind()
    }

    unsafe fn direct(&self) -> Result<SharedRing<HardwareDoorbell>, Error> {
        self.doorbell.is_direct.store(true, SeqCst);
        // SAFETY: the caller's promise is passed on.
        unsafe { self.honest.direct() }
    }

    fn share_with_kernels(&self) -> Result<DeviceAddress, Error> {
        self.honest.share_with_kernels()
    }

    fn amd_queue(&self) -> Option<AmdQueue> {
        let mut queue = self.honest.amd_queue()?;
        (self.hooks.amd_queue)(self, &mut queue);
        Some(queue)
    }

    fn consumer_side(&self) -> Option<&dyn ConsumerRing> {
        self.honest.consumer_side()
    }
}

impl fmt::Debug for FaultyQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.honest.fmt(f)
    }
}
