//! Reads the fields of one record.

use super::cursor::Cursor;
use super::keys::{Field, Key, Notation};
use super::number::FollowedBy;
use super::ranks::Rank;
use super::record::Record;
use super::{Entry, Opening};
use crate::dump::{Cause, Doubt, FieldNames, Found, Position, prefix};

/// How much other text may stand between two fields: a remark, or the prefix that a launcher puts on
/// each line.
const MAX_SKIPPED_BYTES: usize = 512;
const MAX_SKIPPED_LINES: usize = 2;

/// The hex digits of an address in a Linux process.
const ADDRESS_DIGITS: usize = 12;

/// Reads the record that the cursor has just opened, and leaves the cursor after its last field.
pub(super) fn parse(cursor: &mut Cursor<'_, '_>, opening: Opening, position: Position) -> Entry {
    let mut parser = Parser {
        rank: Rank::of_record_at(cursor.at),
        cursor,
        opening,
        record: Record::default(),
        fields: Vec::new(),
        unknown: FieldNames::default(),
        has_prefixes: false,
        is_fault_dump: false,
    };
    let found = parser.found(position);
    Entry { record: parser.record, is_fault_dump: parser.is_fault_dump, found }
}

struct Parser<'a, 'b, 'c> {
    cursor: &'a mut Cursor<'b, 'c>,
    opening: Opening,
    rank: Rank,
    record: Record,
    /// The keys that have been read.
    fields: Vec<Key>,
    unknown: FieldNames,
    /// Whether the lines of this record start with other text.
    has_prefixes: bool,
    is_fault_dump: bool,
}

/// A key, and what stood before it.
struct Reached {
    key: Key,
    /// Whether its line starts with text that is not known to be this process's prefix.
    has_prefix: bool,
    /// The unknown fields so far, with those that were passed on the way.
    unknown: FieldNames,
}

