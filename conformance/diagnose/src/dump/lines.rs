//! Splits text into lines, and undoes what terminals, mail and Markdown did to them.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{BUFFER_SIZE, Encoding};

/// The longest line that is read, in bytes of UTF-8.
pub const MAX_LINE: usize = 1 << 20;

#[derive(Debug, Default)]
pub(crate) struct Line {
    /// Lines that an escaped newline separates share their number.
    pub(crate) number: u64,
    /// Lower-case printable ASCII, without quoting or space at either end.
    pub(crate) text: String,
    /// The same text in its own case, for the names of kernels.
    pub(crate) cased: String,
    /// The column at which the text ended, to recognise a terminal's wrapping by.
    pub(crate) width: usize,
    /// Whether the line exceeded [`MAX_LINE`], in which case its text is empty.
    pub(crate) is_too_long: bool,
    /// Whether the input ended without ending the line.
    pub(crate) is_unterminated: bool,
}

/// The lines of the input from the current one on, read as they are asked for.
pub(crate) struct Lines<'a> {
    input: Box<dyn BufRead + 'a>,
    ahead: VecDeque<Line>,
    raw: Vec<u8>,
    count: u64,
    after_carriage_return: bool,
    end: Option<io::Result<()>>,
}

impl<'a> Lines<'a> {
    /// A byte-order mark overrides the encoding.
    pub(crate) fn new(input: impl Read + 'a, Encoding(encoding): Encoding) -> Self {
        let utf8 = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding))
            .bom_override(true)
            .strip_bom(true)
            .build(input);
        Self {
            input: Box::new(BufReader::with_capacity(BUFFER_SIZE, utf8)),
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
    pub(crate) fn get(&mut self, index: usize) -> Option<&Line> {
        while self.ahead.len() <= index && self.end.is_none() {
            if let Err(error) = self.read_line() {
                self.end = Some(Err(error));
            }
        }
        self.ahead.get(index)
    }

    /// The text of a line, or nothing beyond the end.
    pub(crate) fn text(&mut self, index: usize) -> &str {
        self.get(index).map_or("", |line| &line.text)
    }

    /// The same, in its own case.
    pub(crate) fn cased(&mut self, index: usize) -> &str {
        self.get(index).map_or("", |line| &line.cased)
    }

    /// Moves on by lines that have been looked at.
    pub(crate) fn advance(&mut self, lines: usize) {
        self.ahead.drain(..lines.min(self.ahead.len()));
    }

    /// Moves a line that has been looked at to an earlier place, ahead of other processes' lines.
    pub(crate) fn move_up(&mut self, from: usize, to: usize) {
        if let Some(line) = self.ahead.remove(from) {
            self.ahead.insert(to, line);
        }
    }

    /// The number of the last line, or the error that ended the input.
    pub(crate) fn finish(self) -> io::Result<u64> {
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
        self.count += 1;
        line.number = self.count;
        if line.is_too_long {
            self.ahead.push_back(line);
            return Ok(());
        }
        let mut text = to_ascii(&self.raw);
        if let Some((earlier, last)) = text.rsplit_once('\n') {
            let parts = earlier.split('\n').filter(|part| !part.is_empty());
            let blank = || Line { number: line.number, ..Line::default() };
            self.ahead.extend(parts.map(|part| blank().with_text(part.into())));
            text = last.into();
        }
        self.ahead.push_back(line.with_text(text));
        Ok(())
    }
}

impl Line {
    fn with_text(self, mut cased: String) -> Self {
        cased.truncate(cased.trim_end_matches([' ', '`']).len());
        let width = cased.len();
        let unquoted = cased.trim_start_matches([' ', '>']);
        let content = if is_fence(unquoted) { "" } else { unquoted.trim_start_matches([' ', '`']) };
        cased.drain(..width - content.len());
        Self { text: cased.to_ascii_lowercase(), cased, width, ..self }
    }
}

fn is_fence(text: &str) -> bool {
    let language = text.strip_prefix("```").or_else(|| text.strip_prefix("~~~"));
    language.is_some_and(|language| language.len() < 16 && !language.contains('0'))
}

/// Printable ASCII, with a newline wherever an escaped one stood.
fn to_ascii(raw: &[u8]) -> String {
    let is_plain =
        |byte| matches!(byte, b' '..=b'~') & (byte != b'\\') & (byte != b'#') & (byte != b'^');
    // Without an early exit this vectorises, and nearly every line passes it.
    if raw.iter().fold(true, |plain, &byte| plain & is_plain(byte))
        && let Ok(plain) = str::from_utf8(raw)
    {
        return plain.to_owned();
    }
    let text = String::from_utf8_lossy(raw);
    let unescaped = if ends_in_character_column(raw) { text } else { unescape(&text).into() };
    let chars = anstream::adapter::strip_str(&unescaped).flat_map(str::chars);
    let ascii = chars.filter_map(|c| match c {
        ' '..='~' | '\n' => Some(c),
        _ if c.is_whitespace() => Some(' '),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => None,
        _ if c.is_control() => None,
        _ => Some('?'),
    });
    ascii.collect()
}

/// Whether the line may be a row of xxd or hexdump, whose bytes can spell an escape by chance.
fn ends_in_character_column(raw: &[u8]) -> bool {
    const COLUMN_WIDTH: usize = "|0123456789abcdef|".len();
    let (digits, column) = raw.split_at(raw.len().saturating_sub(COLUMN_WIDTH));
    !column.contains(&b'=')
        && digits.iter().all(|byte| byte.is_ascii_hexdigit() || b" :>".contains(byte))
}

/// Restores the control characters that JSON, Python, rsyslog, journald and `cat -v` write out.
fn unescape(mut rest: &str) -> String {
    const ESCAPES: [(&[&str], char); 4] = [
        (&["\\n", "#012", "\\012", "\\x0a", "\\u000a"], '\n'),
        (&["\\t", "#011", "\\011", "\\x09", "\\u0009", "^I"], '\t'),
        (&["\\r", "#015", "\\015", "\\x0d", "\\u000d", "^M"], '\r'),
        (&["#033", "\\033", "\\x1b", "\\u001b", "^["], '\x1b'),
    ];
    let mut text = String::with_capacity(rest.len());
    while let Some(start) = rest.find(['\\', '#', '^']) {
        text.push_str(&rest[..start]);
        rest = &rest[start..];
        // Each further level of quoting doubles the backslashes.
        while rest.starts_with("\\\\") {
            rest = &rest[1..];
        }
        let escape = ESCAPES.iter().find_map(|&(spellings, c)| {
            spellings.iter().find_map(|spelling| Some((c, rest.strip_prefix(spelling)?)))
        });
        let (c, after) = escape.unwrap_or((char::from(rest.as_bytes()[0]), &rest[1..]));
        text.push(c);
        rest = after;
    }
    text + rest
}
