//! The labels of steps, kept in one string so that a warm batch or stream allocates nothing for them.

use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub(crate) struct Labels {
    text: String,
    /// The first packet of each step that has a label, with that label's part of `text`, in order.
    steps: Vec<(usize, Range<usize>)>,
}

impl Labels {
    /// Labels the latest step, which starts at `packet`, in place of any label that it had.
    pub(crate) fn set(&mut self, packet: usize, label: &str) {
        if let Some((_, old)) = self.steps.pop_if(|(first, _)| *first == packet) {
            self.text.truncate(old.start);
        }
        let start = self.text.len();
        self.text.push_str(label);
        self.steps.push((packet, start..self.text.len()));
    }

    /// Ends the latest label before the step that starts at `packet`.
    #[inline]
    pub(crate) fn end(&mut self, packet: usize) {
        if self.steps.last().is_some_and(|(_, label)| !label.is_empty()) {
            self.set(packet, "");
        }
    }

    /// The label of the step that `packet` belongs to.
    pub(crate) fn get(&self, packet: usize) -> Option<&str> {
        let earlier = &self.steps[..self.steps.partition_point(|(first, _)| *first <= packet)];
        earlier.last().map(|(_, label)| &self.text[label.clone()]).filter(|label| !label.is_empty())
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        self.text.clone_from(&other.text);
        self.steps.clone_from(&other.steps);
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.steps.clear();
    }
}
