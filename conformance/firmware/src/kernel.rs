//! Runs a kernel dispatch as its twin, one workgroup at a time.

use core::iter::Peekable;
use core::task::Poll;
use core::time::Duration;

use aql_core::{
    DeviceAddress, Geometry, KernelDispatch, Packet, PacketId, SignalHandle, Status, Workgroups,
};
use aql_kernels::{Kernel, Machine, Outcome};
use aql_queue::Device as _;
use aql_window::{KERNEL_STRIDE, Word};

use crate::Board;
use crate::device::Device;

/// Group and private memory. One workgroup runs at a time, so all queues share it.
pub struct Segments {
    group: [u8; Self::GROUP],
    private: [[u8; Self::PRIVATE]; 64],
}

impl Segments {
    pub(crate) const GROUP: usize = 64 << 10;
    pub(crate) const PRIVATE: usize = 16 << 10;

    /// A value for a `static`.
    pub const ZEROED: Self = Self { group: [0; _], private: [[0; _]; _] };
}

/// A dispatch that has launched.
pub(crate) struct Dispatch {
    id: PacketId,
    packet: KernelDispatch,
    kernel: Kernel,
    geometry: Geometry,
    groups: Peekable<Workgroups>,
    launched: Duration,
}

impl Dispatch {
    pub(crate) fn new(id: PacketId, packet: KernelDispatch, now: Duration) -> Result<Self, Status> {
        let number = u32::try_from(packet.kernel_object().get() / KERNEL_STRIDE).ok();
        let kernel = number.and_then(Kernel::from_number).ok_or(Status::INVALID_CODE_OBJECT)?;
        let geometry = packet.geometry().or(Err(Status::INVALID_ARGUMENT))?;
        Ok(Self {
            id,
            packet,
            kernel,
            geometry,
            groups: geometry.workgroups().peekable(),
            launched: now,
        })
    }

    pub(crate) fn step<B: Board>(
        &mut self,
        device: &mut Device<'_, B>,
    ) -> Result<Poll<()>, Status> {
        if let Some(&group) = self.groups.peek() {
            match self.kernel.run(
                &mut Running { dispatch: self, device },
                &self.geometry,
                &group,
            )? {
                Outcome::Done => _ = self.groups.next(),
                Outcome::Pending => {}
                Outcome::Trapped => return Err(Status::EXCEPTION),
            }
        }
        Ok(if self.groups.peek().is_some() { Poll::Pending } else { Poll::Ready(()) })
    }
}

struct Running<'a, 'b, B> {
    dispatch: &'a Dispatch,
    device: &'a mut Device<'b, B>,
}

impl<B: Board> Machine for Running<'_, '_, B> {
    type Error = Status;

    fn kernargs(&mut self, offset: usize, bytes: &mut [u8]) -> Result<(), Status> {
        let address = self.dispatch.packet.kernarg_address().checked_add(offset as u64);
        self.read(address.ok_or(Status::MEMORY_FAULT)?, bytes)
    }

    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), Status> {
        self.device.words(address, bytes.len()).map(|words| B::read(words, bytes))
    }

    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<(), Status> {
        self.device.words(address, bytes.len()).map(|words| Word::write_all(words, bytes))
    }

    fn load_acquire(&mut self, address: DeviceAddress) -> Result<u32, Status> {
        self.device.word(address).map(Word::load)
    }

    fn store_release(&mut self, address: DeviceAddress, value: u32) -> Result<(), Status> {
        self.device.word(address).map(|word| word.store(value))
    }

    fn signal_load(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        self.device.load_signal(signal)
    }

    fn signal_add(&mut self, signal: SignalHandle, amount: i64) -> Result<(), Status> {
        self.device.signal(signal).map(|signal| B::add(signal, amount))
    }

    fn group_memory(&mut self) -> &mut [u8] {
        let size = self.dispatch.packet.group_segment_size() as usize;
        self.device.segments.group.get_mut(..size).unwrap_or_default()
    }

    fn private_memory(&mut self, item: u32) -> &mut [u8] {
        let size = self.dispatch.packet.private_segment_size() as usize;
        let area = self.device.segments.private.get_mut(item as usize);
        area.and_then(|area| area.get_mut(..size)).unwrap_or_default()
    }

    fn packet(&self) -> Packet {
        self.dispatch.packet.build()
    }

    fn packet_id(&self) -> PacketId {
        self.dispatch.id
    }

    fn elapsed(&self) -> Duration {
        B::now().saturating_sub(self.dispatch.launched)
    }
}
