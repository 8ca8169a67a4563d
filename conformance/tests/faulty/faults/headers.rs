//! Faults that show on one type of packet alone.

use aql_core::PacketType::{
    self, AgentDispatch, BarrierOr, Invalid, KernelDispatch, VendorSpecific,
};
use aql_core::{FenceScope, Header, Packet};
use aql_queue::ConsumerRing;

use super::RUNS_EARLY;
use crate::fault::{Fault, Hooks, fault};
use crate::processor::{NOTHING, UNDEFINED, is};

fn edit_header(packet: Packet, packet_type: PacketType, change: fn(Header) -> Header) -> Packet {
    if is(packet, packet_type) { packet.with_header(change(packet.header())) } else { packet }
}

pub(crate) fn ignores_the_barrier_bit_on_or(h: &mut Hooks) {
    h.processor.misread = |_, packet| edit_header(packet, BarrierOr, |it| it.with_barrier(false));
}

pub(super) const FAULTS: &[Fault] = &[
    fault(
        "HEAD-01",
        "ignores the barrier bit on a barrier-OR",
        "before it runs, with a barrier-OR",
        ignores_the_barrier_bit_on_or,
    ),
    fault("HEAD-02", "refuses an agent dispatch of agent scope", "with an agent dispatch", |h| {
        h.processor.misread = |_, packet| {
            let is_refused =
                is(packet, AgentDispatch) && packet.header().release() == FenceScope::Agent;
            if is_refused { UNDEFINED } else { packet }
        };
    }),
    fault("HEAD-03", "has no acquire on a barrier-OR", "with a barrier-OR", |h| {
        h.processor.misread =
            |_, packet| edit_header(packet, BarrierOr, |it| it.with_acquire(FenceScope::None));
    }),
    fault("HEAD-03", "has no release on a vendor packet", "with a barrier-value", |h| {
        h.processor.misread =
            |_, packet| edit_header(packet, VendorSpecific, |it| it.with_release(FenceScope::None));
    }),
    fault("HEAD-04", "skips a barrier-OR that has no signal", "behind a barrier-OR", |h| {
        h.processor.misread = |_, packet| {
            let is_skipped = is(packet, BarrierOr) && packet.completion_signal().is_null();
            if is_skipped { NOTHING } else { packet }
        };
    }),
    fault("HEAD-05", "frees no slot", "the slot of retired packet 0", |h| {
        // SAFETY: the ring is the mock's, which checks every address.
        h.processor.retire = |p, end| unsafe { p.ring.set_read_index(end) };
    }),
    fault("HEAD-06", "knows INVALID only with no other bit set", "INVALID_PACKET_FORMAT", |h| {
        h.processor.fetch = |p| {
            let header = p.slot(p.next).header();
            let is_odd = header.packet_type() == Invalid && header.barrier() && p.next > 0;
            if is_odd { p.extra(UNDEFINED) } else { p.fetch() }
        };
    }),
    fault("AMD-08", "ignores the barrier bit on a vendor packet", RUNS_EARLY, |h| {
        h.processor.misread =
            |_, packet| edit_header(packet, VendorSpecific, |it| it.with_barrier(false));
    }),
    fault(
        "HEAD-07",
        "retires an agent dispatch only with the next packet",
        "with an agent dispatch",
        |h| {
            h.processor.misread = |p, packet| {
                p.scratch = is(packet, AgentDispatch).into();
                packet
            };
            h.processor.retire = |p, end| {
                if p.scratch == 0 {
                    p.source.retire(end);
                }
            };
        },
    ),
    fault(
        "HEAD-08",
        "applies a barrier bit to the next packet too",
        "the second kernel starts",
        |h| {
            h.processor.misread = |p, packet| {
                let is_set = packet.header().barrier() && is(packet, KernelDispatch);
                let was_set = std::mem::replace(&mut p.scratch, is_set.into()) != 0;
                packet
                    .with_header(packet.header().with_barrier(packet.header().barrier() || was_set))
            };
        },
    ),
];
