//! Splits text into lines, and undoes what terminals, mail and Markdown did to them.

use std::collections::VecDeque;
use std::io::{self, BufRead};

/// The longest line that is read, in bytes of UTF-8.
pub const MAX_LINE: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Line {
    pub(super) number: u64,
    /// Lower-case printable ASCII, without quoting or space at either end.
    pub(super) text: String,
    /// The column at which the text ended, to recognise a terminal's wrapping by.
    pub(super) width: usize,
    /// Whether the line exceeded [`MAX_LINE`], in which case its text is empty.
    pub(super) is_too_long: bool,
    /// Whether the input ended without ending the line.
    pub(super) is_unterminated: bool,
}

/// The lines of the input from the current one on, read as they are asked for.
pub(super) struct Lines<'a> {
    input: &'a mut dyn BufRead,
    ahead: VecDeque<Line>,
    raw: Vec<u8>,
    count: u64,
    after_carriage_return: bool,
    end: Option<io::Result<()>>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(input: &'a mut dyn BufRead) -> Self {
        Self {
            input,
            ahead: VecDeque::new(),
            raw: Vec::new(),
            count: 0,
            after_carriage_return: false,
            end: None,
        }
    }

    /// The line `index` lines after the current one. A failure to read looks like the end of the
    /// input until [`finish`](Self::finish).
    #[inline]
    pub(super) fn get(&mut self, index: usize) -> Option<&Line> {
        while self.ahead.len() <= index && self.end.is_none() {
            if let Err(error) = self.read_line() {
                self.end = Some(Err(error));
            }
        }
        self.ahead.get(index)
    }

    /// The text of a line, or nothing beyond the end.
    pub(super) fn text(&mut self, index: usize) -> &str {
        self.get(index).map_or("", |line| &line.text)
    }

    /// Moves on by lines that have been looked at.
    pub(super) fn advance(&mut self, lines: usize) {
        self.ahead.drain(..lines.min(self.ahead.len()));
    }

    /// The number of the last line, or the error that ended the input.
    pub(super) fn finish(self) -> io::Result<u64> {
        self.end.unwrap_or(Ok(())).map(|()| self.count.max(1))
    }

    fn read_line(&mut self) -> io::Result<()> {
        let mut line = Line::default();
        self.raw.clear();
        loop {
            let buffer = match self.input.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                other => other?,
            };
            if buffer.is_empty() {
                self.end = Some(Ok(()));
                line.is_unterminated = true;
                break;
            }
            if std::mem::take(&mut self.after_carriage_return) && buffer[0] == b'\n' {
                self.input.consume(1);
                continue;
            }
            let ending = memchr::memchr2(b'\n', b'\r', buffer);
            let part = &buffer[..ending.unwrap_or(buffer.len())];
            line.is_too_long |= self.raw.len() + part.len() > MAX_LINE;
            if !line.is_too_long {
                self.raw.extend_from_slice(part);
            }
            self.after_carriage_return = ending.is_some_and(|at| buffer[at] == b'\r');
            let used = part.len() + usize::from(ending.is_some());
            self.input.consume(used);
            if ending.is_some() {
                break;
            }
        }
        if line.is_unterminated && self.raw.is_empty() && !line.is_too_long {
            return Ok(());
        }
        if !line.is_too_long {
            (line.text, line.width) = clean(&self.raw);
        }
        self.count += 1;
        self.ahead.push_back(Line { number: self.count, ..line });
        Ok(())
    }
}

fn clean(raw: &[u8]) -> (String, usize) {
    // Without an early exit this vectorises, and nearly every line passes it.
    let is_plain =
        raw.iter().fold(true, |plain, &byte| plain & matches!(byte, b' '..=b'~') & (byte != b'\\'));
    let mut text = match str::from_utf8(raw) {
        Ok(plain) if is_plain => plain.to_owned(),
        _ => to_ascii(&String::from_utf8_lossy(raw)),
    };
    text.make_ascii_lowercase();
    text.truncate(text.trim_end_matches([' ', '`']).len());
    let width = text.len();
    let unquoted = text.trim_start_matches([' ', '>']);
    let content = if is_fence(unquoted) { "" } else { unquoted.trim_start_matches([' ', '`']) };
    text.drain(..width - content.len());
    (text, width)
}

fn is_fence(text: &str) -> bool {
    let language = text.strip_prefix("```").or_else(|| text.strip_prefix("~~~"));
    language.is_some_and(|language| language.len() < 16 && !language.contains('0'))
}

fn to_ascii(raw: &str) -> String {
    let mut text = String::with_capacity(raw.len());
    let mut chars = anstream::adapter::strip_str(raw).flat_map(str::chars).peekable();
    while let Some(c) = chars.next() {
        match c {
            // A log inside a JSON string.
            '\\' if chars.next_if(|c| matches!(c, 'n' | 'r' | 't')).is_some() => text.push(' '),
            ' '..='~' => text.push(c),
            _ if c.is_whitespace() => text.push(' '),
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {}
            _ if c.is_control() => {}
            _ => text.push('?'),
        }
    }
    text
}
