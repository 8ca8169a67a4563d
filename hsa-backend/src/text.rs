//! Pieces of error messages.

use std::fmt::{self, Display};

/// The first of `items`, and a count of the rest. They come from a file, so they are escaped.
pub(crate) fn shortened_list<T: Display>(items: &[T], separator: &str) -> impl Display {
    const MOST: usize = 24;
    fmt::from_fn(move |f| {
        for (index, item) in items.iter().take(MOST).enumerate() {
            let separator = if index == 0 { "" } else { separator };
            write!(f, "{separator}{}", item.to_string().escape_debug())?;
        }
        match items.len().saturating_sub(MOST) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    })
}

/// The start of text that came from a kernel, escaped and in quotes.
pub(crate) fn shortened_bytes(text: &[u8]) -> String {
    const MOST: usize = 1024;
    let more = if text.len() > MOST { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&text[..text.len().min(MOST)]))
}
