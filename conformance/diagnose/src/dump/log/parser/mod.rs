//! Reads the fields of one record.

mod search;
mod value;

use super::cursor::Cursor;
use super::keys::{Field, Key, Notation};
use super::number::FollowedBy;
use super::ranks::Rank;
use super::record::Record;
use super::{Entry, Opening};
use crate::dump::{Cause, Doubt, FieldNames, Found, Position};

/// The hex digits of an address in a Linux process.
const ADDRESS_DIGITS: usize = 12;

/// Reads the record that the cursor has just opened, and leaves the cursor after its last field.
pub(super) fn parse(cursor: &mut Cursor<'_, '_>, opening: Opening, position: Position) -> Entry {
    let mut parser = Parser {
        rank: Rank::of_record_at(cursor.at),
        cursor,
        opening,
        record: Record::default(),
        keys: Vec::new(),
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
    keys: Vec<Key>,
    unknown: FieldNames,
    /// Whether the lines of this record start with other text.
    has_prefixes: bool,
    is_fault_dump: bool,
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
            self.keys.push(key);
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

    fn correlation_id(&mut self) -> Result<(), Cause> {
        let key = self.cursor.attempt(|cursor| {
            cursor.skip_separators();
            cursor.key().filter(|key| key.field == Field::Correlation)
        });
        key.filter(|key| !self.record.has(key.field))
            .map_or(Ok(()), |key| self.element(key, FollowedBy::Key))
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
