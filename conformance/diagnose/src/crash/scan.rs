//! Finds the messages and the packets in the lines of a log.

use std::io;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::collect::{Collector, Origin};
use super::launches::Submission;
use super::messages::{self, Form, Match, Printer};
use super::source::{Source, Thread};
use super::text::Text;
use crate::dump::lines::Lines;
use crate::dump::{log, prefix};

/// How much text on each side of a phrase belongs to its message. This keeps the cost of a line that
/// is full of phrases in line with its length.
const MAX_BEFORE: usize = 512;
const MAX_AFTER: usize = 4608;
/// How many further lines a wrapped message may take.
const MAX_WRAPPED_LINES: usize = 8;

/// What a phrase starts.
#[derive(Clone, Copy)]
enum Start {
    Message(Printer, &'static Form),
    Packet,
    /// The fields of a packet, whose header may have been trimmed away.
    Fields,
}

static PHRASES: LazyLock<Phrases> = LazyLock::new(|| {
    let messages =
        messages::forms().map(|(printer, form)| (form.phrase, Start::Message(printer, form)));
    let packets =
        [("header", Start::Packet), ("grid=[", Start::Fields), ("cluster_count=[", Start::Fields)];
    let (phrases, starts): (Vec<_>, _) = messages.chain(packets).unzip();
    Phrases { searcher: AhoCorasick::new(phrases).expect("the phrases are few and short"), starts }
});

struct Phrases {
    searcher: AhoCorasick,
    starts: Vec<Start>,
}

impl Phrases {
    fn find(&self, text: &str) -> impl Iterator<Item = (Start, Range<usize>)> {
        self.searcher.find_iter(text).map(|found| (self.starts[found.pattern()], found.range()))
    }
}

pub(super) fn scan<'a>(lines: Lines<'a>, collector: &'a mut Collector) -> io::Result<()> {
    let mut scanner = Scanner { lines, collector, previous: None };
    while let Some(used_lines) = scanner.line() {
        scanner.lines.advance(used_lines);
    }
    scanner.lines.finish().map(drop)
}

struct Scanner<'a> {
    lines: Lines<'a>,
    collector: &'a mut Collector,
    /// The origin of a process's last message.
    previous: Option<Origin>,
}

impl Scanner<'_> {
    /// Reads the current line if there is one, and says how many lines that has used.
    fn line(&mut self) -> Option<usize> {
        let line = self.lines.get(0)?;
        let number = line.number;
        if line.is_too_long {
            self.collector.skip_long_line();
        }
        let found: Vec<_> = PHRASES.find(&line.text).collect();

        let mut process = None;
        let mut used_lines = 1;
        for (index, (start, phrase)) in found.iter().cloned().enumerate() {
            let origin = if let Start::Message(Printer::Driver, _) = start {
                let source = Source::driver(tail(&self.lines.text(0)[..phrase.start]));
                Origin { line: number, thread: Thread::new(source, "") }
            } else {
                // Only the text before the first phrase is a prefix.
                *process.get_or_insert_with(|| self.process(number, phrase.start))
            };
            match start {
                Start::Message(_, form) => {
                    let end = end_of_message(form, phrase.end, &found[index + 1..]);
                    used_lines = used_lines.max(self.message(origin, form, phrase, end));
                }
                Start::Packet => self.packet(origin, phrase.start),
                Start::Fields => self.fields(origin, phrase.start),
            }
        }
        Some(used_lines)
    }

    /// The process whose message starts at `column`.
    fn process(&mut self, line: u64, column: usize) -> Origin {
        let before = &self.lines.text(0)[..column.min(MAX_BEFORE)];
        let source = match (Source::process(before), self.previous) {
            // Of the lines that escaped newlines separate, only the first has the label.
            (Source::Unlabelled, Some(previous)) if previous.line == line => previous.thread.source,
            (source, _) => source,
        };
        *self.previous.insert(Origin { line, thread: Thread::new(source, before) })
    }

    /// Reads a message, and says how many lines it takes.
    fn message(&mut self, origin: Origin, form: &Form, phrase: Range<usize>, end: usize) -> usize {
        let line = self.lines.cased(0);
        let own = line[phrase.end..end.min(line.len())].to_owned();
        let (after, lines) = self.unwrap(form, &own).unwrap_or((own, 1));
        let before = tail(&self.lines.cased(0)[..phrase.start]);
        let Some(message) = (form.parse)(Match { before: Text(before), after: Text(&after) })
        else {
            return 1;
        };
        self.collector.add_message(origin, message);
        lines
    }

    /// If a terminal has wrapped the message that starts with `own`, its whole text and its lines.
    fn unwrap(&mut self, form: &Form, own: &str) -> Option<(String, usize)> {
        let last_word = form.last_word.filter(|word| !Text(own).has(word))?;
        let mut joined = own.to_owned();
        for index in 1..=MAX_WRAPPED_LINES {
            let line = self.lines.get(index).filter(|line| line.text.len() <= MAX_BEFORE)?;
            let is_inner = |start| matches!(start, Start::Message(_, other) if other.is_inner);
            let starts_another = PHRASES.find(&line.text).any(|(start, _)| !is_inner(start));
            if starts_another || prefix::rocclr_start(&line.text).is_some() {
                return None;
            }
            joined += &line.cased;
            if Text(&joined).has(last_word) {
                return Some((joined, index + 1));
            }
        }
        None
    }

    fn packet(&mut self, origin: Origin, column: usize) {
        let Some(entry) = log::entry_at(&mut self.lines, column) else { return };
        let before = Text(tail(&self.lines.text(0)[..column]));
        let is_logged = before.has(" us:") || before.has("***rocr***");
        // ROCclr of 2026 dumps a packet in the form of its log, but without the log's prefix.
        let is_dumped = entry.is_fault_dump || !is_logged && self.collector.awaits_packet(origin);
        let submission = Submission {
            packet: entry.into(),
            ring: before.number_after("hwq="),
            indices: messages::indices(Text(head(&self.lines.text(0)[column..]))),
        };
        if is_dumped {
            self.collector.add_dump(origin, submission);
        } else {
            self.collector.add_submission(origin, submission);
        }
    }

    fn fields(&mut self, origin: Origin, column: usize) {
        let is_logged = prefix::rocclr_start(tail(&self.lines.text(0)[..column])).is_some();
        if !is_logged
            && self.collector.awaits_packet(origin)
            && let Some(entry) = log::trimmed_entry_at(&mut self.lines, column)
        {
            self.collector
                .add_dump(origin, Submission { packet: entry.into(), ring: None, indices: None });
        }
    }
}

/// A message whose phrase ends at `column` goes on at most until the next of its form.
fn end_of_message(form: &Form, column: usize, later: &[(Start, Range<usize>)]) -> usize {
    let limit = column + MAX_AFTER;
    let mut within = later.iter().take_while(|(_, phrase)| phrase.start < limit);
    let next = within.find(
        |(start, _)| matches!(start, Start::Message(_, other) if other.phrase == form.phrase),
    );
    next.map_or(limit, |(_, phrase)| phrase.start)
}

fn tail(text: &str) -> &str {
    &text[text.len().saturating_sub(MAX_BEFORE)..]
}

fn head(text: &str) -> &str {
    &text[..text.len().min(MAX_AFTER)]
}
