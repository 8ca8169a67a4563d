//! The messages that matter in a log, each known by a phrase that all its versions share.

mod driver;
mod hip;
mod runtime;

use aql_core::GfxTarget;

use super::address::Argument;
use super::evidence::{Evidence, Indices};
use super::launches::{Call, Value};
use super::text::Text;

#[derive(Debug)]
pub(super) enum Message {
    /// The first line of a report.
    Report(Box<Evidence>),
    /// A further line of the report that its source is printing.
    Detail(Box<Evidence>),
    Gpu(GfxTarget),
    Call(Call),
    Argument(Argument),
    Value(Value),
    Kernel(String),
    /// The thread has asked for a buffer of this size.
    Allocate(u64),
    /// It has been given the one at this address.
    Allocated(u64),
    Free(u64),
    /// HIP has refused the thread's last call.
    Refusal(Box<Evidence>),
    /// The thread has made the GPU with this number its current one.
    CurrentDevice(u64),
    /// The thread has waited for all the work on its current GPU.
    Synchronized,
}

fn report(evidence: impl Into<Evidence>) -> Option<Message> {
    Some(Message::Report(Box::new(evidence.into())))
}

fn detail(evidence: impl Into<Evidence>) -> Option<Message> {
    Some(Message::Detail(Box::new(evidence.into())))
}

/// A line, split at a phrase.
#[derive(Clone, Copy)]
pub(super) struct Match<'a> {
    pub(super) before: Text<'a>,
    pub(super) after: Text<'a>,
}

pub(super) struct Form {
    /// In lower case.
    pub(super) phrase: &'static str,
    /// A word near the message's end. If its line lacks that, the message may be wrapped.
    pub(super) last_word: Option<&'static str>,
    /// Whether the phrase also occurs in the middle of another message.
    pub(super) is_inner: bool,
    pub(super) parse: fn(Match<'_>) -> Option<Message>,
}

impl Form {
    const fn new(phrase: &'static str, parse: fn(Match<'_>) -> Option<Message>) -> Self {
        Self { phrase, last_word: None, is_inner: false, parse }
    }

    const fn inner(self) -> Self {
        Self { is_inner: true, ..self }
    }

    const fn wrapped_until(self, last_word: &'static str) -> Self {
        Self { last_word: Some(last_word), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Printer {
    Process,
    Driver,
}

pub(super) fn forms() -> impl Iterator<Item = (Printer, &'static Form)> {
    let process = runtime::FORMS.iter().chain(hip::FORMS).map(|form| (Printer::Process, form));
    process.chain(driver::FORMS.iter().map(|form| (Printer::Driver, form)))
}

pub(super) fn indices(text: Text<'_>) -> Option<Indices> {
    Some(Indices { read: text.number_after("rptr=")?, write: text.number_after("wptr=")? })
}
