//! A consumer that reads ahead gives the same packets, and retires no more, than a plain one.
#![cfg(not(loom))]

use std::iter::from_fn;

use aql_core::{BarrierAnd, Packet, PacketId, SignalHandle};
use aql_queue::{PacketSource, Ring, StaticRing, WordByWord};

fn numbered(id: u64) -> (PacketId, Packet) {
    let packet = BarrierAnd::new().with_completion_signal(SignalHandle::new(id));
    (PacketId::new(id), packet.build())
}

fn submit(ring: &StaticRing<8>, ids: std::ops::Range<u64>) {
    let packets: Vec<_> = ids.map(|id| numbered(id).1).collect();
    // SAFETY: nothing follows the packets' addresses.
    unsafe { ring.producer().try_submit(&packets) }.unwrap();
}

fn laps<const N: usize>() {
    let mut next = u64::from(u32::MAX) - 20;
    let ring = StaticRing::<8>::ordered(PacketId::new(next));
    let mut source = ring.consumer().unwrap().read_ahead::<_, N>(WordByWord);
    for batch in [8, 3, 8, 5, 1, 7, 8, 2] {
        let ids = next..next + batch;
        submit(&ring, ids.clone());
        assert!(from_fn(|| source.fetch()).take(9).eq(ids.map(numbered)));
        next += batch;
        source.retire(PacketId::new(next));
    }
}

#[test]
fn each_packet_comes_once_across_the_end_of_the_ring_and_when_it_is_full() {
    laps::<1>();
    laps::<3>();
    laps::<16>();
}

#[test]
fn a_packet_that_is_only_buffered_is_not_retired() {
    let ring = StaticRing::<8>::new();
    let mut source = ring.consumer().unwrap().read_ahead::<_, 4>(WordByWord);
    submit(&ring, 0..4);
    assert_eq!(source.fetch(), Some(numbered(0)));
    source.retire(PacketId::new(4));
    assert_eq!(source.ring().read_index(), PacketId::new(1));
    assert_eq!(source.fetch(), Some(numbered(1)));
}
