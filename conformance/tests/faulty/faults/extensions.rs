//! Faults of AMD's extensions.

use std::time::Duration;

use aql_core::Dialect;
use aql_core::PacketType::VendorSpecific;
use aql_queue::LaunchOutcome;

use super::{NEVER_COMPLETES, RUNS_EARLY};
use crate::fault::{Fault, fault};
use crate::processor::{completion_only, edit, is};

pub(super) const FAULTS: &[Fault] = &[
    fault("AMD-01", "keeps its write index elsewhere", "queue offset 56", |h| {
        h.queue.amd_queue = |_, queue| queue.write_dispatch_id.set(0);
    }),
    fault("AMD-02", "ignores the mask of a barrier-value", NEVER_COMPLETES, |h| {
        h.processor.misread =
            |_, packet| edit(packet, VendorSpecific, |dwords| dwords[6..8].fill(u32::MAX));
    }),
    fault("AMD-02", "completes a barrier-value at once, as AMD's emulator did", RUNS_EARLY, |h| {
        h.processor.misread = |_, packet| {
            if is(packet, VendorSpecific) { completion_only(packet) } else { packet }
        };
    }),
    fault(
        "AMD-03",
        "completes a PM4 buffer without running it, as gem5 does",
        "what the commands write",
        |h| {
            h.processor.launch = |_, _, _| Ok(LaunchOutcome::Done);
        },
    ),
    fault("AMD-04", "decodes the middle slot as vendor format 3", "INVALID_PACKET_FORMAT", |h| {
        h.processor.limits = |limits| limits.dialect = Dialect::Gfx9;
    }),
    fault("AMD-05", "ignores the dependency of an extended dispatch", RUNS_EARLY, |h| {
        h.processor.misread =
            |_, packet| edit(packet, VendorSpecific, |dwords| dwords[12..14].fill(0));
    }),
    fault("AMD-05", "reads a count of clusters as one of workgroups", "of the tally of", |h| {
        h.processor.misread =
            |_, packet| edit(packet, VendorSpecific, |dwords| dwords[5] = 0x01_0101);
    }),
    fault("AMD-06", "has no timestamps yet when it signals", "0 < start <= end", |h| {
        h.signal.dispatch_time = |_| Duration::ZERO..Duration::ZERO;
    }),
    fault(
        "AMD-07",
        "lets a header overtake its body in spite of the fence",
        NEVER_COMPLETES,
        |h| h.queue.fence = |_| (),
    ),
];
