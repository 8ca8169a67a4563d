//! Finds the steps that a span conflicts with, while patches move spans about.

use std::collections::{BTreeMap, BTreeSet};

use super::span::{Space, Span};
use crate::race::Use;

/// Spans are kept apart by their length, to within a factor of two. Those of one class that overlap
/// some bytes therefore start not far before them.
#[derive(Debug, Default)]
pub(super) struct SpanIndex(BTreeMap<Class, BTreeSet<Entry>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    space: Space,
    usage: Use,
    /// Its spans are no longer than this.
    longest: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    start: u64,
    end: u64,
    step: usize,
}

impl SpanIndex {
    pub(super) fn insert(&mut self, step: usize, span: &Span) {
        self.class_of(span).insert(Entry { start: span.start, end: span.end, step });
    }

    pub(super) fn remove(&mut self, step: usize, span: &Span) {
        self.class_of(span).remove(&Entry { start: span.start, end: span.end, step });
    }

    pub(super) fn conflicting_steps(&self, span: &Span) -> impl Iterator<Item = usize> {
        let may_conflict =
            |class: &Class| class.space == span.space && class.usage.conflicts_with(span.usage);
        let classes = self.0.iter().filter(move |(class, _)| may_conflict(class));
        classes.flat_map(|(class, entries)| {
            let first_from = |start| Entry { start, end: 0, step: 0 };
            let near = first_from(span.start.saturating_sub(class.longest))..first_from(span.end);
            entries.range(near).filter(|entry| entry.end > span.start).map(|entry| entry.step)
        })
    }

    fn class_of(&mut self, span: &Span) -> &mut BTreeSet<Entry> {
        let longest = (span.end - span.start).next_power_of_two();
        self.0.entry(Class { space: span.space, usage: span.usage, longest }).or_default()
    }
}
