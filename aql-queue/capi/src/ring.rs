//! A ring that this chip can point to.

use aql_core::PacketId;
use aql_queue::{AttachError, NoDoorbell, RingPointers, SharedRing};

use crate::packet::aql_packet_t;
use crate::pointer::read;
use crate::status::*;

/// Where the parts of a ring are. They must stay mapped while a producer or processor uses them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_ring_t {
    /// On a 64-byte boundary.
    pub slots: *mut aql_packet_t,
    /// The number of slots, a power of two.
    pub size: u32,
    /// On an 8-byte boundary.
    pub write_index: *mut u64,
    /// On an 8-byte boundary.
    pub read_index: *mut u64,
}

/// # Safety
///
/// The header's rule for pointers, and that of [`aql_ring_t`].
pub(crate) unsafe fn attach<D>(ring: *const aql_ring_t, doorbell: D) -> Result<SharedRing<D>> {
    // SAFETY: the caller's promise.
    let aql_ring_t { slots, size, write_index, read_index } = unsafe { read(ring) }?;
    let pointers = RingPointers {
        slots: slots.cast(),
        size,
        write_index: write_index.cast(),
        read_index: read_index.cast(),
    };
    // SAFETY: the caller's promise.
    unsafe { SharedRing::attach(pointers, doorbell) }.map_err(attach_status)
}

pub(crate) fn attach_status(error: AttachError) -> aql_status_t {
    match error {
        AttachError::Size { .. } => AQL_ERROR_SIZE,
        AttachError::Null(_) => AQL_ERROR_NULL,
        AttachError::Misaligned { .. } | AttachError::MisalignedOnBus { .. } => {
            AQL_ERROR_MISALIGNED
        }
        _ => AQL_STATUS_INVALID_ARGUMENT,
    }
}

/// Frees every slot of a ring that is not in use, and sets both indices to `first`, which for HSA
/// is 0. Zeroed memory is not an empty ring.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_ring_init(ring: *const aql_ring_t, first: u64) -> aql_status_t {
    // SAFETY: the header's rule for pointers, and the ring is not in use.
    run(|| unsafe { attach(ring, NoDoorbell).map(|ring| ring.initialize(PacketId::new(first))) })
}
