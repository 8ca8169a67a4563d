//! The submitting end of the ring.

mod error;
mod protocol;
mod reservation;
mod single;

// rustfmt does not look for modules inside a macro.
#[cfg(false)]
mod ordered;
#[cfg(false)]
mod standard;

with_counters! {
    mod ordered;
    mod standard;
    pub use ordered::{Mark, Ordered, TooFewMarks};
    pub use standard::Standard;
}

use core::ops::ControlFlow;

use aql_core::{Packet, PacketId};

use self::error::find_invalid;
pub use self::error::{ChunkError, ReserveError, SubmitError, WriteError};
use self::protocol::Miss;
pub use self::protocol::Protocol;
pub use self::reservation::{Published, Reservation};
pub use self::single::Single;
use crate::wave::{Turn, in_turn};
use crate::{ProducerRing, RawView};

/// Puts packets into the ring `R` under the protocol `P`.
///
/// The functions that wait take a policy: a closure that is called each time the ring is found
/// full. It pauses as it sees fit, and returns `Continue` to try again or `Break` to give up, as it
/// should after a deadline or when the queue has failed. [`spin`] never gives up.
///
/// ```
/// use core::ops::ControlFlow::{Break, Continue};
/// use aql_core::BarrierAnd;
/// use aql_queue::{ReserveError, StaticRing};
///
/// let ring = StaticRing::<2>::new();
/// let mut slots = ring.producer().try_reserve(2)?;
/// // SAFETY: the packet holds no address.
/// unsafe { slots.push(&BarrierAnd::new().build()) }?;
/// slots.commit();
///
/// let mut retries = 0..100;
/// let wait = || if retries.next().is_some() { Continue(()) } else { Break(()) };
/// assert_eq!(ring.producer().reserve(1, wait).err(), Some(ReserveError::Full));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Producer<R, P> {
    pub(crate) ring: R,
    pub(crate) protocol: P,
}

/// The waiting policy that spins for ever. Use it only if the agent cannot fail.
#[inline]
pub fn spin() -> ControlFlow<()> {
    core::hint::spin_loop();
    ControlFlow::Continue(())
}

impl<R: ProducerRing, P: Protocol<R>> Producer<R, P> {
    /// The ring, for its slots and indices.
    pub const fn ring(&self) -> &R {
        &self.ring
    }

    /// Gives up the protocol for direct access to the ring.
    pub fn into_raw(self) -> RawView<R> {
        RawView::new(self.ring)
    }

