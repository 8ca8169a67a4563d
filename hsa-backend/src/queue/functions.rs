//! The HSA runtime's functions that every submission calls.

use std::sync::atomic::{Ordering, fence};

use aql_core::{HsaQueue, PacketId};

/// `hsa_signal_t`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct HsaSignal(pub(crate) u64);

pub(crate) type StoreSignal = unsafe extern "C" fn(HsaSignal, i64);

/// A queue of an HSA runtime with the addresses of those functions, so that a producer can call
/// them without going through the driver's trait object.
#[derive(Clone, Copy, Debug)]
#[expect(unnameable_types, reason = "only this crate's drivers can make one")]
pub struct QueueFunctions {
    pub(crate) queue: *const HsaQueue,
    pub(crate) doorbell: HsaSignal,
    pub(crate) load_write_index: unsafe extern "C" fn(*const HsaQueue) -> u64,
    pub(crate) store_write_index: unsafe extern "C" fn(*const HsaQueue, u64),
    pub(crate) cas_write_index: unsafe extern "C" fn(*const HsaQueue, u64, u64) -> u64,
    pub(crate) store_signal: StoreSignal,
}

// SAFETY: the runtime's queue functions may be called from any thread.
unsafe impl Send for QueueFunctions {}
// SAFETY: as for `Send`.
unsafe impl Sync for QueueFunctions {}

/// Each does what the ring traits' method of its name does.
impl QueueFunctions {
    /// # Safety
    ///
    /// The queue must be live.
    #[inline]
    pub(crate) unsafe fn write_index(&self) -> PacketId {
        // SAFETY: the caller's promise is passed on.
        let index = unsafe { (self.load_write_index)(self.queue) };
        // The runtime's load is relaxed. This pairs with the release in `set_write_index`.
        fence(Ordering::Acquire);
        PacketId::new(index)
    }

    /// # Safety
    ///
    /// As for the trait's method, and the queue must be live.
    #[inline]
    pub(crate) unsafe fn set_write_index(&self, end: PacketId) {
        // SAFETY: the caller's promise is passed on.
        unsafe { (self.store_write_index)(self.queue, end.get()) }
    }

    /// # Safety
    ///
    /// As for the trait's method, and the queue must be live.
    #[inline]
    pub(crate) unsafe fn ring_doorbell(&self, last: PacketId) {
        // SAFETY: the doorbell lives as long as its queue.
        unsafe { (self.store_signal)(self.doorbell, last.get().cast_signed()) }
    }

    /// # Safety
    ///
    /// As for the trait's method, and the queue must be live.
    #[inline]
    pub(crate) unsafe fn announce(&self, end: PacketId) {
        // SAFETY: the caller alone raises the write index, and the id rung is below it.
        unsafe {
            self.set_write_index(end);
            self.ring_doorbell(PacketId::new(end.get().wrapping_sub(1)));
        }
    }

    /// # Safety
    ///
    /// As for the trait's method, and the queue must be live.
    #[inline]
    pub(crate) unsafe fn compare_exchange_write_index(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId> {
        // SAFETY: the caller's promise is passed on.
        let seen = unsafe { (self.cas_write_index)(self.queue, current.get(), new.get()) };
        if seen == current.get() { Ok(()) } else { Err(PacketId::new(seen)) }
    }
}
