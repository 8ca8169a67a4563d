//! A batch in flight, and what it keeps alive.
//!
//! Each batch ends by completing a private signal. Nothing else releases what it needs: the read
//! index can pass a running packet, and a user can store to any signal that they hold.

use std::collections::VecDeque;
use std::ops::Range;

use aql_core::{Packet, PacketId};
use parking_lot::Mutex;

use super::state::Work;
use crate::batch::Pooled;
use crate::signal::RoundNumber;
use crate::{Agent, Error, Signal, WaitError};

pub(crate) struct InFlight {
    pub(super) done: Signal,
    /// The packets' ids.
    pub(super) ids: Range<PacketId>,
    /// Whether it can finish before earlier work has.
    pub(super) can_overtake: bool,
    /// `None` for a bare marker, and once the batch has been released.
    pub(super) batch: Option<Pooled>,
    /// The round that each of the batch's signals was in, until the signal has been told the outcome.
    rounds: Vec<RoundNumber>,
}

impl InFlight {
    /// Takes on `batch`, whose `packets` are about to be published from `first` on.
    pub(super) fn start(&mut self, first: PacketId, packets: &[Packet], batch: Option<Pooled>) {
        self.done.driver().store(1);
        self.ids = first..first.wrapping_add(packets.len() as u64);
        self.can_overtake = packets.last().is_some_and(|last| !last.header().barrier());
        let completions = batch.iter().flat_map(|batch| &batch.completions);
        self.rounds.extend(completions.map(|it| it.signal.expect(it.timed_by.as_ref())));
        self.batch = batch;
    }

    /// Gives up the batch, which has finished.
    pub(super) fn release(&mut self) -> Option<Pooled> {
        self.settle(None);
        self.batch.take()
    }

    fn settle(&mut self, stopped: Option<&WaitError>) {
        let completions = self.batch.iter().flat_map(|batch| &batch.completions);
        for (completion, round) in completions.zip(self.rounds.drain(..)) {
            completion.signal.settle(round, stopped);
        }
    }

    /// Each packet of the batch, with its id.
    pub(super) fn packets(&self) -> impl Iterator<Item = (PacketId, &Packet)> {
        let packets = self.batch.iter().flat_map(|batch| &batch.packets);
        (0..).map(|offset| self.ids.start.wrapping_add(offset)).zip(packets)
    }
}

impl Work for InFlight {
    type Reason = WaitError;

    fn is_finished(&self) -> bool {
        self.done.load() == 0
    }

    fn on_stop(&mut self, why: &WaitError) {
        self.settle((!self.is_finished()).then_some(why));
    }
}

/// Entries whose batches have finished, kept for their private signals.
pub(super) struct Spares(Mutex<Option<VecDeque<InFlight>>>);

impl Spares {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Some(VecDeque::new())))
    }

    /// An entry with no batch. A signal is created only if none is free.
    pub(super) fn take(&self, agent: &Agent) -> Result<InFlight, Error> {
        /// Looking further would make a submission's cost grow with the number of waiters.
        const LOOKS: usize = 8;
        if let Some(spares) = &mut *self.0.lock() {
            for _ in 0..spares.len().min(LOOKS) {
                // Whoever still waits for the old batch holds a clone of its signal. Setting that
                // signal back to 1 would make them miss the completion.
                match spares.pop_front_if(|spare| !spare.done.has_clones()) {
                    Some(spare) => return Ok(spare),
                    None => spares.rotate_left(1),
                }
            }
        }
        // The driver is asked directly, since stopping a queue at a shutdown can need a signal.
        let done = Signal::new(agent.clone(), agent.driver().create_signal(0)?);
        let ids = PacketId::new(0)..PacketId::new(0);
        Ok(InFlight { done, ids, can_overtake: false, batch: None, rounds: Vec::new() })
    }

    pub(super) fn put(&self, spare: InFlight) {
        if let Some(spares) = &mut *self.0.lock() {
            spares.push_back(spare);
        }
    }

    /// Drops them all, and keeps no more.
    pub(super) fn close(&self) {
        let _dropped_after_the_lock = self.0.lock().take();
    }
}
