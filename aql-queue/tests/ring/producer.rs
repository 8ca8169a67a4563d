//! What each protocol does to the ring. Most tests are named for a fault that a runtime has shipped.

use std::ops::ControlFlow::{Break, Continue};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;

use aql_core::{Packet, PacketId, PacketType, QueueSize};
use aql_queue::{
    Mark, NoDoorbell, Producer, ProducerRing, ReserveError, Ring, RingMemory, SharedRing,
    StaticRing, SubmitError, WriteError, forward_ring,
};

use crate::fixture::{Call, Fixture, drain, packets, submit};
use crate::numbered::{FILLER, numbered};

const FULL: SubmitError = SubmitError::Reserve(ReserveError::Full);

/// Makes a test for each protocol. The macro argument `producer` opens one on a fixture.
macro_rules! under {
    ($protocols:tt as $producer:ident; $(fn $name:ident() $body:block)*) => {
        $(under!(@test $protocols $producer $name $body);)*
    };
    (@test [$($protocol:ident),*] $producer:ident $name:ident $body:block) => {
        mod $name {
            use super::*;
            $(#[test]
            fn $protocol() {
                let $producer = Fixture::$protocol;
                $body
            })*
        }
    };
}

under! {
    [single, ordered, standard] as open;

    fn bodies_are_fenced_before_headers_and_headers_before_the_doorbell() {
        let fixture = Fixture::new(2, 0);
        let batch = packets(1..3);
        submit(&open(&fixture), &batch).unwrap();

        let without_header = |packet: &Packet| {
            let mut dwords = packet.dwords();
            dwords[0] = Packet::INVALID.dwords()[0];
            Packet::from_dwords(dwords)
        };
        let bodies = batch.iter().map(without_header).collect();
        let calls = fixture.calls();
        assert_eq!(calls[..2], [Call::Fence(bodies), Call::Fence(batch)]);
        assert_eq!(calls.last(), Some(&Call::Doorbell(1)));
    }

    fn a_reserved_slot_stays_invalid_until_it_is_written() {
        let fixture = Fixture::new(2, 0);
        let producer = open(&fixture);
        let _slots = producer.try_reserve(2).unwrap();
        assert_eq!(fixture.contents(), [Packet::INVALID; 2]);
    }

    fn the_space_check_covers_the_last_slot_of_a_batch() {
        for size in [1, 2, 4, 8] {
            for (first, used, length) in offsets_and_lengths(size) {
                let fixture = Fixture::new(size, first.into());
                let producer = open(&fixture);
                submit(&producer, &packets(0..used)).unwrap();
                let outcome = submit(&producer, &packets(used..used + length));
                let fits = used + length <= size;
                assert_eq!(outcome, if fits { Ok((first + used).into()) } else { Err(FULL) });
                let accepted = if fits { used + length } else { used };
                assert_eq!(drain(&mut fixture.consumer()), packets(0..accepted));
            }
        }
    }

    fn a_batch_rings_once_with_its_last_id_unmasked_on_every_lap() {
        let fixture = Fixture::new(4, 0);
        let producer = open(&fixture);
        let mut consumer = fixture.consumer();
        for first in (0..300).step_by(3) {
            let batch = packets(first..first + 3);
            assert_eq!(submit(&producer, &batch), Ok(first.into()));
            assert_eq!(fixture.doorbells(), [u64::from(first) + 2]);
            assert_eq!(fixture.write_index().get(), u64::from(first) + 3);
            assert_eq!(drain(&mut consumer), batch);
        }
    }

    fn a_batch_that_wraps_goes_on_at_the_first_slot() {
        let fixture = Fixture::new(4, 3);
        submit(&open(&fixture), &packets(0..3)).unwrap();
        assert_eq!(fixture.contents(), [numbered(1), numbered(2), Packet::INVALID, numbered(0)]);
    }

    fn a_batch_larger_than_the_ring_fails_without_waiting() {
        let fixture = Fixture::new(4, 0);
        let size = QueueSize::new(4).unwrap();
        for requested in [5, usize::MAX / 2 + 2, usize::MAX] {
            let error = open(&fixture).reserve(requested, || panic!("it waited")).err();
            assert_eq!(error, Some(ReserveError::NeverFits { requested, size }));
        }
        assert_eq!(fixture.calls(), []);
    }

    fn a_long_sequence_goes_in_chunks_and_can_be_resumed() {
        let fixture = Fixture::new(4, 0);
        let producer = open(&fixture);
        let mut consumer = fixture.consumer();
        let all = packets(0..23);
        let mut seen = Vec::new();

        // SAFETY: the consumer follows no address.
        let error = unsafe { producer.submit_chunked(&all, || Break(())) }.unwrap_err();
        assert_eq!((error.submitted, error.cause), (4, FULL));
        let make_room = || {
            seen.extend(drain(&mut consumer));
            Continue(())
        };
        // SAFETY: as above.
        unsafe { producer.submit_chunked(&all[error.submitted..], make_room) }.unwrap();
        seen.extend(drain(&mut consumer));
        assert_eq!(seen, all);
    }

    fn a_wait_looks_again_after_each_wake_up() {
        let fixture = Fixture::new(1, 0);
        let producer = open(&fixture);
        let mut consumer = fixture.consumer();
        submit(&producer, &packets(0..1)).unwrap();
        let mut waits = 0;
        let spurious_twice = || {
            waits += 1;
            if waits == 3 {
                assert_eq!(drain(&mut consumer), packets(0..1));
            }
            Continue(())
        };
        let slots = producer.reserve(1, spurious_twice).unwrap();
        assert_eq!((slots.next_id().get(), waits), (1, 3));
    }

    fn a_wait_on_a_dead_agent_can_give_up_and_claims_nothing() {
        let fixture = Fixture::new(2, 0);
        let producer = open(&fixture);
        submit(&producer, &packets(0..1)).unwrap();
        assert_eq!(producer.reserve(2, || Break(())).err(), Some(ReserveError::Full));
        assert_eq!(submit(&producer, &packets(1..2)), Ok(1));
    }

    fn an_impossible_read_index_is_an_error_and_not_a_spin() {
        let fixture = Fixture::new(4, 0);
        let producer = open(&fixture);
        let read = PacketId::new(9);
        fixture.read.store(read);
        let error = producer.reserve(1, || panic!("it waited")).err();
        assert_eq!(error, Some(ReserveError::ReadIndexAhead { read, reserved: PacketId::new(0) }));
    }

    fn a_read_index_caught_between_its_halves_only_delays() {
        let fixture = Fixture::new(1, 0xFFFF_FFFF);
        let producer = open(&fixture);
        submit(&producer, &packets(0..1)).unwrap();
        drain(&mut fixture.consumer());
        fixture.read.store(PacketId::new(0));
        assert_eq!(submit(&producer, &packets(1..2)), Err(FULL));
        fixture.read.store(PacketId::new(1 << 32));
        assert_eq!(submit(&producer, &packets(1..2)), Ok(1 << 32));
    }

    fn an_invalid_packet_is_refused_with_its_whole_batch() {
        let fixture = Fixture::new(4, 0);
        let producer = open(&fixture);
        let batch = [numbered(0), numbered(1), Packet::INVALID];
        let refusal = SubmitError::InvalidPacket { index: 2 };
        assert_eq!(submit(&producer, &batch), Err(refusal));
        // SAFETY: there is no consumer.
        let error = unsafe { producer.submit_chunked(&batch, || Break(())) }.unwrap_err();
        assert_eq!((error.submitted, error.cause), (0, refusal));

        let mut slots = producer.try_reserve(3).unwrap();
        // SAFETY: as above.
        assert_eq!(unsafe { slots.extend(&batch) }, Err(WriteError::InvalidPacket { index: 2 }));
        // SAFETY: as above.
        let overflow = unsafe { slots.extend(&packets(0..4)) };
        assert_eq!(overflow, Err(WriteError::Overflow { given: 4, remaining: 3 }));
        assert_eq!((slots.next_id().get(), slots.remaining()), (0, 3));
        assert_eq!(fixture.contents(), [Packet::INVALID; 4]);
    }

    fn an_empty_batch_rings_nothing() {
        let fixture = Fixture::new(1, 7);
        assert_eq!(submit(&open(&fixture), &[]), Ok(7));
        assert_eq!((fixture.doorbells(), fixture.write_index().get()), (vec![], 7));
    }

    fn a_panic_submits_what_was_written_and_fills_the_rest() {
        let fixture = Fixture::new(4, 0);
        let producer = open(&fixture);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let mut slots = producer.try_reserve(3).unwrap();
            // SAFETY: the consumer follows no address.
            unsafe { slots.push(&numbered(0)) }.unwrap();
            resume_unwind(Box::new(()));
        }));
        assert!(outcome.is_err());
        assert_eq!(fixture.doorbells(), [2]);
        assert_eq!(drain(&mut fixture.consumer()), [numbered(0), FILLER, FILLER]);
    }

    fn publishing_leaves_the_doorbell_for_later() {
        let fixture = Fixture::new(2, 0);
        let producer = open(&fixture);
        let published = producer.try_reserve(2).unwrap().publish();
        assert_eq!((fixture.contents(), fixture.doorbells()), (vec![FILLER; 2], vec![]));
        published.ring();
        assert_eq!(fixture.doorbells(), [1]);
    }
}

