//! Hex without addresses. Only the lengths of its rows show when some of it is missing.

use aql_core::Packet;

use super::packer::{Context, Order, PACKET_DIGITS, Packer, has_known_type};
use super::shape::Shape;
use super::{is_hex, nibble};
use crate::dump::lines::Line;
use crate::dump::{Cause, Error, Found, Position, Sink};

const SEPARATORS: [char; 7] = [' ', ',', ';', '[', ']', '{', '}'];

/// How a run groups its digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    /// Not at all: spaces and the ends of lines mean nothing.
    Stream,
    Words {
        digits: usize,
        has_prefix: bool,
    },
}

impl Style {
    fn of(first: &str) -> Option<Self> {
        let has_prefix = first.starts_with("0x");
        match digits_of(first).len() {
            digits @ (2 | 4 | 8 | 16) => Some(Self::Words { digits, has_prefix }),
            9.. => Some(Self::Stream),
            _ => None,
        }
    }

    /// Whether a row of this many digits is too short to show a style of its own.
    fn is_short_row(self, digits: usize) -> bool {
        match self {
            Self::Stream => digits <= 16,
            Self::Words { digits: word, .. } => digits < word,
        }
    }

    fn order(self) -> Order {
        match self {
            Self::Stream | Self::Words { digits: 2, .. } => Order::Memory,
            Self::Words { digits, has_prefix: true } => Order::Words(digits / 2),
            Self::Words { digits: 8, .. } => Order::LikelyWords(4),
            Self::Words { digits, .. } => Order::Either(digits / 2),
        }
    }
}

fn digits_of(word: &str) -> &str {
    // The line before may have ended with the 0 of this word's prefix.
    word.strip_prefix("0x").or_else(|| word.strip_prefix('x')).unwrap_or(word)
}

/// The words of a line that holds nothing but hex, and perhaps a comment.
fn words_of(text: &str) -> Option<impl Iterator<Item = &str> + Clone> {
    let text = match text.find("raw_aql=") {
        Some(at) => &text[at + "raw_aql=".len()..],
        None => text,
    };
    let end = text.find(|c: char| !c.is_ascii_hexdigit() && c != 'x' && !SEPARATORS.contains(&c));
    let (text, comment) = text.split_at(end.unwrap_or(text.len()));
    let words = text.split(SEPARATORS).filter(|word| !word.is_empty());
    let is_row = (comment.is_empty()
        || ["#", "//", "/*"].iter().any(|mark| comment.starts_with(mark)))
        && words.clone().all(|word| is_hex(digits_of(word)));
    is_row.then_some(words)
}

#[derive(Debug, Default)]
pub(super) struct Bare {
    run: Option<Run>,
}

#[derive(Debug)]
struct Run {
    style: Style,
    packer: Packer,
    /// The start of a word that the end of a line has broken.
    broken_word: String,
    last_line: u64,
    /// The outline of the rows since the last one that ended with a packet.
    shape: Option<Shape>,
    /// Whether the packets' boundaries have been lost.
    is_lost: bool,
}

impl Bare {
    /// Whether the text starts with the rest of a word that the line before it broke.
    pub(super) fn is_continued_by(&self, text: &str) -> bool {
        let Some(Run { style: Style::Words { digits, .. }, broken_word, .. }) = &self.run else {
            return false;
        };
        let rest = text.split(SEPARATORS).next().unwrap_or_default();
        !broken_word.is_empty() && digits_of(broken_word).len() + rest.len() == *digits
    }

    /// Reads the line if it is a row, and says whether it is.
    pub(super) fn read(
        &mut self,
        line: &Line,
        context: &mut Context,
        sink: &mut Sink<'_>,
    ) -> Result<bool, Error> {
        if line.text == "*"
            && let Some(run) = &mut self.run
        {
            run.packer.fail(line.number, Cause::Repeat, context, sink)?;
            run.is_lost = true;
            return Ok(true);
        }
        let Some(words) = words_of(&line.text).filter(|_| !line.is_too_long) else {
            return Ok(false);
        };
        let Some(first) = words.clone().next() else {
            // A comma or a bracket that was wrapped on its own is no gap between rows.
            self.run.iter_mut().for_each(|run| run.last_line += 1);
            return Ok(true);
        };
        let digits: usize = words.clone().map(|word| digits_of(word).len()).sum();
        let style = Style::of(first);

        if self.run.as_ref().is_some_and(|run| !run.goes_on(line, style, digits)) {
            self.finish(context, sink)?;
        }
        let run = match (&mut self.run, style) {
            (Some(run), _) => run,
            (empty, Some(style)) => empty.insert(Run::new(style)),
            (None, None) => return Ok(false),
        };
        run.read(line, words, digits, context, sink)?;
        Ok(true)
    }

