//! The memory of one of the mock's queues, and the producer's way into it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use aql_core::{HsaQueue, Packet, PacketId};
use aql_queue::{
    AttachError, Doorbell, HardwareDoorbell, NoDoorbell, ProducerRing, Ring, RingMemory,
    RingPointers, SharedIndex, SharedRing, Slot, Slots, forward_ring,
};
use parking_lot::Mutex;

use super::audit::Audit;
use super::machine::Machine;
use super::races::QueueOrder;
use super::signal::MockSignal;
use crate::driver::{DriverSignal, QueueRequest};

/// What the doorbell register holds until it is rung, since 0 is a packet id.
const NOT_RUNG: u64 = u64::MAX;

/// An index on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Index(SharedIndex);

/// What [`SharedRing`] views point to. It is behind an `Arc`, so it never moves.
struct Storage {
    slots: Vec<Slot>,
    write: Index,
    read: Index,
    register: AtomicU64,
}

impl Storage {
    /// # Safety
    ///
    /// The view must not outlive `self`.
    unsafe fn view<D: Doorbell>(
        &self,
        doorbell: D,
        memory: RingMemory,
    ) -> Result<SharedRing<D>, AttachError> {
        let pointers = RingPointers {
            slots: self.slots.as_ptr(),
            size: self.slots.len() as u32,
            write_index: &self.write.0,
            read_index: &self.read.0,
        };
        // SAFETY: the caller keeps the storage alive, and it is ordinary memory.
        unsafe { Ok(SharedRing::attach(pointers, doorbell)?.with_memory(memory)) }
    }
}

/// The slots, indices and doorbell of one of the mock's queues, as a [`Wiring`](super::Wiring)
/// gives them. Both sides' traits are implemented.
pub struct MockRing {
    view: SharedRing,
    storage: Arc<Storage>,
    pub(super) descriptor: HsaQueue,
    pub(super) audit: Audit,
    pub(super) order: QueueOrder,
    /// A soft queue's doorbell.
    soft_doorbell: Option<MockSignal>,
    /// In write-combined memory: the slots as they were at the last fence.
    drained: Option<Mutex<Vec<Packet>>>,
    pub(super) machine: Arc<Machine>,
}

impl MockRing {
    pub(super) fn new(
        machine: &Arc<Machine>,
        descriptor: HsaQueue,
        request: &QueueRequest,
        soft_doorbell: Option<MockSignal>,
    ) -> Result<Self, AttachError> {
        let size = descriptor.size.get() as usize;
        let slots = (0..size).map(|_| Slot::new()).collect();
        let storage = Arc::new(Storage {
            slots,
            write: Index::default(),
            read: Index::default(),
            register: NOT_RUNG.into(),
        });
        storage.write.0.store(request.first_id);
        storage.read.0.store(request.first_id);
        let is_combined =
            machine.config.ring_memory == RingMemory::WriteCombined && soft_doorbell.is_none();
        Ok(Self {
            // SAFETY: the view is dropped together with the storage.
            view: unsafe { storage.view(NoDoorbell, RingMemory::Coherent) }?,
            storage,
            descriptor,
            audit: Audit::new(machine, descriptor.id.get(), request),
            order: QueueOrder::new(machine, descriptor.id.get()),
            soft_doorbell,
            drained: is_combined.then(|| vec![Packet::INVALID; size].into()),
            machine: Arc::clone(machine),
        })
    }

    /// The public descriptor.
    pub fn descriptor(&self) -> HsaQueue {
        self.descriptor
    }

    /// The id after the highest that has been rung.
    pub fn rung(&self) -> PacketId {
        // Pairs with the release of a direct doorbell.
        if self.storage.register.load(Relaxed) != NOT_RUNG
            && self.storage.register.swap(NOT_RUNG, Acquire) != NOT_RUNG
        {
            // Polling misses stores, and they may come out of order, so the value rung is not used.
            self.audit.cover(self.write_index());
        }
        self.audit.rung()
    }

    pub(super) fn is_soft(&self) -> bool {
        self.soft_doorbell.is_some()
    }

    pub(super) fn memory(&self) -> RingMemory {
        if self.drained.is_some() { RingMemory::WriteCombined } else { RingMemory::Coherent }
    }

    /// # Safety
    ///
    /// The view must not outlive `self`.
    pub(super) unsafe fn direct(&self) -> Result<SharedRing<HardwareDoorbell>, AttachError> {
        // SAFETY: the caller keeps the storage, with its register, alive.
        unsafe {
            let doorbell = HardwareDoorbell::new(self.storage.register.as_ptr())?;
            self.storage.view(doorbell, RingMemory::Coherent)
        }
    }

    /// What the agent gets when it fetches `packet`: the header may have overtaken the body.
    pub(super) fn as_delivered(&self, id: PacketId, packet: Packet) -> Packet {
        let Some(drained) = &self.drained else {
            return packet;
        };
        let mut bytes = drained.lock()[self.slots().size().slot(id).as_usize()].into_bytes();
        bytes[..4].copy_from_slice(&packet.as_bytes()[..4]);
        Packet::from_bytes(bytes)
    }

    /// The consumer's view, whose loads of the read index the audit does not count.
    ///
    /// # Safety
    ///
    /// The view must not outlive `self`.
    pub(super) unsafe fn consumer_view(&self) -> SharedRing {
        self.view
    }

    /// The read index, as the mock itself reads it.
    pub(super) fn retired(&self) -> PacketId {
        self.view.read_index()
    }
}

// SAFETY: slots and indices are those of a `SharedRing`.
unsafe impl Ring for MockRing {
    fn slots(&self) -> Slots<'_> {
        self.view.slots()
    }

    fn read_index(&self) -> PacketId {
        self.audit.polled(self.retired())
    }

    fn write_index(&self) -> PacketId {
        self.view.write_index()
    }
}

// SAFETY: the write index is a `SharedRing`'s, and both kinds of doorbell are released.
unsafe impl ProducerRing for MockRing {
    unsafe fn set_write_index(&self, end: PacketId) {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.view.set_write_index(end) }
    }

    unsafe fn ring_doorbell(&self, last: PacketId) {
        if let Some(doorbell) = &self.soft_doorbell {
            return doorbell.store(last.get().cast_signed());
        }
        self.order.ringing(last);
        self.audit.ringing(&self.view, last);
        self.machine.wake();
    }

    fn fence(&self) {
        if let Some(drained) = &self.drained {
            for (copy, slot) in drained.lock().iter_mut().zip(&self.storage.slots) {
                *copy = slot.snapshot();
            }
        }
    }
}

// SAFETY: the view is never replaced, and has the slots and indices that `Ring` gives.
forward_ring!(unsafe impl SharedWriteIndex for MockRing, |ring| ring.view);
forward_ring!(unsafe impl ConsumerRing for MockRing, |ring| ring.view);

impl fmt::Debug for MockRing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MockRing").field("id", &self.descriptor.id.get()).finish_non_exhaustive()
    }
}
