//! Faults of barrier packets. Dwords 2 to 11 hold the five dependencies.

use aql_core::PacketType::{BarrierAnd, BarrierOr};
use aql_core::{Packet, PacketId, SignalHandle};

use super::{NEVER_COMPLETES, RUNS_EARLY};
use crate::fault::{Fault, Hooks, fault};
use crate::processor::{Parts, UNDEFINED, completion_only, edit, is};

fn first_null(packet: Packet) -> Option<usize> {
    packet.dwords()[2..12].chunks(2).position(|handle| handle == [0, 0])
}

fn is_waiting(parts: &mut Parts, packet: Packet) -> bool {
    let [_, _, low, high, ..] = packet.dwords().map(u64::from);
    let first = SignalHandle::new(high << 32 | low);
    !first.is_null() && parts.device.load_signal(first) != Ok(0)
}

pub(super) fn looks_only_when_rung(h: &mut Hooks) {
    h.processor.load_signal = |p, signal| {
        let latest = p.latest_ring();
        if std::mem::replace(&mut p.scratch, latest) == latest {
            Ok(1)
        } else {
            p.device.load_signal(signal)
        }
    };
}

pub(super) const FAULTS: &[Fault] = &[
    fault("BAR-01", "checks only four dependencies", "while dependency 4 is 1", |h| {
        h.processor.misread = |_, packet| edit(packet, BarrierAnd, |dwords| dwords[10..12].fill(0));
    }),
    fault("BAR-02", "stops at the first null dependency", "while dependency 1 is 1", |h| {
        h.processor.misread = |_, packet| {
            edit(packet, BarrierAnd, |dwords| {
                dwords[2 + 2 * first_null(packet).unwrap_or(5)..12].fill(0);
            })
        };
    }),
    fault("BAR-03", "runs OR as AND", NEVER_COMPLETES, |h| {
        h.processor.misread =
            |_, packet| packet.with_header(packet.header().with_packet_type(BarrierAnd));
    }),
    fault("BAR-03", "rejects OR, as gem5 does", "INVALID_PACKET_FORMAT", |h| {
        h.processor.misread = |_, packet| {
            if is(packet, BarrierOr) { UNDEFINED } else { packet }
        };
    }),
    fault("BAR-04", "takes a null dependency of OR as met", RUNS_EARLY, |h| {
        h.processor.misread = |_, packet| {
            if is(packet, BarrierOr) && first_null(packet).is_some() {
                completion_only(packet)
            } else {
                packet
            }
        };
    }),
    fault("BAR-05", "parks a waiting barrier and carries on", "behind a waiting barrier", |h| {
        h.processor.fetch = |p| {
            if let Some(&parked) = p.held.front()
                && !is_waiting(p, parked)
            {
                return p.held.pop_front().and_then(|parked| p.extra(parked));
            }
            loop {
                let (id, packet) = p.fetch()?;
                if !is_waiting(p, packet) {
                    return Some((id, packet));
                }
                p.held.push_back(packet);
            }
        };
    }),
    fault("BAR-06", "tests only the low 32 bits", "its dependency is 4294967296", |h| {
        h.processor.load_signal = |p, signal| Ok(p.device.load_signal(signal)? & 0xFFFF_FFFF);
    }),
    fault("BAR-06", "takes a negative value as met", "its dependency is -1", |h| {
        h.processor.load_signal = |p, signal| Ok(p.device.load_signal(signal)?.max(0));
    }),
    fault(
        "BAR-07",
        "decrements a dependency like a semaphore",
        "(met dependency, unmet dependency)",
        |h| {
            h.processor.load_signal = |p, signal| {
                let value = p.device.load_signal(signal)?;
                if value == 0 {
                    p.device.complete(PacketId::new(0), signal)?;
                }
                Ok(value)
            };
        },
    ),
    fault("BAR-08", "carries a met dependency over to the next barrier", "while gate 1 of", |h| {
        h.processor.load_signal = |p, signal| {
            p.scratch |= u64::from(p.device.load_signal(signal)? == 0);
            Ok((p.scratch == 0).into())
        };
    }),
    fault(
        "BAR-09",
        "looks at a dependency only when its own doorbell rings",
        NEVER_COMPLETES,
        looks_only_when_rung,
    ),
    fault("SYS-02", "is not woken by another GPU", NEVER_COMPLETES, looks_only_when_rung),
    fault("BAR-10", "looks at a dependency before the barrier bit", "was 0 only earlier", |h| {
        h.processor.misread = |p, packet| {
            let is_met = !is_waiting(p, packet);
            edit(packet, BarrierAnd, |dwords| {
                if is_met {
                    dwords[2..4].fill(0);
                }
            })
        };
    }),
    fault(
        "BAR-11",
        "does not complete a signal that it has waited for",
        "its own dependency",
        |h| {
            h.processor.misread = |_, packet| {
                edit(packet, BarrierAnd, |dwords| {
                    if dwords[2..4] == dwords[14..] {
                        dwords[14..].fill(0);
                    }
                })
            };
        },
    ),
];
