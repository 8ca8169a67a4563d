//! Who printed a line.

use std::hash::{DefaultHasher, Hash, Hasher};

use arrayvec::ArrayString;

use super::text::Text;
use crate::dump::prefix;

/// Such as `0000:03:00.0`.
pub(super) type PciAddress = ArrayString<12>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    /// A process whose lines have no label.
    Unlabelled,
    /// A process, by a hash of the rank or the process id that its lines start with.
    Labelled(u64),
    /// The kernel driver, speaking of this GPU.
    Driver(Option<PciAddress>),
}

impl Source {
    /// The process whose message follows `before`. Only words with digits count: others, such as
    /// `stderr` or `Warning`, differ between the lines of one process.
    pub(super) fn process(before: &str) -> Self {
        let runtime_prefix =
            prefix::rocclr_start(before).or_else(|| before.find("tid:").and(before.find("pid:")));
        let label = without_line_number(&before[..runtime_prefix.unwrap_or(before.len())]);
        let is_id =
            |word: &&str| word.contains(|c: char| c.is_ascii_digit()) && !word.starts_with("0x");
        let ids: Vec<_> = prefix::words(label).map(|(_, word)| word).filter(is_id).collect();
        if ids.is_empty() {
            return Self::Unlabelled;
        }
        let mut hasher = DefaultHasher::new();
        ids.hash(&mut hasher);
        Self::Labelled(hasher.finish())
    }

    /// The driver, whose message follows `before`.
    pub(super) fn driver(before: &str) -> Self {
        let address = Text(before).after("amdgpu ").and_then(|rest| rest.0.get(..12));
        let is_pci = |text: &&str| matches!(text.as_bytes(), [_, _, _, _, b':', _, _, b':', ..]);
        Self::Driver(address.filter(is_pci).and_then(|text| text.parse().ok()))
    }

    /// Whether both may be the same. Some of the driver's messages name no GPU, and what looks like
    /// a label may be a progress bar that a message broke into.
    pub(super) fn matches(self, other: Self) -> bool {
        match (self, other) {
            (Self::Labelled(a), Self::Labelled(b)) => a == b,
            (Self::Driver(Some(a)), Self::Driver(Some(b))) => a == b,
            _ => self.is_driver() == other.is_driver(),
        }
    }

    pub(super) fn is_driver(self) -> bool {
        matches!(self, Self::Driver(_))
    }
}

/// Drops what `cat -n` or an editor's search puts first. A rank has a colon or a bracket there.
fn without_line_number(label: &str) -> &str {
    let is_digit = |c: char| c.is_ascii_digit();
    if let Some(numbered) = label.strip_prefix("line ") {
        return numbered.trim_start_matches(is_digit);
    }
    label.trim_start_matches(is_digit).strip_prefix(' ').unwrap_or(label)
}

/// A source, and the process id in ROCclr's prefix, which tells apart processes that have no label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Process(Source, Option<u64>);

/// A thread of a process, as far as ROCclr's prefix tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Thread {
    pub(super) source: Source,
    pid: Option<u64>,
    tid: Option<u64>,
}

impl Thread {
    pub(super) fn new(source: Source, before: &str) -> Self {
        // Some releases print the thread's id without `0x`.
        let tid = Text(before).after("tid:").map(|rest| rest.word().0.trim_start_matches("0x"));
        Self {
            source,
            pid: Text(before).number_after("pid:"),
            tid: tid.and_then(|digits| u64::from_str_radix(digits, 16).ok()),
        }
    }

    pub(super) fn process(self) -> Process {
        Process(self.source, self.pid)
    }
}
