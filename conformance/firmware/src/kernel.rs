//! Runs a kernel dispatch as its twin, one workgroup at a time.

use core::task::Poll;
use core::time::Duration;

use aql_core::{DeviceAddress, Packet, PacketId, SignalHandle, Status, Workgroups};
use aql_kernels::args::Lds;
use aql_kernels::{Kernel, Machine, Outcome};
use aql_queue::{Dispatch, KernelNeeds};
use aql_window::{KERNEL_STRIDE, Word};

use crate::board::Board;
use crate::memory::Memory;

/// A dispatch that has launched.
pub struct Job {
    id: PacketId,
    dispatch: Dispatch,
    kernel: Kernel,
    groups: Workgroups,
    launched: Duration,
}

impl Job {
    pub(crate) fn new(id: PacketId, dispatch: Dispatch, now: Duration) -> Result<Self, Status> {
        let number = u32::try_from(dispatch.kernel_object.get() / KERNEL_STRIDE).ok();
        let kernel = number.and_then(Kernel::from_number).ok_or(Status::INVALID_CODE_OBJECT)?;
        let needs = KernelNeeds::new()
            .with_group_segment_size(if kernel == Kernel::Lds { Lds::FIXED_WORDS * 4 } else { 0 })
            .with_private_segment_size(kernel.scratch_words() * 4);
        dispatch.check(needs)?;
        Ok(Self { id, dispatch, kernel, groups: dispatch.geometry.workgroups(), launched: now })
    }

    pub(crate) fn step<B: Board>(
        &mut self,
        memory: &mut Memory<'_, B>,
    ) -> Result<Poll<()>, Status> {
        let Self { id, ref dispatch, kernel, ref mut groups, launched } = *self;
        let mut running = Running { id, dispatch, launched, memory };
        groups.run_some(1, |group| match kernel.run(&mut running, &dispatch.geometry, &group)? {
            Outcome::Done => Ok(Poll::Ready(())),
            Outcome::Pending => Ok(Poll::Pending),
            Outcome::Trapped => Err(Status::EXCEPTION),
        })
    }
}

struct Running<'a, 'b, B> {
    id: PacketId,
    dispatch: &'a Dispatch,
    launched: Duration,
    memory: &'a mut Memory<'b, B>,
}

impl<B: Board> Machine for Running<'_, '_, B> {
    type Error = Status;

    fn kernargs(&mut self, offset: usize, bytes: &mut [u8]) -> Result<(), Status> {
        let address = self.dispatch.kernarg_address.checked_add(offset as u64);
        self.read(address.ok_or(Status::MEMORY_FAULT)?, bytes)
    }

    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), Status> {
        self.memory.words(address, bytes.len()).map(|words| B::read(words, bytes))
    }

    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<(), Status> {
        self.memory.words(address, bytes.len()).map(|words| Word::write_all(words, bytes))
    }

    fn load_acquire(&mut self, address: DeviceAddress) -> Result<u32, Status> {
        self.memory.word(address).map(Word::load)
    }

    fn store_release(&mut self, address: DeviceAddress, value: u32) -> Result<(), Status> {
        self.memory.word(address).map(|word| word.store(value))
    }

    fn signal_load(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        self.memory.load_signal(signal)
    }

    fn signal_add(&mut self, signal: SignalHandle, amount: i64) -> Result<(), Status> {
        self.memory.signal(signal).map(|signal| B::add(signal, amount))
    }

    fn group_memory(&mut self) -> &mut [u8] {
        let size = self.dispatch.group_segment_size as usize;
        self.memory.segments.group.get_mut(..size).unwrap_or_default()
    }

    fn private_memory(&mut self, item: u32) -> &mut [u8] {
        let size = self.dispatch.private_segment_size as usize;
        let area = self.memory.segments.private.get_mut(item as usize);
        area.and_then(|area| area.get_mut(..size)).unwrap_or_default()
    }

    fn packet(&self) -> Packet {
        self.dispatch.packet
    }

    fn packet_id(&self) -> PacketId {
        self.id
    }

    fn elapsed(&self) -> Duration {
        B::now().saturating_sub(self.launched)
    }
}
