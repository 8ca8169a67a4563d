//! Faults that only an undefined value brings out.

use aql_core::PacketType::{KernelDispatch, VendorSpecific};
use aql_core::{FenceScope, Packet, PacketId, PacketType};

use super::dispatches::WORKGROUP_X_AND_Y;
use crate::fault::{Fault, fault};
use crate::processor::{Parts, edit, is};

/// Fetches nothing more once it has met such a packet.
fn hangs_at(parts: &mut Parts, is_fatal: fn(Packet) -> bool) -> Option<(PacketId, Packet)> {
    let fetched = if parts.scratch == 0 { parts.fetch() } else { None }?;
    parts.scratch = is_fatal(fetched.1).into();
    (parts.scratch == 0).then_some(fetched)
}

pub(super) const FAULTS: &[Fault] = &[
    fault(
        "UNDEF-01",
        "reads 7 bits of the type",
        "with type 128|with type 129|with type 130",
        |h| {
            h.processor.misread = |_, packet| {
                let cut = PacketType::from_bits(packet.header().packet_type().into_bits() & 0x7F);
                packet.with_header(packet.header().with_packet_type(cut))
            };
        },
    ),
    fault("UNDEF-02", "reads 4 bits of a vendor format", "with format 18", |h| {
        h.processor.misread = |_, packet| edit(packet, VendorSpecific, |d| d[0] &= !0xF0_0000);
    }),
    fault(
        "UNDEF-03",
        "hangs on a release scope of 3",
        "fails its queue, with header 0x1c03",
        |h| {
            h.processor.fetch =
                |p| hangs_at(p, |it| it.header().release() == FenceScope::Undefined);
        },
    ),
    fault("UNDEF-04", "hangs on a workgroup of 0", "workgroup x 0x0", |h| {
        h.processor.fetch = |p| {
            hangs_at(p, |it| is(it, KernelDispatch) && it.dwords()[WORKGROUP_X_AND_Y] & 0xFFFF == 0)
        };
    }),
    fault("UNDEF-05", "hangs on a signal that is not there", "signal 0x8000000000000000", |h| {
        h.processor.fetch = |p| hangs_at(p, |it| it.completion_signal().get() == 1 << 63);
    }),
];
