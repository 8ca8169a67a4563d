//! Reads across the ends of lines, which a terminal may have put anywhere.

use crate::dump::lines::{Line, Lines};

/// These two bound the text that is held for one record.
const MAX_LINES: usize = 128;
const MAX_CONTINUATION: usize = 16 << 10;

/// A place relative to the current line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Mark {
    pub(super) line: usize,
    pub(super) column: usize,
}

pub(super) struct Cursor<'a, 'b> {
    pub(super) lines: &'a mut Lines<'b>,
    pub(super) at: Mark,
}

impl Cursor<'_, '_> {
    #[inline]
    pub(super) fn line(&mut self) -> Option<&Line> {
        let index = self.at.line;
        if index >= MAX_LINES {
            return None;
        }
        self.lines
            .get(index)
            .filter(|line| index == 0 || !line.is_too_long && line.text.len() <= MAX_CONTINUATION)
    }

    /// What is left of the line, or `None` where a record cannot go on.
    #[inline]
    pub(super) fn rest(&mut self) -> Option<&[u8]> {
        let column = self.at.column;
        self.line().map(|line| &line.text.as_bytes()[column..])
    }

    /// The next byte, with `\n` for the end of a line.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
        self.rest().map(|rest| rest.first().copied().unwrap_or(b'\n'))
    }

    /// Moves past `byte`, which `peek` has just given.
    #[inline]
    pub(super) fn pass(&mut self, byte: u8) {
        match byte {
            b'\n' => self.at = Mark { line: self.at.line + 1, column: 0 },
            _ => self.at.column += 1,
        }
    }

    #[inline]
    pub(super) fn skip(&mut self, is_skipped: impl Fn(u8) -> bool) {
        while let Some(byte) = self.peek().filter(|&byte| is_skipped(byte)) {
            self.pass(byte);
        }
    }

    pub(super) fn skip_space(&mut self) {
        self.skip(|byte| matches!(byte, b' ' | b'\n'));
    }

    /// Skips what stands between fields.
    pub(super) fn skip_separators(&mut self) {
        self.skip(|byte| matches!(byte, b' ' | b'\n' | b',' | b'(' | b')' | b'}'));
    }

    /// Takes `word`, even if it is broken over lines.
    pub(super) fn eat(&mut self, word: &str) -> bool {
        let eaten = self.attempt(|cursor| {
            cursor.skip_space();
            let mut word = word.as_bytes();
            loop {
                let rest = cursor.rest()?;
                if rest.starts_with(word) {
                    cursor.at.column += word.len();
                    return Some(());
                }
                word = word.strip_prefix(rest)?;
                cursor.pass(b'\n');
            }
        });
        eaten.is_some()
    }

    /// Takes the digits up to the end of the line.
    pub(super) fn digits(&mut self, radix: u32) -> Digits {
        let mut digits = Digits { radix, value: Some(0), count: 0 };
        for digit in self
            .rest()
            .unwrap_or_default()
            .iter()
            .map_while(|&byte| char::from(byte).to_digit(radix))
        {
            digits = digits.followed_by(Digits { radix, value: Some(digit.into()), count: 1 });
        }
        self.at.column += digits.count as usize;
        digits
    }

    /// Runs `read`, and goes back if it fails.
    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.at;
        let result = read(self);
        if result.is_none() {
            self.at = start;
        }
        result
    }

    /// Runs `read`, and always goes back.
    pub(super) fn look<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.at;
        let result = read(self);
        self.at = start;
        result
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Digits {
    pub(super) radix: u32,
    /// `None` if it exceeds 64 bits.
    pub(super) value: Option<u64>,
    pub(super) count: u32,
}

impl Digits {
    pub(super) fn followed_by(self, tail: Self) -> Self {
        let join = || {
            self.value?
                .checked_mul(u64::from(self.radix).checked_pow(tail.count)?)?
                .checked_add(tail.value?)
        };
        Self { value: join(), count: self.count + tail.count, ..self }
    }
}
