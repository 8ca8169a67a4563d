//! The mock names each producer's mistake, with the packet.

use std::mem;
use std::ops::ControlFlow;

use aql_core::{BarrierAnd, Geometry, KernelDispatch, Packet, PacketId};
use aql_queue::{ProducerRing, RawView, RingMemory};
use hsa_backend::mock::{Mock, Obligation, Quirks};
use hsa_backend::{MemoryKind, Queue, QueueRing};

use crate::support::*;

const EMPTY: Packet = BarrierAnd::new().build();

/// A producer that follows no protocol, on a queue that was promised the ordered one.
struct Rogue<'a> {
    mock: &'a Mock,
    queue: &'a Queue,
    view: RawView<&'a QueueRing>,
}

// SAFETY, for each method: the mock is stepped on this thread, and checks every address.
impl Rogue<'_> {
    fn body(&self, id: u64, packet: Packet) {
        // SAFETY: as above.
        unsafe { self.view.write_body(PacketId::new(id), &packet) }
    }

    fn header(&self, id: u64, packet: Packet) {
        // SAFETY: as above.
        unsafe { self.view.publish(PacketId::new(id), &packet) }
    }

    fn put(&self, id: u64, packet: Packet) {
        self.body(id, packet);
        self.header(id, packet);
    }

    fn ring(&self, write_index: u64, doorbell: u64) {
        // SAFETY: as above.
        unsafe {
            self.view.ring().set_write_index(PacketId::new(write_index));
            self.view.ring().ring_doorbell(PacketId::new(doorbell));
        }
        settle(self.mock);
    }
}

