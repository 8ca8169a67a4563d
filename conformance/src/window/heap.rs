//! Shares out the window. The books are kept in the host's own memory.

use std::collections::BTreeMap;
use std::ops::Range;

/// A first-fit allocator of addresses.
#[derive(Debug)]
pub(super) struct Heap {
    /// The end of each free range, by its start. No two of them touch.
    free: BTreeMap<u64, u64>,
}

impl Heap {
    /// Every block begins and ends on a multiple of this.
    pub(super) const GRAIN: u64 = 256;

    pub(super) fn new(all: Range<u64>) -> Self {
        Self {
            free: BTreeMap::from([(all.start, all.end)]),
        }
    }

    pub(super) fn take(&mut self, size: u64) -> Option<Range<u64>> {
        let size = size.max(1).checked_next_multiple_of(Self::GRAIN)?;
        let (&start, &end) = self.free.iter().find(|&(start, end)| end - start >= size)?;
        self.free.remove(&start);
        if start + size < end {
            self.free.insert(start + size, end);
        }
        Some(start..start + size)
    }

    pub(super) fn give_back(&mut self, block: Range<u64>) {
        let end = self.free.remove(&block.end).unwrap_or(block.end);
        let before = self.free.range(..block.start).next_back();
        let touching = before.filter(|&(_, &end)| end == block.start);
        self.free
            .insert(touching.map_or(block.start, |(&start, _)| start), end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_tile_the_heap_and_merge_again() {
        let mut heap = Heap::new(256..1280);
        let [a, b, c] = [1, 257, 256].map(|size| heap.take(size).unwrap());
        assert_eq!([&a, &b, &c], [&(256..512), &(512..1024), &(1024..1280)]);
        assert_eq!(heap.take(1), None);

        heap.give_back(a);
        heap.give_back(c);
        assert_eq!((heap.take(512), heap.take(u64::MAX)), (None, None));
        heap.give_back(b);
        assert_eq!(heap.take(1024), Some(256..1280));
    }
}
