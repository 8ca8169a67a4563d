//! A shipped ring, with plain memory around it whose races loom reports.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Release};

use aql_core::{Packet, PacketId};
use aql_queue::{
    ConsumerRing, NoDoorbell, ProducerRing, Ring, RingPointers, SharedIndex, SharedRing,
    SharedWriteIndex, Slot, Slots, Standard, StaticRing,
};
use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicUsize;

use crate::numbered::{FILLER, numbered};

/// Every model crosses 2^64.
pub(crate) const FIRST: PacketId = PacketId::new(u64::MAX);
const MOST_PACKETS: usize = 8;

/// A packet's place in the model: its id less the first.
pub(crate) fn position(id: PacketId) -> usize {
    id.get().wrapping_sub(FIRST.get()) as usize
}

pub(crate) trait BothSides: SharedWriteIndex + ConsumerRing {}
impl<R: SharedWriteIndex + ConsumerRing> BothSides for R {}

/// Owns a ring.
pub(crate) trait Memory {
    fn ring(&self) -> &dyn BothSides;
}

impl<const N: usize> Memory for StaticRing<N, Standard> {
    fn ring(&self) -> &dyn BothSides {
        self.producer().ring()
    }
}

struct Foreign {
    ring: SharedRing,
    _slots: Vec<Slot>,
    _indices: Vec<SharedIndex>,
}

impl Memory for Foreign {
    fn ring(&self) -> &dyn BothSides {
        &self.ring
    }
}

/// A `LocalRing` of `N` slots.
pub(crate) fn local<const N: usize>() -> Box<dyn Memory> {
    Box::new(StaticRing::<N, _>::standard(FIRST))
}

/// A `SharedRing` of `N` slots.
pub(crate) fn shared<const N: usize>() -> Box<dyn Memory> {
    shared_with_pointers::<N>().0
}

/// The same, and where its parts are for as long as it lives.
pub(crate) fn shared_with_pointers<const N: usize>() -> (Box<dyn Memory>, RingPointers) {
    let slots = Vec::from([(); N].map(|()| Slot::new()));
    let indices = vec![SharedIndex::default(), SharedIndex::default()];
    let pointers = RingPointers {
        slots: slots.as_ptr(),
        size: N as u32,
        write_index: &indices[0],
        read_index: &indices[1],
    };
    // SAFETY: the vectors live as long as the view, and nothing else uses it yet.
    let ring = unsafe {
        let ring = SharedRing::attach(pointers, NoDoorbell).unwrap();
        ring.initialize(FIRST);
        ring
    };
    (Box::new(Foreign { ring, _slots: slots, _indices: indices }), pointers)
}

/// Plain memory. Two accesses that the ring does not order fail the model.
#[derive(Default)]
pub(crate) struct Plain<T>(UnsafeCell<T>);

impl<T: Copy> Plain<T> {
    pub(crate) fn get(&self) -> T {
        // SAFETY: loom runs one thread at a time.
        self.0.with(|value| unsafe { *value })
    }

    pub(crate) fn replace(&self, new: T) -> T {
        // SAFETY: loom runs one thread at a time.
        self.0.with_mut(|value| unsafe { value.replace(new) })
    }
}

pub(crate) struct State {
    memory: Box<dyn Memory>,
    /// For each slot, as kernargs might be: its producer writes it, and the consumer reads it.
    payloads: Vec<Plain<usize>>,
    /// For each position: set after its packet is published, and read by whoever announces it.
    unpublished: [Plain<bool>; MOST_PACKETS],
    /// The end of what was announced in order.
    announced: Plain<usize>,
    /// The end of what was rung, for a consumer that waits for it. Its release would hide a weak
    /// header, so it is absent for the others.
    doorbell: Option<AtomicUsize>,
    // Loom does not see `Cell`s, so these add no ordering.
    pub(crate) claimed: Cell<usize>,
    pub(crate) rung: Cell<usize>,
    /// Whether the protocol stores the write index. The standard one does not, and rings in any order.
    pub(crate) in_order: Cell<bool>,
    expected: [Cell<Packet>; MOST_PACKETS],
}