    /// Reserves `count` consecutive slots if there is room now.
    #[inline]
    pub fn try_reserve(&self, count: usize) -> Result<Reservation<'_, R, P>, ReserveError> {
        self.reserve(count, || ControlFlow::Break(()))
    }

    /// Reserves `count` consecutive slots, calling `wait` while there is no room.
    ///
    /// In a GPU kernel, only the first of the lanes that call it together waits. The others would be
    /// waiting for that lane's slots, so they get [`ReserveError::Full`].
    #[inline]
    pub fn reserve(
        &self,
        count: usize,
        mut wait: impl FnMut() -> ControlFlow<()>,
    ) -> Result<Reservation<'_, R, P>, ReserveError> {
        let first = in_turn(
            #[inline(always)]
            |turn| {
                self.claim(
                    count,
                    || if turn == Turn::First { wait() } else { ControlFlow::Break(()) },
                )
            },
        )?;
        // SAFETY: the ids were just claimed, so their number fits.
        Ok(unsafe { Reservation::new(self, first, count as u32) })
    }

    /// Submits all of `packets` with one doorbell if there is room now, and gives the first one's id.
    ///
    /// # Safety
    ///
    /// As for [`Reservation::push`].
    #[inline(always)]
    pub unsafe fn try_submit(&self, packets: &[Packet]) -> Result<PacketId, SubmitError> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.submit(packets, || ControlFlow::Break(())) }
    }

    /// Submits all of `packets` with one doorbell, calling `wait` while there is no room, and gives
    /// the first one's id. In a GPU kernel, the lanes that call it together take turns.
    ///
    /// # Safety
    ///
    /// As for [`Reservation::push`].
    #[inline(always)]
    pub unsafe fn submit(
        &self,
        packets: &[Packet],
        mut wait: impl FnMut() -> ControlFlow<()>,
    ) -> Result<PacketId, SubmitError> {
        // SAFETY: the caller's promise is passed on.
        in_turn(
            #[inline(always)]
            |_| unsafe { self.submit_alone(packets, &mut wait) },
        )
    }

    /// # Safety
    ///
    /// As for [`Reservation::push`].
    #[inline(always)]
    unsafe fn submit_alone(
        &self,
        packets: &[Packet],
        wait: impl FnMut() -> ControlFlow<()>,
    ) -> Result<PacketId, SubmitError> {
        if let Some(index) = find_invalid(packets) {
            return Err(SubmitError::InvalidPacket { index });
        }
        let first = self.claim(packets.len(), wait)?;
        if !packets.is_empty() {
            self.write(first, packets);
            // The fence drains only this core, and another one may ring for us.
            self.ring.fence();
            // SAFETY: the ids are those of the claim, and are published.
            unsafe {
                self.protocol.finish(&self.ring, first, packets.len() as u32);
            };
        }
        Ok(first)
    }

    /// Submits any number of packets in order, half a ring at a time, so that the agent can work on
    /// one chunk while the next is written. Other producers' packets may come between the chunks.
    ///
    /// # Safety
    ///
    /// As for [`Reservation::push`].
    pub unsafe fn submit_chunked(
        &self,
        packets: &[Packet],
        mut wait: impl FnMut() -> ControlFlow<()>,
    ) -> Result<(), ChunkError> {
        if let Some(index) = find_invalid(packets) {
            return Err(ChunkError { submitted: 0, cause: SubmitError::InvalidPacket { index } });
        }
        let half = (self.ring.slots().size().get() as usize / 2).max(1);
        let mut submitted = 0;
        for chunk in packets.chunks(half) {
            // SAFETY: the caller's promise is passed on.
            unsafe { self.submit(chunk, &mut wait) }
                .map_err(|cause| ChunkError { submitted, cause })?;
            submitted += chunk.len();
        }
        Ok(())
    }

    /// Claims `count` ids and gives the first. All but one plain attempt is kept out of line.
    #[inline(always)]
    fn claim(
        &self,
        count: usize,
        wait: impl FnMut() -> ControlFlow<()>,
    ) -> Result<PacketId, ReserveError> {
        if (1..=self.ring.slots().size().get() as usize).contains(&count) {
            // SAFETY: the constructors pair the protocol with its ring, and `count` is in range.
            match unsafe { self.protocol.claim(&self.ring, count as u32) } {
                Ok(first) => return Ok(first),
                Err(Miss::Race) => back_off(),
                Err(Miss::Limit) => {}
            }
        }
        self.claim_slowly(count, wait)
    }

    #[cold]
    #[inline(never)]
    fn claim_slowly(
        &self,
        requested: usize,
        mut wait: impl FnMut() -> ControlFlow<()>,
    ) -> Result<PacketId, ReserveError> {
        let size = self.ring.slots().size();
        let count = match u32::try_from(requested) {
            Ok(0) => return Ok(self.ring.write_index()),
            Ok(count) if count <= size.get() => count,
            _ => return Err(ReserveError::NeverFits { requested, size }),
        };
        loop {
            // SAFETY: the constructors pair the protocol with its ring, and `count` is in range.
            match unsafe { self.protocol.claim(&self.ring, count) } {
                Ok(first) => return Ok(first),
                Err(Miss::Race) => back_off(),
                // SAFETY: as above.
                Err(Miss::Limit) => match unsafe { self.protocol.raise_limit(&self.ring, count) } {
                    Err(ReserveError::Full) if wait().is_continue() => {}
                    outcome => outcome?,
                },
            }
        }
    }

    /// Publishes `packets` from `first` on. The ids must be claimed, and no packet may be INVALID.
    #[inline(always)]
    fn write(&self, first: PacketId, packets: &[Packet]) {
        let slots = self.ring.slots();
        let placed = || {
            let slot = move |offset: usize| slots.get(first.wrapping_add(offset as u64));
            packets.iter().enumerate().map(move |(offset, packet)| (slot(offset), packet))
        };
        if self.ring.needs_fence() {
            // Laid out as the rare case: its fence dwarfs a jump, and coherent memory is spared one.
            crate::cold_path();
            placed().for_each(|(slot, packet)| slot.write_body(packet));
            self.ring.fence();
            placed().for_each(|(slot, packet)| slot.publish(packet));
        } else {
            for (slot, packet) in placed() {
                slot.write_body(packet);
                slot.publish(packet);
            }
        }
    }
}

/// Pauses after a lost race, for about a microsecond on a desktop core. The winner meanwhile submits
/// a run of packets with the counters in its own cache; taking turns would move them for each one.
#[cold]
fn back_off() {
    for _ in 0..64 {
        core::hint::spin_loop();
    }
}
