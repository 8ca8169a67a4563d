//! Fetching several packets at once, for a ring on the far side of a slow bus.

use core::sync::atomic::Ordering::Acquire;
use core::task::Poll;

use aql_core::{Packet, PacketId, PacketType, Status};

use super::{Consumer, PacketSource, check_within};
use crate::sync::bus;
use crate::{ConsumerRing, Slot, Slots};

/// How [`ReadAhead`] copies slots: by DMA, say, or with wide loads.
pub trait Burst {
    /// Copies each of `slots` to its place in `packets`, which is as long.
    ///
    /// The slots are published and acquired, and a correct producer leaves them alone. So the bytes
    /// may be read in any order and at any width, but not from a cache that the acquire missed.
    fn copy(&mut self, slots: &[Slot], packets: &mut [Packet]);
}

/// The [`Burst`] that needs nothing of the platform.
#[derive(Clone, Copy, Debug, Default)]
pub struct WordByWord;

impl Burst for WordByWord {
    #[inline]
    fn copy(&mut self, slots: &[Slot], packets: &mut [Packet]) {
        for (slot, packet) in slots.iter().zip(packets) {
            *packet = slot.snapshot();
        }
    }
}

/// A [`Consumer`] that fetches up to `N` packets in two trips across the bus.
///
/// The first trip loads `N` headers, none of which waits for another. The second copies the slots
/// that were published. A body is never read along with its header, so it cannot be stale. It looks that
/// far only while packets come in runs: polling an idle ring costs one load.
///
/// ```
/// use aql_core::BarrierAnd;
/// use aql_queue::{PacketSource, StaticRing, WordByWord};
///
/// let ring = StaticRing::<8>::new();
/// let mut source = ring.consumer().unwrap().read_ahead::<_, 4>(WordByWord);
/// // SAFETY: the packets hold no address.
/// unsafe { ring.producer().try_submit(&[BarrierAnd::new().build(); 6]) }?;
/// assert_eq!(core::iter::from_fn(|| source.fetch()).count(), 6);
/// # Ok::<(), aql_queue::SubmitError>(())
/// ```
#[derive(Debug)]
pub struct ReadAhead<R, B, const N: usize> {
    /// It has fetched everything in `packets`.
    consumer: Consumer<R>,
    burst: B,
    packets: [Packet; N],
    filled: usize,
    taken: usize,
}

impl<R: ConsumerRing> Consumer<R> {
    /// Has this consumer fetch up to `N` packets at a time, through `burst`.
    pub fn read_ahead<B: Burst, const N: usize>(self, burst: B) -> ReadAhead<R, B, N> {
        const { assert!(N > 0, "a burst must hold a packet") };
        ReadAhead { consumer: self, burst, packets: [Packet::INVALID; N], filled: 0, taken: 0 }
    }
}

impl<R: ConsumerRing, B: Burst, const N: usize> ReadAhead<R, B, N> {
    /// The ring.
    pub const fn ring(&self) -> &R {
        self.consumer.ring()
    }

    /// The id of the packet that will be fetched next.
    #[inline]
    pub const fn next_id(&self) -> PacketId {
        let waiting = (self.filled - self.taken) as u64;
        PacketId::new(self.consumer.fetched.get().wrapping_sub(waiting))
    }

    fn refill(&mut self) {
        let Consumer { ring, retired, fetched } = &mut self.consumer;
        let slots = ring.slots();
        // Loads of slots that are not ready delay the packet that is, so the reach grows in steps.
        let published = match self.filled {
            0 => count_published::<1>(slots, *fetched),
            1 => count_published::<2>(slots, *fetched).min(N),
            _ => count_published::<N>(slots, *fetched),
        };
        (self.filled, self.taken) = (0, 0);

        // Slots that are not retired yet still hold the packets of one lap ago.
        let fresh = u64::from(slots.size().get()) - fetched.get().wrapping_sub(retired.get());
        let run = slots.starting_at(*fetched);
        let count = published.min(fresh as usize).min(run.len());
        if let (Some(run @ [_, ..]), Some(packets)) =
            (run.get(..count), self.packets.get_mut(..count))
        {
            // Pairs with the release of each header that `peek` saw.
            bus::fence(Acquire);
            self.burst.copy(run, packets);
            *fetched = fetched.wrapping_add(count as u64);
            self.filled = count;
        }
    }
}

/// How many of the `N` packets from `first` are published, up to the first that is not.
#[inline]
fn count_published<const N: usize>(slots: Slots<'_>, first: PacketId) -> usize {
    let types: [_; N] = core::array::from_fn(|i| slots.get(first.wrapping_add(i as u64)).peek());
    types.iter().take_while(|&&seen| seen != PacketType::Invalid).count()
}

impl<R: ConsumerRing, B: Burst, const N: usize> PacketSource for ReadAhead<R, B, N> {
    #[inline]
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        if self.taken == self.filled {
            self.refill();
        }
        let packet = self.packets.get(..self.filled)?.get(self.taken)?;
        // As words it can stay in registers. A block copy goes through the stack on a GPU.
        let next = (self.next_id(), Packet::from_dwords(packet.dwords()));
        self.taken += 1;
        Some(next)
    }

    #[inline]
    fn retire(&mut self, end: PacketId) {
        let next = self.next_id();
        self.consumer.retire(if end.is_after(next) { next } else { end });
    }

    fn poll_write_back(&mut self, id: PacketId, packet: &Packet) -> Result<Poll<()>, Status> {
        check_within(id, self.consumer.retired..self.next_id())?;
        self.consumer.poll_write_back(id, packet)
    }

    fn seek(&mut self, next: PacketId) -> Result<(), Status> {
        // What was read ahead is still in the ring.
        self.consumer.fetched = self.next_id();
        (self.filled, self.taken) = (0, 0);
        self.consumer.seek(next)
    }
}
