//! Stopping a queue whose driver cannot stop one that might still fail, as ROCm's cannot.

use std::sync::Weak;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use aql_core::{AgentLimits, Decoded, Packet, PacketId};
use aql_queue::Producer;

use super::in_flight::InFlight;
use super::lifecycle::{Attached, Core};
use super::state::Work;
use super::{Protocol, QueueRing};
use crate::batch::closing_marker;
use crate::deadline::poll;
use crate::{Error, StillRunning};

/// A producer of any protocol that threads can share.
pub trait Enqueue: Send + Sync {
    /// Submits the packet that `make` gives for its id, unless the ring is full.
    ///
    /// # Safety
    ///
    /// As for [`Queue::submit_packets`](super::Queue::submit_packets).
    unsafe fn try_enqueue(&self, make: &mut dyn FnMut(PacketId) -> Packet);
}

impl<P: Protocol + Send + Sync> Enqueue for Producer<QueueRing, P> {
    unsafe fn try_enqueue(&self, make: &mut dyn FnMut(PacketId) -> Packet) {
        if let Ok(mut slot) = self.try_reserve(1) {
            let packet = make(slot.next_id());
            // SAFETY: the caller's promise is passed on.
            let written = unsafe { slot.push(&packet) };
            debug_assert_eq!(written, Ok(()), "the packet fits, and is not INVALID");
        }
    }
}

impl Core {
    /// Waits for the queue to fail, to run dry, to be destroyed, or to hold only packets that cannot
    /// fail. One that has run dry stays active in the driver, with its doorbell off.
    pub(super) fn drain(&self, grace: Instant) -> Result<(), Error> {
        let outcome = poll(grace, || {
            self.release_finished();
            let attached = self.attached.lock();
            let Some(attached) = &*attached else { return self.drop_outcome() };
            match attached.driver.inactivate() {
                Err(Error::StillRunning(_)) => {}
                other => return Some(other),
            }
            if self.cannot_fail(attached) {
                // SAFETY: no kernel is running, and no packet is left that can fail. No producer
                // is at work, and any later one finds the doorbell off.
                return Some(unsafe { attached.driver.inactivate_quiescent() });
            }
            if self.is_complete_before(attached.driver.write_index()) {
                return Some(Ok(()));
            }
            self.close_segment(attached, &mut self.state.lock());
            if self.needs_marker(attached) {
                self.submit_marker(attached);
            }
            None
        });
        // A later attempt may have to ring for a marker.
        let can_mark = self.attached.lock().as_ref().is_some_and(|it| it.producer.is_some());
        if outcome.is_some() || !can_mark {
            self.state.turn_doorbell_off();
        }
        outcome.unwrap_or(Err(StillRunning::Work.into()))
    }

    /// Whether all that the queue has left is valid barriers of its own batches.
    fn cannot_fail(&self, attached: &Attached) -> bool {
        let limits = &attached.agent.info().limits;
        let state = self.state.lock();
        let mut unfinished = state.work().iter().filter(|work| !work.is_finished());
        !state.has_been_raw()
            && attached.driver.write_index().get() == self.batches_end.load(Relaxed)
            && unfinished
                .all(|work| work.packets().all(|held| is_valid_barrier(held.packet, limits)))
    }

    /// Only a later packet with a barrier and a signal can show that raw packets have completed.
    fn needs_marker(&self, attached: &Attached) -> bool {
        let end = attached.driver.write_index();
        let state = self.state.lock();
        let is_marker = |last: &InFlight| last.ids.end == end && !last.can_overtake;
        state.has_been_raw() && !state.work().back().is_some_and(is_marker)
    }

    /// Does nothing if the ring is full.
    fn submit_marker(&self, attached: &Attached) {
        let Some(producer) = attached.producer.as_ref().and_then(Weak::upgrade) else { return };
        let Ok(entry) = self.spares.take(&attached.agent) else { return };
        let marker = closing_marker().with_completion_signal(entry.done.handle());
        let mut spare = Some(entry);
        let mut make = |id| {
            if let Some(mut entry) = spare.take() {
                entry.start(id, 1, None);
                self.state.lock().push(entry);
            }
            marker
        };
        // SAFETY: the marker names only its signal, which the state holds until it is 0.
        unsafe { producer.try_enqueue(&mut make) };
        spare.into_iter().for_each(|unused| self.spares.put(unused));
    }
}

fn is_valid_barrier(packet: &Packet, limits: &AgentLimits) -> bool {
    let decoded = packet.decode(limits.dialect);
    matches!(decoded, Decoded::BarrierAnd(_) | Decoded::BarrierOr(_))
        && decoded.fault(limits).is_none()
}
