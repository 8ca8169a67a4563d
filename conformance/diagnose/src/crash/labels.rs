//! Notices a log whose labels are not those of processes.
//!
//! A line number from `grep -n` looks like a rank from `srun -l`, so each line is taken for another
//! process's. One line cannot show the difference, but a real process prints a message of several
//! lines under one label.

use std::collections::HashSet;

use super::collect::Origin;
use super::messages::Message;
use super::source::Source;

/// How many labels are remembered.
const MAX_LABELS: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Labels {
    seen: HashSet<u64>,
    last_line: u64,
    has_repeated: bool,
    /// Whether a labelled line was of a kind that a process never prints alone.
    has_partial_line: bool,
}

impl Labels {
    pub(super) fn add(&mut self, origin: Origin, message: &Message) {
        let Source::Labelled(label) = origin.thread.source else { return };
        if self.has_repeated || origin.line == self.last_line {
            return;
        }
        self.last_line = origin.line;
        self.has_repeated = self.seen.contains(&label);
        if self.seen.len() < MAX_LABELS {
            self.seen.insert(label);
        }
        self.has_partial_line |=
            matches!(message, Message::Detail(_) | Message::Argument(_) | Message::Kernel(_));
    }

    pub(super) fn warning(&self) -> Option<&'static str> {
        (self.seen.len() > 1 && self.has_partial_line && !self.has_repeated).then_some(
            "each message has a different number in front, so each was taken for another \
             process's; if those are line numbers or times, as from grep -n, remove them",
        )
    }
}