impl Parser<'_, '_, '_> {
    fn found(&mut self, position: Position) -> Result<Found, Cause> {
        match self.opening {
            Opening::Type(code) => self.record.push(Field::Type, code.into())?,
            Opening::Trimmed => {}
            _ => self.value(self.adapt(Key::new("header", Field::Header, Notation::Hex)))?,
        }
        while !self.record.has(Field::Completion) {
            let Some(key) = self.next_key() else { break };
            self.value(key).inspect_err(|_| self.record.remove(key.field))?;
            self.fields.push(key);
        }
        let short_signal = self.check_signal_is_whole()?;
        self.correlation_id()?;
        let packet = self.record.packet()?;
        self.note_unplaced_fields();
        Ok(Found {
            packet,
            position,
            is_extended_dispatch: self.record.is_extended_dispatch(),
            is_fault_dump: self.is_fault_dump,
            is_setup_unreliable: self.is_fault_dump || self.is_newest_log(),
            doubt: self.unknown.doubt().or(short_signal),
        })
    }

    /// What a key means in this form of record.
    fn adapt(&self, key: Key) -> Key {
        match (self.opening, key.field) {
            (Opening::Type(_), Field::Signal) => Key { field: Field::Completion, ..key },
            (Opening::Struct, Field::Type) => Key { field: Field::Function, ..key },
            (Opening::Rocprofiler, Field::Kernel) => Key { notation: Notation::BareHex, ..key },
            (Opening::Struct | Opening::Rocprofiler, _) => Key { notation: Notation::Any, ..key },
            _ => key,
        }
    }

    /// Takes the next key of this record, if it has one.
    fn next_key(&mut self) -> Option<Key> {
        let start = self.cursor.at;
        let reached = self.find_key().filter(|&Reached { key, has_prefix, .. }| {
            let is_new = self.record.get(key.field).len() as u64 == key.subscript.unwrap_or(0);
            // Many other log lines mention a completion signal.
            let is_stray = has_prefix && !self.has_prefixes && key.field == Field::Completion;
            is_new && !is_stray && key.field != Field::ReadIndex
        });
        let Some(Reached { key, has_prefix, unknown }) = reached else {
            self.cursor.at = start;
            return None;
        };
        self.has_prefixes |= has_prefix;
        self.unknown = unknown;
        Some(key)
    }

    /// Takes the next key of any record of this process.
    fn find_key(&mut self) -> Option<Reached> {
        let mut line = self.cursor.at.line;
        let mut prefixed_line = None;
        let mut skipped_lines = 0;
        let mut unknown = self.unknown;
        let mut in_word = false;
        for _ in 0..MAX_SKIPPED_BYTES {
            let cursor = &mut *self.cursor;
            let before = cursor.at;
            cursor.skip_separators();
            let has_prefix = prefixed_line == Some(cursor.at.line);
            if (!in_word || cursor.at != before)
                && let Some(key) = cursor.key()
            {
                return Some(Reached { key: self.adapt(key), has_prefix, unknown });
            }
            let byte = cursor.peek()?;
            if cursor.at.line != line {
                line = cursor.at.line;
                in_word = false;
                if self.rank.go_to_next_line(cursor) {
                    continue;
                }
                skipped_lines += 1;
                prefixed_line = Some(line);
                let is_runtime_message = prefix::rocclr_start(&cursor.line()?.text).is_some();
                if skipped_lines > MAX_SKIPPED_LINES
                    || is_runtime_message
                    || self.rank.is_labelled()
                {
                    return None;
                }
            }
            if byte == b'h' && cursor.look(Cursor::opening).is_some() {
                return None;
            }
            if byte == b'=' {
                let column = cursor.at.column;
                let name = numeric_field(cursor.lines.text(line), column).map(str::to_owned);
                if let Some(name) = name.filter(|name| !self.rank.has_word(cursor, name)) {
                    unknown.push(&name);
                }
            }
            in_word = is_word(byte.into());
            cursor.pass(byte);
        }
        None
    }

    fn value(&mut self, key: Key) -> Result<(), Cause> {
        let bad = Cause::BadValue { field: key.name };
        if self.opening == Opening::Struct {
            return self.member(key);
        }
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
        if self.opening == Opening::Rocprofiler {
            self.element(key, FollowedBy::List)?;
            let is_whole = key.field != Field::Completion || self.cursor.eat("]");
            return is_whole.then_some(()).ok_or(bad);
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

    /// Reads a member as gdb prints it: `-1`, `{handle = 64}`, or an array of those in braces.
    fn member(&mut self, key: Key) -> Result<(), Cause> {
        let mut depth = 0;
        loop {
            while self.cursor.eat("{") {
                depth += 1;
            }
            self.cursor.attempt(|cursor| (cursor.eat("handle") && cursor.eat("=")).then_some(()));
            let is_negative = self.cursor.eat("-");
            let value = self.cursor.number(key, FollowedBy::List)?;
            self.record.push(key.field, if is_negative { value.wrapping_neg() } else { value })?;
            while depth > 0 && self.cursor.eat("}") {
                depth -= 1;
            }
            if depth == 0 {
                return Ok(());
            }
            self.cursor.eat(",").then_some(()).ok_or(Cause::BadValue { field: key.name })?;
        }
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

    /// Notes the fields that belong to another kind of packet, and any that follow the last one.
    fn note_unplaced_fields(&mut self) {
        for key in self.fields.iter().filter(|key| !self.record.has_place_for(key.field)) {
            self.unknown.push(key.name);
        }
        let rest =
            self.cursor.rest().and_then(|rest| str::from_utf8(rest.strip_prefix(b",")?).ok());
        let names = rest.unwrap_or_default().split(',').map_while(|item| {
            let item = item.trim_start();
            numeric_field(item, item.find('=')?).filter(|name| item.starts_with(name))
        });
        for name in names.take_while(|&name| name != "header") {
            if !matches!(name, "rptr" | "wptr") {
                self.unknown.push(name);
            }
        }
    }

    /// ROCclr of 2026 logs `setup` before it has set it. Its lines have the queue's priority, or
    /// have indices but no correlation id.
    fn is_newest_log(&mut self) -> bool {
        self.record.get(Field::Setup) == [0]
            && (self.rank.has_word(self.cursor, "priority")
                || !self.record.has(Field::Correlation)
                    && self.cursor.next_field() == Some(Field::ReadIndex))
    }

    /// If the completion signal ends its record, only its number of digits shows whether it was cut.
    fn check_signal_is_whole(&mut self) -> Result<Option<Doubt>, Cause> {
        let &[signal @ 1..0x1000_0000_0000] = self.record.get(Field::Completion) else {
            return Ok(None);
        };
        let is_bracketed = matches!(self.opening, Opening::Struct | Opening::Rocprofiler);
        if is_bracketed || self.cursor.next_field().is_some() {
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

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The name before the `=` at `equals`, if a number or a list comes after it.
fn numeric_field(text: &str, equals: usize) -> Option<&str> {
    let name = text[..equals].trim_end().rsplit(|c| !is_word(c)).next()?;
    let value = text[equals + 1..].trim_start();
    let is_numeric = value.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '[' | '-'));
    (is_numeric && !name.is_empty()).then_some(name)
}
