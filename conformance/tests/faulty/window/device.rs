//! The machine behind the queues. Its kernels run by themselves, until they end or are cancelled.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::task::Poll;

use aql_core::{
    Decoded, Dialect, FenceScope, Packet, PacketId, SignalHandle, Status, UnknownVendor,
    VendorFormat,
};
use aql_queue::{Device, Dispatch, LaunchOutcome};
use aql_window::{CHECKSUM_FUNCTION, Window, checksum};

use super::Flaw;
use super::bus::{Bus, Transfer};
use super::kernel::Run;
use super::memory::Memory;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Job(u64);

pub(super) struct Chip<'w> {
    pub(super) memory: Memory<'w>,
    pub(super) flaw: Flaw,
    runs: BTreeMap<Job, Run>,
    launches: u64,
    met: HashSet<SignalHandle>,
}

impl<'w> Chip<'w> {
    pub(super) fn new(window: Window<'w>, flaw: Flaw) -> Self {
        let memory = Memory::new(window, flaw);
        Self { memory, flaw, runs: BTreeMap::new(), launches: 0, met: HashSet::new() }
    }

    pub(super) fn run_kernels(&mut self) {
        self.runs.values_mut().for_each(|run| run.step(&mut self.memory, self.flaw));
    }

    pub(super) fn cancel(&mut self, job: Job) {
        if self.flaw != Flaw::LeavesKernelsRunning {
            self.runs.remove(&job);
        }
    }
}

/// What the chip keeps for one queue.
#[derive(Default)]
pub(super) struct Context {
    pub(super) bus: Bus,
    /// Whether the device runs barrier-value packets, as a format of its own.
    pub(super) compares_values: bool,
    /// Whether the turn has a budget of 0, during which nothing can launch.
    pub(super) is_paused: bool,
    /// The value that each dependency had when it was last loaded.
    pub(super) loaded: HashMap<SignalHandle, i64>,
    sum: u64,
}

/// The chip during one queue's turn.
pub(super) struct Turn<'a, 'w> {
    pub(super) chip: &'a mut Chip<'w>,
    pub(super) context: &'a mut Context,
}

impl Turn<'_, '_> {
    fn compare(&mut self, packet: Packet) -> Result<LaunchOutcome<Job>, Status> {
        let Decoded::BarrierValue(barrier) = packet.decode(Dialect::Gfx9) else {
            return Err(Status::INVALID_PACKET_FORMAT);
        };
        if !barrier.signal().is_null() && !barrier.is_met_by(self.load_signal(barrier.signal())?) {
            return Ok(LaunchOutcome::Busy);
        }
        // The processor's fence came before the wait.
        self.acquire(packet.header().acquire());
        Ok(LaunchOutcome::Done)
    }

    fn transfer<T>(
        &mut self,
        transfer: Transfer,
        work: impl FnOnce(&mut Self) -> Result<T, Status>,
    ) -> Result<Poll<T>, Status> {
        self.context.bus.clone().carry(transfer, || work(self))
    }
}

impl Device for Turn<'_, '_> {
    type Job = Job;

    fn launch(&mut self, id: PacketId, packet: &Decoded) -> Result<LaunchOutcome<Job>, Status> {
        self.context.bus.check_free()?;
        match packet {
            _ if self.context.is_paused => Err(Status::ERROR),
            _ if fastrand::u8(..8) == 0 => Ok(LaunchOutcome::Busy),
            Decoded::UnknownVendor(vendor) if self.context.compares_values => {
                self.compare(vendor.build())
            }
            Decoded::AgentDispatch(call) if call.function() == CHECKSUM_FUNCTION => {
                if !call.return_address().is_null() {
                    self.chip.memory.words(call.return_address(), 8)?;
                }
                Ok(LaunchOutcome::Done)
            }
            _ => {
                let run = Run::new(id, Dispatch::new(packet)?)?;
                self.chip.launches += 1;
                self.chip.runs.insert(Job(self.chip.launches), run);
                Ok(LaunchOutcome::Running(Job(self.chip.launches)))
            }
        }
    }

    /// The checksum goes to its return address, and not into the slot.
    fn write_result(&mut self, id: PacketId, _: Option<&mut Job>, packet: &mut Packet) -> bool {
        if let Decoded::AgentDispatch(call) = packet.decode(Dialect::Gfx9) {
            let is_narrow = self.chip.flaw == Flaw::SumsNarrowIds;
            let id = if is_narrow { PacketId::new(id.get() & 0xFFFF_FFFF) } else { id };
            self.context.sum = self.context.sum.wrapping_add(checksum(id, packet));
            if !call.return_address().is_null() {
                let sum = self.context.sum.to_le_bytes();
                self.chip.memory.write(call.return_address(), &sum).expect("the launch checked it");
            }
        }
        false
    }

    fn own_formats_first(&self) -> bool {
        self.context.compares_values
    }

    fn recognize(&self, packet: &UnknownVendor) -> Option<SignalHandle> {
        (packet.format() == VendorFormat::BARRIER_VALUE).then(|| packet.build().completion_signal())
    }

    fn poll(&mut self, job: &mut Job) -> Result<Poll<()>, Status> {
        self.context.bus.check_free()?;
        let state = self.chip.runs.get(job).ok_or(Status::ERROR)?.state;
        if state != Ok(Poll::Pending) {
            self.chip.runs.remove(job);
        }
        state
    }

    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        let chip = &mut *self.chip;
        let value = if chip.met.contains(&signal) { 0 } else { chip.memory.signal(signal)?.load() };
        if value == 0 && chip.flaw == Flaw::RemembersMetSignals {
            chip.met.insert(signal);
        }
        self.context.loaded.insert(signal, value);
        Ok(value)
    }

    fn complete(&mut self, _: PacketId, signal: SignalHandle) -> Result<(), Status> {
        self.chip.memory.signal(signal).map(|signal| signal.add(-1))
    }

    fn acquire(&mut self, scope: FenceScope) {
        self.chip.memory.acquire(scope);
    }

    fn release(&mut self, scope: FenceScope) {
        self.chip.memory.release(scope);
    }

    fn poll_load_signal(&mut self, signal: SignalHandle) -> Result<Poll<i64>, Status> {
        self.transfer(Transfer::Load(signal), |turn| turn.load_signal(signal))
    }

    fn poll_complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<Poll<()>, Status> {
        self.transfer(Transfer::Complete(id), |turn| turn.complete(id, signal))
    }

    fn poll_acquire(&mut self, scope: FenceScope) -> Result<Poll<()>, Status> {
        self.transfer(Transfer::Acquire, |turn| {
            turn.acquire(scope);
            Ok(())
        })
    }

    fn poll_release(&mut self, scope: FenceScope) -> Result<Poll<()>, Status> {
        self.transfer(Transfer::Release, |turn| {
            turn.release(scope);
            Ok(())
        })
    }
}
