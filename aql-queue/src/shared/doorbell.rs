//! The doorbell register of gfx9 and later, and finding a ring through AMD's structures.

use core::mem::offset_of;
use core::ptr::{self, NonNull};

use aql_core::{AmdQueue, AmdSignal, HsaQueue, PacketId, SignalKind};

use super::{AttachError, RingPart, RingPointers, SharedIndex, SharedRing, fence};
use crate::Doorbell;

/// A doorbell that is rung by one 64-bit store, as on gfx9 and later.
///
/// Profilers that replace the HSA runtime's functions do not see such a store, and under WSL it
/// does not reach the GPU. The doorbells of gfx7 and gfx8 can be rung only through the runtime.
#[derive(Clone, Copy, Debug)]
pub struct HardwareDoorbell {
    register: NonNull<SharedIndex>,
}

// SAFETY: the pointer stands for a shared reference to an atomic.
unsafe impl Send for HardwareDoorbell {}
// SAFETY: as for `Send`.
unsafe impl Sync for HardwareDoorbell {}

impl HardwareDoorbell {
    /// The doorbell at `register`.
    ///
    /// # Safety
    ///
    /// The register must stay mapped for as long as the doorbell or a copy of it is used.
    pub unsafe fn new(register: *mut u64) -> Result<Self, AttachError> {
        Ok(Self { register: RingPart::DoorbellRegister.check(register.cast_const().cast())? })
    }

    /// The doorbell that a queue's doorbell signal points to, if it is a hardware one.
    ///
    /// # Safety
    ///
    /// `signal` must be null or point to a live `amd_signal_t`. Its register must stay mapped for
    /// as long as the doorbell or a copy of it is used.
    pub unsafe fn from_signal(signal: *const AmdSignal) -> Result<Self, AttachError> {
        let signal = RingPart::DoorbellSignal.check(signal)?;
        // SAFETY: the signal is live, and its kind never changes.
        let kind = SignalKind::new(unsafe { (&raw const (*signal.as_ptr()).kind).read() }.get());
        if kind != SignalKind::DOORBELL {
            return Err(AttachError::DoorbellKind(kind));
        }
        // SAFETY: in a doorbell signal this field is the register's address, which never changes.
        let register = unsafe { (&raw const (*signal.as_ptr()).value).read() };
        let register = pointer::<u64>(RingPart::DoorbellRegister, register.get().cast_unsigned())?;
        // SAFETY: the caller keeps the register mapped.
        unsafe { Self::new(register.cast_mut()) }
    }
}

// SAFETY: the fences keep the store after everything before it, and before everything after it.
unsafe impl Doorbell for HardwareDoorbell {
    #[inline]
    unsafe fn ring(&self, last: PacketId) {
        fence::device();
        // SAFETY: `new` checked the pointer, and its caller keeps the register mapped. The fences
        // are opaque to the compiler, so it can neither drop this store nor merge it with another.
        unsafe { self.register.as_ref() }.store(last);
        fence::device();
    }
}

impl SharedRing<HardwareDoorbell> {
    /// Views the ring, indices and doorbell of a ROCm queue. An `hsa_queue_t` pointer from ROCr
    /// also points to its `amd_queue_t`.
    ///
    /// # Safety
    ///
    /// `queue` must be null or point to a live `amd_queue_t` whose addresses are valid in this
    /// process. The queue must not be destroyed while the view or a copy of it is used.
    pub unsafe fn from_amd_queue(queue: *const AmdQueue) -> Result<Self, AttachError> {
        // SAFETY: the ring and the doorbell signal live as long as their queue.
        unsafe {
            let (pointers, signal) = parts_of(queue)?;
            Self::attach(pointers, HardwareDoorbell::from_signal(signal)?)
        }
    }
}

/// A queue's ring, and its doorbell signal.
///
/// # Safety
///
/// `queue` must be null or point to a live `amd_queue_t`.
pub(super) unsafe fn parts_of(
    queue: *const AmdQueue,
) -> Result<(RingPointers, *const AmdSignal), AttachError> {
    let queue = RingPart::Descriptor.check(queue)?.as_ptr().cast_const();
    // SAFETY: the queue is live and begins with its `hsa_queue_t`, which never changes.
    let public = unsafe { queue.cast::<HsaQueue>().read() };
    let index = |offset| queue.wrapping_byte_add(offset).cast();
    let pointers = RingPointers {
        slots: pointer(RingPart::Slots, public.base_address.get())?,
        size: public.size.get(),
        write_index: index(offset_of!(AmdQueue, write_dispatch_id)),
        read_index: index(offset_of!(AmdQueue, read_dispatch_id)),
    };
    Ok((pointers, pointer(RingPart::DoorbellSignal, public.doorbell_signal.get())?))
}

fn pointer<T>(part: RingPart, address: u64) -> Result<*const T, AttachError> {
    let narrow = usize::try_from(address).map_err(|_| AttachError::OutOfReach { part, address })?;
    Ok(ptr::with_exposed_provenance(narrow))
}
