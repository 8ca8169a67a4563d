//! Ringing from a kernel on an AMD GPU.

use core::ptr::{self, NonNull};

use aql_core::{AmdQueue, AmdSignal, PacketId, SignalKind};

use super::doorbell::parts_of;
use super::{AttachError, HardwareDoorbell, RingPart, SharedIndex, SharedRing};
use crate::Doorbell;
use crate::wave::in_turn;

const INTERRUPT_MESSAGE: u32 = 1;

unsafe extern "unadjusted" {
    #[link_name = "llvm.amdgcn.s.sendmsg"]
    fn s_sendmsg(message: u32, m0: u32);
}

/// A queue's doorbell, as a kernel rings it. It exists only for `amdgcn-amd-amdhsa`.
///
/// It may be a register, or a user signal, as under a profiler and for a soft queue. The signal's
/// waiter is then woken by an interrupt.
#[derive(Clone, Copy, Debug)]
pub struct KernelDoorbell(Kind);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Register(HardwareDoorbell),
    Signal(NonNull<AmdSignal>),
}

impl SharedRing<KernelDoorbell> {
    /// Views the ring, indices and doorbell of a queue from within a kernel.
    ///
    /// # Safety
    ///
    /// `queue` must be null or point to a live `amd_queue_t`, all of whose parts this GPU can reach.
    /// The queue must not be destroyed while the view or a copy of it is used.
    pub unsafe fn in_kernel(queue: *const AmdQueue) -> Result<Self, AttachError> {
        // SAFETY: the ring and the doorbell signal live as long as their queue.
        unsafe {
            let (pointers, signal) = parts_of(queue)?;
            let kind = match HardwareDoorbell::from_signal(signal) {
                Err(AttachError::DoorbellKind(SignalKind::USER)) => {
                    Kind::Signal(RingPart::DoorbellSignal.check(signal)?)
                }
                other => Kind::Register(other?),
            };
            Self::attach(pointers, KernelDoorbell(kind))
        }
    }
}

// SAFETY: either store is a release at system scope.
unsafe impl Doorbell for KernelDoorbell {
    #[inline]
    unsafe fn ring(&self, last: PacketId) {
        // If several lanes stored to the doorbell at once, only one of their values would arrive.
        in_turn(|_| match self.0 {
            // SAFETY: the caller's promise is passed on.
            Kind::Register(register) => unsafe { register.ring(last) },
            // SAFETY: the signal lives as long as the view that holds this.
            Kind::Signal(signal) => unsafe { store_and_wake(signal.as_ptr(), last) },
        });
    }
}

/// # Safety
///
/// `signal` must be a live user signal.
unsafe fn store_and_wake(signal: *const AmdSignal, value: PacketId) {
    // SAFETY: the value and the mailbox are aligned words that all access atomically. The other
    // fields never change.
    unsafe {
        (*(&raw const (*signal).value).cast::<SharedIndex>()).store(value);
        let mailbox = (*signal).event_mailbox_ptr.get() as usize;
        if let Some(mailbox) = ptr::with_exposed_provenance::<SharedIndex>(mailbox).as_ref() {
            let event = (*signal).event_id.get();
            mailbox.store(PacketId::new(event.into()));
            s_sendmsg(INTERRUPT_MESSAGE, core::arch::amdgpu::readfirstlane_u32(event));
        }
    }
}
