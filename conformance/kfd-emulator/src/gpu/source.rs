//! A ring as the command processor sees it: only up to the last doorbell.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use aql_core::{Packet, PacketId};
use aql_queue::{PacketSource, Ring};

use crate::host::MappedRing;
use crate::platform::Platform;
use crate::recorder::Recorder;

/// What a doorbell holds between rings. Zero will not do, since it is the first packet's id.
pub(super) const NOT_RUNG: u64 = u64::MAX;

/// An index whose changes take effect after a while.
struct Delayed {
    delay: Duration,
    current: PacketId,
    coming: VecDeque<(Instant, PacketId)>,
}

impl Delayed {
    fn new(current: PacketId, delay: Duration) -> Self {
        Self { delay, current, coming: VecDeque::new() }
    }

    fn set(&mut self, index: PacketId) {
        if self.delay.is_zero() {
            self.current = index;
        } else if index != self.coming.back().map_or(self.current, |&(_, latest)| latest) {
            self.coming.push_back((Instant::now() + self.delay, index));
        }
    }

    fn get(&mut self) -> PacketId {
        while let Some((_, index)) = self.coming.pop_front_if(|(due, _)| *due <= Instant::now()) {
            self.current = index;
        }
        self.current
    }
}

pub(super) struct Source {
    pub(super) mapped: MappedRing,
    /// The write index at the last doorbell.
    limit: Delayed,
    retired: Delayed,
    recorder: Option<&'static Recorder>,
}

impl Source {
    pub(super) fn new(mapped: MappedRing, platform: &'static Platform) -> Self {
        Self {
            limit: Delayed::new(mapped.next_id(), platform.config.delay),
            retired: Delayed::new(mapped.next_id(), platform.config.read_lag),
            recorder: platform.recorder.as_ref(),
            mapped,
        }
    }

    /// The value rung is not used: polling misses some, and producers may ring out of order.
    pub(super) fn answer(&mut self, doorbell: &AtomicU64) {
        if doorbell.load(Relaxed) != NOT_RUNG {
            // Pairs with the producer's release store, which follows that of the write index.
            doorbell.swap(NOT_RUNG, Acquire);
            self.limit.set(self.mapped.ring().write_index());
        }
    }
}

impl PacketSource for Source {
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        if !self.limit.get().is_after(self.mapped.next_id()) {
            return None;
        }
        let (id, packet) = self.mapped.source().fetch()?;
        if let Some(recorder) = self.recorder {
            recorder.record(&packet);
        }
        Some((id, packet))
    }

    /// The processor calls this on every poll, so a delayed index catches up on an idle queue.
    fn retire(&mut self, end: PacketId) {
        self.retired.set(end);
        self.mapped.source().retire(self.retired.get());
    }
}
