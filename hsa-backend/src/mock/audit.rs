//! Watching one queue's producers.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, fence};

use aql_core::{Finding, Packet, PacketId, PacketType, QueueType, Severity};
use aql_queue::Ring;

use super::machine::Machine;
use super::mistake::{Mistake, Obligation};
use crate::driver::{ProtocolKind, QueueRequest};

/// A producer that heeds a failure stops long before this many looks at the read index.
const POLLS_AFTER_FAILURE: u32 = 100_000;

fn ids(start: PacketId, end: PacketId) -> impl Iterator<Item = PacketId> {
    (0..).map(move |offset| start.wrapping_add(offset)).take_while(move |&id| end.is_after(id))
}

fn is_published(ring: &impl Ring, id: PacketId) -> bool {
    ring.slots().get(id).snapshot().header().packet_type() != PacketType::Invalid
}

pub(super) struct Audit {
    machine: Arc<Machine>,
    queue: u64,
    protocol: ProtocolKind,
    queue_type: QueueType,
    /// The id after the highest that has been rung.
    rung: AtomicU64,
    /// The id after the last that has been fetched.
    fetched: AtomicU64,
    has_failed: AtomicBool,
    polls_after_failure: AtomicU32,
}

impl Audit {
    pub(super) fn new(machine: &Arc<Machine>, queue: u64, request: &QueueRequest) -> Self {
        Self {
            machine: Arc::clone(machine),
            queue,
            protocol: request.protocol,
            queue_type: request.queue_type,
            rung: request.first_id.get().into(),
            fetched: request.first_id.get().into(),
            has_failed: false.into(),
            polls_after_failure: 0.into(),
        }
    }

    pub(super) fn note(&self, obligation: Obligation, packet: PacketId, detail: impl ToString) {
        let detail = detail.to_string();
        self.machine.mistakes.note(Mistake { obligation, queue: self.queue, packet, detail });
    }

    pub(super) fn rung(&self) -> PacketId {
        PacketId::new(self.rung.load(Acquire))
    }

    /// Counts the ids before `end` as rung.
    pub(super) fn cover(&self, end: PacketId) {
        let higher = |old| {
            if end.is_after(PacketId::new(old)) { end.get() } else { old }
        };
        self.rung.update(AcqRel, Acquire, higher);
    }

    /// Checks a doorbell, and then lets it count.
    pub(super) fn ringing(&self, ring: &impl Ring, last: PacketId) {
        let end = last.wrapping_add(1);
        let write = ring.write_index();
        let rung = self.rung();
        let free_end = ring.read_index().wrapping_add(ring.slots().size().get().into());
        let is_ordered = matches!(self.protocol, ProtocolKind::Ordered | ProtocolKind::Single);
        if end.is_after(write) {
            let detail =
                format!("the doorbell names it, but the write index is only {}", write.get());
            self.note(Obligation::RingLastId, last, detail);
        } else if end.is_after(free_end) {
            self.note(
                Obligation::SlotOwnership,
                last,
                "it was rung before its slot had been retired",
            );
        } else if rung.is_after(end) && (is_ordered || self.queue_type == QueueType::SINGLE) {
            let is_single = self.protocol == ProtocolKind::Single || !is_ordered;
            let obligation =
                if is_single { Obligation::RingLastId } else { Obligation::RingInOrder };
            self.note(
                obligation,
                last,
                format!("the doorbell went back from {}", rung.get().wrapping_sub(1)),
            );
        } else if is_ordered {
            // A slot also reads INVALID once its packet has been fetched and retired. `fetching`
            // stores its count before the slot is freed, so the header is read first.
            let is_missing =
                |&id: &PacketId| !is_published(ring, id) && !self.fetched_end().is_after(id);
            if let Some(id) = ids(rung, end).find(is_missing) {
                self.note(
                    Obligation::RingInOrder,
                    id,
                    format!("it is unpublished, but {} was rung", last.get()),
                );
            }
        }
        self.cover(end);
    }

    fn fetched_end(&self) -> PacketId {
        PacketId::new(self.fetched.load(Acquire))
    }

    /// Checks a packet as it leaves the ring.
    pub(super) fn fetching(&self, id: PacketId, packet: &Packet) {
        self.fetched.store(id.wrapping_add(1).get(), Release);
        // Pairs with the load of the header in `ringing`.
        fence(Release);
        let limits = &self.machine.info.limits;
        for finding in &packet.decode(limits.dialect).validate(limits) {
            match finding {
                Finding::ZeroedSlot => self.note(Obligation::HeaderLast, id, finding),
                Finding::ReservedBits { .. } | Finding::ReservedByte { .. } => {
                    self.note(Obligation::ValidPacket, id, finding);
                }
                _ if finding.severity() == Severity::Error => {
                    self.note(Obligation::ValidPacket, id, finding);
                }
                _ => {}
            }
        }
    }

    /// Checks that a slot still holds what was fetched from it.
    pub(super) fn retiring(&self, id: PacketId, fetched: &Packet, was_rung: bool, now: &Packet) {
        if fetched == now {
            return;
        }
        if !was_rung && fetched.as_bytes()[..4] == now.as_bytes()[..4] {
            self.note(
                Obligation::HeaderLast,
                id,
                "its body was still being written after its header",
            );
        } else {
            self.note(
                Obligation::SlotOwnership,
                id,
                "its slot was written again before it was retired",
            );
        }
    }

    pub(super) fn failing(&self) {
        self.has_failed.store(true, Relaxed);
    }

    /// Counts a producer's look at the read index, and passes the index on.
    pub(super) fn polled(&self, read: PacketId) -> PacketId {
        if self.has_failed.load(Relaxed)
            && self.polls_after_failure.fetch_add(1, Relaxed) == POLLS_AFTER_FAILURE
        {
            self.note(
                Obligation::HeedFailure,
                read,
                "a producer keeps waiting for it, though the queue has failed",
            );
        }
        read
    }

    /// Checks what producers left behind in a queue that is closing.
    pub(super) fn closing(&self, ring: &impl Ring, retired: PacketId, rung: PacketId) {
        if self.has_failed.load(Relaxed) {
            return;
        }
        let lap = retired.wrapping_add(ring.slots().size().get().into());
        let gap = ids(self.fetched_end(), lap).find(|&id| !is_published(ring, id)).unwrap_or(lap);
        let is_claimed =
            ring.write_index().is_after(gap) || ids(gap, lap).any(|id| is_published(ring, id));
        if gap != lap && is_claimed {
            self.note(Obligation::PublishAll, gap, "it was reserved but never published");
        } else if gap.is_after(rung) {
            self.note(Obligation::RingLastId, rung, "it was published, but no doorbell covered it");
        }
    }
}
