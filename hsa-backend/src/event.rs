//! Something that work can wait for.

use crate::role::Role;
use crate::{Agent, Deadline, Signal, Submission, Until, Wait, WaitError};

/// The end of some work: a [point in a stream](crate::Stream::record), a [copy](Agent::copy) or a
/// [`Submission`]. By then its writes are visible to the host and to every GPU.
///
/// Streams, batches and copies can wait for one, on any GPU of the same runtime. A [`Signal`] can
/// stand in for one, and then it has happened when the signal is 0.
///
/// Dropping it neither waits for the work nor cancels it.
#[derive(Clone, Debug)]
pub struct Event(Source);

#[derive(Clone, Debug)]
enum Source {
    Submission(Submission),
    Copy(Signal),
    Signal(Signal),
}

impl Event {
    pub(crate) fn of_copy(done: Signal) -> Self {
        Self(Source::Copy(done))
    }

    /// Whether it has happened, without waiting. It is an error if it never will.
    pub fn is_finished(&self) -> Result<bool, WaitError> {
        Ok(self.unfinished()?.is_none())
    }

    /// Sleeps until it has happened.
    pub fn wait(&self, deadline: impl Into<Deadline>) -> Result<(), WaitError> {
        match &self.0 {
            Source::Submission(submission) => submission.wait(deadline),
            Source::Copy(done) | Source::Signal(done) => {
                done.wait(Until::ZERO, deadline).map(drop).map_err(WaitError::without_value)
            }
        }
    }

    /// [Waits](Self::wait) in a task. For a stream's event, a timeout says where the stream stands.
    pub fn finished(&self, deadline: impl Into<Deadline>) -> Wait<()> {
        match &self.0 {
            Source::Submission(submission) => submission.finished(deadline),
            Source::Copy(done) | Source::Signal(done) => {
                Wait::for_work(None, Ok(Some(done.clone())), deadline.into())
            }
        }
    }

    /// The signal to wait for, unless it has happened.
    pub(crate) fn unfinished(&self) -> Result<Option<Signal>, WaitError> {
        match &self.0 {
            Source::Submission(submission) => submission.unfinished(),
            Source::Copy(done) | Source::Signal(done) => {
                // The failure is read first, so that work that finished before it counts as finished.
                let health = done.check();
                if done.load() == 0 { Ok(None) } else { health.map(|()| Some(done.clone())) }
            }
        }
    }

    /// The signal that a barrier packet of `agent` must wait for.
    pub(crate) fn dependency_of(&self, agent: &Agent) -> Result<Option<Signal>, WaitError> {
        // A user's signal may be set again before the packet runs.
        if let Source::Signal(signal) = &self.0 {
            return Ok(Some(signal.clone()));
        }
        let unfinished = Role::Bookkeeping.run(|| self.unfinished())?;
        let witness = || match &self.0 {
            Source::Submission(submission) => submission.witness.clone(),
            Source::Copy(done) | Source::Signal(done) => {
                done.agent().system().detects_races().then(|| done.clone())
            }
        };
        let signal =
            unfinished.or_else(|| witness().filter(|it| it.agent().system().is(agent.system())));
        // Users cannot share our own signals. One of another runtime is refused with the packet.
        Ok(signal.inspect(|signal| drop(signal.share_with(agent))))
    }
}

impl From<&Self> for Event {
    fn from(event: &Self) -> Self {
        event.clone()
    }
}

impl From<Submission> for Event {
    fn from(submission: Submission) -> Self {
        Self(Source::Submission(submission))
    }
}

impl From<&Submission> for Event {
    fn from(submission: &Submission) -> Self {
        submission.clone().into()
    }
}

impl From<&Signal> for Event {
    fn from(signal: &Signal) -> Self {
        Self(Source::Signal(signal.clone()))
    }
}
