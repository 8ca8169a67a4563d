//! Packets as ROCclr and ROCr print them: a header, and then named fields on one line or several.
//!
//! What comes before the header differs in every release, so it is ignored.

mod cursor;
mod keys;
mod number;
mod parser;
mod record;

use self::cursor::{Cursor, Mark};
use self::keys::Field;
use super::lines::Lines;
use super::{Error, Position, Sink};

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
#[derive(Clone, Copy, Debug)]
enum Opening {
    /// `Header =`, before its value.
    Header,
    /// `HSA_PACKET_TYPE_` and a name, with which ROCr's `AqlPacket::string` begins.
    Type(u8),
}

/// Whether a record begins in the current line.
pub(super) fn has_record(lines: &mut Lines<'_>) -> bool {
    Cursor { lines, at: Mark::default() }.find_opening().is_some()
}

/// Reads the records that begin in the current line, and stays on the last line that they use.
pub(super) fn read(lines: &mut Lines<'_>, sink: &mut Sink<'_>) -> Result<(), Error> {
    let mut cursor = Cursor { lines, at: Mark::default() };
    while let Some((position, opening)) = cursor.find_opening() {
        match parser::parse(&mut cursor, opening, position) {
            Ok(found) => sink.packet(found)?,
            Err(cause) => sink.problem(position, cause)?,
        }
        cursor.lines.advance(std::mem::take(&mut cursor.at.line));
    }
    Ok(())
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
