//! The meaning of packets: launch order, barriers, fences, completion and errors.
//!
//! A poll is one round: it polls the jobs, launches packets, and then stores the read index. A
//! transfer is a call of the device or of the source that may say `Pending`. One that does ends the
//! poll, and the next poll continues the round with that same call.

mod completion;
mod dependencies;
mod device;
mod dispatch;
mod launch;
mod scheduling;

use core::task::Poll;

use aql_core::{AgentLimits, Decoded, FenceScope, Packet, PacketId, Status};

use self::completion::Completion;
pub use self::device::{Device, LaunchOutcome};
pub use self::dispatch::{Dispatch, DispatchError, KernelNeeds};
use self::launch::Stage;
pub use self::scheduling::{SavedState, Wait};
use crate::PacketSource;

/// The most packets that a plain poll launches, so that a busy queue cannot starve its neighbours.
const DEFAULT_BUDGET: usize = 64;

/// When a packet's slot goes back to the producers. HSA allows both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Retirement {
    /// Once the packet has launched.
    AtLaunch,
    /// Once it and all earlier packets have completed. This is the default.
    #[default]
    AtCompletion,
}

/// What a poll found, from least to most reason to poll again soon.
///
/// The `max` over several queues tells their loop whether it may sleep. If calls can be pending, each
/// look at an idle or blocked queue is `Running` for a while. So give such a queue a
/// [budget](Processor::poll_with_budget) of 0 until it is woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// There is no packet. Only a doorbell can change that.
    Idle,
    /// The next packet waits for a signal.
    Blocked,
    /// The device is at work or too busy to launch, or a transfer is pending.
    Running,
    /// A packet launched or completed.
    Progressed,
}

/// The packet that stopped a queue, and why.
///
/// If the packet itself is at fault, [`Decoded::validate`] names the field, its value and the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("packet {} stopped the queue: {status}", id.get())]
#[non_exhaustive]
pub struct Fault {
    /// The packet's id.
    pub id: PacketId,
    /// The packet as it was fetched, or with the result that the device wrote into it. If the ring
    /// itself failed, this is [`Packet::INVALID`].
    pub packet: Packet,
    /// What was wrong.
    pub status: Status,
}

impl Fault {
    /// The failure of a [`PacketSource`] to reach the slot of packet `id`, or the read index.
    pub const fn of_ring(id: PacketId, status: Status) -> Self {
        Self { id, packet: Packet::INVALID, status }
    }
}

/// A packet that has left the ring.
#[derive(Clone, Copy, Debug)]
struct Fetched {
    id: PacketId,
    packet: Packet,
}

impl Fetched {
    #[inline]
    const fn new(id: PacketId, packet: &Decoded) -> Self {
        Self { id, packet: packet.encode() }
    }

    fn fault(&self, status: Status) -> Fault {
        Fault { id: self.id, packet: self.packet, status }
    }
}

/// A packet that has launched and not completed. The order of the fields is fixed, because in any
/// other the compiler copies the packet once more.
#[derive(Clone, Debug)]
#[repr(C)]
struct InFlight<Job> {
    fetched: Fetched,
    completion: Completion,
    job: Job,
}

/// Where in a round a transfer is pending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Transfer {
    /// In the completion of this packet's job.
    Job(PacketId),
    /// In the fetch or the launch of the next packet.
    Launch,
    /// In the release fence of failed work, or in retiring slots.
    End,
}

