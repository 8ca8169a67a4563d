//! What the three protocols have in common.

use aql_core::PacketId;

use super::ReserveError;
use crate::ring::is_after;
use crate::{ProducerRing, Ring};

/// How producers share the ring `R`: [`Ordered`](crate::Ordered), [`Single`](crate::Single) or
/// [`Standard`](crate::Standard). Other crates cannot implement it.
pub trait Protocol<R: ProducerRing>: Steps<R> {}

#[expect(unnameable_types, reason = "it seals `Protocol`")]
pub trait Steps<R> {
    /// Claims `count` ids whose slots are retired, and gives the first.
    ///
    /// # Safety
    ///
    /// `self` must have been made for `ring`, and `count` must be from 1 to its size.
    unsafe fn claim(&self, ring: &R, count: u32) -> Result<PacketId, ReserveError>;

    /// Tells the agent of a claim, now or when the claims before it are finished.
    ///
    /// # Safety
    ///
    /// The ids must be those of one claim on `ring`, published and not yet finished.
    unsafe fn finish(&self, ring: &R, first: PacketId, count: u32);
}

/// The first id that cannot be claimed while the slot of `oldest` is in use.
#[inline]
pub(super) fn limit(ring: &impl Ring, oldest: PacketId) -> PacketId {
    oldest.wrapping_add(ring.slots().size().get().into())
}

/// Checks a read index against the count of claims. `reserved` must have been loaded after `read`.
#[inline]
pub(super) fn check_read_index(read: PacketId, reserved: PacketId) -> Result<(), ReserveError> {
    if is_after(read, reserved) {
        return Err(ReserveError::ReadIndexAhead { read, reserved });
    }
    Ok(())
}

/// The id before `end`: a doorbell takes the last packet's id, not the write index.
#[inline]
pub(super) fn last_before(end: PacketId) -> PacketId {
    PacketId::new(end.get().wrapping_sub(1))
}

/// Moves the write index to `end` and rings.
///
/// # Safety
///
/// Everything before `end` must be published. Calls must not overlap, and `end` must only grow.
#[inline]
pub(super) unsafe fn announce(ring: &impl ProducerRing, end: PacketId) {
    // SAFETY: we alone raise the write index, and the id rung is below it.
    unsafe {
        ring.set_write_index(end);
        ring.ring_doorbell(last_before(end));
    }
}
