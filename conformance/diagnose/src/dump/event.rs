//! What the readers find.

use std::fmt;

use aql_core::{Packet, Severity};
use arrayvec::ArrayString;

use super::MAX_LINE;

/// Something found in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// All 64 bytes of a packet.
    Packet(Found),
    /// Something that could not be read.
    Problem(Problem),
}

/// A place in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// A line of text, counted from 1.
    Line(u64),
    /// A byte of a binary dump, counted from 0.
    Offset(u64),
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Offset(offset) => write!(f, "offset {offset}"),
        }
    }
}

/// A packet, and what its surroundings say about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
    /// The bytes.
    pub packet: Packet,
    /// Where they start.
    pub position: Position,
    /// Whether a log described it as an extended dispatch.
    pub is_extended_dispatch: bool,
    /// Whether it is from one of HIP's fault dumps.
    pub is_fault_dump: bool,
    /// Whether it is from a form of log that shows `setup=0` for healthy launches.
    pub(crate) is_setup_unreliable: bool,
    /// A reason to think that the input is not what was in the ring.
    pub doubt: Option<Doubt>,
}

impl Found {
    pub(crate) fn new(packet: Packet, position: Position) -> Self {
        Self {
            packet,
            position,
            is_extended_dispatch: false,
            is_fault_dump: false,
            is_setup_unreliable: false,
            doubt: None,
        }
    }
}

/// A reason to think that the input is not what was in the ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum Doubt {
    #[error(
        "the completion signal ends its record and is shorter than the other addresses, so it may be cut short"
    )]
    ShortSignal,
    #[error(
        "these bytes start at {address:#x}, which is not a multiple of 64, so they may straddle two slots"
    )]
    Unaligned { address: u64 },
    #[error(
        "the log also gives {names}, which this version cannot place in the packet, so the bytes \
         shown as zero may not be"
    )]
    #[non_exhaustive]
    UnknownFields { names: FieldNames },
}

/// The names of the fields that a log gives and the reader does not know. It prints as a list,
/// which is cut off at 80 characters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FieldNames {
    names: ArrayString<80>,
    has_more: bool,
}

impl FieldNames {
    pub(super) fn push(&mut self, name: &str) {
        let separator = if self.names.is_empty() { "" } else { ", " };
        self.has_more |= self.names.try_push_str(&format!("{separator}{name:.40}")).is_err();
    }

    pub(super) fn doubt(self) -> Option<Doubt> {
        (!self.names.is_empty()).then_some(Doubt::UnknownFields { names: self })
    }
}

impl fmt::Display for FieldNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.names, if self.has_more { " and more" } else { "" })
    }
}

/// Something that could not be read, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{position}: {cause}")]
pub struct Problem {
    /// Where.
    pub position: Position,
    /// Why.
    pub cause: Cause,
}

impl Problem {
    /// An error if a packet was lost, and a warning if one only might have been.
    pub fn severity(&self) -> Severity {
        if self.cause == Cause::LineTooLong { Severity::Warning } else { Severity::Error }
    }
}

/// Why something could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum Cause {
    #[error("no packet found: the input is empty")]
    Empty,
    #[error("no packet found: this is {kind}")]
    Foreign { kind: &'static str },
    #[error(
        "no packet found by the end of the input: expected 64 bytes of hex, or log lines with \
         \"Header = 0x\", which HIP prints with AMD_LOG_LEVEL=4 (5 in newer builds)"
    )]
    NoPacket,
    #[error("skipped a line that is longer than the limit of {MAX_LINE} bytes")]
    LineTooLong,
    #[error(
        "the dump starts at {address:#x}, inside a slot; packets are read from the next multiple of 64"
    )]
    MidSlot { address: u64 },
    #[error("the packet is cut short: it has {bytes} of its 64 bytes")]
    CutShort { bytes: usize },
    #[error(
        "the rows from here on differ in length and do not add up to packets of 64 bytes, so some are cut short"
    )]
    RaggedRows,
    #[error(
        "a word has {digits} hex digits where the others have {expected}, so it is cut short or mistyped"
    )]
    WordWidth { digits: usize, expected: usize },
    #[error(
        "the row is at {found:#x}, but the one before it ends at {expected:#x}, so rows are missing or cut short"
    )]
    AddressGap { expected: u64, found: u64 },
    #[error(
        "the rows that \"*\" stands for cannot be counted, or pass the limit of about 8 MiB for one input; \
         dump again with hexdump -v, od -v or plain xxd"
    )]
    Repeat,
    #[error(
        "ambiguous: groups of {digits} hex digits may be bytes in memory order or little-endian words; \
         put 0x before words, or separate the bytes"
    )]
    AmbiguousOrder { digits: usize },
    #[error("the packet is cut short or abridged: its {field} is missing")]
    MissingField { field: &'static str },
    #[error("the value of {field} is cut short or is not a number")]
    BadValue { field: &'static str },
    #[error("{field} is {value}, which does not fit the {bits} bits that the packet has for it")]
    OutOfRange { field: &'static str, value: u64, bits: usize },
    #[error(
        "ambiguous: the digits on the next line may or may not be the rest of {field}; join or separate the lines"
    )]
    AmbiguousWrap { field: &'static str },
    #[error("ambiguous: {field} is given as {stated}, but header {header:#x} says {actual}")]
    Contradiction { field: &'static str, stated: u64, header: u16, actual: u64 },
    #[error("the log does not give the body of a packet of type {code}")]
    NoBody { code: u8 },
}
