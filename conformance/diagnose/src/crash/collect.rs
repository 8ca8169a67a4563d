//! Joins the messages of a log into incidents.
//!
//! A source prints one *report* at a time, of one line or several. When it starts the next, the
//! finished one joins the latest incident that it does not contradict, or becomes a new one. The
//! order of the reports does not matter, since HIP's dump goes to a buffered stream and its errors
//! do not.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use aql_core::GfxTarget;

use super::Log;
use super::code::Code;
use super::evidence::Evidence;
use super::labels::Labels;
use super::launches::{History, Launch, Submission};
use super::messages::Message;
use super::source::{Source, Thread};
use super::suspects::Suspects;
use super::symptom::Symptom;
use crate::dump::MAX_LINE;

const MAX_INCIDENTS: usize = 100;
/// How many sources may be in the middle of a report.
const MAX_OPEN_REPORTS: usize = 256;

/// Where a message is, and whose it is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin {
    pub(super) line: u64,
    pub(super) thread: Thread,
}

/// A report, or all the reports of one incident.
#[derive(Debug)]
pub(super) struct Case {
    pub(super) line: u64,
    pub(super) source: Source,
    pub(super) evidence: Evidence,
    /// The launches before it, the latest first.
    launches: Vec<Arc<Launch>>,
}

impl Case {
    pub(super) fn suspects(&self, gfx: Option<GfxTarget>) -> Suspects<'_> {
        Suspects::new(&self.launches, &self.evidence, gfx)
    }

    fn is_open_to(&self, report: &Self) -> bool {
        let is_related = if self.source.is_driver() == report.source.is_driver() {
            self.source.matches(report.source)
        } else {
            self.evidence.is_linked_to(&report.evidence)
        };
        is_related && !self.evidence.contradicts(&report.evidence)
    }
}

#[derive(Debug, Default)]
pub(super) struct Collector {
    stated_gfx: Option<GfxTarget>,
    logged_gfx: BTreeSet<GfxTarget>,
    history: History,
    labels: Labels,
    open_reports: VecDeque<Case>,
    incidents: Vec<Case>,
    omitted_reports: u64,
    long_lines: u64,
}

impl Collector {
    pub(super) fn new(stated_gfx: Option<GfxTarget>) -> Self {
        Self { stated_gfx, ..Self::default() }
    }

    pub(super) fn add_message(&mut self, origin: Origin, message: Message) {
        self.labels.add(origin, &message);
        let thread = origin.thread;
        match message {
            Message::Report(evidence) => self.add_report(origin, *evidence),
            Message::Detail(evidence) => self.add_detail(origin, *evidence),
            Message::Gpu(gfx) => _ = self.logged_gfx.insert(gfx),
            Message::Call(call) => self.history.add_call(thread, call),
            Message::Argument(argument) => self.history.add_argument(thread, argument),
            Message::Value(value) => self.history.add_value(thread, value),
            Message::Allocate(size) => self.history.request_allocation(thread, size),
            Message::Allocated(start) => self.history.finish_allocation(thread, start),
            Message::Free(start) => self.history.free(thread, start, origin.line),
            Message::Kernel(name) => self.history.add_kernel(thread, name),
            Message::CurrentDevice(device) => self.history.set_device(thread, device),
            Message::Synchronized => self.history.synchronize(thread),
            Message::Refusal(evidence) => {
                let evidence = Evidence { call: self.history.take_call(thread), ..*evidence };
                self.close(Case {
                    line: origin.line,
                    source: thread.source,
                    evidence,
                    launches: Vec::new(),
                });
            }
        }
    }

    /// Whether the source has begun a dump that has no packet yet.
    pub(super) fn awaits_packet(&self, origin: Origin) -> bool {
        self.open_report(origin).is_some_and(|index| {
            let evidence = &self.open_reports[index].evidence;
            evidence.has(Symptom::Dumped) && evidence.packet.is_none() && evidence.slot.is_none()
        })
    }

