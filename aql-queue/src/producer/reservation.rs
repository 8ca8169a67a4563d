//! Claimed slots, from the claim to the doorbell.

use core::mem::ManuallyDrop;
use core::slice;

use aql_core::{BarrierAnd, FenceScope, Packet, PacketId};

use super::error::find_invalid;
use super::{Producer, Protocol, WriteError};
use crate::ProducerRing;

/// What goes into a slot that was claimed but not written.
const FILLER: Packet =
    BarrierAnd::new().with_acquire(FenceScope::None).with_release(FenceScope::None).build();

/// Consecutive slots, to be filled in order and rung with one doorbell.
///
/// A claimed slot cannot be handed back. Dropping a reservation, also in a panic, therefore commits
/// it: what was written runs, and the other slots get empty barriers. Leaking one, as with
/// [`forget`](core::mem::forget), stalls the queue for good.
#[derive(Debug)]
#[must_use = "a dropped reservation fills its slots with empty barriers"]
pub struct Reservation<'a, R: ProducerRing, P: Protocol<R>> {
    producer: &'a Producer<R, P>,
    first: PacketId,
    count: u32,
    written: u32,
}

impl<'a, R: ProducerRing, P: Protocol<R>> Reservation<'a, R, P> {
    /// # Safety
    ///
    /// The ids must be those of one new claim on `producer`, or `count` must be 0.
    #[inline]
    pub(super) unsafe fn new(producer: &'a Producer<R, P>, first: PacketId, count: u32) -> Self {
        Self { producer, first, count, written: 0 }
    }

    /// The id that the next packet written will have.
    #[inline]
    pub fn next_id(&self) -> PacketId {
        self.first.wrapping_add(self.written.into())
    }

    /// The number of slots not yet written.
    #[inline]
    pub fn remaining(&self) -> usize {
        (self.count - self.written) as usize
    }

    /// Publishes `packet` in the next slot. The agent may run it before the commit.
    ///
    /// # Safety
    ///
    /// The agent will follow the packet's addresses. Its signals, kernargs, code and buffers must
    /// be valid for that agent and stay so until the packet completes, which the read index does
    /// not show. Whatever the packet runs must itself be sound.
    #[inline]
    pub unsafe fn push(&mut self, packet: &Packet) -> Result<(), WriteError> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.extend(slice::from_ref(packet)) }
    }

    /// Publishes all of `packets` in the next slots, or none of them.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push).
    #[inline]
    pub unsafe fn extend(&mut self, packets: &[Packet]) -> Result<(), WriteError> {
        let (given, remaining) = (packets.len(), self.remaining());
        if given > remaining {
            return Err(WriteError::Overflow { given, remaining });
        }
        if let Some(index) = find_invalid(packets) {
            return Err(WriteError::InvalidPacket { index });
        }
        self.write(packets);
        Ok(())
    }

    /// `packets` must fit, and none may be INVALID.
    #[inline]
    fn write(&mut self, packets: &[Packet]) {
        self.producer.write(self.next_id(), packets);
        self.written += packets.len() as u32;
    }

    /// Fills any slots left with empty barriers, and rings the doorbell.
    #[inline]
    pub fn commit(self) {
        self.publish().ring();
    }

    /// Fills any slots left with empty barriers, and leaves the doorbell for later, so that several
    /// queues can be started together. An agent is free to start earlier.
    #[inline]
    pub fn publish(self) -> Published<'a, R, P> {
        ManuallyDrop::new(self).close()
    }

    /// Called once, by `publish` or by `drop`.
    #[inline]
    fn close(&mut self) -> Published<'a, R, P> {
        while self.written < self.count {
            self.write(&[FILLER]);
        }
        // The fence drains only this core, and another one may ring for us.
        self.producer.ring.fence();
        Published { producer: self.producer, first: self.first, count: self.count }
    }
}

impl<R: ProducerRing, P: Protocol<R>> Drop for Reservation<'_, R, P> {
    #[inline]
    fn drop(&mut self) {
        self.close().ring();
    }
}

/// Published packets whose doorbell has not rung. Dropping it rings.
///
/// Except under [`Standard`](crate::Standard), it also holds back the doorbell of later packets.
#[derive(Debug)]
#[must_use = "dropping it rings the doorbell at once"]
pub struct Published<'a, R: ProducerRing, P: Protocol<R>> {
    producer: &'a Producer<R, P>,
    first: PacketId,
    count: u32,
}

impl<R: ProducerRing, P: Protocol<R>> Published<'_, R, P> {
    /// Rings the doorbell.
    #[inline]
    pub fn ring(self) {}
}

impl<R: ProducerRing, P: Protocol<R>> Drop for Published<'_, R, P> {
    #[inline]
    fn drop(&mut self) {
        if self.count != 0 {
            let Producer { ring, protocol } = self.producer;
            // SAFETY: `close` published every slot of the claim, and runs once for each claim.
            unsafe { protocol.finish(ring, self.first, self.count) }
        }
    }
}
