//! Reads the fields of one record.

use super::Opening;
use super::cursor::Cursor;
use super::keys::{Field, Key, Notation};
use super::number::FollowedBy;
use super::record::Record;
use crate::dump::{Cause, Doubt, Found, Position};

/// How much other text may stand between two fields: a remark, or the prefix that a launcher puts on
/// each line.
const MAX_SKIPPED_BYTES: usize = 512;
const MAX_SKIPPED_LINES: usize = 2;

/// The hex digits of an address in a Linux process.
const ADDRESS_DIGITS: usize = 12;

/// Reads the record that the cursor has just opened, and leaves the cursor after its last field.
pub(super) fn parse(
    cursor: &mut Cursor<'_, '_>,
    opening: Opening,
    position: Position,
) -> Result<Found, Cause> {
    let mut parser = Parser {
        cursor,
        opening,
        record: Record::default(),
        has_prefixes: false,
        is_fault_dump: false,
    };
    match opening {
        Opening::Header => parser.value(Key::new("header", Field::Header, Notation::Hex))?,
        Opening::Type(code) => parser.record.push(Field::Type, code.into())?,
    }
    while !parser.record.has(Field::Completion) {
        let Some(key) = parser.next_key() else { break };
        parser.value(key)?;
    }
    let doubt = parser.check_signal_is_whole()?;
    parser.correlation_id()?;

    let Parser { record, is_fault_dump, .. } = parser;
    let is_extended_dispatch = record.is_extended_dispatch();
    Ok(Found { packet: record.packet()?, position, is_extended_dispatch, is_fault_dump, doubt })
}

struct Parser<'a, 'b, 'c> {
    cursor: &'a mut Cursor<'b, 'c>,
    opening: Opening,
    record: Record,
    /// Whether the lines of this record start with other text.
    has_prefixes: bool,
    is_fault_dump: bool,
}

impl Parser<'_, '_, '_> {
    /// Takes the next key of this record, if it has one.
    fn next_key(&mut self) -> Option<Key> {
        let start = self.cursor.at;
        let key = self.find_key().map(|(key, has_prefix)| match (key.field, self.opening) {
            (Field::Signal, Opening::Type(_)) => {
                (Key { field: Field::Completion, ..key }, has_prefix)
            }
            _ => (key, has_prefix),
        });
        let key = key.filter(|&(key, has_prefix)| {
            let is_new = self.record.get(key.field).len() as u64 == key.subscript.unwrap_or(0);
            // Many other log lines mention a completion signal.
            let is_stray = has_prefix && !self.has_prefixes && key.field == Field::Completion;
            is_new && !is_stray && key.field != Field::ReadIndex
        });
        match key {
            Some((_, has_prefix)) => self.has_prefixes |= has_prefix,
            None => self.cursor.at = start,
        }
        key.map(|(key, _)| key)
    }

    /// Takes the next key of any record, and says whether its line starts with other text.
    fn find_key(&mut self) -> Option<(Key, bool)> {
        let cursor = &mut *self.cursor;
        let first_line = cursor.at.line;
        let mut skipped_lines = 0;
        let mut last_skipped_line = first_line;
        let mut in_word = false;
        for _ in 0..MAX_SKIPPED_BYTES {
            let before = cursor.at;
            cursor.skip_separators();
            if (!in_word || cursor.at != before)
                && let Some(key) = cursor.look(Cursor::key)
            {
                let has_prefix = cursor.at.line > first_line && cursor.at.line == last_skipped_line;
                cursor.key();
                return Some((key, has_prefix));
            }
            let byte = cursor.peek()?;
            if byte == b'h' && cursor.look(Cursor::opening).is_some() {
                return None;
            }
            if cursor.at.line != last_skipped_line {
                skipped_lines += 1;
                last_skipped_line = cursor.at.line;
                let is_runtime_message = cursor.line()?.text.contains(".cpp");
                if skipped_lines > MAX_SKIPPED_LINES || is_runtime_message {
                    return None;
                }
            }
            in_word = byte.is_ascii_alphanumeric() || byte == b'_';
            cursor.pass(byte);
        }
        None
    }

    fn value(&mut self, key: Key) -> Result<(), Cause> {
        let bad = Cause::BadValue { field: key.name };
        if key.field == Field::Condition {
            let code = ["eq", "ne", "lt", "gte"]
                .iter()
                .position(|name| self.cursor.eat(name))
                .ok_or(bad)?;
            return self.record.push(key.field, code as u64);
        }
        if self.cursor.eat("[") {
            while !self.cursor.eat("]") {
                self.element(key, FollowedBy::List)?;
                self.cursor.eat(",");
            }
            return if self.record.has(key.field) { Ok(()) } else { Err(bad) };
        }
        if matches!(key.field, Field::Grid | Field::Workgroup) {
            for _ in 0..2 {
                self.element(key, FollowedBy::List)?;
                self.cursor.eat(",").then_some(()).ok_or(bad)?;
            }
        }
        self.is_fault_dump |= self.cursor.look(|cursor| cursor.eat("0x0x"));
        self.element(key, FollowedBy::Key)?;
        // A fault dump starts a new line here, where a log line has a comma.
        if matches!((key.field, self.opening), (Field::Setup, Opening::Header)) {
            self.is_fault_dump |= !self.cursor.look(|cursor| cursor.eat(","));
        }
        Ok(())
    }

    fn element(&mut self, key: Key, then: FollowedBy) -> Result<(), Cause> {
        let value = self.cursor.number(key, then)?;
        self.record.push(key.field, value)
    }

    fn correlation_id(&mut self) -> Result<(), Cause> {
        let key = self.cursor.attempt(|cursor| {
            cursor.skip_separators();
            cursor.key().filter(|key| key.field == Field::Correlation)
        });
        key.filter(|key| !self.record.has(key.field))
            .map_or(Ok(()), |key| self.element(key, FollowedBy::Key))
    }

    /// If the completion signal ends its record, only its number of digits shows whether it was cut.
    fn check_signal_is_whole(&mut self) -> Result<Option<Doubt>, Cause> {
        let &[signal @ 1..0x1000_0000_0000] = self.record.get(Field::Completion) else {
            return Ok(None);
        };
        if self.cursor.next_field().is_some() {
            return Ok(None);
        }
        let digits = format!("{signal:x}");
        let same_prefix = format!("=0x{digits:.2}");
        let has_longer_address = (0..=self.cursor.at.line).any(|index| {
            let text = self.cursor.lines.text(index);
            let text = &text[..text.len().min(4096)];
            text.match_indices(&same_prefix).any(|(at, _)| {
                text[at + 3..].bytes().take_while(u8::is_ascii_hexdigit).count() == ADDRESS_DIGITS
            })
        });
        let ends_line = self.cursor.peek() == Some(b'\n');
        let ends_input = ends_line && self.cursor.line().is_some_and(|line| line.is_unterminated);
        if !signal.is_multiple_of(64) && (has_longer_address || ends_input) {
            return Err(Cause::BadValue { field: Field::Completion.name() });
        }
        Ok(has_longer_address.then_some(Doubt::ShortSignal))
    }
}
