//! Rings in memory that another bus master can see.

#[cfg(target_has_atomic = "64")]
mod doorbell;
mod error;
mod fence;
#[cfg(not(target_has_atomic = "64"))]
mod halves;
mod index;
#[cfg(target_arch = "amdgpu")]
mod kernel_doorbell;

use core::ptr::NonNull;

use aql_core::{PacketId, QueueSize};

#[cfg(target_has_atomic = "64")]
pub use self::doorbell::HardwareDoorbell;
pub use self::error::{AttachError, RingPart};
pub use self::index::SharedIndex;
#[cfg(target_arch = "amdgpu")]
pub use self::kernel_doorbell::KernelDoorbell;
use crate::slot::checked_size;
use crate::{ConsumerRing, Doorbell, NoDoorbell, ProducerRing, Ring, Slot, Slots};

/// Where the parts of a ring are, as this processor addresses them.
#[derive(Clone, Copy, Debug)]
pub struct RingPointers {
    /// The first slot, on a 64-byte boundary.
    pub slots: *const Slot,
    /// The number of slots, a power of two.
    pub size: u32,
    /// The write index, on an 8-byte boundary.
    pub write_index: *const SharedIndex,
    /// The read index, on an 8-byte boundary.
    pub read_index: *const SharedIndex,
}

/// How stores to the slots reach memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RingMemory {
    /// Ordinary memory, where release order is enough.
    Coherent,
    /// A mapping in which a header can overtake its body, such as device memory over PCIe. It
    /// costs two fences a batch and is right for any memory, so it is the default.
    #[default]
    WriteCombined,
}

/// A view of a ring in foreign memory, for a producer or for the consumer.
///
/// ```
/// use aql_core::BarrierAnd;
/// use aql_queue::{Consumer, NoDoorbell, Producer, RingPointers, SharedIndex, SharedRing, Slot};
///
/// let slots = [const { Slot::new() }; 4];
/// let (write, read) = (SharedIndex::default(), SharedIndex::default());
/// let pointers =
///     RingPointers { slots: slots.as_ptr(), size: 4, write_index: &write, read_index: &read };
///
/// // SAFETY: the memory outlives both views, there is one of each, and the packet has no address.
/// unsafe {
///     let ring = SharedRing::attach(pointers, NoDoorbell)?;
///     Producer::single(ring).try_submit(&[BarrierAnd::new().build()])?;
///     assert_eq!(Consumer::new(ring).drain(4, |_, _| ()), 1);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SharedRing<D = NoDoorbell> {
    slots: NonNull<Slot>,
    size: QueueSize,
    write: NonNull<SharedIndex>,
    read: NonNull<SharedIndex>,
    memory: RingMemory,
    doorbell: D,
}

// SAFETY: the pointers stand for shared references to atomics.
unsafe impl<D: Send> Send for SharedRing<D> {}
// SAFETY: as for `Send`.
unsafe impl<D: Sync> Sync for SharedRing<D> {}

impl<D> SharedRing<D> {
    /// Views the ring at `pointers`, after checking its size and alignment. Nothing is accessed.
    ///
    /// # Safety
    ///
    /// The slots and both indices must stay mapped, readable and writable for as long as the view
    /// or a copy of it is used. This program may access them only through such views.
    pub unsafe fn attach(pointers: RingPointers, doorbell: D) -> Result<Self, AttachError> {
        Ok(Self {
            size: checked_size(pointers.size as usize)?,
            slots: RingPart::Slots.check(pointers.slots)?,
            write: RingPart::WriteIndex.check(pointers.write_index)?,
            read: RingPart::ReadIndex.check(pointers.read_index)?,
            memory: RingMemory::default(),
            doorbell,
        })
    }

    /// Says what kind of memory holds the slots.
    ///
    /// # Safety
    ///
    /// [`RingMemory::Coherent`] must be true of them, or the agent may run a torn packet.
    #[must_use]
    pub unsafe fn with_memory(self, memory: RingMemory) -> Self {
        Self { memory, ..self }
    }

    /// Makes a fresh ring of whatever the memory holds: every slot free, both indices at `first`.
    /// HSA queues start at 0.
    ///
    /// # Safety
    ///
    /// The ring must have no producer and no consumer yet.
    pub unsafe fn initialize(&self, first: PacketId) {
        let slots = self.slots();
        for id in 0..self.size.get() {
            slots.get(PacketId::new(id.into())).free();
        }
        self.write().store(first);
        self.read().store(first);
        fence::write_combining();
    }

    #[inline]
    fn write(&self) -> &SharedIndex {
        // SAFETY: `attach` checked the pointer, and its caller keeps the memory mapped.
        unsafe { self.write.as_ref() }
    }

    #[inline]
    fn read(&self) -> &SharedIndex {
        // SAFETY: `attach` checked the pointer, and its caller keeps the memory mapped.
        unsafe { self.read.as_ref() }
    }
}

// SAFETY: the slots never change, and a `SharedIndex` is acquired and never reads ahead.
unsafe impl<D> Ring for SharedRing<D> {
    #[inline]
    fn slots(&self) -> Slots<'_> {
        // SAFETY: `attach` checked pointer and size, and its caller keeps the memory mapped.
        unsafe { Slots::from_raw(self.slots.as_ptr(), self.size) }
    }

    #[inline]
    fn read_index(&self) -> PacketId {
        self.read().load()
    }

    #[inline]
    fn write_index(&self) -> PacketId {
        self.write().load()
    }
}

// SAFETY: a `SharedIndex` is released, and `D` makes the doorbell's promises.
unsafe impl<D: Doorbell> ProducerRing for SharedRing<D> {
    #[inline]
    unsafe fn set_write_index(&self, end: PacketId) {
        self.write().store(end);
    }

    #[inline]
    unsafe fn ring_doorbell(&self, last: PacketId) {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.doorbell.ring(last) }
    }

    #[inline]
    fn fence(&self) {
        if self.needs_fence() {
            crate::cold_path();
            fence::write_combining();
        }
    }

    #[inline]
    fn needs_fence(&self) -> bool {
        self.memory == RingMemory::WriteCombined
    }
}

// SAFETY: on these targets the exchange is one native 64-bit operation.
#[cfg(target_has_atomic = "64")]
unsafe impl<D: Doorbell> crate::SharedWriteIndex for SharedRing<D> {
    #[inline]
    unsafe fn compare_exchange_write_index(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId> {
        self.write().compare_exchange(current, new)
    }
}

// SAFETY: a `SharedIndex` is released.
unsafe impl<D> ConsumerRing for SharedRing<D> {
    #[inline]
    unsafe fn set_read_index(&self, end: PacketId) {
        self.read().store(end);
    }
}
