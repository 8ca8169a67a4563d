//! How one queue's steps get onto a timeline.
//!
//! An agent writes a dispatch's times to its completion signal, so each launch that has none is
//! lent one.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use aql_core::{Dialect, Geometry, Packet};
use aql_queue::Dispatch;
use parking_lot::Mutex;

use super::{RowIndex, Span, Timeline, What};
use crate::batch::Resources;
use crate::queue::Core;
use crate::{Error, Kernel, Signal};

/// A queue's row of a timeline.
#[derive(Debug)]
pub(crate) struct Track {
    timeline: Timeline,
    row: RowIndex,
    /// Signals to lend. `None` once the queue is dropped.
    spares: Mutex<Option<Vec<Signal>>>,
}

/// A launch that is in flight.
#[derive(Debug)]
pub(crate) struct PendingSpan {
    what: What,
    label: Option<String>,
    signal: Signal,
    owner: Owner,
}

/// Whose signal a launch's times go to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Owner {
    Track,
    Queue,
    /// The user's, and they are this launch's while its count of [uses](Signal::uses) is this.
    User(u64),
    /// The user's, and another GPU's, whose clock would be used to read them.
    Peer,
}

impl PendingSpan {
    pub(crate) fn signal(&self) -> &Signal {
        &self.signal
    }

    /// Whether its signal alone shows that it has finished.
    pub(crate) fn has_ended(&self) -> bool {
        self.owner == Owner::Track && self.signal.load() == 0
    }

    fn time(&self) -> Option<Range<Duration>> {
        let time = self.signal.driver().dispatch_time().ok();
        // The count is read afterwards, so a later run cannot have slipped in between.
        time.filter(|_| match self.owner {
            Owner::Track | Owner::Queue => true,
            Owner::User(uses) => self.signal.uses() == uses,
            Owner::Peer => false,
        })
    }
}

impl Track {
    pub(super) fn new(timeline: Timeline, row: RowIndex) -> Self {
        Self { timeline, row, spares: Mutex::new(Some(Vec::new())) }
    }

    /// Lets the timeline ask `queue` what has finished.
    pub(crate) fn follow(&self, queue: &Arc<Core>) {
        self.timeline.0.lock().rows[self.row.0].queue = Arc::downgrade(queue);
    }

    /// Drops its signals, and keeps no more.
    pub(crate) fn close(&self) {
        let _dropped_after_the_lock = self.spares.lock().take();
    }

    /// Lends a signal, which `packet` must be given.
    pub(crate) fn time_launch(
        &self,
        kernel: &Kernel,
        label: Option<&str>,
        packet: &Packet,
    ) -> Result<PendingSpan, Error> {
        let spare = self.spares.lock().as_mut().and_then(Vec::pop);
        let signal = spare.map_or_else(|| kernel.agent().signal(1), Ok)?;
        signal.driver().store(1);
        Ok(pending(kernel, label, packet, signal, Owner::Track))
    }

    /// Gives signals to the launches among `packets`, which are `batch`'s from `first` on. The last
    /// has the queue's signal `done`.
    pub(crate) fn time_batch(
        &self,
        batch: &mut Resources,
        first: usize,
        packets: &mut [Packet],
        done: &Signal,
    ) -> Result<Vec<PendingSpan>, Error> {
        batch.index_kernels();
        let mut spans = Vec::new();
        for (packet, index) in packets.iter_mut().zip(first..) {
            let Some(kernel) = batch.kernel(packet) else { continue };
            let label = batch.labels.get(index);
            let completion = batch.completions.binary_search_by_key(&index, |it| it.packet);
            if packet.completion_signal().is_null() {
                let span = spans.push_mut(self.time_launch(kernel, label, packet)?);
                *packet = packet.with_completion_signal(span.signal.handle());
            } else if packet.completion_signal() == done.handle() {
                spans.push(pending(kernel, label, packet, done.clone(), Owner::Queue));
            } else if let Ok(completion) = completion {
                let signal = batch.completions[completion].signal.clone();
                let is_ours = signal.agent().is_same_device(done.agent());
                let owner = if is_ours { Owner::User(signal.uses() + 1) } else { Owner::Peer };
                spans.push(pending(kernel, label, packet, signal, owner));
            }
        }
        Ok(spans)
    }

    /// The launches must have finished.
    pub(crate) fn add_launches(&self, launches: impl Iterator<Item = PendingSpan>) {
        for launch in launches {
            let time = launch.time();
            let PendingSpan { what, label, signal, owner } = launch;
            self.timeline.0.lock().spans.push(Span { row: self.row, what, label, time });
            if let (Owner::Track, Some(spares)) = (owner, &mut *self.spares.lock()) {
                spares.push(signal);
            }
        }
    }

    pub(crate) fn add_copy(
        &self,
        kind: &'static str,
        label: Option<&str>,
        bytes: usize,
        time: Option<Range<Duration>>,
    ) {
        let what = What::Copy { kind, bytes };
        let label = label.map(Into::into);
        self.timeline.0.lock().spans.push(Span { row: self.row, what, label, time });
    }
}

fn pending(
    kernel: &Kernel,
    label: Option<&str>,
    packet: &Packet,
    signal: Signal,
    owner: Owner,
) -> PendingSpan {
    // This dialect knows both kinds of dispatch.
    let dispatch = Dispatch::new(&packet.decode(Dialect::Gfx12_5));
    let geometry = dispatch.map_or(Geometry::SINGLE, |dispatch| dispatch.geometry);
    let what = What::Launch { kernel: Arc::clone(kernel.demangled_name()), geometry };
    PendingSpan { what, label: label.map(Into::into), signal, owner }
}
