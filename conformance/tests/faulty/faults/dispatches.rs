//! Faults of kernel and agent dispatches.

use std::sync::atomic::Ordering::SeqCst;

use aql_core::PacketType::{AgentDispatch, KernelDispatch};
use aql_core::{Decoded, PacketId, gem5};
use aql_kernels::args::{Echo, Lds};

use super::NEVER_COMPLETES;
use crate::fault::{Fault, fault};
use crate::processor::{completion_only, edit};

// The dwords of a kernel dispatch.
pub(super) const WORKGROUP_X_AND_Y: usize = 1;
pub(super) const GRID_X: usize = 3;
const GRID_Y: usize = 4;
const GRID_Z: usize = 5;
pub(super) const PRIVATE_SIZE: usize = 6;
pub(super) const GROUP_SIZE: usize = 7;
pub(super) const KERNARGS: std::ops::Range<usize> = 10..12;

const WRONG_TALLY: &str = "of the tally of";

fn function_of(packet: &Decoded) -> Option<(gem5::Function, aql_core::AgentDispatch)> {
    let Decoded::AgentDispatch(call) = *packet else {
        return None;
    };
    Some((gem5::Function::recognize(&call)?, call))
}

pub(super) const FAULTS: &[Fault] = &[
    fault("DISP-01", "reads the grid as a count of workgroups", WRONG_TALLY, |h| {
        h.processor.misread = |_, packet| {
            edit(packet, KernelDispatch, |d| {
                d[GRID_X] *= d[WORKGROUP_X_AND_Y] & 0xFFFF;
            })
        };
    }),
    fault("DISP-01", "swaps y and z", "8 x 9 x 4 grid", |h| {
        h.processor.misread = |_, packet| {
            edit(packet, KernelDispatch, |d| {
                if d[GRID_Z] > 1 {
                    d.swap(GRID_Y, GRID_Z);
                }
            })
        };
    }),
    fault("DISP-02", "rounds the grid up", WRONG_TALLY, |h| {
        h.processor.misread = |_, packet| {
            edit(packet, KernelDispatch, |d| {
                d[GRID_X] = d[GRID_X].next_multiple_of(d[WORKGROUP_X_AND_Y] & 0xFFFF);
            })
        };
    }),
    fault("DISP-02", "rounds the grid down", WRONG_TALLY, |h| {
        h.processor.misread = |_, packet| {
            edit(packet, KernelDispatch, |d| {
                d[GRID_X] -= d[GRID_X] % (d[WORKGROUP_X_AND_Y] & 0xFFFF);
            })
        };
    }),
    fault("DISP-03", "advertises workgroups of 1024, and takes 256", "INVALID_ARGUMENT", |h| {
        h.processor.limits = |limits| limits.workgroup_max_size = 256;
    }),
    fault("DISP-04", "uses the latest kernargs for the whole batch", "with dispatch 0", |h| {
        h.processor.fetch = |p| {
            p.prefetch();
            let latest = p.held.back()?.dwords();
            let packet = p.held.pop_front()?;
            p.in_turn(edit(packet, KernelDispatch, |d| {
                d[KERNARGS].copy_from_slice(&latest[KERNARGS]);
            }))
        };
    }),
    fault("DISP-05", "gives only the kernel's fixed group memory", "count of intact words", |h| {
        h.processor.misread = |_, packet| {
            edit(packet, KernelDispatch, |d| {
                d[GROUP_SIZE] = Lds::FIXED_WORDS * 4;
            })
        };
    }),
    fault(
        "DISP-07",
        "drops the packet that makes private memory grow",
        "count of intact words",
        |h| {
            h.processor.misread = |p, packet| {
                let needed = packet.dwords()[PRIVATE_SIZE].into();
                let must_grow = p.scratch != 0 && needed > p.scratch;
                p.scratch = p.scratch.max(needed);
                if must_grow { completion_only(packet) } else { packet }
            };
        },
    ),
    fault("DISP-08", "copies only the explicit arguments", "the block count", |h| {
        h.driver.kernarg_bytes = size_of::<Echo>();
    }),
    fault("DISP-09", "gives the slot number as the id", "the dispatch id", |h| {
        h.processor.launch =
            |p, id, packet| p.device.launch(PacketId::new(id.get() % p.size()), packet);
    }),
    fault(
        "AGENT-01",
        "stores each result only when the next call comes",
        "the result at completion",
        |h| {
            h.driver.handler_result = |agent_state, result| {
                agent_state.scratch.swap(result.cast_signed(), SeqCst).cast_unsigned()
            };
        },
    ),
    fault("AGENT-02", "writes 0 to the return address of a no-op", "the return buffer", |h| {
        h.processor.launch = |p, id, packet| {
            if let (Some((gem5::Function::Nop, call)), Some(mock)) =
                (function_of(packet), &*p.agent_state.honest.lock().unwrap())
            {
                // SAFETY: the mock checks every address.
                unsafe { mock.driver().store_result(call.return_address(), 0) }.unwrap();
            }
            p.device.launch(id, packet)
        };
    }),
    fault("AGENT-03", "takes the signal away from the kernel", NEVER_COMPLETES, |h| {
        h.processor.launch = |p, id, packet| {
            p.scratch |= u64::from(function_of(packet).is_some());
            p.agent_state.scratch.fetch_or(p.scratch.cast_signed(), SeqCst);
            p.device.launch(id, packet)
        };
        h.processor.complete = |p, id, signal| {
            let is_robbed = p.scratch == 0 && p.agent_state.scratch.load(SeqCst) != 0;
            if is_robbed { Ok(()) } else { p.device.complete(id, signal) }
        };
    }),
    fault("AGENT-04", "treats an unknown function as a no-op", "the error callback runs", |h| {
        h.processor.misread = |_, packet| edit(packet, AgentDispatch, |d| d[0] &= 0xFFFF);
    }),
];
