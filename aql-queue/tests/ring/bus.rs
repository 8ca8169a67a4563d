//! The consumer of a ring behind a bus, and what every consumer does for a resumed processor.

use std::task::Poll;

use aql_core::{DeviceAddress, Packet, PacketId, Status};
use aql_queue::{
    AttachError, BusConsumer, Fault, PacketSource, Ring, RingAddresses, RingPart, WordByWord,
};

use crate::fixture::{Fixture, packets, submit};
use crate::link::Transfer::{self, Clean, Invalidate, Read, Write};
use crate::link::{Link, READ_INDEX, SLOTS, addresses};
use crate::numbered::numbered;

/// The last id before a carry into the high half. In a ring of two, it has the second slot.
const FIRST: u64 = (1 << 32) - 1;
const SLOT: u64 = SLOTS + 64;

/// All that it takes to fetch and retire that packet.
const PROTOCOL: [Transfer; 10] = [
    Invalidate(SLOT, 4),
    Read(SLOT, 4),
    Invalidate(SLOT, 64),
    Read(SLOT, 64),
    Write(SLOT, 4),
    Clean(SLOT, 4),
    Write(READ_INDEX, 4),
    Clean(READ_INDEX, 4),
    Write(READ_INDEX + 4, 4),
    Clean(READ_INDEX + 4, 4),
];

fn finish<T>(mut call: impl FnMut() -> Result<Poll<T>, Fault>) -> Result<T, Fault> {
    loop {
        if let Poll::Ready(value) = call()? {
            return Ok(value);
        }
    }
}

fn take_one(link: &Link, fixture: &Fixture) -> Result<(), Fault> {
    submit(&fixture.single(), &packets(0..1)).unwrap();
    let mut source = link.consumer(fixture);
    assert_eq!(finish(|| source.poll_fetch())?, Some((PacketId::new(FIRST), numbered(0))));
    finish(|| source.poll_retire(PacketId::new(FIRST + 1)))
}

#[test]
fn each_transfer_is_made_once_and_in_order_whichever_are_pending() {
    for delays in 0..1 << 12 {
        let (link, fixture) = (Link::default(), Fixture::new(2, FIRST));
        link.0.borrow_mut().delays = (0..12).map(|bit| delays >> bit & 1 == 1).collect();
        take_one(&link, &fixture).unwrap();
        assert_eq!(link.0.borrow().done, PROTOCOL);
        assert_eq!(fixture.read_index().get(), FIRST + 1);
        assert_eq!(fixture.contents()[1].dwords()[0], Packet::INVALID.dwords()[0]);
    }
}

#[test]
fn a_failed_transfer_is_a_fault_and_the_last_one() {
    for (position, transfer) in PROTOCOL.into_iter().enumerate() {
        let (link, fixture) = (Link::default(), Fixture::new(2, FIRST));
        link.0.borrow_mut().failing = Some(transfer);
        let fault = Fault::of_ring(PacketId::new(FIRST), Status::MEMORY_FAULT);
        assert_eq!(take_one(&link, &fixture), Err(fault));
        assert_eq!(link.0.borrow().done, PROTOCOL[..position]);
    }
}

#[test]
fn an_empty_ring_costs_one_read_and_a_full_lap_none() {
    let (link, fixture) = (Link::default(), Fixture::new(2, FIRST));
    let mut source = link.consumer(&fixture);
    assert_eq!(source.fetch(), None);
    source.retire(PacketId::new(FIRST + 2));
    assert_eq!(link.0.take().done, PROTOCOL[..2]);

    submit(&fixture.single(), &packets(0..2)).unwrap();
    assert_eq!(std::iter::from_fn(|| source.fetch()).count(), 2);
    assert_eq!(link.0.take().done.len(), 8);
}

#[test]
fn bad_addresses_are_refused() {
    let fixture = Fixture::new(2, 0);
    let open = |slots, read_index| {
        let [slots, read_index] = [slots, read_index].map(DeviceAddress::new);
        let ring = RingAddresses { slots, read_index, ..addresses(&fixture) };
        let bus = Link::default().consumer(&fixture).into_bus();
        BusConsumer::new(bus, ring, PacketId::new(0)).err()
    };
    let misaligned =
        |part, address, alignment| Some(AttachError::MisalignedOnBus { part, address, alignment });
    assert_eq!(open(SLOTS + 32, 0), misaligned(RingPart::Slots, SLOTS + 32, 64));
    assert_eq!(open(0, 132), misaligned(RingPart::ReadIndex, 132, 8));
    let address = u64::MAX - 63;
    assert_eq!(open(address, 0), Some(AttachError::OutOfReach { part: RingPart::Slots, address }));
    assert_eq!(open(address - 64, 0), None);
}

/// Runs `test` with each consumer, on a full ring of four slots whose ids cross 2^64.
fn with_each_consumer(test: impl Fn(&mut dyn PacketSource, &Fixture, &dyn Fn(u64) -> PacketId)) {
    for kind in 0..3 {
        let fixture = Fixture::new(4, u64::MAX);
        submit(&fixture.single(), &packets(0..4)).unwrap();
        let mut source: Box<dyn PacketSource> = match kind {
            0 => Box::new(fixture.consumer()),
            1 => Box::new(fixture.consumer().read_ahead::<_, 4>(WordByWord)),
            _ => Box::new(Link::default().consumer(&fixture)),
        };
        test(&mut *source, &fixture, &|number| PacketId::new(number.wrapping_sub(1)));
    }
}

#[test]
fn a_seek_goes_only_forward_and_within_one_lap() {
    with_each_consumer(|source, fixture, id| {
        assert_eq!(source.seek(id(1)), Ok(()));
        assert_eq!(source.fetch(), Some((id(1), numbered(1))));
        assert_eq!(source.fetch(), Some((id(2), numbered(2))));
        assert_eq!(source.seek(id(2)), Err(Status::INVALID_INDEX));
        assert_eq!(source.seek(id(3)), Ok(()));
        assert_eq!(source.fetch(), Some((id(3), numbered(3))));
        assert_eq!(source.seek(id(5)), Err(Status::INVALID_INDEX));
        source.retire(id(4));
        assert_eq!(fixture.read_index(), id(4));
    });
}

#[test]
fn only_the_body_of_a_slot_in_use_is_written_back() {
    with_each_consumer(|source, fixture, id| {
        source.seek(id(1)).unwrap();
        source.fetch();
        source.retire(id(1));
        let before = fixture.contents();
        for refused in [0, 2] {
            assert_eq!(
                source.poll_write_back(id(refused), &numbered(9)),
                Err(Status::INVALID_INDEX)
            );
        }
        assert_eq!(fixture.contents(), before);

        assert_eq!(source.poll_write_back(id(1), &numbered(9)), Ok(Poll::Ready(())));
        let mut expected = numbered(9).dwords();
        expected[0] = numbered(1).dwords()[0];
        assert_eq!(fixture.slots().get(id(1)).snapshot().dwords(), expected);
    });
}
