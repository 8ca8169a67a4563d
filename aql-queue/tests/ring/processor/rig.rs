//! A processor on a device that does only what a test tells it to.

use std::collections::HashMap;
use std::task::Poll;

use aql_core::{
    AgentLimits, Decoded, FenceScope, Packet, PacketId, SignalHandle, Status, UnknownVendor,
    VendorFormat,
};
use aql_queue::{
    Activity, Consumer, Device, Fault, LaunchOutcome, Processor, Retirement, Ring, SharedRing,
};

use crate::fixture::{Fixture, submit};

pub(super) const IN_FLIGHT: usize = 3;
/// The format that the device claims.
pub(super) const OWN_FORMAT: VendorFormat = VendorFormat::new(0x40);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Acquired(FenceScope),
    Launched(u64),
    Released(FenceScope),
    Completed(u64),
}

#[derive(Default)]
pub(super) struct Puppet {
    pub(super) events: Vec<Event>,
    pub(super) launched: Vec<Packet>,
    /// A signal that is not here is a memory fault.
    pub(super) signals: HashMap<SignalHandle, i64>,
    /// The answer to the launch of a packet, if it is not `Running`.
    pub(super) answers: HashMap<u64, Result<LaunchOutcome<u64>, Status>>,
    /// How jobs have ended.
    pub(super) ended: HashMap<u64, Result<(), Status>>,
    /// One of AMD's formats that it claims as well.
    pub(super) overridden: Option<VendorFormat>,
    pub(super) own_formats_first: bool,
    /// What packets become when their work has finished.
    pub(super) results: HashMap<u64, Packet>,
    /// What the next release fences answer, last first. An answer that is not `Ready` is no fence.
    pub(super) releases: Vec<Result<Poll<()>, Status>>,
}

impl Device for Puppet {
    type Job = u64;

    fn launch(&mut self, id: PacketId, packet: &Decoded) -> Result<LaunchOutcome<u64>, Status> {
        let answer =
            self.answers.remove(&id.get()).unwrap_or(Ok(LaunchOutcome::Running(id.get())))?;
        if answer != LaunchOutcome::Busy {
            self.events.push(Event::Launched(id.get()));
            self.launched.push(packet.encode());
        }
        Ok(answer)
    }

    fn recognize(&self, packet: &UnknownVendor) -> Option<SignalHandle> {
        let claimed = [Some(OWN_FORMAT), self.overridden].contains(&Some(packet.format()));
        claimed.then(|| packet.build().completion_signal())
    }

    fn own_formats_first(&self) -> bool {
        self.own_formats_first
    }

    fn write_result(&mut self, id: PacketId, _: Option<&mut u64>, packet: &mut Packet) -> bool {
        self.results.remove(&id.get()).map(|result| *packet = result).is_some()
    }

    fn poll_release(&mut self, scope: FenceScope) -> Result<Poll<()>, Status> {
        Ok(self.releases.pop().unwrap_or(Ok(Poll::Ready(())))?.map(|()| self.release(scope)))
    }

    fn poll(&mut self, job: &mut u64) -> Result<Poll<()>, Status> {
        self.ended.remove(job).map_or(Ok(Poll::Pending), |end| end.map(Poll::Ready))
    }

    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        self.signals.get(&signal).copied().ok_or(Status::MEMORY_FAULT)
    }

    fn complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<(), Status> {
        *self.signals.get_mut(&signal).ok_or(Status::MEMORY_FAULT)? -= 1;
        self.events.push(Event::Completed(id.get()));
        Ok(())
    }

    fn acquire(&mut self, scope: FenceScope) {
        self.events.push(Event::Acquired(scope));
    }

    fn release(&mut self, scope: FenceScope) {
        self.events.push(Event::Released(scope));
    }
}

pub(super) struct Rig {
    pub(super) device: Puppet,
    pub(super) processor: Processor<Consumer<SharedRing>, u64, IN_FLIGHT>,
    pub(super) fixture: Box<Fixture>,
}

/// One of the 8 signals that every rig has. They start at 1.
pub(super) const fn signal(number: u64) -> SignalHandle {
    SignalHandle::new(64 * (number + 1))
}

impl Rig {
    /// With limits that allow every kind of packet that the gfx12.5 dialect has.
    pub(super) fn new(packets: &[Packet]) -> Self {
        Self::retiring(Retirement::AtCompletion, packets)
    }

    pub(super) fn retiring(retirement: Retirement, packets: &[Packet]) -> Self {
        let mut limits = AgentLimits::for_target("gfx1250".parse().unwrap());
        limits.agent_dispatch = true;
        limits.barrier_value = true;
        Self::with(limits, retirement, packets)
    }

    pub(super) fn with(limits: AgentLimits, retirement: Retirement, packets: &[Packet]) -> Self {
        let fixture = Box::new(Fixture::new(128, 0));
        let signals = (0..8).map(|number| (signal(number), 1)).collect();
        let rig = Self {
            device: Puppet { signals, ..Puppet::default() },
            processor: Processor::new(fixture.consumer(), limits).with_retirement(retirement),
            fixture,
        };
        rig.submit(packets);
        rig
    }

    pub(super) fn submit(&self, packets: &[Packet]) {
        submit(&self.fixture.single(), packets).unwrap();
    }

    pub(super) fn set(&mut self, number: u64, value: i64) {
        self.device.signals.insert(signal(number), value);
    }

    pub(super) fn finish(&mut self, job: u64) {
        self.device.ended.insert(job, Ok(()));
    }

    pub(super) fn poll(&mut self) -> Result<Activity, Fault> {
        self.processor.poll(&mut self.device)
    }

    /// Polls until nothing moves. Gives the reason, and what the device saw meanwhile.
    pub(super) fn settle(&mut self) -> (Activity, Vec<Event>) {
        loop {
            let activity = self.poll().unwrap();
            if activity != Activity::Progressed {
                return (activity, std::mem::take(&mut self.device.events));
            }
        }
    }

    pub(super) fn read_index(&self) -> u64 {
        self.fixture.read_index().get()
    }
}
