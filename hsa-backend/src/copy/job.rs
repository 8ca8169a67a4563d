//! One copy or fill, from when it is asked for until it has finished.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::check_ends;
use crate::role::{self, Role};
use crate::timeline::Track;
use crate::{Agent, Buffer, CopyError, CopyFailure, Error, Event, MemoryKind, Signal, WaitError};

/// A fill starts by copying this much of its pattern from the host. The rest is filled by doubling,
/// at the speed of the target's own memory. ROCr's own fill blocks, and for ever if the GPU faults.
const SEED: usize = 64 << 10;

#[derive(Clone, Debug)]
pub(crate) enum Source {
    Buffer(Buffer),
    Pattern(Box<[u8]>),
}

#[derive(Debug)]
pub(crate) struct Job {
    pub(super) agent: Agent,
    to: Buffer,
    source: Source,
    /// The events that it has yet to see, the next one last.
    after: Vec<Event>,
    /// The host completes it, after it has told the streams that memory has changed.
    done: Signal,
    /// How much of `to` the transfers so far cover.
    covered: usize,
    label: Option<Arc<str>>,
    track: Option<Arc<Track>>,
    started: Option<Duration>,
}

/// What one transfer at a time needs. It is kept for the agent's next job.
#[derive(Debug)]
pub(super) struct Channel {
    /// It is 1 while a transfer is running, and negative if that failed.
    pub signal: Signal,
    seed: Option<Buffer>,
}

impl Channel {
    pub(super) fn new(agent: &Agent) -> Result<Self, Error> {
        Ok(Self { signal: agent.signal(0)?, seed: None })
    }

    /// Pinned memory that holds `count` repeats of `pattern`.
    fn seed(&mut self, pattern: &[u8], count: usize) -> Result<Buffer, Error> {
        let bytes = pattern.repeat(count);
        let seed = match self.seed.take().filter(|seed| seed.len() >= bytes.len()) {
            Some(seed) => seed,
            None => {
                let len = bytes.len().max(SEED);
                self.signal.agent().allocate_uninit(MemoryKind::FineGrained, len)?
            }
        };
        let seed = self.seed.insert(seed).view(0, bytes.len())?;
        Role::Bookkeeping.run(|| seed.write(0, bytes.as_slice())).map(|()| seed)
    }
}

impl Source {
    /// Whether `agent` can write it to `to`.
    pub(crate) fn check(&self, agent: &Agent, to: &Buffer) -> Result<(), Error> {
        to.check_usable_by(agent)?;
        match self {
            Self::Buffer(from) => from.check_usable_by(agent).and_then(|()| check_ends(to, from)),
            Self::Pattern(pattern) if to.len().checked_rem(pattern.len()) != Some(0) => {
                Err(CopyError::Pattern { len: to.len(), pattern: pattern.len() }.into())
            }
            Self::Pattern(_) => Ok(()),
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Buffer(_) => "copy",
            Self::Pattern(_) => "fill",
        }
    }
}

impl Job {
    pub(crate) fn new(agent: &Agent, to: &Buffer, source: Source) -> Result<Self, Error> {
        source.check(agent, to)?;
        Ok(Self {
            agent: agent.clone(),
            to: to.clone(),
            source,
            after: Vec::new(),
            done: agent.signal(1)?,
            covered: 0,
            label: None,
            track: None,
            started: None,
        })
    }

    pub(crate) fn after(self, events: impl DoubleEndedIterator<Item = Event>) -> Self {
        Self { after: events.rev().collect(), ..self }
    }

    /// Says what to call it in errors, and where to show it on a timeline.
    pub(crate) fn described(self, label: Option<&str>, track: Option<Arc<Track>>) -> Self {
        Self { label: label.map(Into::into), track, ..self }
    }

    pub(crate) fn done(&self) -> &Signal {
        &self.done
    }

    pub(crate) fn start(self) -> Result<Event, Error> {
        let (event, system) = (Event::of_copy(self.done.clone()), self.agent.system().clone());
        system.copier().add(self).map(|()| event)
    }

    /// It is an error if its agent has been shut down, or has faulted.
    pub(super) fn check_agent(&self) -> Result<(), WaitError> {
        let driver = self.agent.running().map_err(|_| WaitError::Inactive)?;
        driver.check_running().map_err(|fault| self.failure(&fault))
    }

    /// The signal that it must wait for next. It is an error if it can never run.
    pub(super) fn blocker(&mut self) -> Result<Option<Signal>, WaitError> {
        self.check_agent()?;
        while let Some(event) = self.after.last() {
            if let Some(signal) = self.role().run(|| event.unfinished())? {
                return Ok(Some(signal));
            }
            self.after.pop();
        }
        Ok(None)
    }

    /// Starts its next transfer, or gives `false` if it needs no more.
    ///
    /// # Safety
    ///
    /// `channel` must be idle, and of its agent. Both must live until that is idle again.
    pub(super) unsafe fn start_transfer(&mut self, channel: &mut Channel) -> Result<bool, Error> {
        let rest = self.to.len() - self.covered;
        if rest == 0 {
            return Ok(false);
        }
        let from = match &self.source {
            Source::Buffer(from) => from.clone(),
            Source::Pattern(pattern) if self.covered == 0 => {
                channel.seed(pattern, (rest.min(SEED) / pattern.len()).max(1))?
            }
            Source::Pattern(_) => self.to.view(0, self.covered.min(rest))?,
        };
        let to = self.to.view(self.covered, from.len())?;
        if self.covered == 0 && self.track.is_some() {
            self.started = self.agent.driver().system_time();
        }
        self.covered += from.len();
        channel.signal.store(1);
        // SAFETY: `new` has checked the ends of a copy, and those of a fill lie apart. The job and
        // the channel hold their allocations, and the caller keeps those two.
        let start = || unsafe { self.agent.driver().start_copy(&to, &from, &channel.signal) };
        role::set_copy_label(self.label.clone());
        self.role().run(start).map(|()| true)
    }

    fn role(&self) -> Role {
        Role::Copy(self.done.handle())
    }

    /// The error of a transfer whose signal has gone negative.
    pub(super) fn transfer_failed(&self) -> Error {
        CopyError::Failed { len: self.to.len() }.into()
    }

    pub(super) fn failure(&self, cause: &Error) -> WaitError {
        WaitError::CopyFailed(Arc::new(CopyFailure {
            to: self.to.address(),
            len: self.to.len(),
            label: self.label.as_deref().map(Into::into),
            status: cause.status(),
            cause: cause.to_string(),
        }))
    }

    /// Makes sure that its buffers are never freed.
    pub(super) fn leak_buffers(&self) {
        mem::forget((self.to.clone(), self.source.clone()));
    }

    /// Lets go of its buffers, and then tells all who wait for it.
    pub(super) fn finish(self, outcome: Result<(), WaitError>) {
        let Self { agent, to, source, done, label, track, started, .. } = self;
        agent.system().note_host_write();
        if let Some(track) = track.filter(|_| outcome.is_ok()) {
            let time = started.zip(agent.driver().system_time());
            track.add_copy(
                source.name(),
                label.as_deref(),
                to.len(),
                time.map(|(start, end)| start..end),
            );
        }
        to.free_later();
        if let Source::Buffer(from) = source {
            from.free_later();
        }
        match outcome {
            Ok(()) => done.store(0),
            Err(why) => done.abandon(&why),
        }
    }
}
