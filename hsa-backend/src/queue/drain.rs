//! Stopping a queue whose driver cannot stop one that might still fail, as ROCm's cannot.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use aql_core::{AgentLimits, BarrierAnd, Decoded, FenceScope, Packet, PacketId};
use aql_queue::Producer;

use super::in_flight::InFlight;
use super::lifecycle::{Attached, Core};
use super::state::Work;
use super::{Protocol, QueueRing};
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
    /// Waits for the queue to fail, to run dry, or to hold only packets that cannot fail.
    pub(super) fn drain(&self, grace: Instant) -> Result<(), Error> {
        let mut has_marker = false;
        let outcome = poll(grace, || {
            self.release_finished();
            let attached = self.attached.lock();
            // A drop has begun, and it stops the queue by destroying it.
            let Some(attached) = &*attached else { return Some(Ok(())) };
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
            has_marker =
                has_marker || self.state.lock().has_been_raw() && self.submit_marker(attached);
            None
        });
        self.state.turn_doorbell_off();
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
                .all(|work| work.packets().all(|(_, packet)| is_valid_barrier(packet, limits)))
    }

    /// Only a later packet can show that raw packets have completed. Says whether one went in.
    fn submit_marker(&self, attached: &Attached) -> bool {
        let Some(producer) = attached.producer.as_ref().and_then(|weak| weak.upgrade()) else {
            return false;
        };
        let mut spare = self.spares.take(&attached.agent).ok();
        let mut make = |id| {
            let marker =
                BarrierAnd::new().with_barrier(true).with_acquire(FenceScope::None).build();
            spare.take().map_or(marker, |mut entry: InFlight| {
                entry.start(id, &[marker], None);
                let done = entry.done.handle();
                self.state.lock().push(entry);
                marker.with_completion_signal(done)
            })
        };
        // SAFETY: the marker names only its signal, which the state holds until it is 0.
        unsafe { producer.try_enqueue(&mut make) };
        spare.map(|unused| self.spares.put(unused)).is_none()
    }
}

fn is_valid_barrier(packet: &Packet, limits: &AgentLimits) -> bool {
    let decoded = packet.decode(limits.dialect);
    matches!(decoded, Decoded::BarrierAnd(_) | Decoded::BarrierOr(_))
        && decoded.fault(limits).is_none()
}
