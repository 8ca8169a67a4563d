//! A queue on which a rule takes each step of the ring protocol itself.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};

use aql_core::{Packet, PacketId, PacketType};
use aql_queue::{ProducerRing, Ring, SharedWriteIndex};
use hsa_backend::{QueueBuilder, QueueHandle, RawQueue};
use parking_lot::{Mutex, ReentrantMutex};

use super::{Bench, Checked, Step, need};

/// A raw queue. Packet ids are plain numbers here, since rules do arithmetic on them.
pub(crate) struct Lane<'b> {
    bench: &'b Bench,
    queue: RawQueue,
    first: u64,
    state: Mutex<State>,
    /// Keeps threads that share the lane in order.
    turn: ReentrantMutex<()>,
}

struct State {
    /// The id that the next body gets.
    next: u64,
    /// The highest write index that this lane has stored.
    announced: u64,
    /// Packets whose body is in the ring, but not their header.
    unpublished: BTreeMap<u64, Packet>,
}

impl Bench {
    /// A small queue, whose failure ends the rule.
    pub(crate) fn lane(&self) -> Checked<Lane<'_>> {
        self.lane_from(self.queue())
    }

    pub(crate) fn lane_from(&self, builder: QueueBuilder) -> Checked<Lane<'_>> {
        self.tick()?;
        let queue = builder.build_raw()?;
        let first = queue.write_index().get();
        let state = State { next: first, announced: first, unpublished: BTreeMap::new() };
        Ok(Lane { bench: self, queue, first, state: state.into(), turn: ReentrantMutex::new(()) })
    }
}

