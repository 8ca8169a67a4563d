//! A record of what ran, and when.

mod json;
mod track;

use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, io};

use aql_core::Geometry;
use parking_lot::Mutex;

pub(crate) use self::track::{PendingSpan, Track};
use crate::Agent;
use crate::queue::Core;

/// What ran on the queues that were [given it](crate::QueueBuilder::timeline), with the device's own
/// times. Clones refer to the same one.
///
/// It grows by about 100 bytes for each launch, until it is [cleared](Self::clear).
#[derive(Clone, Default)]
pub struct Timeline(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    rows: Vec<Row>,
    spans: Vec<Span>,
}

/// One queue.
#[derive(Clone)]
struct Row {
    name: String,
    agent: String,
    node: u32,
    queue: Weak<Core>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RowIndex(usize);

/// One step that has finished.
#[derive(Clone)]
struct Span {
    row: RowIndex,
    what: What,
    label: Option<String>,
    /// On the system clock. `None` if the agent's times were lost.
    time: Option<Range<Duration>>,
}

#[derive(Clone, Debug)]
enum What {
    Launch { kernel: Arc<str>, geometry: Geometry },
    Copy { kind: &'static str, bytes: usize },
}

impl Timeline {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes all that has finished so far as JSON in the Trace Event format, which Perfetto opens.
    ///
    /// Each GPU is a process there, and each queue a thread, or several if its launches overlapped.
    /// A launch whose own signal has been used again before its times were read is only a mark.
    pub fn write_json(&self, out: impl io::Write) -> io::Result<()> {
        self.update();
        let contents = self.0.lock();
        let (rows, spans) = (contents.rows.clone(), contents.spans.clone());
        drop(contents);
        json::write(&rows, spans, out)
    }

    /// Forgets all that has finished so far.
    pub fn clear(&self) {
        self.update();
        self.0.lock().spans.clear();
    }

    fn update(&self) {
        let queues: Vec<_> =
            self.0.lock().rows.iter().filter_map(|row| row.queue.upgrade()).collect();
        queues.iter().for_each(|queue| queue.update_timeline());
    }

    /// Adds a row.
    pub(crate) fn track(&self, agent: &Agent, name: String) -> Arc<Track> {
        let info = agent.info();
        let rows = &mut self.0.lock().rows;
        rows.push(Row { name, agent: info.name.clone(), node: info.node, queue: Weak::new() });
        Arc::new(Track::new(self.clone(), RowIndex(rows.len() - 1)))
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spans = self.0.lock().spans.len();
        f.debug_struct("Timeline").field("spans", &spans).finish_non_exhaustive()
    }
}
