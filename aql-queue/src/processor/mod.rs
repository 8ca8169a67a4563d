//! The meaning of packets: launch order, barriers, fences, completion and errors.

mod dependencies;
mod device;
mod dispatch;

use aql_core::{AgentLimits, Decoded, FenceScope, Packet, PacketId, SignalHandle, Status};

use self::dependencies::Dependencies;
pub use self::device::{Device, LaunchOutcome};
pub use self::dispatch::{Dispatch, DispatchError, KernelNeeds};
use crate::PacketSource;

/// The most packets that one poll launches, so that a busy queue cannot starve its neighbours.
const BURST: usize = 64;

/// When a packet's slot goes back to the producers. HSA allows both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Retirement {
    /// Once the packet has launched.
    AtLaunch,
    /// Once it and all earlier packets have completed.
    #[default]
    AtCompletion,
}

/// What a poll found, from least to most reason to poll again soon.
///
/// The `max` over several queues tells their loop whether it may sleep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// There is no packet. Only a doorbell can change that.
    Idle,
    /// The next packet waits for a signal.
    Blocked,
    /// The device is at work, or too busy to launch.
    Running,
    /// A packet launched or completed.
    Progressed,
}

/// The packet that stopped a queue, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("packet {} stopped the queue: {status}", id.get())]
#[non_exhaustive]
pub struct Fault {
    /// The packet's id.
    pub id: PacketId,
    /// The packet, as it was fetched.
    pub packet: Packet,
    /// What was wrong.
    pub status: Status,
}

/// A packet that has left the ring.
#[derive(Clone, Copy, Debug)]
struct Fetched {
    id: PacketId,
    packet: Packet,
}

impl Fetched {
    fn fault(&self, status: Status) -> Fault {
        Fault { id: self.id, packet: self.packet, status }
    }
}

/// What is left to do when a packet's work has finished. It comes from the decoded packet: bare PM4
/// has commands where other packets have a header and a signal.
#[derive(Clone, Copy, Debug)]
struct Completion {
    release: FenceScope,
    signal: SignalHandle,
}

impl Completion {
    /// Checks that `device` can run `packet`, and says how the packet will end.
    #[inline]
    fn admit<D: Device + ?Sized>(
        packet: &Decoded,
        limits: &AgentLimits,
        device: &D,
    ) -> Result<Self, Status> {
        let header = packet.header();
        let signal = match packet {
            Decoded::Invalid(_) => return Err(Status::INVALID_PACKET_FORMAT),
            Decoded::UnknownVendor(vendor) => device
                .recognize(vendor)
                .filter(|_| header.acquire().max(header.release()) != FenceScope::Undefined)
                .ok_or(Status::INVALID_PACKET_FORMAT)?,
            _ => match packet.fault(limits) {
                Some(status) => return Err(status),
                None => packet.completion_signal(),
            },
        };
        Ok(Self { release: header.release(), signal })
    }

    /// The release fence, and then the signal.
    #[inline]
    fn run<D: Device + ?Sized>(self, id: PacketId, device: &mut D) -> Result<(), Status> {
        if self.release != FenceScope::None {
            device.release(self.release);
        }
        if self.signal.is_null() { Ok(()) } else { device.complete(id, self.signal) }
    }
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
/// release need not cover an earlier kernel, which may still be running.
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
    limits: AgentLimits,
    retirement: Retirement,
    /// The packet that could not launch yet.
    held: Option<Fetched>,
    /// Those of the next packet.
    dependencies: Dependencies,
    /// The id after the last packet launched, once there is one.
    launched: Option<PacketId>,
    /// Oldest first.
    in_flight: heapless::Vec<(Fetched, Completion, Job), IN_FLIGHT>,
    fault: Option<Fault>,
}

impl<S: PacketSource, Job, const IN_FLIGHT: usize> Processor<S, Job, IN_FLIGHT> {
    /// A processor for the packets of `source`. One that breaks `limits` stops the queue.
    pub const fn new(source: S, limits: AgentLimits) -> Self {
        const { assert!(IN_FLIGHT > 0, "a processor needs room for one job") };
        Self {
            source,
            limits,
            retirement: Retirement::AtCompletion,
            held: None,
            dependencies: Dependencies::UNSEEN,
            launched: None,
            in_flight: heapless::Vec::new(),
            fault: None,
        }
    }

