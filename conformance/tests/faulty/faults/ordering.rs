//! Faults of launch order and of fences.

use std::sync::atomic::Ordering::SeqCst;

use aql_core::{FenceScope, Packet, PacketType};
use aql_queue::LaunchOutcome;

use super::{NEVER_COMPLETES, RUNS_EARLY};
use crate::fault::{Fault, Hooks, fault};
use crate::processor::{NOTHING, UNDEFINED, edit, is};

const STALE_COPY: &str = "of the copy is";

pub(super) fn counts_jobs_for_the_whole_agent(h: &mut Hooks) {
    h.processor.launch = |p, id, packet| {
        let launch = p.device.launch(id, packet)?;
        p.agent_state.scratch.fetch_add(matches!(launch, LaunchOutcome::Running(_)).into(), SeqCst);
        Ok(launch)
    };
    h.processor.poll = |p, job| {
        p.device.poll(job).inspect(|state| {
            _ = p.agent_state.scratch.fetch_sub(state.is_ready().into(), SeqCst);
        })
    };
    h.processor.fetch = |p| {
        p.prefetch();
        let is_busy = p.agent_state.scratch.load(SeqCst) > 0;
        p.held
            .pop_front_if(|next| !(is_busy && next.header().barrier()))
            .and_then(|packet| p.in_turn(packet))
    };
}

fn keeps_a_stale_read_cache(h: &mut Hooks) {
    h.processor.acquire = |p, _| p.device.acquire(FenceScope::Agent);
}

fn ignores_agent_scope(h: &mut Hooks) {
    h.processor.release = |p, scope| {
        if scope == FenceScope::System {
            p.device.release(scope);
        }
    };
    h.processor.acquire = |p, scope| {
        if scope == FenceScope::System {
            p.device.acquire(scope);
        }
    };
}

fn drops_the_packet_at_the_wrap(h: &mut Hooks) {
    h.processor.misread = |p, packet| if p.has_wrapped() { NOTHING } else { packet };
}

pub(super) const FAULTS: &[Fault] = &[
    fault("ORDER-01", "skips over an INVALID slot, as phsa does", RUNS_EARLY, |h| {
        h.processor.fetch = |p| {
            p.fetch().or_else(|| {
                let beyond = p.slot(p.next + 1);
                let is_due =
                    p.scratch == 0 && p.next + 1 < p.rung() && !is(beyond, PacketType::Invalid);
                p.scratch += u64::from(is_due);
                if is_due { p.extra(beyond) } else { None }
            })
        };
    }),
    fault("ORDER-01", "fails on an INVALID slot, as gem5 does", "INVALID_PACKET_FORMAT", |h| {
        h.processor.fetch = |p| {
            let is_due = p.next < p.rung();
            p.fetch().or_else(|| if is_due { p.extra(UNDEFINED) } else { None })
        };
    }),
    fault("ORDER-02", "runs each batch in reverse", "overtook|every packet completes", |h| {
        h.processor.fetch = |p| {
            p.prefetch();
            p.held.pop_back().and_then(|packet| p.in_turn(packet))
        };
    }),
    fault("ORDER-03", "ignores the barrier bit", RUNS_EARLY, |h| {
        h.processor.misread = |_, packet| packet.with_header(packet.header().with_barrier(false));
    }),
    fault("ORDER-04", "claims to overlap kernels, and does not", "the second kernel starts", |h| {
        h.processor.misread = |_, packet| packet.with_header(packet.header().with_barrier(true));
    }),
    fault(
        "ORDER-05",
        "drops the packet at the wrap",
        "overtook|signal falls to",
        drops_the_packet_at_the_wrap,
    ),
    fault(
        "SYS-04",
        "drops the packet at the wrap",
        "did not run once|signal falls to",
        drops_the_packet_at_the_wrap,
    ),
    fault(
        "ORDER-06",
        "keeps the body that it read while the slot was INVALID",
        NEVER_COMPLETES,
        |h| {
            h.processor.fetch = |p| {
                let is_due = p.next < p.rung();
                let early = p.slot(p.next);
                let Some((id, packet)) = p.fetch() else {
                    p.held.extend((is_due && p.held.is_empty()).then_some(early));
                    return None;
                };
                Some((
                    id,
                    p.held.pop_front().map_or(packet, |stale| stale.with_header(packet.header())),
                ))
            };
        },
    ),
    fault(
        "ORDER-07",
        "counts the work in flight for the whole agent",
        NEVER_COMPLETES,
        counts_jobs_for_the_whole_agent,
    ),
    fault("FENCE-01", "keeps a stale read cache", STALE_COPY, keeps_a_stale_read_cache),
    fault(
        "SYS-03",
        "keeps a stale read cache",
        "to the other GPU and back",
        keeps_a_stale_read_cache,
    ),
    fault("SYS-01", "has no acquire on a barrier", "a copy and a kernel pass on", |h| {
        h.processor.misread = |_, packet| {
            let header = packet.header().with_acquire(FenceScope::None);
            if is(packet, PacketType::BarrierAnd) { packet.with_header(header) } else { packet }
        };
    }),
    fault("FENCE-02", "signals first, and flushes when the next packet comes", STALE_COPY, |h| {
        h.processor.release = |_, _| ();
        h.processor.acquire = |p, scope| {
            p.device.release(FenceScope::System);
            p.device.acquire(scope);
        };
    }),
    fault("FENCE-03", "treats agent scope as none", "of the last copy is", ignores_agent_scope),
    fault("FENCE-07", "treats agent scope as none", "a chain of additions", ignores_agent_scope),
    fault("FENCE-08", "treats agent scope as none", "the other queue's copy", ignores_agent_scope),
    fault("FENCE-04", "takes new kernargs only on an acquire", "what the kernel was given", |h| {
        h.processor.misread = |p, packet| {
            edit(packet, PacketType::KernelDispatch, |dwords| {
                let kernarg_address = &mut dwords[10..12];
                if packet.header().acquire() == FenceScope::None {
                    kernarg_address.copy_from_slice(&[p.scratch as u32, (p.scratch >> 32) as u32]);
                } else {
                    p.scratch = u64::from(kernarg_address[0]) | u64::from(kernarg_address[1]) << 32;
                }
            })
        };
    }),
    fault("FENCE-05", "acquires when a barrier launches", STALE_COPY, |h| {
        h.processor.misread = |p, packet: Packet| {
            p.device.acquire(packet.header().acquire());
            packet.with_header(packet.header().with_acquire(FenceScope::None))
        };
    }),
    fault(
        "FENCE-06",
        "knows only headers whose two scopes are equal",
        "INVALID_PACKET_FORMAT",
        |h| {
            h.processor.misread = |_, packet| {
                if packet.header().acquire() == packet.header().release() {
                    packet
                } else {
                    UNDEFINED
                }
            };
        },
    ),
    fault(
        "QUEUE-14",
        "counts the work in flight for the whole agent",
        "with another queue",
        counts_jobs_for_the_whole_agent,
    ),
];