fn mistakes(quirks: Quirks, misbehave: impl FnOnce(&Rogue<'_>)) -> Vec<(&'static str, u64)> {
    let (mock, agent) = stepped(quirks);
    let queue = agent.queue().size(4).build().unwrap();
    misbehave(&Rogue { mock: &mock, queue: &queue, view: RawView::new(queue.producer().ring()) });
    settle(&mock);
    let id = queue.descriptor().id.get();
    drop(queue);
    let all = mock.mistakes();
    assert!(all.iter().all(|mistake| mistake.queue == id));
    all.iter().map(|mistake| (mistake.obligation.rule(), mistake.packet.get())).collect()
}

#[test]
fn a_careful_producer_makes_none() {
    let seen = mistakes(Quirks::all(), |rogue| {
        for id in 0..10 {
            rogue.put(id, EMPTY);
            rogue.ring(id + 1, id);
        }
    });
    assert_eq!(seen, []);
}

#[test]
fn clearing_a_slot() {
    let seen = mistakes(Quirks::EAGER, |rogue| {
        rogue.put(0, Packet::from_bytes([0; 64]));
    });
    assert_eq!(seen, [("PROD-01", 0)]);
}

#[test]
fn writing_the_header_first() {
    let seen = mistakes(Quirks::EAGER, |rogue| {
        let open = rogue.queue.agent().signal(1).unwrap();
        rogue.body(0, gate(&open));
        rogue.header(0, EMPTY);
        settle(rogue.mock);
        rogue.body(0, EMPTY);
        open.store(0);
        rogue.ring(1, 0);
    });
    assert_eq!(seen, [("PROD-01", 0)]);
}

#[test]
fn writing_one_slot_too_many() {
    let seen = mistakes(Quirks::empty(), |rogue| {
        let open = rogue.queue.agent().signal(1).unwrap();
        (0..4).for_each(|id| rogue.put(id, gate(&open)));
        rogue.ring(4, 3);
        rogue.put(4, EMPTY);
        rogue.ring(5, 4);
        open.store(0);
        settle(rogue.mock);
    });
    assert_eq!(seen[..2], [("PROD-02", 4), ("PROD-02", 0)]);
}

#[test]
fn abandoning_a_reservation() {
    let seen = mistakes(Quirks::empty(), |rogue| {
        drop(rogue.queue.reserve(1, NOW));
        mem::forget(rogue.queue.reserve(1, NOW));
        drop(rogue.queue.reserve(1, NOW));
    });
    assert_eq!(seen, [("PROD-03", 1)]);
}

#[test]
fn ringing_the_first_id_or_the_write_index() {
    for (doorbell, packet) in [(0, 1), (3, 3)] {
        let seen = mistakes(Quirks::empty(), |rogue| {
            (0..3).for_each(|id| rogue.put(id, EMPTY));
            rogue.ring(3, doorbell);
        });
        assert_eq!(seen, [("PROD-04", packet)]);
    }
}

#[test]
fn leaving_junk_in_a_reserved_field() {
    let seen = mistakes(Quirks::empty(), |rogue| {
        let mut bytes = EMPTY.into_bytes();
        bytes[50] = 1;
        rogue.put(0, bytes.into());
        rogue.ring(1, 0);
    });
    assert_eq!(seen, [("PROD-05", 0)]);
}

#[test]
fn ringing_over_a_gap_and_then_backward() {
    let seen = mistakes(Quirks::empty(), |rogue| {
        rogue.put(1, EMPTY);
        rogue.ring(2, 1);
        rogue.put(0, EMPTY);
        rogue.ring(2, 0);
    });
    assert_eq!(seen, [("PROD-06", 0), ("PROD-06", 0)]);
}

#[test]
fn freeing_or_reusing_kernargs_on_the_read_index() {
    for is_freed in [true, false] {
        let seen = mistakes(Quirks::EARLY_RETIREMENT, |rogue| {
            let agent = rogue.queue.agent();
            let kernel = spinner(rogue.mock);
            let [flag, kernargs] = [MemoryKind::FineGrained, MemoryKind::Kernarg]
                .map(|kind| agent.allocate(kind, 8).unwrap());
            kernargs.write(0, &flag.address().get()).unwrap();
            rogue.put(
                0,
                KernelDispatch::new(kernel.object(), Geometry::SINGLE)
                    .with_kernarg_address(kernargs.address())
                    .build(),
            );
            rogue.ring(1, 0);
            assert_eq!(rogue.queue.read_index().get(), 1);
            kernargs.write(0, &0_u64).unwrap();
            let _kept = (!is_freed).then_some(kernargs);
            flag.write(0, &1_u32).unwrap();
            settle(rogue.mock);
        });
        assert_eq!(seen, [("PROD-07", 0)]);
    }
}

#[test]
fn waiting_for_space_in_a_failed_queue() {
    let seen = mistakes(Quirks::empty(), |rogue| {
        // SAFETY: the mock checks every address.
        unsafe { rogue.queue.submit_packets(&[Packet::from_bytes([0xFF; 64]); 4], NOW) }.unwrap();
        settle(rogue.mock);
        let mut tries = 0..200_000;
        let wait = || tries.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
        assert!(rogue.queue.producer().reserve(1, wait).is_err());
    });
    assert_eq!(seen.last(), Some(&(Obligation::HeedFailure.rule(), 0)));
}

#[test]
fn a_write_combined_ring_needs_its_fences() {
    let mock = Mock::builder().stepped().ring_memory(RingMemory::WriteCombined).build().unwrap();
    let queue = mock.agent().queue().size(4).build().unwrap();
    let done = mock.agent().signal(2).unwrap();
    // SAFETY: the signal outlives the queue.
    unsafe { queue.submit_packets(&[marker(&done)], NOW) }.unwrap();
    settle(&mock);
    assert_eq!(done.load(), 1);

    let ring = queue.producer().ring();
    let slots = std::ptr::from_ref(aql_queue::Ring::slots(ring).get(PacketId::new(0)));
    let (write, read) = Default::default();
    let pointers =
        aql_queue::RingPointers { slots, size: 4, write_index: &write, read_index: &read };
    // SAFETY: the mock is stepped on this thread, and the queue outlives the view. The view's fence
    // is not the mock's, so the mock sees none.
    unsafe {
        let unfenced =
            RawView::new(aql_queue::SharedRing::attach(pointers, aql_queue::NoDoorbell).unwrap());
        unfenced.write_body(PacketId::new(1), &marker(&done));
        unfenced.publish(PacketId::new(1), &marker(&done));
        ring.set_write_index(PacketId::new(2));
        ring.ring_doorbell(PacketId::new(1));
    }
    settle(&mock);
    assert_eq!((queue.read_index().get(), done.load()), (2, 1), "the header ran with the old body");
    assert_eq!(mock.mistakes()[0].obligation, Obligation::HeaderLast);
}