under! {
    [single, ordered] as open;

    fn one_thread_may_commit_its_later_reservation_first() {
        let fixture = Fixture::new(4, 0);
        let producer = open(&fixture);
        let earlier = producer.try_reserve(1).unwrap();
        let later = producer.try_reserve(2).unwrap();
        later.commit();
        assert_eq!((fixture.doorbells(), fixture.write_index().get()), (vec![], 0));
        earlier.commit();
        assert_eq!((fixture.doorbells(), fixture.write_index().get()), (vec![2], 3));
    }

    fn the_write_index_never_covers_an_open_reservation() {
        let fixture = Fixture::new(4, 0);
        let producer = open(&fixture);
        let earlier = producer.try_reserve(2).unwrap();
        let _later = producer.try_reserve(2).unwrap();
        earlier.commit();
        assert_eq!(fixture.calls().last_chunk(), Some(&[Call::WriteIndex(2), Call::Doorbell(1)]));
    }

    fn a_read_index_past_the_write_index_does_not_look_like_a_full_ring() {
        let fixture = Fixture::new(4, 0);
        let producer = open(&fixture);
        let _unrung = producer.try_reserve(1).unwrap().publish();
        drain(&mut fixture.consumer());
        assert!(fixture.read_index() > fixture.write_index());
        assert_eq!(submit(&producer, &packets(0..3)), Ok(1));
    }
}

