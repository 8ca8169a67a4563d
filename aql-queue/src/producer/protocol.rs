//! What the three protocols have in common.

use aql_core::PacketId;

use super::ReserveError;
use crate::{ProducerRing, Ring};

/// How producers share the ring `R`: [`Ordered`](crate::Ordered), [`Single`](crate::Single) or
/// [`Standard`](crate::Standard). Other crates cannot implement it.
pub trait Protocol<R: ProducerRing>: Steps<R> {}

#[expect(unnameable_types, reason = "it seals `Protocol`")]
pub trait Steps<R> {
    /// Makes one attempt to claim `count` ids below the cached limit, and gives the first.
    ///
    /// # Safety
    ///
    /// `self` must have been made for `ring`, and `count` must be from 1 to its size.
    unsafe fn claim(&self, ring: &R, count: u32) -> Result<PacketId, Miss>;

    /// Works out the limit afresh, and checks that it leaves room for `count` ids.
    ///
    /// # Safety
    ///
    /// `self` must have been made for `ring`.
    unsafe fn raise_limit(&self, ring: &R, count: u32) -> Result<(), ReserveError>;

    /// Tells the agent of a claim, now or when the claims before it are finished.
    ///
    /// # Safety
    ///
    /// The ids must be those of one claim on `ring`, published and not yet finished.
    unsafe fn finish(&self, ring: &R, first: PacketId, count: u32);
}

/// Why an attempt to claim failed.
#[derive(Debug)]
#[expect(unnameable_types, reason = "only `Steps` uses it")]
pub enum Miss {
    /// The cached limit is too low.
    Limit,
    /// Another producer came first.
    Race,
}

/// The first id that cannot be claimed while the slot of `oldest` is in use, if that leaves room
/// for the ids before `end`.
#[inline]
pub(super) fn limit(
    ring: &impl Ring,
    oldest: PacketId,
    end: PacketId,
) -> Result<PacketId, ReserveError> {
    let limit = oldest.wrapping_add(ring.slots().size().get().into());
    if end.is_after(limit) {
        return Err(ReserveError::Full);
    }
    Ok(limit)
}

/// Checks a read index against the count of claims. `reserved` must have been loaded after `read`.
#[inline]
pub(super) fn check_read_index(read: PacketId, reserved: PacketId) -> Result<(), ReserveError> {
    if read.is_after(reserved) {
        return Err(ReserveError::ReadIndexAhead { read, reserved });
    }
    Ok(())
}
