//! A ring in ordinary memory that records what a producer does to it.

use std::cell::RefCell;
use std::ops::Range;

use aql_core::{Packet, PacketId};
use aql_queue::{
    Consumer, Mark, NoDoorbell, Ordered, Producer, ProducerRing, Protocol, Ring, RingPointers,
    SharedIndex, SharedRing, SharedWriteIndex, Single, Slot, Slots, Standard, SubmitError,
};

use crate::numbered::numbered;

/// A call that reached the platform.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    /// With what the slots held then.
    Fence(Vec<Packet>),
    WriteIndex(u64),
    Doorbell(u64),
}

pub(crate) struct Fixture {
    slots: Vec<Slot>,
    pub(crate) write: SharedIndex,
    pub(crate) read: SharedIndex,
    calls: RefCell<Vec<Call>>,
}

impl Fixture {
    pub(crate) fn new(size: u32, first: u64) -> Self {
        let fixture = Self {
            slots: (0..size).map(|_| Slot::new()).collect(),
            write: SharedIndex::default(),
            read: SharedIndex::default(),
            calls: RefCell::default(),
        };
        // SAFETY: there is no producer or consumer yet.
        unsafe { fixture.view().initialize(PacketId::new(first)) };
        fixture
    }

    pub(crate) fn pointers(&self) -> RingPointers {
        RingPointers {
            slots: self.slots.as_ptr(),
            size: self.slots.len() as u32,
            write_index: &self.write,
            read_index: &self.read,
        }
    }

    fn view(&self) -> SharedRing {
        // SAFETY: no test moves or drops its fixture while it uses a view.
        unsafe { SharedRing::attach(self.pointers(), NoDoorbell) }.unwrap()
    }

    pub(crate) fn consumer(&self) -> Consumer<SharedRing> {
        // SAFETY: each test makes one consumer.
        unsafe { Consumer::new(self.view()) }
    }

    pub(crate) fn single(&self) -> Producer<&Self, Single> {
        // SAFETY: each test uses one producer at a time.
        unsafe { Producer::single(self) }
    }

    pub(crate) fn ordered(&self) -> Producer<&Self, Ordered<Vec<Mark>>> {
        let marks = self.slots.iter().map(|_| Mark::new()).collect();
        // SAFETY: each test uses one producer at a time.
        unsafe { Producer::ordered(self, marks) }.unwrap()
    }

    pub(crate) fn standard(&self) -> Producer<&Self, Standard> {
        // SAFETY: no test mixes protocols.
        unsafe { Producer::standard(self) }
    }

    pub(crate) fn contents(&self) -> Vec<Packet> {
        self.slots.iter().map(Slot::snapshot).collect()
    }

    /// The calls since the last look.
    pub(crate) fn calls(&self) -> Vec<Call> {
        self.calls.take()
    }

    /// The values rung since the last look.
    pub(crate) fn doorbells(&self) -> Vec<u64> {
        let value = |call| match call {
            Call::Doorbell(last) => Some(last),
            _ => None,
        };
        self.calls().into_iter().filter_map(value).collect()
    }
}

// SAFETY: every call goes to a `SharedRing`.
unsafe impl Ring for Fixture {
    fn slots(&self) -> Slots<'_> {
        Slots::new(&self.slots).unwrap()
    }

    fn read_index(&self) -> PacketId {
        self.view().read_index()
    }

    fn write_index(&self) -> PacketId {
        self.view().write_index()
    }
}

// SAFETY: as for `Ring`. The doorbell reaches no agent.
unsafe impl ProducerRing for Fixture {
    unsafe fn set_write_index(&self, end: PacketId) {
        self.calls.borrow_mut().push(Call::WriteIndex(end.get()));
        // SAFETY: the caller's promise is passed on.
        unsafe { self.view().set_write_index(end) }
    }

    unsafe fn ring_doorbell(&self, last: PacketId) {
        self.calls.borrow_mut().push(Call::Doorbell(last.get()));
    }

    fn fence(&self) {
        self.calls.borrow_mut().push(Call::Fence(self.contents()));
    }
}

// SAFETY: as for `Ring`.
unsafe impl SharedWriteIndex for Fixture {
    unsafe fn compare_exchange_write_index(
        &self,
        current: PacketId,
        new: PacketId,
    ) -> Result<(), PacketId> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.view().compare_exchange_write_index(current, new) }
    }
}

pub(crate) fn packets(numbers: Range<u32>) -> Vec<Packet> {
    numbers.map(numbered).collect()
}

pub(crate) fn submit<R: ProducerRing, P: Protocol<R>>(
    producer: &Producer<R, P>,
    packets: &[Packet],
) -> Result<u64, SubmitError> {
    // SAFETY: no consumer in these tests follows an address.
    unsafe { producer.try_submit(packets) }.map(PacketId::get)
}

/// Takes and retires every published packet.
pub(crate) fn drain(consumer: &mut Consumer<SharedRing>) -> Vec<Packet> {
    let mut seen = Vec::new();
    consumer.drain(usize::MAX, |_, packet| seen.push(*packet));
    seen
}
