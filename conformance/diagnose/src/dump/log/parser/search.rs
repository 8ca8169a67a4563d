//! Finds a record's next key among prefixes, remarks and unknown fields.

use super::Parser;
use crate::dump::log::cursor::Cursor;
use crate::dump::log::keys::{Field, Key};
use crate::dump::{FieldNames, prefix};

/// How much other text may stand between two fields: a remark, or the prefix that a launcher puts on
/// each line.
const MAX_SKIPPED_BYTES: usize = 512;
const MAX_SKIPPED_LINES: usize = 2;

/// A key, and what stood before it.
struct Reached {
    key: Key,
    /// Whether its line starts with text that is not known to be this process's prefix.
    has_prefix: bool,
    /// The unknown fields so far, with those that were passed on the way.
    unknown: FieldNames,
}

impl Parser<'_, '_, '_> {
    /// Takes the next key of this record, if it has one.
    pub(super) fn next_key(&mut self) -> Option<Key> {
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
                let name = field_name(cursor.lines.text(line), column).map(str::to_owned);
                if let Some(name) = name.filter(|name| !self.rank.has_word(cursor, name)) {
                    unknown.push(&name);
                }
            }
            in_word = is_word(byte.into());
            cursor.pass(byte);
        }
        None
    }

    /// Notes the fields that belong to another kind of packet, and any that follow the last one.
    pub(super) fn note_unplaced_fields(&mut self) {
        for key in self.keys.iter().filter(|key| !self.record.has_place_for(key.field)) {
            self.unknown.push(key.name);
        }
        let rest =
            self.cursor.rest().and_then(|rest| str::from_utf8(rest.strip_prefix(b",")?).ok());
        let names = rest.unwrap_or_default().split(',').map_while(|item| {
            let item = item.trim_start();
            field_name(item, item.find('=')?).filter(|name| item.starts_with(name))
        });
        for name in names.take_while(|&name| name != "header") {
            if !matches!(name, "rptr" | "wptr") {
                self.unknown.push(name);
            }
        }
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The name before the `=` at `equals`, if a value comes after it.
fn field_name(text: &str, equals: usize) -> Option<&str> {
    let name = text[..equals].trim_end().rsplit(|c| !is_word(c)).next()?;
    let value = text[equals + 1..].trim_start();
    let has_value =
        value.starts_with(|c: char| c.is_ascii_alphanumeric() || matches!(c, '[' | '-'));
    (has_value && !name.is_empty()).then_some(name)
}
