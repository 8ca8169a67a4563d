//! How early each step can run.

use std::cmp::Reverse;

use super::conflicts::Conflicts;
use crate::graph::span::Footprints;

/// Launches have the even ranks from 2, and transfers the odd ones. So a transfer runs between two
/// ranks of launches, where the queue stands still anyway, and takes no barrier of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(u32);

impl Rank {
    pub(super) const LAST: Self = Self(u32::MAX - 1);

    pub(super) fn is_of_transfers(self) -> bool {
        self.0 % 2 == 1
    }

    pub(super) fn launches_up_to_here(self) -> usize {
        self.0 as usize / 2
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RankedStep {
    pub rank: Rank,
    /// Of the steps that it depends on, one of the highest rank.
    pub predecessor: Option<usize>,
    /// The lowest rank of the launches that depend on it.
    pub needed_at: Option<Rank>,
}

pub(super) fn rank(
    footprints: &Footprints,
    is_transfer: impl Fn(usize) -> bool,
) -> Vec<RankedStep> {
    let mut steps = Vec::with_capacity(footprints.step_count());
    let mut earlier = Conflicts::<(Rank, usize)>::new(footprints);
    for step in 0..footprints.step_count() {
        let (Rank(highest), predecessor) = earlier.greatest(step);
        let rank = Rank(if is_transfer(step) { highest | 1 } else { (highest | 1) + 1 });
        earlier.insert(step, (rank, step));
        let predecessor = (highest > 0).then_some(predecessor);
        steps.push(RankedStep { rank, predecessor, needed_at: None });
    }

    let mut later = Conflicts::<Option<Reverse<Rank>>>::new(footprints);
    for (index, step) in steps.iter_mut().enumerate().rev() {
        if !step.rank.is_of_transfers() {
            step.needed_at = later.greatest(index).map(|Reverse(rank)| rank);
            later.insert(index, Some(Reverse(step.rank)));
        }
    }
    steps
}