/// Runs the packets of one queue on a [`Device`]. It never blocks, so one loop can poll many.
///
/// Packets launch in order. Each goes through these steps, and holds back later packets until it
/// has passed step 4:
///
/// 1. With the barrier bit, it waits until every earlier packet has completed.
/// 2. It waits for its dependencies, if it has any.
/// 3. Its acquire fence runs.
/// 4. Unless it is a barrier packet, the device launches it. Up to `IN_FLIGHT` jobs run at once,
///    and they may finish in any order.
/// 5. Its release fence runs, and then its completion signal drops by 1.
///
/// So a barrier packet acquires what its dependencies released. Without the barrier bit, its own
/// release need not cover an earlier kernel, which may still be running. Work that fails gets its
/// release fence, but its signal stays as it is.
///
/// A scheduler can [limit](Self::poll_with_budget) a poll, ask [what the queue waits
/// for](Self::waiting_for), and [suspend](Self::suspend) or [abort](Self::abort) it.
///
/// ```
/// use core::{convert::Infallible, task::Poll};
/// use aql_core::{AgentLimits, BarrierAnd, Decoded, FenceScope, PacketId, SignalHandle, Status};
/// use aql_queue::{Activity, Device, LaunchOutcome, Processor, StaticRing};
///
/// /// A device with one signal and no kernels.
/// struct Counter(i64);
///
/// impl Device for Counter {
///     type Job = Infallible;
///     fn launch(&mut self, _: PacketId, _: &Decoded) -> Result<LaunchOutcome<Infallible>, Status> {
///         Err(Status::INVALID_PACKET_FORMAT)
///     }
///     fn poll(&mut self, job: &mut Infallible) -> Result<Poll<()>, Status> { match *job {} }
///     fn load_signal(&mut self, _: SignalHandle) -> Result<i64, Status> { Ok(self.0) }
///     fn complete(&mut self, _: PacketId, _: SignalHandle) -> Result<(), Status> { Ok(self.0 -= 1) }
///     fn acquire(&mut self, _: FenceScope) {}
///     fn release(&mut self, _: FenceScope) {}
/// }
///
/// let (ring, mut device) = (StaticRing::<4>::new(), Counter(1));
/// let mut processor = Processor::<_, _, 1>::new(ring.consumer().unwrap(), AgentLimits::default());
///
/// let marker = BarrierAnd::new().with_completion_signal(SignalHandle::new(64)).build();
/// // SAFETY: this device follows no address.
/// unsafe { ring.producer().try_submit(&[marker]) }?;
/// while processor.poll(&mut device)? != Activity::Idle {}
/// assert_eq!(device.0, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Processor<S, Job, const IN_FLIGHT: usize> {
    source: S,
    state: SavedState<Job, IN_FLIGHT>,
    pending: Option<Transfer>,
    /// What ended the last round's launches.
    wait: Wait,
    /// The release fence that failed work has yet to get.
    owed_release: FenceScope,
}

impl<S: PacketSource, Job, const IN_FLIGHT: usize> Processor<S, Job, IN_FLIGHT> {
    /// A processor for the packets of `source`. One that breaks `limits` stops the queue.
    pub const fn new(source: S, limits: AgentLimits) -> Self {
        const { assert!(IN_FLIGHT > 0, "a processor needs room for one job") };
        let state = SavedState {
            limits,
            retirement: Retirement::AtCompletion,
            held: None,
            stage: Stage::FIRST,
            launched: None,
            in_flight: heapless::Vec::new(),
            fault: None,
        };
        Self::with_state(source, state)
    }

    const fn with_state(source: S, state: SavedState<Job, IN_FLIGHT>) -> Self {
        Self { source, state, pending: None, wait: Wait::Nothing, owed_release: FenceScope::None }
    }

    /// Chooses when slots are retired.
    #[must_use]
    pub const fn with_retirement(mut self, retirement: Retirement) -> Self {
        self.state.retirement = retirement;
        self
    }

    /// The source of packets.
    pub const fn source(&self) -> &S {
        &self.source
    }

    /// The source of packets, to pass it a doorbell, say. Fetching from it skips a packet.
    pub const fn source_mut(&mut self) -> &mut S {
        &mut self.source
    }

    /// Polls each job, launches up to 64 packets, and stores the read index at most once.
    ///
    /// After a fault nothing more launches or completes, and every poll returns that fault. The
    /// read index stays at or before a packet that could not launch.
    #[inline]
    pub fn poll<D>(&mut self, device: &mut D) -> Result<Activity, Fault>
    where
        D: Device<Job = Job> + ?Sized,
    {
        self.poll_with_budget(device, DEFAULT_BUDGET)
    }

