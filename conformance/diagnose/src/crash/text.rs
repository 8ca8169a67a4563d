//! Picks values out of a message.

/// The longest name or other quotation that is kept.
const MAX_QUOTE: usize = 4096;

/// Printable ASCII, which is searched whatever its case. Words to search for are in lower case.
#[derive(Clone, Copy, Debug)]
pub(super) struct Text<'a>(pub(super) &'a str);

impl Text<'_> {
    fn find(self, word: &str) -> Option<usize> {
        let mut windows = self.0.as_bytes().windows(word.len());
        windows.position(|window| window.eq_ignore_ascii_case(word.as_bytes()))
    }

    pub(super) fn has(self, word: &str) -> bool {
        self.find(word).is_some()
    }

    /// What follows the first `word`.
    pub(super) fn after(self, word: &str) -> Option<Self> {
        Some(Self(self.0[self.find(word)? + word.len()..].trim_start()))
    }

    /// What comes before the first `word`, or all of the text.
    pub(super) fn until(self, word: &str) -> Self {
        Self(self.0[..self.find(word).unwrap_or(self.0.len())].trim_end())
    }

    /// The letters, digits and underscores that the text starts with.
    pub(super) fn word(self) -> Self {
        let mut words = self.0.trim_start().split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        Self(words.next().unwrap_or_default())
    }

    /// The number that the text starts with: decimal, hexadecimal after `0x`, or `(nil)`. One that
    /// its poster has shortened with an ellipsis is none.
    pub(super) fn number(self) -> Option<u64> {
        let text = self.0.trim_start();
        let word = self.word().0;
        if text.starts_with("(nil)") {
            return Some(0);
        }
        if ["..", "?"].iter().any(|ellipsis| text[word.len()..].starts_with(ellipsis)) {
            return None;
        }
        match word.strip_prefix("0x").or_else(|| word.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => word.parse().ok(),
        }
    }

    pub(super) fn number_after(self, word: &str) -> Option<u64> {
        self.after(word)?.number()
    }

    /// A copy to keep, without the rest of a JSON record that it may stand in.
    pub(super) fn quote(self) -> Option<String> {
        let text = self.until("\"").0.trim();
        (!text.is_empty()).then(|| format!("{text:.MAX_QUOTE$}"))
    }
}
