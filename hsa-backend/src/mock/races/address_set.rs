//! A set of addresses that is cheap to add to.

use std::ops::Range;

use smallvec::SmallVec;

/// No range joins two allocations, since there is a gap after each.
#[derive(Clone, Debug, Default)]
pub(super) struct AddressSet {
    ranges: SmallVec<[Range<u64>; 4]>,
    /// How many there were after they were last sorted and joined.
    compacted: usize,
}

impl AddressSet {
    pub(super) fn insert(&mut self, new: Range<u64>) {
        /// Most kernels go through a few arrays side by side.
        const ARRAYS: usize = 4;
        if new.is_empty() || self.ranges.iter_mut().rev().take(ARRAYS).any(|old| absorb(old, &new))
        {
            return;
        }
        self.ranges.push(new);
        if self.ranges.len() > 2 * self.compacted + 64 {
            self.compact();
        }
    }

    /// Both sets must be [compact](Self::compact).
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.ranges.iter().any(|own| {
            let next = other.ranges.partition_point(|theirs| theirs.end <= own.start);
            other.ranges.get(next).is_some_and(|theirs| theirs.start < own.end)
        })
    }

    pub(super) fn into_ranges(mut self) -> impl Iterator<Item = Range<u64>> {
        self.compact();
        self.ranges.into_iter()
    }

    /// Sorts the ranges, and joins those that touch.
    pub(super) fn compact(&mut self) {
        self.ranges.sort_by_key(|range| range.start);
        self.ranges.dedup_by(|later, earlier| absorb(earlier, later));
        self.compacted = self.ranges.len();
    }
}

/// Widens `range` to hold `other`, or gives `false` if the two do not touch.
fn absorb(range: &mut Range<u64>, other: &Range<u64>) -> bool {
    let touches = other.start <= range.end && range.start <= other.end;
    if touches {
        *range = range.start.min(other.start)..range.end.max(other.end);
    }
    touches
}
