//! The latest accesses to each byte of an allocation.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::access::{Access, Kind};
use super::clock::Clock;

/// The most accesses that are remembered for one byte. Only those in no order add up to so many.
const MOST_ACCESSES: usize = 64;

/// Stretches of bytes that have one history, by their offsets. They do not overlap.
#[derive(Debug, Default)]
pub(in crate::mock) struct Shadow(BTreeMap<usize, Stretch>);

#[derive(Clone, Debug)]
struct Stretch {
    end: usize,
    /// The last plain write, if there has been one, and the other accesses since.
    accesses: SmallVec<[Access; 2]>,
}

impl Shadow {
    /// Shows `compare` each earlier access to any of `bytes`, with its part of them, and adds `access`.
    pub(super) fn record(
        &mut self,
        bytes: Range<usize>,
        access: &Access,
        clock: &Clock,
        mut compare: impl FnMut(&Access, Range<usize>),
    ) {
        let mut visit = |start, stretch: &mut Stretch| {
            stretch.accesses.iter().for_each(|earlier| compare(earlier, start..stretch.end));
            stretch.add(access, clock);
        };
        if let Some(same) = self.0.get_mut(&bytes.start).filter(|it| it.end == bytes.end) {
            return visit(bytes.start, same);
        }

        self.split_at(bytes.start);
        self.split_at(bytes.end);
        let (mut gaps, mut covered) = (SmallVec::<[_; 4]>::new(), bytes.start);
        for (&start, stretch) in self.0.range_mut(bytes.clone()) {
            visit(start, stretch);
            gaps.extend((covered < start).then_some(covered..start));
            covered = stretch.end;
        }
        gaps.extend((covered < bytes.end).then_some(covered..bytes.end));
        if access.kind == Kind::Write && !bytes.is_empty() {
            // They all have one history now.
            self.0.extract_if(bytes.clone(), |_, _| true).for_each(drop);
            gaps = smallvec![bytes];
        }
        for Range { start, end } in gaps {
            self.0.insert(start, Stretch { end, accesses: smallvec![access.clone()] });
        }
    }

    fn split_at(&mut self, offset: usize) {
        if let Some((_, stretch)) = self.0.range_mut(..offset).next_back()
            && stretch.end > offset
        {
            let rest = stretch.clone();
            stretch.end = offset;
            self.0.insert(offset, rest);
        }
    }
}

impl Stretch {
    fn add(&mut self, access: &Access, clock: &Clock) {
        if access.kind == Kind::Write {
            self.accesses.clear();
        } else if self
            .accesses
            .first()
            .is_some_and(|it| it.stamp == access.stamp && it.kind == Kind::Write)
        {
            // A dispatch's own write conflicts with all that this does.
            return;
        }
        self.accesses.retain(|earlier| !access.supersedes(earlier, clock));
        if self.accesses.len() == MOST_ACCESSES {
            // The first may be the write.
            self.accesses.remove(1);
        }
        self.accesses.push(access.clone());
    }
}
