//! Work in flight, and what it keeps alive.
//!
//! Each batch ends by completing a private signal. Nothing else releases what it needs: the read
//! index can pass a running packet, and a user can store to any signal that they hold. A stream's
//! steps share one such signal, which its next checkpoint completes.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use aql_core::{Packet, PacketId, SignalHandle};
use parking_lot::Mutex;

use super::segment::Segment;
use super::state::Work;
use crate::batch::{Completion, Lowered, Resources};
use crate::role::Role;
use crate::services::{PrintJob, PrintfBuffer};
use crate::signal::RoundNumber;
use crate::timeline::PendingSpan;
use crate::{Agent, Error, Signal, WaitError};

pub(crate) struct InFlight {
    pub(super) done: Signal,
    /// The packets' ids.
    pub(super) ids: Range<PacketId>,
    /// Whether it can finish before earlier work has.
    pub(super) can_overtake: bool,
    /// Whether it is a stream's steps, and no checkpoint follows them yet.
    pub(super) is_open: bool,
    /// `None` unless it is a batch that has not been released.
    pub(super) batch: Option<Part>,
    /// Empty unless it is a stream's steps. It is kept for its storage.
    pub(super) segment: Option<Box<Segment>>,
    /// Its launches, if the queue has a timeline.
    pub(super) spans: Vec<PendingSpan>,
    /// Present while it holds a batch with buffered `printf`.
    pub(super) printing: Option<Arc<PrintJob>>,
    /// The signals that its packets wait for. A patch may have given the batch others since.
    pub(super) dependencies: Vec<Signal>,
    /// The batch's signals, each with the round that it was in, until they have been told the outcome.
    rounds: Vec<(Signal, RoundNumber)>,
}

/// Some of a batch's packets, and usually all.
#[derive(Clone)]
pub(super) struct Part {
    pub lowered: Lowered,
    pub packets: Range<usize>,
}

impl Part {
    pub(super) fn printf_buffers(&self) -> &[Arc<PrintfBuffer>] {
        self.lowered.commands.environment.as_ref().map_or(&[], |it| &it.printf)
    }

    /// The slots that it takes, if it ends its batch.
    pub(super) fn slots(&self) -> usize {
        self.packets.len() + usize::from(!self.printf_buffers().is_empty())
    }
}

/// One packet of some work.
#[derive(Clone, Copy)]
pub(super) struct Held<'a> {
    pub id: PacketId,
    pub packet: &'a Packet,
    work: &'a InFlight,
    index: usize,
}

impl Held<'_> {
    pub(super) fn kernel_name(&self) -> Option<String> {
        self.work
            .look(|resources| Some(resources.kernel(self.packet)?.demangled_name().to_string()))
    }

    pub(super) fn label(&self) -> Option<String> {
        self.work.look(|resources| resources.labels.get(self.index).map(Into::into))
    }

    /// The value of one of the signals that its work waits for.
    pub(super) fn value_of(&self, signal: SignalHandle) -> Option<i64> {
        self.work.dependencies.iter().find(|it| it.handle() == signal).map(Signal::load)
    }
}

impl InFlight {
    /// Takes on the `count` packets that are about to be published from `first` on.
    pub(super) fn start(&mut self, first: PacketId, count: usize, batch: Option<Part>) {
        self.done.driver().store(1);
        self.ids = first..first.wrapping_add(count as u64);
        self.can_overtake = false;
        if let Some(Part { lowered, packets }) = &batch {
            let expect =
                |it: &Completion| (it.signal.clone(), it.signal.expect(it.timed_by.as_ref()));
            let resources = lowered.resources.lock();
            self.rounds.extend(resources.completions_of(packets.clone()).iter().map(expect));
            self.dependencies.extend(resources.dependencies_of(packets.clone()).cloned());
        }
        self.batch = batch;
    }

    /// Gives up the batch, which has finished.
    ///
    /// For a batch that can overtake, this is called under the state's lock. It then frees nothing:
    /// the batch holds its dependencies too, and one with buffered `printf` cannot overtake.
    pub(super) fn release(&mut self) -> Option<Part> {
        self.settle(None);
        self.dependencies.clear();
        self.printing = None;
        self.batch.take()
    }

    fn settle(&mut self, stopped: Option<&WaitError>) {
        // The batch holds them too, so none is freed here.
        self.rounds.drain(..).for_each(|(signal, round)| signal.settle(round, stopped));
    }

    /// Has `find` look through what it holds.
    fn look<T>(&self, find: impl FnOnce(&Resources) -> Option<T>) -> Option<T> {
        match &self.batch {
            Some(part) => find(&part.lowered.resources.lock()),
            None => find(&self.segment.as_ref()?.resources),
        }
    }

    /// Each packet but a marker that the queue has added.
    pub(super) fn packets(&self) -> impl Iterator<Item = Held<'_>> {
        let batch =
            self.batch.as_ref().map(|it| (&it.lowered.commands.packets, it.packets.clone()));
        let steps = self.segment.as_ref().map(|it| (&it.packets, 0..it.packets.len()));
        batch.or(steps).into_iter().flat_map(move |(packets, indices)| {
            indices.zip(0..).map(move |(index, offset)| Held {
                id: self.ids.start.wrapping_add(offset),
                packet: &packets[index],
                work: self,
                index,
            })
        })
    }
}

impl Work for InFlight {
    type Reason = WaitError;

    fn is_finished(&self) -> bool {
        Role::Bookkeeping.run(|| self.done.load()) == 0
    }

    fn on_stop(&mut self, why: &WaitError) {
        let unfinished = (!self.is_finished()).then_some(why);
        self.settle(unfinished);
        // Another queue or a copy may be waiting for it.
        unfinished.into_iter().for_each(|why| self.done.abandon(why));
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
        Ok(InFlight {
            done,
            ids: PacketId::new(0)..PacketId::new(0),
            can_overtake: false,
            is_open: false,
            batch: None,
            segment: None,
            spans: Vec::new(),
            printing: None,
            dependencies: Vec::new(),
            rounds: Vec::new(),
        })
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
