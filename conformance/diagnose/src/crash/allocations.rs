//! The buffers that HIP has logged, and which of them were freed.

use std::collections::BTreeMap;
use std::ops::Range;

use super::source::Process;

/// How many buffers are remembered, of all processes together.
const MAX_BUFFERS: usize = 1 << 16;

#[derive(Clone, Debug)]
pub(super) struct Buffer {
    pub(super) range: Range<u64>,
    /// The line of the log that freed it.
    pub(super) freed_at: Option<u64>,
}

/// No two buffers of one process overlap.
#[derive(Debug, Default)]
pub(super) struct Allocations(BTreeMap<(Process, u64), Buffer>);

impl Allocations {
    /// Adds a live buffer, in place of any that had its addresses before.
    pub(super) fn insert(&mut self, process: Process, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        while let Some(start) = self.last_in(process, &range).map(|old| old.range.start) {
            self.0.remove(&(process, start));
        }
        if self.0.len() == MAX_BUFFERS {
            // Addresses are handed out from the top down, so this tends to be the oldest.
            self.0.pop_last();
        }
        self.0.insert((process, range.start), Buffer { range, freed_at: None });
    }

    pub(super) fn free(&mut self, process: Process, start: u64, line: u64) {
        if let Some(buffer) = self.0.get_mut(&(process, start)) {
            buffer.freed_at.get_or_insert(line);
        }
    }

    /// The buffer that `pointer` points into.
    pub(super) fn find(&self, process: Process, pointer: u64) -> Option<&Buffer> {
        self.last_in(process, &(pointer..pointer.checked_add(1)?))
    }

    fn last_in(&self, process: Process, range: &Range<u64>) -> Option<&Buffer> {
        let (_, buffer) = self.0.range((process, 0)..(process, range.end)).next_back()?;
        (buffer.range.end > range.start).then_some(buffer)
    }
}
