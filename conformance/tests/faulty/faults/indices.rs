//! Faults of the two indices.

use std::thread;
use std::time::Duration;

use aql_core::PacketId;
use aql_queue::{ConsumerRing, ProducerRing, Ring};

use crate::fault::{Fault, fault};
use crate::processor::UNDEFINED;

/// Long enough for another thread to get between two steps.
const GAP: Duration = Duration::from_micros(500);

pub(super) const FAULTS: &[Fault] = &[
    fault("INDEX-01", "adds by a load and a store", "the start of the next reservation", |h| {
        h.queue.add_write_index = |q, count| {
            let old = q.write();
            thread::sleep(GAP);
            q.set_write(old + count);
            old
        };
    }),
    fault("INDEX-02", "returns the expected value when a swap fails", "swapping 2 for 4", |h| {
        h.queue.swap_write_index =
            |q, current, new| q.swap_write(current, new).map_err(|_| current);
    }),
    fault("INDEX-03", "stores an index in two halves", "equal halves", |h| {
        h.queue.set_write_index = |q, end| {
            q.set_write(q.write() >> 32 << 32 | end & 0xFFFF_FFFF);
            thread::sleep(GAP);
            q.set_write(end);
        };
    }),
    fault(
        "INDEX-04",
        "copies the write index into the read index",
        "stops at unpublished packet 1",
        |h| {
            h.queue.read_index = |q| q.write();
        },
    ),
    fault(
        "INDEX-05",
        "never invalidates a slot, as gem5 does not",
        "the slot of retired packet 0",
        |h| {
            // SAFETY: the ring is the mock's, which checks every address.
            h.processor.retire = |p, end| unsafe { p.ring.set_read_index(end) };
        },
    ),
    fault(
        "INDEX-06",
        "moves the read index only when the next packet comes",
        "the idle queue reaches 1",
        |h| {
            h.processor.retire =
                |p, end| p.source.retire(PacketId::new(end.get().saturating_sub(1)));
        },
    ),
    fault(
        "INDEX-07",
        "resets the write index when it is idle",
        "the write index of the idle queue",
        |h| {
            h.processor.retire = |p, end| {
                p.source.retire(end);
                if end == p.ring.write_index() {
                    // SAFETY: the ring is the mock's, which checks every address.
                    unsafe { p.ring.set_write_index(PacketId::new(0)) }
                }
            };
        },
    ),
    fault(
        "INDEX-08",
        "takes a write index more than a ring ahead for corruption",
        "INVALID_PACKET_FORMAT",
        |h| {
            h.processor.misread = |p, packet| {
                if p.ring.write_index().get() > p.next + p.size() { UNDEFINED } else { packet }
            };
        },
    ),
    fault("INDEX-09", "keeps a 32-bit cursor", "makes room", |h| {
        h.processor.fetch =
            |p| p.fetch().map(|(id, packet)| (PacketId::new(id.get() & 0xFFFF_FFFF), packet));
    }),
];
