//! Reads a number, which may go on in the next line.

use super::cursor::{Cursor, Digits, Mark};
use super::keys::{Field, Key, Notation};
use crate::dump::Cause;

/// What follows a number in its record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FollowedBy {
    /// Another number of its list, or the list's closing bracket.
    List,
    /// The next key, if there is one.
    Key,
}

/// Whether the value looks like the whole address of a signal in a Linux process.
fn is_whole_signal(digits: Digits) -> bool {
    digits
        .value
        .is_some_and(|address| (1 << 44..1 << 48).contains(&address) && address.is_multiple_of(64))
}

impl Cursor<'_, '_> {
    pub(super) fn number(&mut self, key: Key, then: FollowedBy) -> Result<u64, Cause> {
        let bad = Cause::BadValue { field: key.name };
        let is_hex = self.eat_hex_prefix() || key.notation == Notation::BareHex;
        let radix = if is_hex { 16 } else { 10 };
        if radix == 10 && key.notation == Notation::Hex {
            return Err(bad);
        }
        if self.eat("(nil)") {
            return Ok(0);
        }
        self.skip_space();
        let mut digits = self.digits(radix);
        while self.peek() == Some(b'\n') {
            match self.continuation(digits, key, then)? {
                Some(joined) => digits = joined,
                None => break,
            }
        }
        let is_delimited = match self.rest().unwrap_or_default() {
            [b'.', b'.', ..] => false,
            []
            | [
                b' ' | b',' | b']' | b'}' | b')' | b'(' | b';' | b'.' | b'"' | b'\'' | b'`' | b'|'
                | b'<',
                ..,
            ] => true,
            _ => false,
        };
        digits.value.filter(|_| digits.count > 0 && is_delimited).ok_or(bad)
    }

    fn eat_hex_prefix(&mut self) -> bool {
        let eat_once = |cursor: &mut Self| {
            cursor.eat("0x").then_some(())?;
            // A zero that ends its line may be followed by unrelated text that starts with x.
            let is_broken = cursor.at.column == 1;
            (!is_broken || matches!(cursor.peek()?, b'0'..=b'9' | b'a'..=b'f' | b'(')).then_some(())
        };
        // HIP's fault dumps double the prefix of the kernarg address.
        self.attempt(eat_once).inspect(|()| _ = self.attempt(eat_once)).is_some()
    }

    /// At the end of a line, takes the digits that start the next one if they belong to `head`.
    fn continuation(
        &mut self,
        head: Digits,
        key: Key,
        then: FollowedBy,
    ) -> Result<Option<Digits>, Cause> {
        let end = self.at;
        let joined = self.try_continuation(head, key, then);
        if !matches!(joined, Ok(Some(_))) {
            self.at = end;
        }
        joined
    }

    fn try_continuation(
        &mut self,
        head: Digits,
        key: Key,
        then: FollowedBy,
    ) -> Result<Option<Digits>, Cause> {
        let is_wrapped = self.is_at_margin();
        self.skip_space();
        if self.look(|cursor| cursor.key().is_some() || cursor.eat("0x")) {
            return Ok(None);
        }
        let tail = self.digits(head.radix);
        let joined = head.followed_by(tail);
        // Only a pointer that is padded to its full width has leading zeros.
        let is_whole_zero = head.value == Some(0) && joined.count != 16;
        if tail.count == 0 || joined.value.is_none() || is_whole_zero {
            Ok(None)
        } else if then == FollowedBy::List || self.record_goes_on(key, head.radix) {
            Ok(Some(joined))
        } else if self.peek() != Some(b'\n') || is_whole_signal(head) {
            Ok(None)
        } else if is_wrapped || is_whole_signal(joined) {
            Ok(Some(joined))
        } else {
            Err(Cause::AmbiguousWrap { field: key.name })
        }
    }

    /// Whether what comes next can follow the value of `key`.
    fn record_goes_on(&mut self, key: Key, radix: u32) -> bool {
        // With only a space before a key, the digits are more likely the number of a line.
        let only_space = self.look(|cursor| {
            cursor.skip(|byte| byte == b' ');
            cursor.peek().is_some_and(|byte| byte.is_ascii_alphabetic())
        });
        match (key.field, self.next_field()) {
            (_, None) => false,
            (Field::Completion, Some(Field::ReadIndex)) => true,
            (_, Some(Field::Format | Field::Mask | Field::Condition)) if radix == 16 => {
                key.field != Field::Completion
            }
            (Field::Completion | Field::Correlation, Some(next)) => {
                matches!(next, Field::Correlation | Field::ReadIndex) && !only_space
            }
            _ => !only_space,
        }
    }

    /// Whether this line ends in the column where the record's previous line did.
    fn is_at_margin(&mut self) -> bool {
        let Mark { line, .. } = self.at;
        let mut width = |index| self.lines.get(index).map_or(0, |line| line.width);
        // A line that was broken after a space has lost it.
        line > 0 && matches!(width(line).checked_sub(width(line - 1)), Some(0 | 1))
    }
}
