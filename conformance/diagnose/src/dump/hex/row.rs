//! One row of xxd, hexdump or gdb: an address, words, and perhaps the same bytes as characters.

use super::is_hex;
use super::packer::Order;

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) address: u64,
    /// The number of digits in the address, if no colon follows it. Such a dump ends with its length.
    pub(super) bare_address_digits: Option<usize>,
    pub(super) order: Order,
    /// The digits of all the words.
    pub(super) digits: String,
    /// Whether the line may have been wrapped before the last word.
    pub(super) is_open: bool,
}

/// Splits off an address, and says whether a colon follows it.
fn split_address(text: &str) -> Option<(&str, bool, &str)> {
    let unprefixed = text.strip_prefix("0x");
    let text = unprefixed.unwrap_or(text);
    let (address, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_hexdigit).count());
    // gdb names the symbol, and C++ names have colons and brackets of their own.
    let data = if rest.starts_with(" <") {
        rest.rsplit_once(">:").map(|(_, data)| data)
    } else {
        rest.strip_prefix(':')
    };
    match (data, unprefixed, address.len()) {
        (Some(data), Some(_), 1..=16) | (Some(data), None, 4..=16) => Some((address, true, data)),
        (None, None, 6..=16) if rest.starts_with(' ') => Some((address, false, rest)),
        _ => None,
    }
}

/// The address that the text starts with, whatever follows it.
pub(super) fn address_of(text: &str) -> Option<u64> {
    u64::from_str_radix(split_address(text)?.0, 16).ok()
}

/// Whether the text starts with an address and a colon, even if no word has fitted after it.
pub(super) fn is_labelled(text: &str) -> bool {
    matches!(split_address(text), Some((_, true, _)))
}

impl Row {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (address, has_colon, data) = split_address(text)?;
        let first = data.split_ascii_whitespace().next()?;
        let prefix = if first.starts_with("0x") { "0x" } else { "" };
        let width = first.len() - prefix.len();
        let order = match (has_colon, prefix, width) {
            // Without a colon, only its width tells an address from a word.
            (false, "", _) if width == address.len() => return None,
            (false, "", 2) | (true, _, 2) | (true, "", 4 | 32) => Order::Memory,
            (false, "", 4 | 8 | 16) | (true, "0x", 4 | 8 | 16) => Order::Words(width / 2),
            (true, "", 8 | 16) => Order::Either(width / 2),
            _ => return None,
        };

        let mut digits = String::new();
        let mut rest = data;
        let mut usual_gap = None;
        while !rest.is_empty() {
            let from_word = rest.trim_start();
            let gap = rest.len() - from_word.len();
            let (word, after) = from_word.split_at(from_word.find(' ').unwrap_or(from_word.len()));
            let Some(word) =
                word.strip_prefix(prefix).filter(|word| word.len() == width && is_hex(word))
            else {
                break;
            };
            // A wider gap starts xxd's characters, which can look like hex; hexdump -C has one midway.
            let is_midway = width == 2 && digits.len() == 16;
            if !digits.is_empty()
                && gap > *usual_gap.get_or_insert(gap)
                && prefix.is_empty()
                && !is_midway
            {
                break;
            }
            digits.push_str(word);
            rest = after;
        }

        let is_open =
            rest.is_empty() || rest.trim_start().len() < first.len() && !rest.contains('|');
        // Two words tell a row of hexdump from a number in a sentence.
        let is_row = digits.len() >= if has_colon { width } else { 2 * width };
        is_row.then_some(Self {
            address: u64::from_str_radix(address, 16).ok()?,
            bare_address_digits: (!has_colon).then_some(address.len()),
            order,
            digits,
            is_open,
        })
    }

    pub(super) fn bytes(&self) -> u64 {
        self.digits.len() as u64 / 2
    }

    pub(super) fn end(&self) -> u64 {
        self.address.wrapping_add(self.bytes())
    }
}
