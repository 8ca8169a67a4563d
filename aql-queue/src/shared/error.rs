//! Why memory is not a ring.

use core::fmt;
use core::ptr::NonNull;

use aql_core::SignalKind;

/// Why foreign memory cannot be used as a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AttachError {
    /// The number of slots is not a power of two.
    #[error("a ring needs a power of two of slots, up to 2^31, but has {slots}")]
    Size {
        /// The number given.
        slots: usize,
    },
    /// A pointer is null.
    #[error("the address of the {0} is null")]
    Null(RingPart),
    /// A pointer is not on its boundary.
    #[error("the {part} at {address:#x} must be aligned to {alignment} bytes")]
    Misaligned {
        /// What it points to.
        part: RingPart,
        /// Its value.
        address: usize,
        /// The boundary, in bytes.
        alignment: usize,
    },
    /// An address on a [`Bus`](crate::Bus) is not on its boundary.
    #[error("the {part} at bus address {address:#x} must be aligned to {alignment} bytes")]
    MisalignedOnBus {
        /// What it points to.
        part: RingPart,
        /// Its value.
        address: u64,
        /// The boundary, in bytes.
        alignment: u64,
    },
    /// An address in a queue descriptor is too wide for a pointer, or a ring on a bus would end
    /// beyond 2^64.
    #[error("the {part} at {address:#x} is beyond this processor's address space")]
    OutOfReach {
        /// What it points to.
        part: RingPart,
        /// Its value.
        address: u64,
    },
    /// The doorbell is not a 64-bit hardware register. Profilers and soft queues have user signals
    /// there, and gfx7 and gfx8 have legacy doorbells.
    #[error(
        "the doorbell signal is of kind {0:?}, not a hardware doorbell; ring it through the HSA runtime"
    )]
    DoorbellKind(SignalKind),
}

/// A part of a ring, as an [`AttachError`] names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RingPart {
    /// The `amd_queue_t`.
    Descriptor,
    /// The slots.
    Slots,
    /// The write index.
    WriteIndex,
    /// The read index.
    ReadIndex,
    /// The doorbell's `amd_signal_t`.
    DoorbellSignal,
    /// The doorbell's register.
    DoorbellRegister,
}

impl RingPart {
    pub(super) fn check<T>(self, pointer: *const T) -> Result<NonNull<T>, AttachError> {
        if !pointer.is_aligned() {
            let (address, alignment) = (pointer.addr(), align_of::<T>());
            return Err(AttachError::Misaligned { part: self, address, alignment });
        }
        NonNull::new(pointer.cast_mut()).ok_or(AttachError::Null(self))
    }
}

impl fmt::Display for RingPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Descriptor => "queue descriptor",
            Self::Slots => "first slot",
            Self::WriteIndex => "write index",
            Self::ReadIndex => "read index",
            Self::DoorbellSignal => "doorbell signal",
            Self::DoorbellRegister => "doorbell register",
        })
    }
}
