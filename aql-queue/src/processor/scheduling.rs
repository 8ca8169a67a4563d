//! What a scheduler needs besides polling: why a queue waits, suspending, resuming and aborting.

use aql_core::{AgentLimits, PacketId, SignalHandle};

use super::{Activity, Fault, Fetched, InFlight, Processor, Retirement, Stage};
use crate::PacketSource;

/// What a queue's next packet waits for. Its [jobs](Processor::jobs) need polling meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// Nothing but another poll. The last one used up its budget, or there has been none yet.
    Nothing,
    /// There is no packet.
    Doorbell,
    /// A change of one of the [`awaited_signals`](Processor::awaited_signals).
    Signal,
    /// The end of a job, because of its barrier bit or because there is no room for another.
    Jobs,
    /// The device, which said [`Busy`](crate::LaunchOutcome::Busy).
    Device,
    /// A call of the device or of the source that is pending. The jobs wait for it too.
    ///
    /// The call may bring a value from before the latest doorbell or change of a signal. So keep any
    /// wake-up that arrives during this wait, and poll once more for it afterwards.
    Transfer,
    /// The queue has stopped with a fault.
    Stopped,
}

impl Wait {
    #[inline]
    pub(super) fn activity(self) -> Activity {
        match self {
            Self::Doorbell | Self::Stopped => Activity::Idle,
            Self::Signal => Activity::Blocked,
            Self::Nothing | Self::Jobs | Self::Device | Self::Transfer => Activity::Running,
        }
    }
}

/// All that a [suspended](Processor::suspend) processor knew: its jobs, and how far its next packet
/// had come. It does not refer to the ring or the device.
#[derive(Clone, Debug)]
pub struct SavedState<Job, const IN_FLIGHT: usize> {
    pub(super) limits: AgentLimits,
    pub(super) retirement: Retirement,
    /// The packet that could not launch yet.
    pub(super) held: Option<Fetched>,
    /// How far the next packet has come.
    pub(super) stage: Stage,
    /// The id after the last packet launched, once there is one.
    pub(super) launched: Option<PacketId>,
    /// Oldest first.
    pub(super) in_flight: heapless::Vec<InFlight<Job>, IN_FLIGHT>,
    pub(super) fault: Option<Fault>,
}

impl<Job, const IN_FLIGHT: usize> SavedState<Job, IN_FLIGHT> {
    /// Ends the queue, as [`Processor::abort`] does.
    pub fn into_jobs(self) -> impl Iterator<Item = (PacketId, Job)> {
        self.in_flight.into_iter().map(|entry| (entry.fetched.id, entry.job))
    }
}

impl<S: PacketSource, Job, const IN_FLIGHT: usize> Processor<S, Job, IN_FLIGHT> {
    /// What the last poll left the queue waiting for.
    pub fn waiting_for(&self) -> Wait {
        match (self.pending, self.state.fault) {
            (Some(_), _) => Wait::Transfer,
            (None, Some(_)) => Wait::Stopped,
            (None, None) => self.wait,
        }
    }

    /// During a [`Wait::Signal`], the signals of which one must change before the queue goes on.
    pub fn awaited_signals(&self) -> impl Iterator<Item = SignalHandle> + use<S, Job, IN_FLIGHT> {
        let signals = match (self.waiting_for(), &self.state.held, self.state.stage) {
            (Wait::Signal, Some(held), Stage::Waiting(dependencies)) => {
                dependencies.awaited(&held.packet.decode(self.state.limits.dialect))
            }
            _ => [SignalHandle::NULL; 5],
        };
        signals.into_iter().filter(|signal| !signal.is_null())
    }

    /// The jobs whose packets have not completed, oldest first: to preempt them, say.
    pub fn jobs(&mut self) -> impl Iterator<Item = (PacketId, &mut Job)> {
        self.state.in_flight.iter_mut().map(|entry| (entry.fetched.id, &mut entry.job))
    }

    /// Separates the queue's state from its source, which may then be dropped.
    ///
    /// The read index alone is not enough to go on from: packets after it may have completed, and
    /// packets before it may still be running.
    ///
    /// # Errors
    /// During a [`Wait::Transfer`] the processor comes back unchanged, since a slot or a signal
    /// may be half updated. Polls with a budget of 0 end that wait.
    #[expect(clippy::result_large_err, reason = "the state is as large, and there is no heap")]
    pub fn suspend(self) -> Result<(S, SavedState<Job, IN_FLIGHT>), Self> {
        if self.pending.is_some() { Err(self) } else { Ok((self.source, self.state)) }
    }

    /// Goes on where [`suspend`](Self::suspend) stopped. No packet is lost or repeated.
    ///
    /// `source` is the old one, or a new one that starts at the ring's read index. If it cannot
    /// [`seek`](PacketSource::seek) to the next packet, the queue stops with that status.
    pub fn resume(mut source: S, mut state: SavedState<Job, IN_FLIGHT>) -> Self {
        let after_held = state.held.map(|held| held.id.wrapping_add(1));
        if let Some(next) = after_held.or(state.launched)
            && state.fault.is_none()
        {
            state.fault = source.seek(next).err().map(|status| Fault::of_ring(next, status));
        }
        Self::with_state(source, state)
    }

    /// Ends the queue at once, and gives its source and its jobs, oldest first. Their packets never
    /// complete. Stopping their work, and any pending transfer, is up to the caller.
    pub fn abort(self) -> (S, impl Iterator<Item = (PacketId, Job)>) {
        (self.source, self.state.into_jobs())
    }
}
