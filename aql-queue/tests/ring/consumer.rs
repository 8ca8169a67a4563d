//! The consumer, the wake-up latch and the index of a 32-bit chip.

use aql_core::{PacketId, UnknownVendor, VendorFormat};
use aql_queue::{PacketSource, Ring, Wakeup, WordByWord};

use crate::fixture::{Fixture, drain, packets, submit};
use crate::halves::Halves;

#[test]
fn a_recycled_slot_keeps_nothing_of_its_first_32_bits() {
    let fixture = Fixture::new(1, 0);
    let vendor = UnknownVendor::new(VendorFormat::new(3)).with_body([0xFF; 61]).build();
    submit(&fixture.single(), &[vendor]).unwrap();
    let mut consumer = fixture.consumer();
    assert_eq!(drain(&mut consumer), [vendor]);
    assert_eq!(fixture.contents()[0].dwords()[0], 1);
    assert_eq!(consumer.fetch(), None);
}

#[test]
fn a_slot_that_is_not_retired_is_not_fetched_again() {
    let fixture = Fixture::new(2, 0);
    submit(&fixture.single(), &packets(0..2)).unwrap();
    let mut consumer = fixture.consumer();
    assert_eq!(std::iter::from_fn(|| consumer.fetch()).take(3).count(), 2);
    assert_eq!(fixture.read_index().get(), 0);
}

#[test]
fn it_stops_at_an_unpublished_slot_whatever_the_write_index_says() {
    let fixture = Fixture::new(4, 0);
    let producer = fixture.standard();
    let mut consumer = fixture.consumer();
    submit(&producer, &packets(0..1)).unwrap();
    let _gap = producer.try_reserve(1).unwrap();
    submit(&producer, &packets(2..3)).unwrap();
    assert_eq!(drain(&mut consumer), packets(0..1));
    for write_index in [0, 1000, u64::MAX] {
        fixture.write.store(PacketId::new(write_index));
        assert_eq!(consumer.fetch(), None);
    }
}

#[test]
fn the_read_index_neither_passes_what_was_fetched_nor_goes_back() {
    let fixture = Fixture::new(4, 0);
    submit(&fixture.single(), &packets(0..4)).unwrap();
    let mut consumer = fixture.consumer();
    consumer.fetch().and(consumer.fetch()).unwrap();
    for end in [4, 1] {
        consumer.retire(PacketId::new(end));
        assert_eq!(fixture.read_index().get(), 2);
    }
    fixture.read.store(PacketId::new(77));
    assert_eq!(drain(&mut consumer), packets(2..4));
    assert_eq!(fixture.read_index().get(), 4);
}

#[test]
fn reading_ahead_retires_only_what_was_handed_over() {
    let fixture = Fixture::new(4, 3);
    submit(&fixture.single(), &packets(0..4)).unwrap();
    let mut source = fixture.consumer().read_ahead::<_, 8>(WordByWord);
    for (id, packet) in (3..).zip(packets(0..4)) {
        assert_eq!(source.fetch(), Some((PacketId::new(id), packet)));
        source.retire(PacketId::new(100));
        assert_eq!(fixture.read_index().get(), id + 1);
    }
    assert_eq!(source.fetch(), None);
}

#[test]
fn a_doorbell_between_the_last_look_and_the_sleep_is_not_lost() {
    let wakeup = Wakeup::new();
    for _repeated_doorbell in 0..3 {
        wakeup.notify(|| panic!("nobody is asleep"));
        wakeup.sleep(|| panic!("it slept"));
    }
}

#[test]
fn a_spurious_wake_up_goes_back_to_sleep() {
    let wakeup = Wakeup::new();
    let mut blocks = 0;
    let mut wakes = 0;
    wakeup.sleep(|| {
        blocks += 1;
        if blocks == 3 {
            wakeup.notify(|| wakes += 1);
        }
    });
    assert_eq!((blocks, wakes), (3, 1));
}

#[test]
fn halves_hold_all_64_bits_in_little_endian_order() {
    for index in [1, 0xFFFF_FFFF, 1 << 32, 0x1234_5678_9ABC_DEF0, u64::MAX] {
        let halves = Halves::default();
        halves.store(index);
        assert_eq!(halves.load(), index);
        // SAFETY: both types are 8 initialised bytes.
        let bytes: [u8; 8] = unsafe { std::mem::transmute(halves) };
        assert_eq!(bytes, index.to_le_bytes());
    }
}
