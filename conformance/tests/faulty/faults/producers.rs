//! Faults of producers, made by corrupting what the library's own tell the queue.

use aql_core::{Packet, PacketType};
use aql_queue::RingMemory;

use crate::fault::{Fault, fault};
use crate::processor::is;

pub(super) const FAULTS: &[Fault] = &[
    fault("PROD-01", "gets a header before its body", "PROD-01", |h| {
        h.queue.fence = |_| ();
    }),
    fault("PROD-02", "has a producer whose check for space is off by one", "PROD-02", |h| {
        h.queue.read_index = |q| q.write().min(q.read() + 1);
    }),
    fault(
        "PROD-03",
        "has a producer that abandons the end of a reservation",
        "packet 2: it is unpublished",
        |h| {
            h.queue.ring = |q, last| {
                if q.slot(last).completion_signal().is_null() {
                    q.overwrite(last, Packet::INVALID);
                }
                q.ring(last);
            };
        },
    ),
    fault("PROD-04", "is rung with the write index", "PROD-04", |h| {
        h.queue.ring = |q, last| q.ring(last + 1);
    }),
    fault("PROD-05", "gets the previous lap's bytes in a reserved field", "PROD-05", |h| {
        h.queue.ring = |q, last| {
            let mut bytes = q.slot(last).into_bytes();
            bytes[48] = 0xA5;
            q.overwrite(last, bytes.into());
            q.ring(last);
        };
    }),
    fault(
        "PROD-06",
        "has producers that ring as soon as their own slot is ready",
        "PROD-06",
        |h| {
            // The fence is the one call that follows every publication.
            h.queue.memory = |_| RingMemory::WriteCombined;
            h.queue.fence = |q| {
                let second = q.write() + 1;
                if !is(q.slot(second), PacketType::Invalid) {
                    q.set_write(second + 1);
                    q.ring(second);
                }
            };
        },
    ),
    fault("PROD-07", "has a producer that takes a launched batch for finished", "PROD-07", |h| {
        h.signal.loaded = |_| 0;
    }),
    fault(
        "PROD-08",
        "has a producer that never hears of a failure",
        "ends with the queue's error",
        |h| {
            h.driver.report = |_, _, _| ();
        },
    ),
];
