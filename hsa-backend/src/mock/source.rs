//! How the mock takes packets from a ring.

use std::collections::VecDeque;
use std::sync::Arc;

use aql_core::{Packet, PacketId};
use aql_queue::{Consumer, ConsumerRing, PacketSource, Ring, Slots};

use super::audit::is_after;
use super::{MockRing, Obligation, Quirks};

/// The consumer's hold on a ring.
struct Held(Arc<MockRing>);

// SAFETY: every call goes to the ring, which makes the same promises.
unsafe impl Ring for Held {
    fn slots(&self) -> Slots<'_> {
        self.0.slots()
    }

    fn read_index(&self) -> PacketId {
        self.0.retired()
    }

    fn write_index(&self) -> PacketId {
        self.0.write_index()
    }
}

// SAFETY: as for `Ring`.
unsafe impl ConsumerRing for Held {
    unsafe fn set_read_index(&self, end: PacketId) {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.0.set_read_index(end) }
    }
}

/// A packet whose slot is not yet retired.
struct Outstanding {
    id: PacketId,
    packet: Packet,
    was_rung: bool,
}

/// A consumer that waits for the doorbell unless it is eager, and shows the audit what it sees.
pub(super) struct Source {
    consumer: Consumer<Held>,
    outstanding: VecDeque<Outstanding>,
}

impl Source {
    /// # Safety
    ///
    /// The ring must have no other consumer.
    pub(super) unsafe fn new(ring: Arc<MockRing>) -> Self {
        Self {
            // SAFETY: the caller's promise is passed on.
            consumer: unsafe { Consumer::new(Held(ring)) },
            outstanding: VecDeque::new(),
        }
    }
}

impl PacketSource for Source {
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        let Held(ring) = self.consumer.ring();
        let was_rung = is_after(ring.rung(), self.consumer.next_id());
        if !was_rung && !ring.machine.config.quirks.contains(Quirks::EAGER) {
            return None;
        }
        let (id, packet) = self.consumer.fetch()?;
        let Held(ring) = self.consumer.ring();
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
        let Held(ring) = self.consumer.ring();
        while let Some(old) = self.outstanding.pop_front_if(|old| is_after(end, old.id)) {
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
