//! Batches in flight, and what they keep alive.
//!
//! Each batch ends by completing a private signal. Nothing else releases what it needs: the read
//! index can pass a running packet, and a user can store to any signal that they hold.

use std::collections::VecDeque;
use std::mem;

use super::kernargs::{Block, KernargRing, Position};
use crate::batch::Resource;
use crate::{Agent, Batch, Buffer, Error, Signal, WaitError};

/// Counts a queue's batches from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BatchNumber(u64);

#[derive(Debug)]
struct Pending {
    done: Signal,
    /// How many of `Flight::resources` are this batch's.
    resources: usize,
    kernargs: Option<Position>,
}

#[derive(Debug, Default)]
pub(super) struct Flight {
    /// The number of the front of `pending`.
    oldest: BatchNumber,
    pending: VecDeque<Pending>,
    resources: VecDeque<Resource>,
    /// Private signals of finished batches.
    spare: VecDeque<Signal>,
    kernargs: Option<KernargRing>,
}

/// What one batch needs besides slots. Until it is launched, nothing is taken.
#[derive(Debug)]
pub(super) struct Room {
    pub(super) done: Signal,
    kernargs: Option<Block>,
}

impl Flight {
    /// Releases what the batches that have finished held, up to the first that has not.
    pub(super) fn reclaim(&mut self) {
        while let Some(batch) = self.pending.pop_front_if(|batch| batch.done.load() == 0) {
            self.resources.drain(..batch.resources);
            if let (Some(ring), Some(end)) = (&mut self.kernargs, batch.kernargs) {
                ring.free(end);
            }
            self.spare.push_back(batch.done);
            self.oldest.0 += 1;
        }
    }

    /// Finds a private signal and kernarg space for `batch`, allocating only if none is free.
    pub(super) fn find_room(&mut self, agent: &Agent, batch: &Batch) -> Result<Room, Error> {
        let (len, align) = batch.kernarg_layout();
        let kernargs = if len == 0 { None } else { Some(self.find_kernargs(agent, len, align)?) };
        // A clone belongs to a waiter that has yet to see the 0.
        let unused = self.spare.iter().position(|signal| !signal.has_clones());
        let done = match unused.and_then(|index| self.spare.swap_remove_front(index)) {
            Some(signal) => signal,
            None => agent.signal(0)?,
        };
        Ok(Room { done, kernargs })
    }

    fn find_kernargs(&mut self, agent: &Agent, len: usize, align: usize) -> Result<Block, Error> {
        loop {
            if let Some(block) = self.kernargs.as_ref().and_then(|ring| ring.find(len, align)) {
                return Ok(block);
            }
            // Waiting instead could deadlock: the batches ahead may be waiting for this caller.
            let larger = KernargRing::new(agent, self.kernargs.as_ref(), len, align)?;
            let outgrown = self.kernargs.replace(larger);
            self.pending.iter_mut().for_each(|batch| batch.kernargs = None);
            if let (Some(ring), Some(newest)) = (outgrown, self.pending.back_mut()) {
                self.resources.push_back(Resource::Buffer(ring.buffer().clone()));
                newest.resources += 1;
            }
        }
    }

    /// Where the kernargs of `room` go.
    pub(super) fn kernargs(&self, room: &Room) -> Option<(&Buffer, Block)> {
        Some((self.kernargs.as_ref()?.buffer(), room.kernargs?))
    }

    /// Gives back room that was not used.
    pub(super) fn cancel(&mut self, room: Room) {
        self.spare.push_front(room.done);
    }

    /// Arms the private signal, and holds on to all that `batch` needs.
    pub(super) fn launch(&mut self, room: Room, batch: &Batch) -> BatchNumber {
        room.done.driver().store(1);
        let before = self.resources.len();
        self.resources.extend(batch.resources().cloned());
        let kernargs = self.kernargs.as_mut().zip(room.kernargs).map(|(ring, at)| ring.take(at));
        let number = BatchNumber(self.oldest.0 + self.pending.len() as u64);
        let resources = self.resources.len() - before;
        self.pending.push_back(Pending { done: room.done, resources, kernargs });
        number
    }

    pub(super) fn has_reclaimed(&self, batch: BatchNumber) -> bool {
        batch < self.oldest
    }

    /// The private signal of a batch that is still held.
    pub(super) fn signal_of(&self, batch: BatchNumber) -> Option<&Signal> {
        let index = usize::try_from(batch.0.checked_sub(self.oldest.0)?).ok()?;
        self.pending.get(index).map(|batch| &batch.done)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Tells the completion signals of unfinished batches that they wait in vain.
    pub(super) fn abandon(&self, why: &WaitError) {
        let mut start = 0;
        for batch in &self.pending {
            let own = self.resources.range(start..start + batch.resources);
            start += batch.resources;
            if batch.done.load() != 0 {
                own.filter_map(Resource::as_completion).for_each(|signal| signal.abandon(why));
            }
        }
    }

    /// Gives up everything but the count of finished batches.
    pub(super) fn close(&mut self) -> Self {
        self.reclaim();
        mem::replace(self, Self { oldest: self.oldest, ..Self::default() })
    }
}
