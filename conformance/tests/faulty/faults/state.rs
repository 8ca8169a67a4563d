//! State that outlives its object, and steps that are taken in the wrong order.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use aql_core::PacketType::KernelDispatch;
use aql_core::{PacketId, SignalHandle};
use aql_queue::ConsumerRing;

use super::barriers::looks_only_when_rung;
use super::dispatches::KERNARGS;
use super::headers::ignores_the_barrier_bit_on_or;
use super::ordering::counts_jobs_for_the_whole_agent;
use crate::fault::{Fault, fault};
use crate::processor::{UNDEFINED, completion_only, is};

pub(super) const FAULTS: &[Fault] = &[
    fault("REUSE-01", "keeps the last queue's doorbell value", "whose first ring is id 0", |h| {
        h.processor.fetch = |p| {
            let latest = p.latest_ring().cast_signed();
            let is_new = latest != 0 && p.agent_state.scratch.swap(latest, SeqCst) != latest;
            p.scratch |= u64::from(is_new);
            if p.scratch == 0 { None } else { p.fetch() }
        };
    }),
    fault("REUSE-03", "remembers the last dependency that was met", "is 1 again", |h| {
        h.processor.load_signal = |p, signal| {
            if p.scratch == signal.get() || p.device.load_signal(signal)? == 0 {
                p.scratch = signal.get();
            }
            Ok((p.scratch != signal.get()).into())
        };
    }),
    fault(
        "REUSE-04",
        "takes the same kernarg address for the same work",
        "rewritten kernargs",
        |h| {
            h.processor.misread = |p, packet| {
                let address = packet.dwords()[KERNARGS.start].into();
                let is_same = is(packet, KernelDispatch)
                    && std::mem::replace(&mut p.scratch, address) == address;
                if is_same { completion_only(packet) } else { packet }
            };
        },
    ),
    fault("REUSE-05", "keeps a queue's error for the next", "follows 1 failed", |h| {
        h.driver.report = |agent_state, sink, error| {
            agent_state.scratch.store(1, SeqCst);
            sink.report(error);
        };
        h.processor.misread =
            |p, packet| if p.agent_state.scratch.load(SeqCst) == 0 { packet } else { UNDEFINED };
    }),
    fault(
        "REUSE-06",
        "goes on counting an abandoned kernel",
        "a queue that follows an abandoned one",
        counts_jobs_for_the_whole_agent,
    ),
    fault("RACE-01", "stores the read index before it frees the slot", "has just passed", |h| {
        h.processor.retire = |p, end| {
            if end.get() != std::mem::replace(&mut p.scratch, end.get()) {
                // SAFETY: the ring is the mock's, which checks every address.
                unsafe { p.ring.set_read_index(end) };
                thread::sleep(Duration::from_millis(20));
                p.source.retire(end);
            }
        };
    }),
    fault("RACE-02", "reads the body before the header", "completed again|just rung", |h| {
        h.processor.fetch = |p| {
            let early = p.slot(p.next);
            let Some((id, packet)) = p.fetch() else {
                p.held.extend(p.held.is_empty().then_some(early));
                return None;
            };
            Some((id, p.held.pop_front().map_or(packet, |it| it.with_header(packet.header()))))
        };
    }),
    fault(
        "RACE-03",
        "looks at a dependency only when its own doorbell rings",
        "whose gate has opened",
        looks_only_when_rung,
    ),
    fault(
        "RANDOM-01",
        "ignores the barrier bit on a barrier-OR",
        "stays pending",
        ignores_the_barrier_bit_on_or,
    ),
    fault(
        "INDEX-10",
        "looks for the completion signal in the retired slot",
        "with a kernel that waits",
        |h| {
            h.processor.complete =
                |p, id, _| p.device.complete(id, p.slot(id.get()).completion_signal());
        },
    ),
    fault(
        "RACE-04",
        "reads a body after it has retired the slot",
        "took each other's slots|the packet completes",
        |h| {
            h.processor.retire = |_, _| ();
            h.processor.fetch = |p| {
                let (id, packet) = p.fetch()?;
                p.source.retire(id.wrapping_add(1));
                thread::sleep(Duration::from_millis(2));
                Some((id, p.slot(id.get()).with_header(packet.header())))
            };
        },
    ),
    fault(
        "RACE-05",
        "completes a dispatch before it runs",
        "the moment that its packet completes",
        |h| {
            h.processor.misread = |p, packet| {
                if !is(packet, KernelDispatch) {
                    return packet;
                }
                p.device.complete(PacketId::new(p.next - 1), packet.completion_signal()).unwrap();
                thread::sleep(Duration::from_millis(20));
                packet.with_completion_signal(SignalHandle::NULL)
            };
        },
    ),
    fault(
        "RACE-06",
        "loads a signal's low half, and later its high half",
        "goes from 0x100000000 to 0xffffffff",
        |h| {
            h.processor.load_signal = |p, signal| {
                let value = p.device.load_signal(signal)?.cast_unsigned();
                let earlier = std::mem::replace(&mut p.scratch, value);
                let low = if earlier == 0 { value } else { earlier } & 0xFFFF_FFFF;
                Ok((value & !0xFFFF_FFFF | low).cast_signed())
            };
        },
    ),
];
