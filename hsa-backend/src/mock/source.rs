//! How the mock takes packets from a ring.

use std::collections::VecDeque;
use std::sync::Arc;

use aql_core::{Packet, PacketId};
use aql_queue::{Consumer, PacketSource, Ring, SharedRing};

use super::config::Quirks;
use super::mistake::Obligation;
use super::ring::MockRing;

/// A packet whose slot is not yet retired.
struct Outstanding {
    id: PacketId,
    packet: Packet,
    was_rung: bool,
}

/// A consumer that waits for the doorbell unless it is eager, and shows the audit what it sees.
pub(super) struct Source {
    /// It views `ring`.
    consumer: Consumer<SharedRing>,
    ring: Arc<MockRing>,
    outstanding: VecDeque<Outstanding>,
}

impl Source {
    /// # Safety
    ///
    /// The ring must have no other consumer.
    pub(super) unsafe fn new(ring: Arc<MockRing>) -> Self {
        Self {
            // SAFETY: the caller's promise is passed on, and the ring is kept beside its view.
            consumer: unsafe { Consumer::new(ring.consumer_view()) },
            ring,
            outstanding: VecDeque::new(),
        }
    }
}

impl PacketSource for Source {
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        let ring = &self.ring;
        let was_rung = ring.rung().is_after(self.consumer.next_id());
        if !was_rung && !ring.machine.config.quirks.contains(Quirks::EAGER) {
            return None;
        }
        let (id, packet) = self.consumer.fetch()?;
        let delivered = ring.as_delivered(id, packet);
        if delivered != packet {
            ring.audit.note(
                Obligation::HeaderLast,
                id,
                "its header overtook its body, for want of a fence",
            );
        }
        ring.audit.fetching(id, &delivered);
        self.outstanding.push_back(Outstanding { id, packet, was_rung });
        Some((id, delivered))
    }

    fn retire(&mut self, end: PacketId) {
        let ring = &self.ring;
        while let Some(old) = self.outstanding.pop_front_if(|old| end.is_after(old.id)) {
            ring.audit.retiring(
                old.id,
                &old.packet,
                old.was_rung,
                &ring.slots().get(old.id).snapshot(),
            );
        }
        self.consumer.retire(end);
    }
}
