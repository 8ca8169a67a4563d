//! Faults of an agent behind a window.

use std::mem::offset_of;

use aql_kernels::args::{CopyWords, Echo, Fill};

use crate::fault::{Fault, fault};
use crate::window::Flaw;

pub(super) const FAULTS: &[Fault] = &[
    fault("WINDOW-01", "has no heartbeat while it waits", "with a barrier-AND that waits", |h| {
        h.window = Some(Flaw::SilentWhileBlocked);
    }),
    fault("WINDOW-02", "destroys only one queue on RESET", "with RESET", |h| {
        h.window = Some(Flaw::ResetsOneQueue);
    }),
    fault("WINDOW-03", "lets a destroyed queue finish", "once its queue is destroyed", |h| {
        h.window = Some(Flaw::ServesDestroyedQueues);
    }),
    fault("WINDOW-04", "sums 32 bits of the id", "the checksum after packet 429496729", |h| {
        h.window = Some(Flaw::SumsNarrowIds);
    }),
    fault("WINDOW-05", "keeps a note in the queue", "leaves offset 40 of the queue", |h| {
        h.window = Some(Flaw::WritesReservedWord);
    }),
    fault("WINDOW-06", "reads 8 bits of the operation", "operation 0x101", |h| {
        h.window = Some(Flaw::NarrowOperation);
    }),
    fault(
        "WINDOW-07",
        "cannot reach the last 64 bytes",
        "a signal that ends with the window",
        |h| {
            h.window = Some(Flaw::ShortReach);
        },
    ),
    fault("REUSE-02", "remembers an address at which it saw 0", "its new dependency is 1", |h| {
        h.window = Some(Flaw::RemembersMetSignals);
    }),
    fault("ERR-10", "gives no packet with its error", "the packet that it names", |h| {
        h.window = Some(Flaw::NamesNoPacket);
    }),
    fault("WINDOW-03", "leaves a destroyed queue's kernels running", "has run to its end", |h| {
        h.window = Some(Flaw::LeavesKernelsRunning);
    }),
    fault(
        "WINDOW-08",
        "drops a queue when it refuses another",
        "one queue too many asked for",
        |h| {
            h.window = Some(Flaw::EvictsAQueue);
        },
    ),
    fault("WINDOW-09", "answers before it writes the status", "has its own status", |h| {
        h.window = Some(Flaw::AnswersFirst);
    }),
    fault("WINDOW-10", "answers before it destroys", "after the answer to", |h| {
        h.window = Some(Flaw::DestroysLate);
    }),
    fault(
        "WINDOW-11",
        "stores the error before the packet",
        "the moment that the error appears",
        |h| {
            h.window = Some(Flaw::ReportsFirst);
        },
    ),
    fault("WINDOW-12", "stores the read index's high half first", "it was 0x1ffffffff", |h| {
        h.window = Some(Flaw::CarriesFirst);
    }),
    fault("UNDEF-06", "hangs on a buffer that is not there", "at offset 0 of fill", |h| {
        h.window = Some(Flaw::HangsOnAWildBuffer);
    }),
    fault("KERNEL-01", "has 16 bits of a row", "row 0x10002", |h| {
        h.window = Some(Flaw::NarrowArgument(offset_of!(Fill, row)));
    }),
    fault("KERNEL-02", "has 16 bits of a count", "a count of 0x10005", |h| {
        h.window = Some(Flaw::NarrowArgument(offset_of!(CopyWords, count)));
    }),
    fault("KERNEL-03", "loses two of the hidden bytes", "the hidden bytes", |h| {
        h.window = Some(Flaw::NarrowArgument(size_of::<Echo>() + 24));
    }),
    fault("KERNEL-04", "has 8 bits of a flag", "bit 8 of the flag", |h| {
        h.window = Some(Flaw::NarrowFlag);
    }),
    fault(
        "KERNEL-05",
        "counts a timeout in too small a unit",
        "waits for 20 ms|within its timeout",
        |h| {
            h.window = Some(Flaw::FastClock);
        },
    ),
    fault("KERNEL-06", "has 32 bits of an amount", "added 2147483648", |h| {
        h.window = Some(Flaw::NarrowAmount);
    }),
    fault(
        "KERNEL-07",
        "runs no more than 256 workgroups",
        "word 256 of each workgroup's count",
        |h| {
            h.window = Some(Flaw::NarrowWorkgroupId);
        },
    ),
];
