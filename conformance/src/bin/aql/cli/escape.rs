//! Keeping foreign text from driving a terminal, reordering a line or starting a new one.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

fn needs_escape(c: char) -> bool {
    let is_bidi = matches!(
        c,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    let is_line_break = matches!(c, '\u{2028}' | '\u{2029}');
    let is_invalid_in_xml = matches!(c, '\u{fffe}' | '\u{ffff}');
    c.is_control() || is_bidi || is_line_break || is_invalid_in_xml
}

/// Shows foreign text on one line, with Rust's escapes.
pub(crate) fn escape(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|c| {
            if needs_escape(c) { c.escape_default().fmt(f) } else { f.write_char(c) }
        })
    })
}

/// Writes compact JSON in which the same characters are escaped. A parser reads the same values.
pub(crate) fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, Escaping))?)
}

/// Writes `value` as one line of JSON.
pub(crate) fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_json(out, value)?;
    writeln!(out)
}

/// JSON itself asks only for the C0 controls to be escaped.
struct Escaping;

impl Formatter for Escaping {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        while let Some((index, c)) = text.char_indices().find(|&(_, c)| needs_escape(c)) {
            write!(out, "{}\\u{:04x}", &text[..index], u32::from(c))?;
            text = &text[index + c.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }
}
