//! Fields that are cut short, and limits that are not kept.

use std::sync::atomic::Ordering::SeqCst;

use aql_core::PacketId;
use aql_core::PacketType::{AgentDispatch, KernelDispatch, VendorSpecific};
use aql_queue::LaunchOutcome;

use super::RUNS_EARLY;
use super::dispatches::{GRID_X, GROUP_SIZE, KERNARGS, PRIVATE_SIZE, WORKGROUP_X_AND_Y};
use crate::fault::{Fault, fault};
use crate::processor::{NOTHING, edit};

pub(super) const FAULTS: &[Fault] = &[
    fault("FIELD-01", "has 16 bits of grid x", "a grid of [262143, 1, 1]", |h| {
        h.processor.misread = |_, packet| edit(packet, KernelDispatch, |d| d[GRID_X] &= 0xFFFF);
    }),
    fault("FIELD-02", "splits workgroups at 256", "in workgroups of [257, 1, 1]", |h| {
        h.processor.misread = |_, packet| {
            edit(packet, KernelDispatch, |d| {
                let sizes = &mut d[WORKGROUP_X_AND_Y];
                *sizes = *sizes & !0xFFFF | (*sizes & 0xFFFF).min(256);
            })
        };
    }),
    fault("FIELD-03", "compares 32 bits of a barrier-value", "== 0x100000000", |h| {
        // These are the high halves of the operand and the mask.
        h.processor.misread = |_, packet| edit(packet, VendorSpecific, |d| (d[5], d[7]) = (0, 0));
    }),
    fault("FIELD-04", "loads 48 bits of a dependency", "is 0x1000000000000", |h| {
        h.processor.load_signal = |p, signal| Ok(p.device.load_signal(signal)? & ((1 << 48) - 1));
    }),
    fault("FIELD-05", "has a decrement that stops at 0", "a signal of 0 to -1", |h| {
        h.processor.complete = |p, id, signal| match p.device.load_signal(signal)? {
            0 => Ok(()),
            _ => p.device.complete(id, signal),
        };
    }),
    fault("FIELD-06", "takes kernargs for aligned to 64", "kernargs 16 bytes into", |h| {
        h.processor.misread =
            |_, packet| edit(packet, KernelDispatch, |d| d[KERNARGS.start] &= !63);
    }),
    fault("FIELD-07", "has 48 bits of a dispatch id", "ids from 2^48 - 2", |h| {
        h.processor.launch =
            |p, id, packet| p.device.launch(PacketId::new(id.get() & ((1 << 48) - 1)), packet);
    }),
    fault("AGENT-05", "has 8 bits of a function code", "function 0x100", |h| {
        h.processor.misread = |_, packet| edit(packet, AgentDispatch, |d| d[0] &= 0xFF_FFFF);
    }),
    fault("DISP-10", "runs one workgroup only", "of the sum is", |h| {
        h.processor.misread = |_, packet| edit(packet, KernelDispatch, |d| d[GRID_X] = 64);
    }),
    fault("LIMIT-01", "has 16 bits of the group size", "a group size of 65536", |h| {
        h.processor.misread = |_, packet| edit(packet, KernelDispatch, |d| d[GROUP_SIZE] &= 0xFFFF);
    }),
    fault(
        "LIMIT-02",
        "refuses the very limit of private memory",
        "a private size of 131056",
        |h| {
            h.processor.limits = |limits| limits.private_segment_max_size -= 1;
        },
    ),
    fault("LIMIT-03", "takes the group size for signed", "a group size of 2147483648", |h| {
        h.processor.misread =
            |_, packet| edit(packet, KernelDispatch, |d| d[GROUP_SIZE] &= i32::MAX as u32);
    }),
    fault(
        "LIMIT-04",
        "accepts excess private memory",
        "stops its queue, with a private size",
        |h| {
            h.processor.misread = |_, packet| {
                edit(packet, KernelDispatch, |d| d[PRIVATE_SIZE] = d[PRIVATE_SIZE].min(1 << 12))
            };
        },
    ),
    fault("LIMIT-05", "checks a workgroup's axes but not its volume", "of [513, 2, 1]", |h| {
        h.processor.limits = |limits| limits.workgroup_max_size = u32::MAX;
    }),
    fault("LIMIT-06", "loses the packets beyond slot 255", "a ring of 512 slots", |h| {
        h.processor.misread =
            |p, packet| if (p.next - 1) % p.size() > 255 { NOTHING } else { packet };
    }),
    fault("LIMIT-07", "accepts more queues than it serves", "other queues waiting", |h| {
        h.processor.fetch = |p| {
            if p.scratch == 0 {
                p.scratch = p.agent_state.scratch.fetch_add(1, SeqCst).cast_unsigned() + 1;
            }
            if p.scratch > 7 { None } else { p.fetch() }
        };
    }),
    fault("LIMIT-08", "completes a dispatch for which it has no room", RUNS_EARLY, |h| {
        h.processor.launch = |p, id, packet| {
            p.scratch += 1;
            if p.scratch > 8 { Ok(LaunchOutcome::Done) } else { p.device.launch(id, packet) }
        };
    }),
    fault("FIELD-08", "has 31 bits of grid x", "a grid of [2147483649, 1, 1]", |h| {
        h.processor.misread = |_, packet| edit(packet, KernelDispatch, |d| d[GRID_X] &= !(1 << 31));
    }),
];
