//! A dispatch that runs as its twin, a few workgroups at a time.

use std::task::Poll;
use std::time::{Duration, Instant};

use aql_core::{DeviceAddress, Packet, PacketId, SignalHandle, Status, Workgroups};
use aql_kernels::args::Lds;
use aql_kernels::{Kernel, Machine, Outcome};
use aql_queue::{Dispatch, KernelNeeds};
use aql_window::{KERNEL_STRIDE, Word};

use super::Flaw;
use super::memory::Memory;

pub(super) struct Run {
    id: PacketId,
    dispatch: Dispatch,
    kernel: Kernel,
    groups: Workgroups,
    launched: Instant,
    pub(super) state: Result<Poll<()>, Status>,
}

impl Run {
    pub(super) fn new(id: PacketId, dispatch: Dispatch) -> Result<Self, Status> {
        let number = u32::try_from(dispatch.kernel_object.get() / KERNEL_STRIDE).ok();
        let kernel = number.and_then(Kernel::from_number).ok_or(Status::INVALID_CODE_OBJECT)?;
        let needs = KernelNeeds::new()
            .with_group_segment_size(u32::from(kernel == Kernel::Lds) * Lds::FIXED_WORDS * 4)
            .with_private_segment_size(kernel.scratch_words() * 4);
        dispatch.check(needs)?;
        let (groups, launched) = (dispatch.geometry.workgroups(), Instant::now());
        Ok(Self { id, dispatch, kernel, groups, launched, state: Ok(Poll::Pending) })
    }

    pub(super) fn step(&mut self, memory: &mut Memory<'_>, flaw: Flaw) {
        if self.state != Ok(Poll::Pending) {
            return;
        }
        let Self { id, ref dispatch, kernel, launched, .. } = *self;
        let mut core = Core { id, dispatch, launched, memory, flaw, segment: Vec::new() };
        self.state = self.groups.run_some(16, |group| {
            if flaw == Flaw::NarrowWorkgroupId && group.id()[0] > 0xFF {
                return Ok(Poll::Ready(()));
            }
            match kernel.run(&mut core, &dispatch.geometry, &group) {
                Ok(Outcome::Done) => Ok(Poll::Ready(())),
                Ok(Outcome::Pending) => Ok(Poll::Pending),
                Ok(Outcome::Trapped) => Err(Status::EXCEPTION),
                Err(_) if flaw == Flaw::HangsOnAWildBuffer => Ok(Poll::Pending),
                Err(status) => Err(status),
            }
        });
    }
}

struct Core<'a, 'w> {
    id: PacketId,
    dispatch: &'a Dispatch,
    launched: Instant,
    memory: &'a mut Memory<'w>,
    flaw: Flaw,
    /// Group or private memory. No kernel uses both.
    segment: Vec<u8>,
}

impl Core<'_, '_> {
    fn part_of_segment(&mut self, index: u32, size: u32) -> &mut [u8] {
        let (start, end) = ((index * size) as usize, ((index + 1) * size) as usize);
        self.segment.resize(end.max(self.segment.len()), 0);
        &mut self.segment[start..end]
    }
}

impl Machine for Core<'_, '_> {
    type Error = Status;

    fn kernargs(&mut self, offset: usize, bytes: &mut [u8]) -> Result<(), Status> {
        let address = self.dispatch.kernarg_address.checked_add(offset as u64);
        let words = self.memory.words(address.ok_or(Status::MEMORY_FAULT)?, bytes.len())?;
        Word::read_all(words, bytes);
        if let Flaw::NarrowArgument(narrow) = self.flaw
            && let Some(high) = (narrow + 2).checked_sub(offset)
            && let Some(high) = bytes.get_mut(high..high + 2)
        {
            high.fill(0);
        }
        Ok(())
    }

    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), Status> {
        self.memory.read(address, bytes)
    }

    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<(), Status> {
        self.memory.write(address, bytes)
    }

    fn load_acquire(&mut self, address: DeviceAddress) -> Result<u32, Status> {
        let mask = if self.flaw == Flaw::NarrowFlag { 0xFF } else { u32::MAX };
        Ok(self.memory.words(address, 4)?[0].load() & mask)
    }

    fn store_release(&mut self, address: DeviceAddress, value: u32) -> Result<(), Status> {
        self.memory.words(address, 4).map(|words| words[0].store(value))
    }

    fn signal_load(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        self.memory.signal(signal).map(|signal| signal.load())
    }

    fn signal_add(&mut self, signal: SignalHandle, amount: i64) -> Result<(), Status> {
        let amount = if self.flaw == Flaw::NarrowAmount { (amount as i32).into() } else { amount };
        self.memory.signal(signal).map(|signal| signal.add(amount))
    }

    fn group_memory(&mut self) -> &mut [u8] {
        self.part_of_segment(0, self.dispatch.group_segment_size)
    }

    fn private_memory(&mut self, item: u32) -> &mut [u8] {
        self.part_of_segment(item, self.dispatch.private_segment_size)
    }

    fn packet(&self) -> Packet {
        self.dispatch.packet
    }

    fn packet_id(&self) -> PacketId {
        self.id
    }

    fn elapsed(&self) -> Duration {
        self.launched.elapsed() * if self.flaw == Flaw::FastClock { 100_000 } else { 1 }
    }
}
