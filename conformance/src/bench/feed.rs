//! A queue that is fed by one of the library's own producers.

use std::ops::Deref;
use std::time::Duration;

use aql_queue::Reservation;
use hsa_backend::{Protocol, Queue, QueueBuilder, QueueRing, SubmitError, WaitError};

use super::{Bench, Checked, Step, need};

pub(crate) struct Feed<'b, P: Protocol> {
    bench: &'b Bench,
    queue: Queue<P>,
}

impl Bench {
    /// A queue of the fewest slots, but at least four, whose failure ends the rule.
    pub(crate) fn feed<P: Protocol>(&self) -> Checked<Feed<'_, P>> {
        self.feed_from(self.queue().size(self.size_near(4)))
    }

    pub(crate) fn feed_from<P: Protocol>(&self, builder: QueueBuilder) -> Checked<Feed<'_, P>> {
        Ok(Feed { bench: self, queue: builder.protocol().build()? })
    }
}

impl<P: Protocol> Feed<'_, P> {
    pub(crate) fn slots(&self) -> u32 {
        self.size().get()
    }

    pub(crate) fn submit<'a>(&self, steps: impl IntoIterator<Item = &'a Step>) -> Checked {
        let steps: Vec<_> = steps.into_iter().collect();
        let mut slots = self.claim(steps.len())?;
        steps.into_iter().try_for_each(|step| self.push(&mut slots, step))?;
        slots.commit();
        Ok(())
    }

    /// Reserves slots, waiting for room.
    pub(crate) fn claim(&self, count: usize) -> Checked<Reservation<'_, QueueRing, P>> {
        need(count <= self.slots() as usize, format_args!("a queue of {count} slots"))?;
        let mut reserved = Err(WaitError::TimedOut { signal: None }.into());
        let stuck = || format!("the read index is {}", self.read_index());
        self.bench.until("the ring makes room", stuck, || {
            reserved = self.reserve(count, Duration::ZERO);
            Ok(!matches!(reserved, Err(SubmitError::Wait(_))))
        })?;
        Ok(reserved?)
    }

    pub(crate) fn push(&self, slots: &mut Reservation<'_, QueueRing, P>, step: &Step) -> Checked {
        let id = slots.next_id();
        // SAFETY: it is a step, and the bench outlives this queue.
        unsafe { slots.push(&step.packet()) }?;
        self.bench.pulse.record(self, id, step.packet());
        Ok(())
    }
}

impl<P: Protocol> Deref for Feed<'_, P> {
    type Target = Queue<P>;

    fn deref(&self) -> &Queue<P> {
        &self.queue
    }
}

impl<P: Protocol> Drop for Feed<'_, P> {
    fn drop(&mut self) {
        let offer = |last: &Step| {
            // SAFETY: it is a step, and the bench outlives this queue.
            unsafe { self.submit_packets(&[last.packet()], Duration::ZERO) }.is_ok()
        };
        self.bench.drain(self, offer);
    }
}