/// Every start offset, number of slots in use and batch length.
fn offsets_and_lengths(size: u32) -> impl Iterator<Item = (u32, u32, u32)> {
    (0..size).flat_map(move |first| {
        (0..=size).flat_map(move |used| (1..=size).map(move |length| (first, used, length)))
    })
}

#[test]
fn standard_producers_share_a_ring_with_one_that_has_run_ahead() {
    let fixture = Fixture::new(4, 0);
    let ours = fixture.standard();
    let theirs = fixture.standard();
    assert_eq!(submit(&theirs, &packets(0..1)), Ok(0));
    assert_eq!(submit(&ours, &packets(1..2)), Ok(1));
    // A producer that adds first and waits later can be any distance ahead.
    fixture.write.store(PacketId::new(100));
    assert_eq!(submit(&ours, &packets(2..3)), Err(FULL));
}

#[test]
fn only_memory_that_is_known_to_be_coherent_goes_unfenced() {
    let fixture = Fixture::new(1, 0);
    // SAFETY: the fixture is ordinary memory, and outlives the views.
    let [unknown, coherent] = unsafe {
        let ring = SharedRing::attach(fixture.pointers(), NoDoorbell).unwrap();
        [ring, ring.with_memory(RingMemory::Coherent)]
    };
    assert!(unknown.needs_fence() && !coherent.needs_fence());
}

#[test]
fn a_forwarded_call_reaches_the_trait_and_not_an_inherent_method_of_its_name() {
    struct Inner<'a>(&'a Fixture);
    struct Outer<'a>(Inner<'a>);

    #[expect(dead_code, reason = "the macro must not call these")]
    impl Inner<'_> {
        fn read_index(&self) -> PacketId {
            PacketId::new(100)
        }

        fn announce(&self, _: PacketId) {}
    }

    forward_ring!(unsafe impl Ring for Inner<'_>, |inner| inner.0);
    forward_ring!(unsafe impl ProducerRing for Inner<'_>, |inner| inner.0);
    forward_ring!(unsafe impl Ring for Outer<'_>, |outer| outer.0);
    forward_ring!(unsafe impl ProducerRing for Outer<'_>, |outer| outer.0);

    let fixture = Fixture::new(4, 0);
    // SAFETY: there is no other producer.
    let producer = unsafe { Producer::single(Outer(Inner(&fixture))) };
    assert_eq!(submit(&producer, &packets(0..2)), Ok(0));
    assert_eq!(fixture.doorbells(), [1]);
}

#[test]
fn the_ordered_protocol_needs_a_mark_for_each_slot() {
    let fixture = Fixture::new(4, 0);
    // SAFETY: there is no other producer.
    let error = unsafe { Producer::ordered(&fixture, [Mark::new(), Mark::new()]) }.err().unwrap();
    assert_eq!(error.to_string(), "a ring of 4 slots needs as many marks, but got 2");
}

#[test]
fn a_static_ring_rings_for_packet_zero() {
    static RUNG: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    static RING: StaticRing<2> =
        StaticRing::new().with_doorbell(|last| RUNG.lock().unwrap().push(last.get()));
    submit(RING.producer(), &packets(0..1)).unwrap();
    assert_eq!(*RUNG.lock().unwrap(), [0]);
    assert!(RING.consumer().is_some());
    assert!(RING.consumer().is_none());
}

#[test]
fn a_raw_view_writes_body_and_header_apart() {
    let fixture = Fixture::new(1, 0);
    let raw = fixture.single().into_raw();
    let id = PacketId::new(0);
    // SAFETY: the slot is free, and nothing else submits.
    unsafe { raw.write_body(id, &numbered(5)) };
    assert_eq!(fixture.contents()[0].header().packet_type(), PacketType::Invalid);
    // SAFETY: as above, and there is no consumer.
    unsafe { raw.publish(id, &numbered(5)) };
    assert_eq!((fixture.contents(), fixture.doorbells()), (packets(5..6), vec![]));
}
