//! What is sure to have happened by some point.
//!
//! It is a vector clock with two differences. Dispatches of one queue can finish out of order, so it
//! holds ranges of numbers. And it tells work that has finished from work that is also visible.

use aql_core::FenceScope;
use smallvec::SmallVec;

use crate::mock::allocation::GpuIndex;

/// Past this many ranges of one kind the oldest gap is closed, which can hide a race but invents none.
const MOST_RANGES: usize = 256;

/// Work that is numbered by one counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sequence {
    Host,
    Copies,
    Queue { gpu: GpuIndex, index: u32 },
}

impl Sequence {
    pub(super) fn gpu(self) -> Option<GpuIndex> {
        match self {
            Self::Queue { gpu, .. } => Some(gpu),
            Self::Host | Self::Copies => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub sequence: Sequence,
    pub number: u64,
}

/// How far some work has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    Finished,
    ReleasedToAgent,
    ReleasedToSystem,
    AcquiredBy(GpuIndex),
}

/// The work of a sequence from `start` up to `end` has got this far.
#[derive(Clone, Copy, Debug)]
struct Fact {
    key: (Sequence, Progress),
    start: u64,
    end: u64,
}

impl Fact {
    /// Whether it sorts before `other`, and does not touch it.
    fn is_before(&self, other: &Self) -> bool {
        (self.key, self.end) < (other.key, other.start)
    }
}

/// Each fact [is before](Fact::is_before) the next. Those of a few queues take no allocation, since
/// the host copies its clock as it submits.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock(SmallVec<[Fact; 16]>);

impl Clock {
    pub(super) fn has(&self, Stamp { sequence, number }: Stamp, progress: Progress) -> bool {
        let key = (sequence, progress);
        let first = self.0.partition_point(|fact| (fact.key, fact.end) <= (key, number));
        self.0.get(first).is_some_and(|fact| fact.key == key && fact.start <= number)
    }

    /// The number after the last of `sequence` that has finished.
    pub(super) fn end_of(&self, sequence: Sequence) -> u64 {
        self.0
            .iter()
            .rfind(|fact| fact.key == (sequence, Progress::Finished))
            .map_or(0, |it| it.end)
    }

    pub(super) fn add(&mut self, Stamp { sequence, number }: Stamp, progress: Progress) {
        self.insert(0, Fact { key: (sequence, progress), start: number, end: number + 1 });
    }

    /// Adds work that has finished and needs no release.
    pub(super) fn add_released(&mut self, stamp: Stamp) {
        self.add(stamp, Progress::Finished);
        self.add(stamp, Progress::ReleasedToSystem);
        if stamp.sequence.gpu().is_some() {
            self.add(stamp, Progress::ReleasedToAgent);
        }
    }

    pub(super) fn join(&mut self, other: &Self) {
        other.0.iter().fold(0, |from, &fact| self.insert(from, fact));
    }

    /// Becomes `other`, in the storage that it has.
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.0.clear();
        self.0.extend_from_slice(&other.0);
    }

    pub(super) fn release(&mut self, gpu: GpuIndex, scope: FenceScope) {
        if matches!(scope, FenceScope::Agent | FenceScope::System) {
            self.advance(Some(gpu), Progress::Finished, Progress::ReleasedToAgent);
        }
        if scope == FenceScope::System {
            self.advance(Some(gpu), Progress::Finished, Progress::ReleasedToSystem);
        }
    }

    pub(super) fn acquire(&mut self, gpu: GpuIndex, scope: FenceScope) {
        if matches!(scope, FenceScope::Agent | FenceScope::System) {
            self.advance(Some(gpu), Progress::ReleasedToAgent, Progress::AcquiredBy(gpu));
        }
        if scope == FenceScope::System {
            self.advance(None, Progress::ReleasedToSystem, Progress::AcquiredBy(gpu));
        }
    }

    /// Takes the work of one GPU, or all work, from one step to a later one.
    fn advance(&mut self, only: Option<GpuIndex>, from: Progress, to: Progress) {
        // What is inserted sorts after the fact that it comes from.
        let mut index = 0;
        while let Some(&fact) = self.0.get(index) {
            let (sequence, progress) = fact.key;
            index += 1;
            if progress == from && only.is_none_or(|gpu| sequence.gpu() == Some(gpu)) {
                self.insert(index, Fact { key: (sequence, to), ..fact });
            }
        }
    }

    /// Inserts a fact that belongs at `from` or later, and gives a position that is not after its own.
    fn insert(&mut self, from: usize, new: Fact) -> usize {
        let facts = &mut self.0;
        let first = from + facts[from..].iter().take_while(|it| it.is_before(&new)).count();
        let touched = facts[first..].iter().take_while(|it| !new.is_before(it)).count();
        if touched > 0 {
            let end = facts[first + touched - 1].end.max(new.end);
            facts[first] = Fact { start: facts[first].start.min(new.start), end, ..new };
            if touched > 1 {
                facts.drain(first + 1..first + touched);
            }
            return first;
        }
        facts.insert(first, new);
        let oldest = facts.partition_point(|it| it.key < new.key);
        if facts.get(oldest + MOST_RANGES).is_some_and(|it| it.key == new.key) {
            facts[oldest].end = facts.remove(oldest + 1).end;
            return oldest;
        }
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_just_what_was_added_until_it_has_too_many_gaps() {
        let stamp = |number| Stamp { sequence: Sequence::Copies, number };
        let mut random = fastrand::Rng::with_seed(1);
        let (mut halves, mut added) = ([Clock::default(), Clock::default()], [false; 300]);
        for _ in 0..200 {
            let number = random.usize(..added.len());
            halves[random.usize(..2)].add(stamp(number as u64), Progress::Finished);
            added[number] = true;
        }
        let [mut clock, other] = halves;
        clock.join(&other);
        for (number, was_added) in (0..).zip(added) {
            assert_eq!(clock.has(stamp(number), Progress::Finished), was_added);
            assert!(!clock.has(stamp(number), Progress::ReleasedToSystem));
        }

        (200..2000).for_each(|half| clock.add(stamp(2 * half), Progress::Finished));
        assert_eq!(clock.0.len(), MOST_RANGES);
        assert!((200..2000).all(|half| clock.has(stamp(2 * half), Progress::Finished)));
        assert!(!clock.has(stamp(3997), Progress::Finished));
    }
}
