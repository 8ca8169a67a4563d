//! Slots, as atomic words of the same widths on both sides of the ring.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aql_core::{Packet, PacketId, PacketType, QueueSize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::shared::AttachError;
use crate::sync::bus::AtomicU32;

#[cfg(target_has_atomic = "64")]
type Word = u64;
#[cfg(target_has_atomic = "64")]
type AtomicWord = crate::sync::bus::AtomicU64;
#[cfg(not(target_has_atomic = "64"))]
type Word = u32;
#[cfg(not(target_has_atomic = "64"))]
type AtomicWord = AtomicU32;

const TAIL_WORDS: usize = 56 / size_of::<Word>();

/// The first 32 bits of a free slot, in memory order. All four bytes are reset, so that nothing of
/// the last packet can be taken for a vendor format.
pub(crate) const FREE: u32 = u32::from_ne_bytes([1, 0, 0, 0]);

/// A packet cut as a [`Slot`] is.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Words {
    head: u32,
    second: u32,
    tail: [Word; TAIL_WORDS],
}

impl Words {
    #[inline]
    fn of(packet: &Packet) -> Self {
        zerocopy::transmute!(*packet)
    }
}

/// The 64 bytes of a ring that hold one packet.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Slot {
    head: AtomicU32,
    second: AtomicU32,
    tail: [AtomicWord; TAIL_WORDS],
}

#[cfg(not(all(loom, feature = "loom")))]
const _: () = assert!(size_of::<Slot>() == size_of::<Packet>());

impl Slot {
    const_fn! {
        /// A free slot. Zeroed memory is not one: it holds a live vendor packet.
        pub const fn new() -> Self {
            Self {
                head: AtomicU32::new(FREE),
                second: AtomicU32::new(0),
                tail: array_of!(AtomicWord::new(0); TAIL_WORDS),
            }
        }
    }

    /// What the slot holds now, free or not. The bytes can be torn if the other side is at work.
    #[inline]
    pub fn snapshot(&self) -> Packet {
        self.with_body(self.head())
    }

    /// The packet, if one is published.
    #[inline]
    pub(crate) fn fetch(&self) -> Option<Packet> {
        let head = self.head();
        let [packet_type, ..] = head.to_ne_bytes();
        (PacketType::from_bits(packet_type) != PacketType::Invalid).then(|| self.with_body(head))
    }

    /// The packet type, with no ordering. An acquire fence must come before the body is read.
    #[inline]
    pub(crate) fn peek(&self) -> PacketType {
        let [packet_type, ..] = self.head.load(Relaxed).to_ne_bytes();
        PacketType::from_bits(packet_type)
    }

    #[inline]
    fn head(&self) -> u32 {
        // Pairs with the release in `publish`.
        self.head.load(Acquire)
    }

    #[inline]
    fn with_body(&self, head: u32) -> Packet {
        let second = self.second.load(Relaxed);
        let tail = self.tail.each_ref().map(|word| word.load(Relaxed));
        zerocopy::transmute!(Words { head, second, tail })
    }

    /// Writes bytes 4 to 63, in four stores instead of eight. The number of stores is what bounds
    /// the speed of a batch.
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(all(loom, feature = "loom"))))]
    #[inline]
    pub(crate) fn write_body(&self, packet: &Packet) {
        use core::arch::x86_64::__m128i;

        let bytes = packet.as_bytes().as_ptr();
        // SAFETY: each read ends within the packet's 64 bytes.
        let load = |offset| unsafe { bytes.add(offset).cast::<__m128i>().read_unaligned() };
        let [first, second, third, fourth] = [4, 16, 32, 48].map(load);
        // SAFETY: the stores stay within the slot's body, which is all atomics, and do what a few
        // relaxed stores to each of its words would. They are ordinary stores, so the release of
        // the header orders them. A reader that does not wait for that is promised no whole word.
        unsafe {
            core::arch::asm!(
                "movups [{slot} + 4], {}",
                "movaps [{slot} + 16], {}",
                "movaps [{slot} + 32], {}",
                "movaps [{slot} + 48], {}",
                in(xmm_reg) first,
                in(xmm_reg) second,
                in(xmm_reg) third,
                in(xmm_reg) fourth,
                slot = in(reg) core::ptr::from_ref(self),
                options(nostack, preserves_flags),
            );
        }
    }

    /// Writes bytes 4 to 63.
    #[cfg(not(all(
        target_arch = "x86_64",
        target_feature = "sse2",
        not(all(loom, feature = "loom"))
    )))]
    #[inline]
    pub(crate) fn write_body(&self, packet: &Packet) {
        let words = Words::of(packet);
        self.second.store(words.second, Relaxed);
        for (word, value) in self.tail.iter().zip(words.tail) {
            word.store(value, Relaxed);
        }
    }

    /// Writes bytes 0 to 3, which hands the slot to the consumer.
    #[inline]
    pub(crate) fn publish(&self, packet: &Packet) {
        // Pairs with the acquire in `head`.
        self.head.store(Words::of(packet).head, Release);
    }

    /// Frees the slot. The store of the read index that follows orders this before its reuse.
    #[inline]
    pub(crate) fn free(&self) {
        self.head.store(FREE, Relaxed);
    }
}

impl Default for Slot {
    fn default() -> Self {
        Self::new()
    }
}

/// The slots of one ring: a power of two of them.
#[derive(Clone, Copy, Debug)]
pub struct Slots<'a> {
    all: &'a [Slot],
    size: QueueSize,
}

impl<'a> Slots<'a> {
    /// Checks that there is a power of two of `slots`.
    #[inline]
    pub fn new(slots: &'a [Slot]) -> Result<Self, AttachError> {
        checked_size(slots.len()).map(|size| Self { all: slots, size })
    }

    /// # Safety
    ///
    /// `first` must point to `size` slots that live for `'a`.
    #[inline]
    pub(crate) unsafe fn from_raw(first: *const Slot, size: QueueSize) -> Self {
        // SAFETY: the caller vouches for the extent and the lifetime. A slot is all atomics, so a
        // shared reference stays valid while the other side writes to it.
        let all = unsafe { core::slice::from_raw_parts(first, size.get() as usize) };
        Self { all, size }
    }

    /// The number of slots.
    #[inline]
    pub fn size(self) -> QueueSize {
        self.size
    }

    /// The slots from that of packet `id` to the end of the ring.
    #[inline]
    pub(crate) fn starting_at(self, id: PacketId) -> &'a [Slot] {
        let first = self.size.slot(id).as_usize();
        self.all.get(first..).unwrap_or_default()
    }

    /// The slot of packet `id`.
    #[inline]
    pub fn get(self, id: PacketId) -> &'a Slot {
        // SAFETY: a slot index is below `size`, which both constructors make the slice's length.
        unsafe { self.all.get_unchecked(self.size.slot(id).as_usize()) }
    }
}

pub(crate) fn checked_size(slots: usize) -> Result<QueueSize, AttachError> {
    let size = u32::try_from(slots).ok().and_then(|slots| QueueSize::new(slots).ok());
    size.ok_or(AttachError::Size { slots })
}