    /// A [`poll`](Self::poll) that launches at most `budget` packets, barrier packets included.
    ///
    /// A budget of 0 pauses the queue: jobs still complete, and [`Activity::Idle`] then says that
    /// the last one has. Such a poll starts no read of the ring or of a barrier's signals, so a
    /// [`Wait::Doorbell`] or a [`Wait::Signal`] outlasts it. After a poll with any other budget, those
    /// two are reported only once they have been seen again.
    pub fn poll_with_budget<D>(&mut self, device: &mut D, budget: usize) -> Result<Activity, Fault>
    where
        D: Device<Job = Job> + ?Sized,
    {
        if budget > 0 {
            // The caller may have used up a wake-up, and a transfer may end the poll before it looks.
            self.wait = Wait::Nothing;
        }
        let activity = match (self.pending.take(), &self.state.fault) {
            (Some(Transfer::End), _) => Activity::Running,
            (_, Some(fault)) => return Err(*fault),
            (resumed, None) => self.run(device, budget, resumed),
        };
        if self.pending.is_none() && self.end_round(device).is_pending() {
            self.pending = Some(Transfer::End);
        }
        match &self.state.fault {
            _ if self.pending.is_some() => Ok(activity.max(Activity::Running)),
            Some(fault) => Err(*fault),
            None if self.state.in_flight.is_empty() => Ok(activity),
            None => Ok(activity.max(Activity::Running)),
        }
    }

    /// Completes jobs and launches packets, from where the last poll left off.
    #[inline]
    fn run<D: Device<Job = Job> + ?Sized>(
        &mut self,
        device: &mut D,
        budget: usize,
        resumed: Option<Transfer>,
    ) -> Activity {
        let mut activity = Activity::Idle;
        let mut turns = budget;
        if resumed == Some(Transfer::Launch) {
            // Finish only the packet whose transfer was pending. If the next were fetched too, a slow
            // bus would keep the jobs and the read index waiting for as long as packets came.
            turns = 1;
        } else if !self.state.in_flight.is_empty() {
            activity = self.poll_jobs(device, resumed);
            if self.pending.is_some() || self.state.fault.is_some() {
                return activity;
            }
        }
        for _ in 0..turns {
            if let Some(wait) = self.advance(device, budget > 0) {
                self.wait = wait;
                self.pending = (wait == Wait::Transfer).then_some(Transfer::Launch);
                return activity.max(wait.activity());
            }
            activity = Activity::Progressed;
        }
        // A poll that has not looked at the next packet leaves these two waits as true as they were.
        if !matches!(self.wait, Wait::Doorbell | Wait::Signal) {
            self.wait = Wait::Nothing;
        }
        activity
    }

    /// Polls each job once and completes those that have finished, up to a fault or a transfer.
    fn poll_jobs<D: Device<Job = Job> + ?Sized>(
        &mut self,
        device: &mut D,
        resumed: Option<Transfer>,
    ) -> Activity {
        let Self { source, state: SavedState { in_flight, fault, .. }, pending, .. } = self;
        let before = in_flight.len();
        let mut finished = match resumed {
            Some(Transfer::Job(id)) => Some(id),
            _ => None,
        };
        in_flight.retain_mut(|InFlight { fetched, completion, job }| {
            if fault.is_some() || pending.is_some() {
                return true;
            }
            match finished {
                // Jobs before the one whose completion is pending were polled earlier in this round.
                Some(id) if id != fetched.id => return true,
                Some(_) => finished = None,
                None => match device.poll(job) {
                    Ok(Poll::Pending) => return true,
                    Ok(Poll::Ready(())) => completion.take_result(fetched, Some(job), device),
                    Err(status) => {
                        self.owed_release = completion.release;
                        *fault = Some(fetched.fault(status));
                        return true;
                    }
                },
            }
            match completion.poll(fetched, source, device) {
                Ok(Poll::Ready(())) => return false,
                Ok(Poll::Pending) => *pending = Some(Transfer::Job(fetched.id)),
                Err(status) => *fault = Some(fetched.fault(status)),
            }
            true
        });
        if in_flight.len() < before { Activity::Progressed } else { Activity::Running }
    }

    /// Gives failed work its release fence, and retires slots. The first fault is the one kept.
    #[inline]
    fn end_round<D: Device<Job = Job> + ?Sized>(&mut self, device: &mut D) -> Poll<()> {
        if self.owed_release != FenceScope::None {
            if device.poll_release(self.owed_release) == Ok(Poll::Pending) {
                return Poll::Pending;
            }
            self.owed_release = FenceScope::None;
        }
        let state = &mut self.state;
        let oldest = match state.retirement {
            Retirement::AtLaunch => None,
            Retirement::AtCompletion => state.in_flight.first().map(|entry| entry.fetched.id),
        };
        let Some(end) = oldest.or(state.launched) else {
            return Poll::Ready(());
        };
        self.source.poll_retire(end).unwrap_or_else(|fault| {
            state.fault.get_or_insert(fault);
            Poll::Ready(())
        })
    }
}
