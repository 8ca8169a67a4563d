//! The packet that a queue is at.
//!
//! The read index of a real GPU is not exact. It can trail by a few dozen finished packets, whose
//! slots are already invalid; HIP's own hang report skips those too. On some GPUs it can also pass a
//! kernel that is still running.

use std::sync::Arc;

use aql_core::{Decoded, Dialect, Header, PacketId, PacketType};

use super::PendingPacket;
use super::address_space::AddressSpace;
use super::dependency::{self, Wait};
use super::kernel_names::KernelNames;
use super::ring::{Position, Ring, is_invalid};

/// How many slots are searched for a packet. HIP searches 32.
const MAX_READ_LAG: u32 = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Head {
    pub(super) pending: PendingPacket,
    pub(super) waits: Vec<Wait>,
    /// The kernel of the slot before, if the read index may have passed it while it still runs.
    pub(super) previous_kernel: Option<Arc<str>>,
}

impl Head {
    /// Returns `None` if the queue is empty, or its ring cannot be read.
    pub(super) fn read(
        space: &AddressSpace<'_>,
        names: &mut KernelNames<'_>,
        ring: &Ring,
        Position { read, write, pending }: Position,
    ) -> Option<Self> {
        let mut head_at = |(id, packet): (PacketId, Decoded)| {
            let may_follow_kernel = ring.is_hardware && id == read;
            let previous_kernel =
                may_follow_kernel.then(|| previous_kernel(space, names, ring, id)).flatten();
            let pending = names.label((id, packet));
            Self { waits: dependency::unmet_waits(space, &pending), pending, previous_kernel }
        };
        let mut slots = ring.packets(space, read, pending.min(MAX_READ_LAG));
        let first = head_at(slots.next()?);
        let may_be_finished = ring.is_hardware && read != write;
        if !(may_be_finished && is_invalid(&first.pending.packet)) {
            return Some(first);
        }
        // If the first valid packet would not hold the GPU up, then the invalid slot does.
        let later = slots.find(|(_, packet)| !is_invalid(packet)).map(head_at);
        Some(later.filter(|later| later.is_dispatch() || !later.waits.is_empty()).unwrap_or(first))
    }

    pub(super) fn is_dispatch(&self) -> bool {
        matches!(self.pending.packet, Decoded::KernelDispatch(_) | Decoded::ExtendedDispatch(_))
    }
}

/// A released slot loses its header and keeps its body.
fn previous_kernel(
    space: &AddressSpace<'_>,
    names: &mut KernelNames<'_>,
    ring: &Ring,
    id: PacketId,
) -> Option<Arc<str>> {
    let (previous, slot) =
        ring.packets(space, PacketId::new(id.get().checked_sub(1)?), 1).next()?;
    let packet = slot.encode().with_header(Header::new(PacketType::KernelDispatch));
    names.label((previous, packet.decode(Dialect::default()))).kernel
}
