//! Packets as ROCclr, ROCr, rocprofiler and gdb print them: a header, and then named fields on one
//! line or several.
//!
//! What comes before the header differs in every release, so it serves only to tell processes apart.

mod cursor;
mod keys;
mod number;
mod parser;
mod ranks;
mod record;

use self::cursor::{Cursor, Mark};
pub(crate) use self::keys::Field;
pub(crate) use self::record::Record;
use super::lines::Lines;
use super::{Cause, Error, Found, Position, Sink};

const HEADER: &str = "header";
const TYPE_PREFIX: &str = "hsa_packet_type_";
const TYPE_NAMES: [&str; 6] = [
    "vendor_specific",
    "invalid",
    "kernel_dispatch",
    "barrier_and",
    "agent_dispatch",
    "barrier_or",
];

/// How a record begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Opening {
    /// `Header =`, before its value.
    Header,
    /// `HSA_PACKET_TYPE_` and a name, with which ROCr's `AqlPacket::string` begins.
    Type(u8),
    /// `header =` as the first member of a struct that gdb has printed.
    Struct,
    /// `header=` in rocprofiler's brackets.
    Rocprofiler,
    /// Any field, in a record whose header has been trimmed away.
    Trimmed,
}

/// The fields of one record, and the packet that they make if none is missing.
#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) record: Record,
    pub(crate) is_fault_dump: bool,
    pub(crate) found: Result<Found, Cause>,
}

/// Whether a record begins in the current line.
pub(super) fn has_record(lines: &mut Lines<'_>) -> bool {
    Cursor { lines, at: Mark::default() }.find_opening().is_some()
}

/// Reads the records that begin in the current line, and stays on the last line that they use.
pub(super) fn read(lines: &mut Lines<'_>, sink: &mut Sink<'_>) -> Result<(), Error> {
    let mut cursor = Cursor { lines, at: Mark::default() };
    while let Some((position, opening)) = cursor.find_opening() {
        match parser::parse(&mut cursor, opening, position).found {
            Ok(found) => sink.packet(found)?,
            Err(cause) => sink.problem(position, cause)?,
        }
        cursor.lines.advance(std::mem::take(&mut cursor.at.line));
    }
    Ok(())
}

/// Reads the record whose header is at `column` of the current line, and stays on that line.
pub(crate) fn entry_at(lines: &mut Lines<'_>, column: usize) -> Option<Entry> {
    let position = Position::Line(lines.get(0)?.number);
    let mut cursor = Cursor { lines, at: Mark { line: 0, column } };
    let opening = cursor.opening()?;
    Some(parser::parse(&mut cursor, opening, position))
}

/// Like [`entry_at`], for fields that have lost their header.
pub(crate) fn trimmed_entry_at(lines: &mut Lines<'_>, column: usize) -> Option<Entry> {
    let position = Position::Line(lines.get(0)?.number);
    let mut cursor = Cursor { lines, at: Mark { line: 0, column } };
    Some(parser::parse(&mut cursor, Opening::Trimmed, position))
}

impl Cursor<'_, '_> {
    /// Moves past the next opening that starts in this line.
    fn find_opening(&mut self) -> Option<(Position, Opening)> {
        let position = Position::Line(self.line()?.number);
        loop {
            let rest = self.rest()?;
            // The end of the line may hold only the start of the word.
            let may_start =
                |at: usize, word: &str| rest[at..].iter().zip(word.as_bytes()).all(|(a, b)| a == b);
            self.at.column += memchr::memchr_iter(b'h', rest)
                .find(|&at| may_start(at, HEADER) || may_start(at, TYPE_PREFIX))?;
            match self.attempt(Self::opening) {
                Some(opening) => return Some((position, opening)),
                None => self.at.column += 1,
            }
        }
    }

    fn opening(&mut self) -> Option<Opening> {
        if self.eat(TYPE_PREFIX) {
            let code = TYPE_NAMES.iter().position(|name| self.eat(name))?;
            return (self.next_field() == Some(Field::Barrier))
                .then_some(Opening::Type(code as u8));
        }
        let is_labelled = self.follows_label();
        (self.eat(HEADER) && self.eat("=")).then_some(())?;
        if !is_labelled && let Some(opening) = self.look(Self::struct_opening) {
            return Some(opening);
        }
        let is_packet = self.look(|cursor| {
            if !cursor.eat("0x") {
                return is_labelled && matches!(cursor.rest(), Some(b"" | b"0" | b" 0"));
            }
            cursor.skip(|byte| byte.is_ascii_hexdigit() || byte == b'\n');
            // The `A` of `AmdFormat` is a hex digit, so the search above may have taken it.
            is_labelled
                || cursor.eat("mdformat")
                || cursor.eat("amdformat")
                || cursor.eat("(") && cursor.next_field() == Some(Field::Type)
        });
        is_packet.then_some(Opening::Header)
    }

    /// After `header =`, tells the printers of structs apart by the member that comes next.
    fn struct_opening(&mut self) -> Option<Opening> {
        self.skip_space();
        self.peek().filter(u8::is_ascii_digit)?;
        self.skip(|byte| byte.is_ascii_hexdigit() || matches!(byte, b'x' | b'\n'));
        self.eat(",").then(|| self.skip_space())?;
        if self.eat("pm4_commands") {
            return Some(Opening::Rocprofiler);
        }
        match self.key()?.name {
            "dim" | "dep_signals" => Some(Opening::Rocprofiler),
            "setup" | "reserved0" | "amdformat" | "amd_format" => Some(Opening::Struct),
            // Many other structs have a header and a type.
            "type" => {
                self.skip(|byte| byte.is_ascii_hexdigit() || matches!(byte, b'x' | b' ' | b'\n'));
                (self.next_field() == Some(Field::Reserved0)).then_some(Opening::Struct)
            }
            _ => None,
        }
    }

    fn follows_label(&mut self) -> bool {
        const LABELS: [&str; 7] = [
            "dispatch",
            "barrier",
            "barrierand",
            "barrier-and",
            "barrier-or",
            "barrieror",
            "barriervalue",
        ];
        let Mark { line, column } = self.at;
        let before = self.lines.text(line)[..column].trim_end();
        LABELS.iter().any(|label| before.ends_with(label))
    }
}
