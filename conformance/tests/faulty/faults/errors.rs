//! Faults of error handling.

use std::task::Poll;

use aql_core::PacketType::{KernelDispatch, VendorSpecific};
use aql_core::{Packet, PacketId, PacketType, Status};
use hsa_backend::QueueError;

use super::RUNS_EARLY;
use super::dispatches::GROUP_SIZE;
use crate::fault::{Fault, Hooks, fault};
use crate::processor::{NOTHING, completion_only, edit, is};

const UNREPORTED: &str = "the error callback runs|the packet stops its queue";

fn is_undefined(packet: Packet) -> bool {
    matches!(packet.header().packet_type(), PacketType::Unknown { .. })
}

fn fails_every_queue(h: &mut Hooks) {
    h.driver.report = |agent_state, _, error| {
        agent_state.sinks.lock().unwrap().iter().for_each(|sink| sink.report(error.clone()));
    };
}

pub(super) const FAULTS: &[Fault] = &[
    fault("ERR-01", "skips a packet of an undefined type", UNREPORTED, |h| {
        h.processor.misread = |_, packet| {
            if is_undefined(packet) { NOTHING } else { packet }
        };
    }),
    fault("ERR-02", "treats 0 dimensions as 1", UNREPORTED, |h| {
        h.processor.misread = |_, packet| edit(packet, KernelDispatch, |d| d[0] |= 1 << 16);
    }),
    fault("ERR-03", "clamps the group memory", UNREPORTED, |h| {
        h.processor.misread = |_, packet| {
            edit(packet, KernelDispatch, |d| {
                d[GROUP_SIZE] = d[GROUP_SIZE].min(1 << 16);
            })
        };
    }),
    fault("ERR-04", "completes a null kernel as a no-op", UNREPORTED, |h| {
        h.processor.misread = |_, packet| {
            if is(packet, KernelDispatch) && packet.dwords()[8..10] == [0, 0] {
                completion_only(packet)
            } else {
                packet
            }
        };
    }),
    fault("ERR-05", "launches an oversized workgroup", UNREPORTED, |h| {
        h.processor.limits = |limits| {
            limits.workgroup_max_dim = [u16::MAX; 3];
            limits.workgroup_max_size = u32::MAX;
        };
    }),
    fault("ERR-06", "reports an error and carries on, as phsa does", RUNS_EARLY, |h| {
        h.processor.misread = |p, packet| {
            if !is_undefined(packet) {
                return packet;
            }
            let first_queue = p.agent_state.sinks.lock().unwrap()[0].clone();
            first_queue.report(QueueError::new(Status::INVALID_PACKET_FORMAT));
            NOTHING
        };
    }),
    fault(
        "ERR-07",
        "has one error state for all queues",
        "INVALID_PACKET_FORMAT",
        fails_every_queue,
    ),
    fault(
        "ERR-13",
        "has one error state for all queues",
        "INVALID_PACKET_FORMAT",
        fails_every_queue,
    ),
    fault("ERR-08", "completes unknown vendor packets, as gem5 does", UNREPORTED, |h| {
        h.processor.misread = |_, packet| {
            if is(packet, VendorSpecific) { completion_only(packet) } else { packet }
        };
    }),
    fault("ERR-09", "completes a kernel that has trapped", UNREPORTED, |h| {
        h.processor.poll = |p, job| p.device.poll(job).or(Ok(Poll::Ready(())));
    }),
    fault("ERR-10", "gives the slot number as the id", "the id that the error names", |h| {
        h.driver.report = |_, sink, mut error| {
            error.packet = error.packet.map(|(id, packet)| (PacketId::new(id.get() % 16), packet));
            sink.report(error);
        };
    }),
    fault("ERR-11", "reports a trap and carries on", "behind a kernel that has trapped", |h| {
        h.processor.poll = |p, job| {
            p.device.poll(job).or_else(|status| {
                let first_queue = p.agent_state.sinks.lock().unwrap()[0].clone();
                first_queue.report(QueueError::new(status));
                Ok(Poll::Ready(()))
            })
        };
    }),
    fault("ERR-12", "gives failed work no release", "copied before the trap", |h| {
        h.processor.poll = |p, job| p.device.poll(job).inspect_err(|_| p.scratch = 1);
        h.processor.release = |p, scope| {
            if p.scratch == 0 {
                p.device.release(scope);
            }
        };
    }),
];
