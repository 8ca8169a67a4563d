//! Rings whose producers and consumer share one chip.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aql_core::{PacketId, QueueSize};

use crate::sync::Padded;
use crate::sync::chip::{AtomicBool, AtomicU64};
use crate::{
    Consumer, ConsumerRing, Mark, Ordered, Producer, ProducerRing, Ring, SharedWriteIndex, Single,
    Slot, Slots, Standard,
};

/// The memory of a [`StaticRing`]. It must not be shown to another bus master: on a 32-bit chip
/// its indices are atomic only because interrupts are masked or a lock is held.
#[derive(Debug)]
pub struct LocalRing<const N: usize> {
    slots: [Slot; N],
    write: Padded<AtomicU64>,
    read: Padded<AtomicU64>,
    doorbell: Option<fn(PacketId)>,
}

impl<const N: usize> LocalRing<N> {
    const SIZE: QueueSize = match QueueSize::new(N as u32) {
        Ok(size) if size.get() as usize == N => size,
        _ => panic!("a ring's capacity must be a power of two"),
    };

    const_fn! {
        const fn starting_at(first: PacketId) -> Self {
            let _ = Self::SIZE;
            Self {
                slots: array_of!(Slot::new(); N),
                write: Padded(AtomicU64::new(first.get())),
                read: Padded(AtomicU64::new(first.get())),
                doorbell: None,
            }
        }
    }
}

// SAFETY: the slots move with the ring and keep their contents, and the read index is acquired.
unsafe impl<const N: usize> Ring for LocalRing<N> {
    #[inline]
    fn slots(&self) -> Slots<'_> {
        // SAFETY: `SIZE` is the length of the array.
        unsafe { Slots::from_raw(self.slots.as_ptr(), Self::SIZE) }
    }

    #[inline]
    fn read_index(&self) -> PacketId {
        // Pairs with the release in `set_read_index`.
        PacketId::new(self.read.0.load(Acquire))
    }

    #[inline]
    fn write_index(&self) -> PacketId {
        // Pairs with the release in `set_write_index`.
        PacketId::new(self.write.0.load(Acquire))
    }
}

// SAFETY: the write index is released. The consumer acquires each slot's own header, so it is sound
// whatever the doorbell function does.
unsafe impl<const N: usize> ProducerRing for LocalRing<N> {
    #[inline]
    unsafe fn set_write_index(&self, end: PacketId) {
        // Pairs with the acquire in `write_index`.
        self.write.0.store(end.get(), Release);
    }

    #[inline]
    unsafe fn ring_doorbell(&self, last: PacketId) {
        if let Some(doorbell) = self.doorbell {
            doorbell(last);
        }
    }

    #[inline]
    fn fence(&self) {}

    #[inline]
    fn needs_fence(&self) -> bool {
        false
    }
}

// SAFETY: every producer is on this chip, where the exchange is atomic.
unsafe impl<const N: usize> SharedWriteIndex for LocalRing<N> {
    #[inline]
    unsafe fn compare_exchange_write_index(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId> {
        let exchange = self.write.0.compare_exchange(current.get(), new.get(), Relaxed, Relaxed);
        exchange.map(drop).map_err(PacketId::new)
    }
}

// SAFETY: the read index is released.
unsafe impl<const N: usize> ConsumerRing for LocalRing<N> {
    #[inline]
    unsafe fn set_read_index(&self, end: PacketId) {
        // Pairs with the acquire in `read_index`.
        self.read.0.store(end.get(), Release);
    }
}

/// A ring of `N` slots with its producer, which can live in a `static`.
///
/// `N` must be a power of two, or the program does not compile. `P` is the protocol.
#[derive(Debug)]
pub struct StaticRing<const N: usize, P = Ordered<[Mark; N]>> {
    producer: Producer<LocalRing<N>, P>,
    consumer_taken: AtomicBool,
}

impl<const N: usize> StaticRing<N> {
    const_fn! {
        /// An empty ring under the [`Ordered`] protocol.
        pub const fn new() -> Self {
            Self::ordered(PacketId::new(0))
        }
    }

    const_fn! {
        /// An empty ring under the [`Ordered`] protocol, whose first packet gets the id `first`.
        pub const fn ordered(first: PacketId) -> Self {
            Self::with_protocol(first, Ordered::inline(first))
        }
    }
}

impl<const N: usize> Default for StaticRing<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> StaticRing<N, Single> {
    const_fn! {
        /// An empty ring under the [`Single`] protocol, whose first packet gets the id `first`.
        pub const fn single(first: PacketId) -> Self {
            Self::with_protocol(first, Single::starting_at(first))
        }
    }
}

impl<const N: usize> StaticRing<N, Standard> {
    const_fn! {
        /// An empty ring under the [`Standard`] protocol, whose first packet gets the id `first`.
        pub const fn standard(first: PacketId) -> Self {
            Self::with_protocol(first, Standard::starting_at(first))
        }
    }
}

impl<const N: usize, P> StaticRing<N, P> {
    const_fn! {
        const fn with_protocol(first: PacketId, protocol: P) -> Self {
            Self {
                producer: Producer { ring: LocalRing::starting_at(first), protocol },
                consumer_taken: AtomicBool::new(false),
            }
        }
    }

    /// Has producers call `doorbell` with the id of the last packet of each batch, to wake the
    /// consumer. If it panics, the ring stalls.
    #[must_use]
    pub const fn with_doorbell(mut self, doorbell: fn(PacketId)) -> Self {
        self.producer.ring.doorbell = Some(doorbell);
        self
    }

    /// The producer.
    pub const fn producer(&self) -> &Producer<LocalRing<N>, P> {
        &self.producer
    }

    /// The consumer, on the first call only.
    pub fn consumer(&self) -> Option<Consumer<&LocalRing<N>>> {
        let taken = self.consumer_taken.swap(true, Relaxed);
        // SAFETY: only one call ever sees the flag clear.
        (!taken).then(|| unsafe { Consumer::new(&self.producer.ring) })
    }
}
