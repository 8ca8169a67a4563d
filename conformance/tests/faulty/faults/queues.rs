//! Faults of queue objects and doorbells.

use std::sync::atomic::Ordering::SeqCst;

use aql_core::{Packet, QueueType, SignalKind};
use aql_queue::Ring;

use super::{NEVER_COMPLETES, RUNS_EARLY};
use crate::fault::{Fault, fault};

const ZEROS: Packet = Packet::from_bytes([0; 64]);

pub(super) const FAULTS: &[Fault] = &[
    fault("QUEUE-01", "hands out a zero-filled ring", "the type of slot 0", |h| {
        h.queue.created =
            |q| (0..q.slots().size().get()).for_each(|id| q.overwrite(id.into(), ZEROS));
    }),
    fault("QUEUE-02", "silently halves large requests", "at least 8192 slots", |h| {
        h.driver.request = |request| request.size >>= u32::from(request.size > 4096);
    }),
    fault("QUEUE-03", "accepts a size that is no power of two", "96 slots is refused", |h| {
        h.driver.request =
            |request| request.size = request.size.checked_ilog2().map_or(0, |log| 1 << log);
    }),
    fault("QUEUE-04", "gives a queue below its stated minimum", "it gave 8", |h| {
        h.driver.info = |info| info.min_queue_size = 16;
    }),
    fault("QUEUE-05", "uses a recycled table index as the id", "id 0 came twice", |h| {
        h.queue.descriptor = |_, queue| queue.id.set(0);
    }),
    fault("QUEUE-06", "compares masked indices, so that full looks empty", NEVER_COMPLETES, |h| {
        h.processor.fetch = |p| {
            let is_empty = p.ring.write_index().get() % p.size() == p.next % p.size();
            if is_empty { None } else { p.fetch() }
        };
    }),
    fault("QUEUE-07", "reads a batch on past the end of the ring", "INVALID_PACKET_FORMAT", |h| {
        h.processor.misread = |p, packet| {
            let is_same_batch = p.next <= p.scratch;
            p.scratch = p.rung();
            if is_same_batch && p.has_wrapped() { ZEROS } else { packet }
        };
    }),
    fault("QUEUE-08", "has one thread, which blocks inside a barrier", NEVER_COMPLETES, |h| {
        h.processor.load_signal = |p, signal| {
            p.device
                .load_signal(signal)
                .inspect(|&value| p.agent_state.scratch.store(value, SeqCst))
        };
        h.processor.fetch = |p| {
            if p.agent_state.scratch.load(SeqCst) == 0 { p.fetch() } else { None }
        };
    }),
    fault("QUEUE-09", "ignores inactivation", RUNS_EARLY, |h| {
        h.queue.inactivate = |_| Ok(());
    }),
    fault("QUEUE-10", "gives two queues the same doorbell", "different doorbells", |h| {
        h.queue.descriptor = |_, queue| queue.doorbell_signal.set(64);
    }),
    fault("QUEUE-11", "advances the base address as a cursor", "the descriptor", |h| {
        h.queue.descriptor = |q, queue| queue.base_address += 64 * q.write();
    }),
    fault(
        "QUEUE-12",
        "writes 12 bytes for the three 16-bit workgroup limits",
        "attribute 7 takes 6 bytes",
        |h| {
            h.driver.raw_attribute =
                Some(|attribute, out| out[..if attribute == 7 { 12 } else { 1 }].fill(0));
        },
    ),
    fault("QUEUE-13", "gives a soft queue a doorbell of its own", "features, doorbell)", |h| {
        h.queue.descriptor = |_, queue| queue.doorbell_signal += 64;
    }),
    fault(
        "BELL-01",
        "wakes only when the doorbell changes from its initial 0",
        NEVER_COMPLETES,
        |h| {
            h.queue.ring = |q, last| {
                if q.scratch.swap(last, SeqCst) != last {
                    q.ring(last);
                }
            };
        },
    ),
    fault("BELL-02", "runs one packet for each ring, as gem5 does", NEVER_COMPLETES, |h| {
        h.queue.ring = |q, _| q.ring(q.scratch.fetch_add(1, SeqCst));
    }),
    fault("BELL-03", "takes the latest ring as its limit", NEVER_COMPLETES, |h| {
        h.processor.fetch = |p| {
            if p.next < p.latest_ring() { p.fetch() } else { None }
        };
    }),
    fault("BELL-04", "rewinds to the id that was rung", "after a stale ring with id 1", |h| {
        h.processor.fetch = |p| {
            let latest = p.latest_ring();
            if std::mem::replace(&mut p.scratch, latest) != latest && (1..p.next).contains(&latest)
            {
                return p.extra(p.held[latest as usize - 1]);
            }
            p.fetch().inspect(|&(_, packet)| p.held.push_back(packet))
        };
    }),
    fault("BELL-05", "sleeps through one ring in 200", NEVER_COMPLETES, |h| {
        h.queue.ring = |q, last| {
            if last % 200 != 199 {
                q.ring(last);
            }
        };
    }),
    fault("BELL-07", "expects the id plus 1 in its register", NEVER_COMPLETES, |h| {
        h.processor.fetch = |p| {
            if p.doorbell.is_direct.load(SeqCst) && p.next + 1 >= p.rung() {
                None
            } else {
                p.fetch()
            }
        };
    }),
    fault("BELL-08", "forwards a backward ring", "offset 80 after a backward ring", |h| {
        h.queue.amd_queue = |q, queue| {
            queue.max_legacy_doorbell_dispatch_id_plus_1.set(q.doorbell.latest.load(SeqCst));
        };
    }),
    fault("BELL-09", "loses a ring by taking a user signal for a register", NEVER_COMPLETES, |h| {
        h.queue.ring = |q, last| {
            if q.honest.doorbell_kind() != SignalKind::USER {
                q.ring(last);
            }
        };
    }),
    fault("QUEUE-15", "refuses a single-producer queue", "INVALID_ARGUMENT", |h| {
        h.driver.request = |request| {
            if request.queue_type == QueueType::SINGLE {
                request.queue_type = QueueType::new(99);
            }
        };
    }),
];
