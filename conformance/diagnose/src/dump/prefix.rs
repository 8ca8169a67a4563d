//! What a launcher or a log daemon puts before each line, which tells one process from another.

/// The words of `text` that stay the same in all lines of one process, each with its offset.
pub(crate) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let located = words.scan(0, |next, word| {
        let start = *next;
        *next += word.len() + 1;
        Some((start, word))
    });
    located.filter(|&(start, word)| !word.is_empty() && !is_time(text, start, word))
}

/// Whether `word`, at `start`, is part of a time such as `10:11:12,345` or `900.100630`.
fn is_time(text: &str, start: usize, word: &str) -> bool {
    const EPOCH_DIGITS: usize = 10;
    let (before, after) = (&text.as_bytes()[..start], &text.as_bytes()[start + word.len()..]);
    word.starts_with(|c: char| c.is_ascii_digit())
        && (word.len() >= EPOCH_DIGITS
            || matches!(before, [.., b'0'..=b'9', b':' | b'.'])
            || matches!(before, [.., b':', _, _, b','])
            || matches!(after, [b':' | b'.', b'0'..=b'9', ..]))
}

/// Where ROCclr's own prefix starts: the level in `:3:rocvirtual.cpp :703 : 5100200300 us:`.
pub(crate) fn rocclr_start(text: &str) -> Option<usize> {
    let before_time = &text.as_bytes()[..text.find(" us:")?];
    before_time.array_windows().position(|level| matches!(level, [b':', b'0'..=b'9', b':']))
}
