//! Allocates parts of the window. The free list is in the host's own memory, out of the agent's reach.

use std::collections::BTreeMap;
use std::ops::Range;

/// A first-fit allocator of addresses.
#[derive(Debug)]
pub(super) struct Heap {
    /// The end of each free range, by its start. No two of them touch.
    free: BTreeMap<u64, u64>,
}

impl Heap {
    pub(super) fn new(all: Range<u64>) -> Self {
        Self { free: BTreeMap::from([(all.start, all.end)]) }
    }

    /// A block of at least `size` bytes, which begins and ends on a multiple of `alignment`.
    pub(super) fn take(&mut self, size: u64, alignment: u64) -> Option<Range<u64>> {
        let size = size.max(1).checked_next_multiple_of(alignment)?;
        let (free, block) = self.free.iter().find_map(|(&start, &end)| {
            let first = start.checked_next_multiple_of(alignment)?;
            (end.checked_sub(first)? >= size).then(|| (start..end, first..first + size))
        })?;
        self.free.remove(&free.start);
        let rest = [(free.start, block.start), (block.end, free.end)];
        self.free.extend(rest.into_iter().filter(|(start, end)| start < end));
        Some(block)
    }

    pub(super) fn give_back(&mut self, block: Range<u64>) {
        let end = self.free.remove(&block.end).unwrap_or(block.end);
        let before = self.free.range(..block.start).next_back();
        let touching = before.filter(|&(_, &end)| end == block.start);
        self.free.insert(touching.map_or(block.start, |(&start, _)| start), end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_tile_the_heap_and_merge_again() {
        let mut heap = Heap::new(64..1024);
        let [a, b, c] =
            [(1, 64), (257, 256), (256, 64)].map(|(size, to)| heap.take(size, to).unwrap());
        assert_eq!([&a, &b, &c], [&(64..128), &(256..768), &(768..1024)]);
        assert_eq!(heap.take(129, 64), None);

        heap.give_back(a);
        heap.give_back(c);
        assert_eq!((heap.take(512, 64), heap.take(u64::MAX, 64)), (None, None));
        heap.give_back(b);
        assert_eq!(heap.take(960, 64), Some(64..1024));
    }
}