    /// Chooses when slots are retired.
    #[must_use]
    pub const fn with_retirement(mut self, retirement: Retirement) -> Self {
        self.retirement = retirement;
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

    /// Does a bounded amount of work, and stores the read index at most once.
    ///
    /// After a fault nothing more launches or completes, and every poll returns that fault. The
    /// read index stays at or before a packet that could not launch.
    pub fn poll<D>(&mut self, device: &mut D) -> Result<Activity, Fault>
    where
        D: Device<Job = Job> + ?Sized,
    {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        let outcome = self.step(device);
        self.fault = outcome.err();
        let oldest = self.in_flight.first().map(|(fetched, ..)| fetched.id);
        let end = match (self.retirement, self.fault) {
            (Retirement::AtLaunch, _) => self.launched,
            (Retirement::AtCompletion, None) => oldest.or(self.launched),
            (Retirement::AtCompletion, Some(fault)) => oldest.or(Some(fault.id)),
        };
        if let Some(end) = end {
            self.source.retire(end);
        }
        outcome
    }

    fn step<D: Device<Job = Job> + ?Sized>(&mut self, device: &mut D) -> Result<Activity, Fault> {
        let mut activity = self.poll_jobs(device)?;
        for _ in 0..BURST {
            let fetch = || self.source.fetch().map(|(id, packet)| Fetched { id, packet });
            let Some(next) = self.held.take().or_else(fetch) else {
                break;
            };
            let outcome = self.launch(&next, device).map_err(|status| next.fault(status))?;
            activity = activity.max(outcome);
            if outcome != Activity::Progressed {
                self.held = Some(next);
                break;
            }
            self.dependencies = Dependencies::UNSEEN;
            self.launched = Some(next.id.wrapping_add(1));
        }
        Ok(activity)
    }

    /// Polls each job once, and completes those that have finished.
    fn poll_jobs<D: Device<Job = Job> + ?Sized>(
        &mut self,
        device: &mut D,
    ) -> Result<Activity, Fault> {
        let mut outcome = Ok(Activity::Idle);
        self.in_flight.retain_mut(|(fetched, completion, job)| {
            let Ok(activity) = outcome else { return true };
            let state = device.poll(job).and_then(|state| {
                if state.is_pending() {
                    return Ok(Activity::Running);
                }
                completion.run(fetched.id, device).map(|()| Activity::Progressed)
            });
            outcome =
                state.map(|state| activity.max(state)).map_err(|status| fetched.fault(status));
            state != Ok(Activity::Progressed)
        });
        outcome
    }

    /// Takes `next` through its launch, or says what it is waiting for.
    fn launch<D: Device<Job = Job> + ?Sized>(
        &mut self,
        next: &Fetched,
        device: &mut D,
    ) -> Result<Activity, Status> {
        let packet = next.packet.decode(self.limits.dialect);
        let header = packet.header();
        if header.barrier() && !self.in_flight.is_empty() {
            return Ok(Activity::Running);
        }
        let completion = Completion::admit(&packet, &self.limits, device)?;
        let is_barrier = matches!(
            packet,
            Decoded::BarrierAnd(_) | Decoded::BarrierOr(_) | Decoded::BarrierValue(_)
        );
        if !is_barrier && self.in_flight.is_full() {
            return Ok(Activity::Running);
        }
        if !self.dependencies.are_met(&packet, device)? {
            return Ok(Activity::Blocked);
        }
        if header.acquire() != FenceScope::None {
            device.acquire(header.acquire());
        }
        let launch =
            if is_barrier { LaunchOutcome::Done } else { device.launch(next.id, &packet)? };
        match launch {
            LaunchOutcome::Done => completion.run(next.id, device)?,
            LaunchOutcome::Running(job) => {
                self.in_flight
                    .push((*next, completion, job))
                    .map_err(|_| Status::OUT_OF_RESOURCES)?;
            }
            LaunchOutcome::Busy => return Ok(Activity::Running),
        }
        Ok(Activity::Progressed)
    }
}
