//! Finds the messages and the packets in the lines of a log.

use std::io;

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

pub(super) fn scan(mut lines: Lines<'_>, collector: &mut Collector) -> io::Result<()> {
    let messages =
        messages::forms().map(|(printer, form)| (form.phrase, Start::Message(printer, form)));
    let packets =
        [("header", Start::Packet), ("grid=[", Start::Fields), ("cluster_count=[", Start::Fields)];
    let (phrases, starts): (Vec<_>, Vec<_>) = messages.chain(packets).unzip();
    let phrases = AhoCorasick::new(phrases).map_err(io::Error::other)?;

    let mut previous: Option<Origin> = None;
    while let Some(line) = lines.get(0) {
        if line.is_too_long {
            collector.skip_long_line();
        }
        let found =
            phrases.find_iter(&line.text).map(|found| (starts[found.pattern()], found.range()));
        let found: Vec<_> = found.collect();
        let mut used_lines = 1;
        for (start, range) in found.iter().cloned() {
            let printer = match start {
                Start::Message(printer, _) => printer,
                Start::Packet | Start::Fields => Printer::Process,
            };
            let origin = origin(&mut lines, found[0].1.start, printer, previous);
            match start {
                Start::Message(_, form) => {
                    let (after, joined) = unwrap(&mut lines, form, range.end);
                    let before = lines.get(0).map_or("", |line| tail(&line.cased[..range.start]));
                    let Some(message) =
                        (form.parse)(Match { before: Text(before), after: Text(&after) })
                    else {
                        continue;
                    };
                    collector.add_message(origin, message);
                    used_lines = used_lines.max(1 + joined);
                }
                Start::Packet => packet(&mut lines, range.start, origin, collector),
                Start::Fields if collector.awaits_packet(origin) => {
                    if let Some(entry) = log::trimmed_entry_at(&mut lines, range.start) {
                        collector.add_dump(
                            origin,
                            Submission { packet: entry.into(), ring: None, indices: None },
                        );
                    }
                }
                Start::Fields => {}
            }
            previous = Some(origin);
        }
        lines.advance(used_lines);
    }
    lines.finish().map(drop)
}

fn tail(text: &str) -> &str {
    &text[text.len().saturating_sub(MAX_BEFORE)..]
}

fn head(text: &str) -> &str {
    &text[..text.len().min(MAX_AFTER)]
}

/// Who printed the current line, whose first phrase is at `column`.
fn origin(
    lines: &mut Lines<'_>,
    column: usize,
    printer: Printer,
    previous: Option<Origin>,
) -> Origin {
    let line = lines.get(0).map_or(0, |line| line.number);
    let before = &lines.text(0)[..column.min(MAX_BEFORE)];
    let source = match (printer, Source::process(before), previous) {
        (Printer::Driver, ..) => Source::driver(before),
        // Of the lines that escaped newlines separate, only the first has the label.
        (_, Source::Unlabelled, Some(previous)) if previous.line == line => previous.thread.source,
        (_, source, _) => source,
    };
    Origin { line, thread: Thread::new(source, before) }
}

/// The text from `column` on, joined with the lines that it was wrapped over, and how many those are.
fn unwrap(lines: &mut Lines<'_>, form: &Form, column: usize) -> (String, usize) {
    let own = lines.get(0).map_or("", |line| head(&line.cased[column..])).to_owned();
    let Some(last_word) = form.last_word.filter(|word| !Text(&own).has(word)) else {
        return (own, 0);
    };
    let mut joined = own.clone();
    for index in 1..=MAX_WRAPPED_LINES {
        let is_rest =
            |text: &str| !text.contains(form.phrase) && prefix::rocclr_start(text).is_none();
        let Some(line) =
            lines.get(index).filter(|line| line.text.len() <= MAX_BEFORE && is_rest(&line.text))
        else {
            break;
        };
        joined += &line.cased;
        if Text(&joined).has(last_word) {
            return (joined, index);
        }
    }
    (own, 0)
}

fn packet(lines: &mut Lines<'_>, column: usize, origin: Origin, collector: &mut Collector) {
    let Some(entry) = log::entry_at(lines, column) else { return };
    let (before, after) = lines.text(0).split_at(column);
    let (before, after) = (Text(tail(before)), Text(head(after)));
    let is_logged = before.has(" us:") || before.has("***rocr***");
    let is_dumped = entry.is_fault_dump || !is_logged && collector.awaits_packet(origin);
    let submission = Submission {
        packet: entry.into(),
        ring: before.number_after("hwq="),
        indices: messages::indices(after),
    };
    if is_dumped {
        collector.add_dump(origin, submission);
    } else {
        collector.add_submission(origin, submission);
    }
}
