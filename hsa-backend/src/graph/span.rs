//! The bytes that steps touch.

use std::ops::Range;

use aql_core::DeviceAddress;

use crate::Buffer;
use crate::race::Use;

/// Some bytes, at least one, and what a step does to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub space: Space,
    pub start: u64,
    pub end: u64,
    pub usage: Use,
    /// Where the agent sees its start.
    address: DeviceAddress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Space {
    Device,
    /// Host memory goes by the host's addresses, since memory that was registered twice has two of
    /// the agent's.
    Host,
    /// A byte for each step, which stands for the explicit edges that start there.
    Edges,
}

impl Span {
    /// `None` if the buffer is empty.
    pub(super) fn of_buffer((buffer, usage): (&Buffer, Use)) -> Option<Self> {
        let address = buffer.address();
        let on_host = buffer.host_address().map(|start| (Space::Host, start));
        let (space, start) = on_host.unwrap_or((Space::Device, address.get()));
        let end = start + buffer.len() as u64;
        (start < end).then_some(Self { space, start, end, usage, address })
    }

    pub(super) fn of_edge(step: usize, usage: Use) -> Self {
        let start = step as u64;
        Self { space: Space::Edges, start, end: start + 1, usage, address: DeviceAddress::NULL }
    }

    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        self.space == other.space
            && self.start < other.end
            && other.start < self.end
            && self.usage.conflicts_with(other.usage)
    }

    /// Whether all that conflicts with `other` conflicts with this.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.space == other.space
            && self.start <= other.start
            && other.end <= self.end
            && self.usage >= other.usage
    }

    /// The addresses of its part of `other`, which it must overlap. An explicit edge has none.
    pub(super) fn shared_with(&self, other: &Self) -> Option<Range<DeviceAddress>> {
        let address = |at: u64| DeviceAddress::new(self.address.get() + (at - self.start));
        (self.space != Space::Edges)
            .then(|| address(self.start.max(other.start))..address(self.end.min(other.end)))
    }
}

/// The spans of each of a sequence of steps.
///
/// The ends of all spans cut memory into *cells*, so that each span is a short range of small numbers.
#[derive(Debug)]
pub(super) struct Footprints {
    spans: Vec<(Span, Range<usize>)>,
    /// Where each step's spans start, and where the last step's end.
    starts: Vec<usize>,
    cell_count: usize,
}

impl Footprints {
    pub(super) fn new(steps: impl Iterator<Item = impl Iterator<Item = Span>>) -> Self {
        let (mut spans, mut starts) = (Vec::new(), vec![0]);
        for step in steps {
            spans.extend(step.map(|span| (span, 0..0)));
            starts.push(spans.len());
        }
        let ends = |span: &Span| [(span.space, span.start), (span.space, span.end)];
        let mut cuts: Vec<_> = spans.iter().flat_map(|(span, _)| ends(span)).collect();
        cuts.sort_unstable();
        cuts.dedup();
        for (span, cells) in &mut spans {
            let [start, end] = ends(span).map(|end| cuts.partition_point(|&cut| cut < end));
            *cells = start..end;
        }
        Self { spans, starts, cell_count: cuts.len() }
    }

    pub(super) fn step_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn cell_count(&self) -> usize {
        self.cell_count
    }

    /// A step's spans, each with its cells.
    pub(super) fn of(&self, step: usize) -> &[(Span, Range<usize>)] {
        &self.spans[self.starts[step]..self.starts[step + 1]]
    }

    /// A span of each of two steps, such that the two conflict.
    pub(super) fn conflict(&self, first: usize, second: usize) -> Option<(Span, Span)> {
        self.of(first).iter().find_map(|(one, _)| {
            let (other, _) = self.of(second).iter().find(|(other, _)| one.conflicts_with(other))?;
            Some((*one, *other))
        })
    }
}