/// The ring that producers and consumer are given.
#[derive(Clone)]
pub(crate) struct World(pub(crate) Rc<State>);

impl World {
    pub(crate) fn new(memory: Box<dyn Memory>, doorbell: Option<AtomicUsize>) -> Self {
        let size = memory.ring().slots().size().get();
        Self(Rc::new(State {
            memory,
            payloads: (0..size).map(|_| Plain::default()).collect(),
            unpublished: Default::default(),
            announced: Plain::default(),
            doorbell,
            claimed: Cell::new(0),
            rung: Cell::new(0),
            in_order: Cell::new(false),
            expected: [const { Cell::new(FILLER) }; MOST_PACKETS],
        }))
    }

    fn payload(&self, position: usize) -> &Plain<usize> {
        &self.0.payloads[position % self.0.payloads.len()]
    }

    /// A producer has been given `count` slots.
    pub(crate) fn claim(&self, first: PacketId, count: usize) {
        for position in (position(first)..).take(count) {
            self.payload(position).replace(position);
            self.0.unpublished[position].replace(true);
        }
        self.0.claimed.update(|claimed| claimed + count);
    }

    /// The packet that a producer is about to write.
    pub(crate) fn packet(&self, id: PacketId) -> Packet {
        let packet = numbered(position(id) as u32 + 1);
        self.0.expected[position(id)].set(packet);
        packet
    }

    /// A producer is about to commit `count` slots.
    pub(crate) fn close(&self, first: PacketId, count: usize) {
        for unpublished in &self.0.unpublished[position(first)..][..count] {
            unpublished.replace(false);
        }
    }

    /// The consumer has fetched a packet.
    pub(crate) fn check(&self, id: PacketId, packet: &Packet) {
        assert_eq!(*packet, self.0.expected[position(id)].get(), "a torn packet");
        self.check_payload(position(id));
    }

    pub(crate) fn check_payload(&self, position: usize) {
        assert_eq!(self.payload(position).get(), position);
    }

    /// The end of what the doorbell covers.
    pub(crate) fn doorbell(&self) -> usize {
        self.0.doorbell.as_ref().unwrap().load(Acquire)
    }
}

// SAFETY: every call goes to a shipped ring.
unsafe impl Ring for World {
    fn slots(&self) -> Slots<'_> {
        self.0.memory.ring().slots()
    }

    fn read_index(&self) -> PacketId {
        self.0.memory.ring().read_index()
    }

    fn write_index(&self) -> PacketId {
        self.0.memory.ring().write_index()
    }
}

// SAFETY: as for `Ring`, and the doorbell is released.
unsafe impl ProducerRing for World {
    unsafe fn set_write_index(&self, end: PacketId) {
        self.0.in_order.set(true);
        let before = self.0.announced.replace(position(end));
        assert!(before < position(end), "the write index went back");
        for covered in &self.0.unpublished[before..position(end)] {
            assert!(!covered.get(), "the write index covers an open reservation");
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { self.0.memory.ring().set_write_index(end) }
    }

    unsafe fn ring_doorbell(&self, last: PacketId) {
        let end = position(last) + 1;
        if self.0.in_order.get() {
            assert_eq!(self.0.announced.get(), end, "the doorbell is not the write index less 1");
        }
        self.0.rung.update(|rung| rung.max(end));
        if let Some(doorbell) = &self.0.doorbell {
            doorbell.fetch_max(end, Release);
        }
    }

    fn fence(&self) {}

    fn needs_fence(&self) -> bool {
        self.0.memory.ring().needs_fence()
    }
}

// SAFETY: as for `Ring`.
unsafe impl SharedWriteIndex for World {
    unsafe fn compare_exchange_write_index(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.0.memory.ring().compare_exchange_write_index(current, new) }
    }
}

// SAFETY: as for `Ring`.
unsafe impl ConsumerRing for World {
    unsafe fn set_read_index(&self, end: PacketId) {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.0.memory.ring().set_read_index(end) }
    }
}