    /// Adds the packet that a queue had stopped at.
    pub(super) fn add_dump(
        &mut self,
        origin: Origin,
        Submission { packet, ring, indices }: Submission,
    ) {
        let evidence = Evidence { packet: Some(packet), ring, indices, ..Symptom::Dumped.into() };
        if self.awaits_packet(origin) {
            self.add_detail(origin, evidence);
        } else {
            self.add_report(origin, evidence);
        }
    }

    pub(super) fn add_submission(&mut self, origin: Origin, submission: Submission) {
        let is_invalid = !submission.packet.errors(self.gfx(), None).is_empty();
        let evidence = is_invalid.then(|| Evidence {
            packet: Some(submission.packet.clone()),
            ring: submission.ring,
            ..Symptom::InvalidPacket.into()
        });
        if submission.packet.is_dispatch() {
            self.history.add_submission(origin.thread, submission);
        }
        if let Some(evidence) = evidence {
            self.add_report(origin, evidence);
        }
    }

    pub(super) fn skip_long_line(&mut self) {
        self.long_lines += 1;
    }

    pub(super) fn finish(mut self) -> Log {
        while let Some(report) = self.open_reports.pop_front() {
            self.close(report);
        }
        self.incidents.sort_by_key(|incident| incident.line);
        let limits = [
            (self.long_lines, format!("lines of more than {MAX_LINE} bytes")),
            (self.omitted_reports, format!("reports beyond the first {MAX_INCIDENTS} incidents")),
        ];
        let passed = limits.iter().filter(|&&(count, _)| count > 0);
        let mut warnings: Vec<_> =
            passed.map(|(count, what)| format!("{what} were left out: {count}")).collect();
        if !self.incidents.is_empty() {
            warnings.extend(self.labels.warning().map(String::from));
        }
        Log { gfx: self.gfx(), cases: self.incidents, code: Code::default(), warnings }
    }

    /// A log that names several models does not say which one an incident is on.
    fn gfx(&self) -> Option<GfxTarget> {
        self.stated_gfx.or(self.logged_gfx.first().copied().filter(|_| self.logged_gfx.len() == 1))
    }

    fn open_report(&self, origin: Origin) -> Option<usize> {
        self.open_reports.iter().rposition(|report| report.source.matches(origin.thread.source))
    }

    fn add_report(&mut self, origin: Origin, mut evidence: Evidence) {
        let mut line = origin.line;
        match self.open_report(origin).and_then(|index| self.open_reports.remove(index)) {
            // HIP names the kernel before it says that anything is wrong.
            Some(name) if name.evidence.symptoms.is_empty() && !evidence.symptoms.is_empty() => {
                line = name.line;
                evidence.absorb(name.evidence);
            }
            Some(report) => self.close(report),
            None => {}
        }
        if self.open_reports.len() == MAX_OPEN_REPORTS
            && let Some(oldest) = self.open_reports.pop_front()
        {
            self.close(oldest);
        }
        let source = origin.thread.source;
        self.open_reports.push_back(Case {
            line,
            source,
            evidence,
            launches: self.history.latest(source),
        });
    }

    fn add_detail(&mut self, origin: Origin, evidence: Evidence) {
        match self.open_report(origin) {
            Some(index) => self.open_reports[index].evidence.absorb(evidence),
            // The report's first lines have been trimmed away.
            None if !evidence.symptoms.is_empty() => self.add_report(origin, evidence),
            None => {}
        }
    }

    fn close(&mut self, report: Case) {
        let open = self.incidents.iter_mut().filter(|incident| incident.is_open_to(&report));
        // An incident with the same queue or page is preferred, and then the latest.
        if let Some(incident) =
            open.max_by_key(|incident| incident.evidence.is_linked_to(&report.evidence))
        {
            incident.line = incident.line.min(report.line);
            incident.evidence.absorb(report.evidence);
            if incident.launches.is_empty() {
                incident.launches = report.launches;
            }
        } else if report.evidence.symptoms.is_empty() {
            // A name alone is no incident, since profilers print "Kernel Name:" too.
        } else if self.incidents.len() < MAX_INCIDENTS {
            self.incidents.push(report);
        } else {
            self.omitted_reports += 1;
        }
    }
}
