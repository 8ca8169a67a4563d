//! Finds the greatest of the values of the steps that conflict with a step, without listing them.
//!
//! A thousand steps that each write a slice, and a thousand that each read the whole, have a million
//! dependencies. The planner only ever needs the latest, or the earliest, of a step's.

use std::iter;
use std::ops::Range;

use crate::graph::span::Footprints;
use crate::race::Use;

pub(super) struct Conflicts<'a, T> {
    footprints: &'a Footprints,
    reads: SegmentTree<T>,
    writes: SegmentTree<T>,
}

impl<'a, T: Copy + Ord + Default> Conflicts<'a, T> {
    pub(super) fn new(footprints: &'a Footprints) -> Self {
        let empty = || SegmentTree::new(footprints.cell_count());
        Self { footprints, reads: empty(), writes: empty() }
    }

    pub(super) fn insert(&mut self, step: usize, value: T) {
        for (span, cells) in self.footprints.of(step) {
            match span.usage {
                Use::Read => self.reads.insert(cells, value),
                Use::Write => self.writes.insert(cells, value),
            }
        }
    }

    /// It is the default, which must be the least value, if nothing conflicts with `step`.
    pub(super) fn greatest(&self, step: usize) -> T {
        let each = self.footprints.of(step).iter().map(|(span, cells)| match span.usage {
            Use::Read => self.writes.greatest(cells),
            Use::Write => self.writes.greatest(cells).max(self.reads.greatest(cells)),
        });
        each.max().unwrap_or_default()
    }
}

/// Ranges of cells, each with a value. Two ranges overlap if either holds the start of the other.
///
/// Node 1 stands for all cells, and nodes `2 * n` and `2 * n + 1` for the halves of node `n`.
struct SegmentTree<T>(Vec<Node<T>>);

#[derive(Clone, Copy, Default)]
struct Node<T> {
    /// The greatest value of the ranges that start within the node.
    starting: T,
    /// That of the ranges of which the node is a largest whole part.
    covering: T,
}

impl<T: Copy + Ord + Default> SegmentTree<T> {
    fn new(cells: usize) -> Self {
        Self(vec![Node::default(); 2 * cells.next_power_of_two()])
    }

    fn insert(&mut self, cells: &Range<usize>, value: T) {
        for node in self.holding(cells.start) {
            self.0[node].starting = value.max(self.0[node].starting);
        }
        for node in self.parts_of(cells) {
            self.0[node].covering = value.max(self.0[node].covering);
        }
    }

    /// The greatest value of the ranges that overlap `cells`.
    fn greatest(&self, cells: &Range<usize>) -> T {
        let around = self.holding(cells.start).map(|node| self.0[node].covering);
        let within = self.parts_of(cells).map(|node| self.0[node].starting);
        around.chain(within).fold(T::default(), T::max)
    }

    fn holding(&self, cell: usize) -> impl Iterator<Item = usize> + use<T> {
        iter::successors(Some(self.0.len() / 2 + cell), |&node| (node > 1).then_some(node / 2))
    }

    /// The fewest nodes that make up `cells`.
    fn parts_of(&self, cells: &Range<usize>) -> impl Iterator<Item = usize> + use<T> {
        let (first_leaf, mut rest) = (self.0.len() / 2, cells.clone());
        iter::from_fn(move || {
            let leaf = first_leaf + rest.start;
            let height = rest.len().checked_ilog2()?.min(leaf.trailing_zeros());
            rest.start += 1 << height;
            Some(leaf >> height)
        })
    }
}