impl Lane<'_> {
    pub(crate) fn slots(&self) -> u32 {
        self.size().get()
    }

    /// A batch of this many always comes to fit, even if the read index lags.
    pub(crate) fn half(&self) -> u32 {
        self.slots().div_ceil(2)
    }

    pub(crate) fn read(&self) -> u64 {
        self.queue.view().ring().read_index().get()
    }

    pub(crate) fn write(&self) -> u64 {
        self.queue.view().ring().write_index().get()
    }

    /// The id that the next packet will get.
    pub(crate) fn next(&self) -> u64 {
        self.state.lock().next
    }

    pub(crate) fn type_at(&self, id: u64) -> PacketType {
        self.queue.view().ring().slots().get(PacketId::new(id)).snapshot().header().packet_type()
    }

    /// Submits one step and waits for it.
    pub(crate) fn run(&self, step: &Step) -> Checked {
        self.submit([step])?;
        self.bench.completes([step])
    }

    /// Submits `count` markers, a few at a time, and waits for them.
    pub(crate) fn run_markers(&self, count: u32) -> Checked {
        let marker = self.bench.marker()?.counting(count);
        let batch = self.slots().div_ceil(4);
        for start in (0..count).step_by(batch as usize) {
            self.submit((start..count.min(start + batch)).map(|_| &marker))?;
        }
        self.bench.completes([&marker])
    }

    /// Submits a batch as HSA describes, with one ring, and gives its ids.
    pub(crate) fn submit<'a>(
        &self,
        steps: impl IntoIterator<Item = &'a Step>,
    ) -> Checked<Range<u64>> {
        let _turn = self.turn.lock();
        let ids = self.stage(steps)?;
        self.release(ids.clone());
        Ok(ids)
    }

    /// Writes the bodies and then moves the write index, so that no fetch can meet half a body.
    pub(crate) fn stage<'a>(
        &self,
        steps: impl IntoIterator<Item = &'a Step>,
    ) -> Checked<Range<u64>> {
        let ids = self.prepare(steps)?;
        self.announce(ids.end);
        Ok(ids)
    }

    /// Waits for room, and writes only the bodies.
    pub(crate) fn prepare<'a>(
        &self,
        steps: impl IntoIterator<Item = &'a Step>,
    ) -> Checked<Range<u64>> {
        let packets: Vec<_> = steps.into_iter().map(Step::packet).collect();
        let _turn = self.turn.lock();
        self.await_room(packets.len() as u64)?;
        Ok(self.write_bodies(&packets))
    }

    pub(crate) fn await_room(&self, count: u64) -> Checked {
        need(count <= self.slots().into(), format_args!("a queue of {count} slots"))?;
        self.bench.tick()?;
        let goal = (self.next() + count).saturating_sub(self.slots().into());
        self.bench.until(
            format_args!("the read index reaches {goal}, which makes room"),
            || format!("it is {}", self.read()),
            || Ok(self.read() >= goal),
        )
    }

    /// Raises the write index to `end`.
    pub(crate) fn announce(&self, end: u64) {
        let mut state = self.state.lock();
        if end > state.announced {
            state.announced = end;
            // SAFETY: the lane is the only producer, and a slot stays INVALID until it is published.
            unsafe { self.queue.view().ring().set_write_index(PacketId::new(end)) };
        }
    }

    /// Adds to the write index, and gives its old value.
    pub(crate) fn add_write_index(&self, count: u64) -> u64 {
        // SAFETY: the lane places packets by its own count, so this can at most stall the queue.
        unsafe { self.driver().add_write_index(count) }.get()
    }

    pub(crate) fn compare_exchange_write_index(&self, current: u64, new: u64) -> Result<(), u64> {
        let (ring, current, new) =
            (self.queue.view().ring(), PacketId::new(current), PacketId::new(new));
        // SAFETY: as for `add_write_index`.
        unsafe { ring.compare_exchange_write_index(current, new) }.map_err(PacketId::get)
    }

    /// Stores the header of a packet whose body is written.
    pub(crate) fn publish(&self, id: u64) {
        if let Some(packet) = self.publish_unrecorded(id) {
            self.bench.pulse.record(self, PacketId::new(id), packet);
        }
    }

    pub(crate) fn ring(&self, id: u64) {
        // SAFETY: a doorbell can start only what is published, and that is all steps.
        unsafe { self.queue.view().ring().ring_doorbell(PacketId::new(id)) };
    }

    /// Publishes packets in order, and rings for the last.
    pub(crate) fn release(&self, ids: Range<u64>) {
        ids.clone().for_each(|id| self.publish(id));
        ids.last().into_iter().for_each(|last| self.ring(last));
    }

    /// The slots must be free.
    fn write_bodies(&self, packets: &[Packet]) -> Range<u64> {
        let mut state = self.state.lock();
        let ids = state.next..state.next + packets.len() as u64;
        for (id, packet) in ids.clone().zip(packets) {
            // SAFETY: the read index has freed the slot, and the lane gives out each id once.
            unsafe { self.queue.view().write_body(PacketId::new(id), packet) };
            state.unpublished.insert(id, *packet);
        }
        state.next = ids.end;
        ids
    }

    fn publish_unrecorded(&self, id: u64) -> Option<Packet> {
        let packet = self.state.lock().unpublished.remove(&id)?;
        // SAFETY: the body is in place. It is a step's, and the bench outlives this queue.
        unsafe { self.queue.view().publish(PacketId::new(id), &packet) };
        Some(packet)
    }

    /// Publishes all that is written, since a gap would leave the queue stuck.
    fn flush(&self) {
        let (ids, end): (Vec<_>, _) = {
            let state = self.state.lock();
            (state.unpublished.keys().copied().collect(), state.next)
        };
        if !ids.is_empty() {
            self.announce(end);
            for id in ids {
                self.publish_unrecorded(id);
            }
            self.ring(end - 1);
        }
    }
}

impl Deref for Lane<'_> {
    type Target = QueueHandle;

    fn deref(&self) -> &QueueHandle {
        &self.queue
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        if self.next() == self.first {
            return;
        }
        if self.check().is_ok() {
            self.flush();
        }
        self.bench.drain(self, |last| {
            let has_room = self.next() < self.read() + u64::from(self.slots());
            if has_room {
                self.write_bodies(&[last.packet()]);
                self.flush();
            }
            has_room
        });
    }
}
