//! Follows one process's record through output in which the lines of several alternate.

use super::cursor::{Cursor, Mark};
use crate::dump::prefix;

/// How far ahead a record's next line is looked for.
const MAX_LINES: usize = 1024;
const MAX_BYTES: usize = 1 << 20;
/// Text before a header that is longer than this is no prefix.
const MAX_PREFIX: usize = 512;

/// The process that printed a record, known by the prefix of the record's first line.
pub(super) struct Rank {
    start: Mark,
    is_labelled: bool,
}

impl Rank {
    pub(super) fn of_record_at(start: Mark) -> Self {
        Self { start, is_labelled: false }
    }

    /// Whether the prefix has come again, so that a line without it is another process's.
    pub(super) fn is_labelled(&self) -> bool {
        self.is_labelled
    }

    /// Whether `word` stands before the record's header.
    pub(super) fn has_word(&self, cursor: &mut Cursor<'_, '_>, word: &str) -> bool {
        prefix::words(self.first_line(cursor)).any(|(_, other)| other == word)
    }

    /// Finds the next fields that have this prefix, moves their line up to the cursor's, and puts
    /// the cursor on them.
    pub(super) fn go_to_next_line(&mut self, cursor: &mut Cursor<'_, '_>) -> bool {
        let Some(Mark { line, column }) = self.find_next_line(cursor) else {
            return false;
        };
        cursor.lines.move_up(line, cursor.at.line);
        cursor.at.column = column;
        self.is_labelled = true;
        true
    }

    fn find_next_line(&self, cursor: &mut Cursor<'_, '_>) -> Option<Mark> {
        let words = prefix::words(self.first_line(cursor)).map(|(_, word)| word.to_owned());
        let mut label: Vec<_> = words.take_while(|word| word != "swq").collect();
        while label.pop_if(|word| is_start_of_record(word)).is_some() {}
        if label.is_empty() {
            return None;
        }
        let mut bytes = 0;
        for line in (cursor.at.line..).take(MAX_LINES) {
            let text = &cursor.lines.get(line)?.text;
            bytes += text.len();
            if bytes > MAX_BYTES {
                return None;
            }
            let mut words = prefix::words(text);
            if label.iter().all(|own| words.next().is_some_and(|(_, word)| word == own))
                && let Some((column, word)) = words.next()
            {
                if is_start_of_record(word) || text.contains("header =") {
                    return None;
                }
                let is_name = word.starts_with(|c: char| c.is_ascii_alphabetic());
                if is_name && text[column + word.len()..].trim_start().starts_with(['=', ':', '['])
                {
                    return Some(Mark { line, column });
                }
            }
        }
        None
    }

    fn first_line<'a>(&self, cursor: &'a mut Cursor<'_, '_>) -> &'a str {
        let text = cursor.lines.text(self.start.line);
        &text[..self.start.column.min(MAX_PREFIX)]
    }
}

fn is_start_of_record(word: &str) -> bool {
    matches!(word, "vgpu" | "swq" | "ext" | "dispatch" | "header" | "type")
        || word.starts_with("hsa_packet_type_")
}