    pub(super) fn finish(
        &mut self,
        context: &mut Context,
        sink: &mut Sink<'_>,
    ) -> Result<(), Error> {
        match self.run.take() {
            Some(mut run) if run.packer.pending() == 0 && !run.broken_word.is_empty() => {
                run.packer.fail(run.last_line, Cause::CutShort { bytes: 0 }, context, sink)
            }
            Some(mut run) => run.packer.cut(context, sink),
            None => Ok(()),
        }
    }
}

impl Run {
    fn new(style: Style) -> Self {
        let packer = Packer::new(style.order(), None);
        Self {
            style,
            packer,
            broken_word: String::new(),
            last_line: 0,
            shape: None,
            is_lost: false,
        }
    }

    fn is_mid_packet(&self) -> bool {
        self.packer.pending() > 0 || !self.broken_word.is_empty()
    }

    /// Whether a row belongs to this run, rather than starting afresh.
    fn goes_on(&self, line: &Line, style: Option<Style>, digits: usize) -> bool {
        let holds_whole_packets = style.is_some() && digits.is_multiple_of(PACKET_DIGITS);
        let spacing = line.number - self.last_line;
        let is_same_style = style == Some(self.style);
        match self
            .shape
            .as_ref()
            .filter(|shape| self.is_mid_packet() || shape.is_mid_row_with(digits))
        {
            _ if self.is_lost => !holds_whole_packets && spacing == 1,
            None => {
                style.is_none() || is_same_style || spacing == 1 && self.style.is_short_row(digits)
            }
            Some(shape) if holds_whole_packets && !shape.has_width(line.width) => false,
            // A row that lacks only a digit or two, and then a whole packet.
            Some(shape) if shape.is_one_row() && digits == PACKET_DIGITS && is_same_style => false,
            Some(shape) => shape.has_spacing(spacing),
        }
    }

    fn read<'a>(
        &mut self,
        line: &Line,
        words: impl Iterator<Item = &'a str>,
        digits: usize,
        context: &mut Context,
        sink: &mut Sink<'_>,
    ) -> Result<(), Error> {
        let spacing = line.number - std::mem::replace(&mut self.last_line, line.number);
        if self.is_lost {
            return Ok(());
        }
        let total = self.packer.pending() + digits_of(&self.broken_word).len() + digits;
        let shape =
            self.shape.take().filter(|shape| self.is_mid_packet() || shape.is_mid_row_with(digits));
        let mut shape = shape.unwrap_or_else(|| Shape::new(line));
        // The 0 of a prefix may end the line, and counts as a digit until its x is seen.
        if total > PACKET_DIGITS + 1 && !shape.is_regular_with(line.width) {
            self.is_lost = true;
            return self.packer.fail(shape.first_line(), Cause::RaggedRows, context, sink);
        }
        shape.add(line, digits, spacing);

        let mut words = words.peekable();
        while let Some(word) = words.next() {
            self.broken_word.push_str(word);
            let found = digits_of(&self.broken_word);
            match self.style {
                Style::Words { digits, .. } if found.len() < digits && words.peek().is_none() => {
                    break;
                }
                Style::Words { digits: expected, .. }
                    if found.len() != expected || !is_hex(found) =>
                {
                    let cause = Cause::WordWidth { digits: found.len(), expected };
                    self.broken_word.clear();
                    self.is_lost = true;
                    return self.packer.fail(line.number, cause, context, sink);
                }
                _ => self.packer.push(found, line.number, context, sink)?,
            }
            self.broken_word.clear();
        }

        self.shape = Some(shape);
        Ok(())
    }
}

/// Reads whole packets that stand among other text on their line, as 128 digits or 16 dwords.
pub(super) fn read_embedded(
    text: &str,
    position: Position,
    sink: &mut Sink<'_>,
) -> Result<(), Error> {
    let is_row_byte = |byte: &u8| byte.is_ascii_hexdigit() || matches!(byte, b'x' | b' ' | b',');
    // A packet's digits fill at least one of these chunks, which rules out most lines quickly.
    let has_long_run =
        text.as_bytes().chunks_exact(PACKET_DIGITS / 2).any(|chunk| chunk.iter().all(is_row_byte));
    if !has_long_run {
        return Ok(());
    }
    let mut dwords = Vec::new();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    for word in words.map(digits_of).chain([""]) {
        let mut packet = None;
        match u32::from_str_radix(word, 16) {
            Ok(dword) if word.len() == 8 => dwords.push(dword),
            _ => {
                packet = <[u32; 16]>::try_from(std::mem::take(&mut dwords))
                    .ok()
                    .map(Packet::from_dwords);
            }
        }
        let digits = (word.len() == PACKET_DIGITS && is_hex(word)).then(|| {
            let (pairs, _) = word.as_bytes().as_chunks::<2>();
            Packet::from_bytes(std::array::from_fn(|i| {
                nibble(pairs[i][0]) << 4 | nibble(pairs[i][1])
            }))
        });
        // A hash has as many digits, but seldom starts with a packet type.
        for packet in packet.into_iter().chain(digits).filter(|&packet| has_known_type(packet)) {
            sink.packet(Found::new(packet, position))?;
        }
    }
    Ok(())
}
