//! The machine behind a queue's packet processor.

use core::marker::PhantomData;
use core::task::Poll;

use aql_core::{AgentDispatch, Decoded, DeviceAddress, FenceScope, PacketId, SignalHandle, Status};
use aql_queue::LaunchOutcome;
use aql_window::{CHECKSUM_FUNCTION, Signal, Window, Word, checksum};

use crate::Board;
use crate::kernel::{Dispatch, Segments};

/// It follows no address that lies outside the window.
pub(crate) struct Device<'a, B> {
    window: Window<'static>,
    pub(crate) segments: &'a mut Segments,
    checksum: &'a mut u64,
    board: PhantomData<B>,
}

impl<'a, B> Device<'a, B> {
    pub(crate) fn new(
        window: Window<'static>,
        segments: &'a mut Segments,
        checksum: &'a mut u64,
    ) -> Self {
        Self { window, segments, checksum, board: PhantomData }
    }

    pub(crate) fn words(&self, address: DeviceAddress, bytes: usize) -> Result<&[Word], Status> {
        self.window.slice(address, bytes / 4).ok_or(Status::MEMORY_FAULT)
    }

    pub(crate) fn word(&self, address: DeviceAddress) -> Result<&Word, Status> {
        self.window.get(address).ok_or(Status::MEMORY_FAULT)
    }

    pub(crate) fn signal(&self, signal: SignalHandle) -> Result<&'static Signal, Status> {
        self.window.signal(signal).ok_or(Status::MEMORY_FAULT)
    }

    fn add_checksum(&mut self, id: PacketId, call: &AgentDispatch) -> Result<(), Status> {
        *self.checksum = self.checksum.wrapping_add(checksum(id, &call.build()));
        if !call.return_address().is_null() {
            Word::write_all(self.words(call.return_address(), 8)?, &self.checksum.to_le_bytes());
        }
        Ok(())
    }
}

impl<B: Board> aql_queue::Device for Device<'_, B> {
    type Job = Dispatch;

    fn launch(
        &mut self,
        id: PacketId,
        packet: &Decoded,
    ) -> Result<LaunchOutcome<Dispatch>, Status> {
        match packet {
            Decoded::KernelDispatch(packet) => {
                Dispatch::new(id, *packet, B::now()).map(LaunchOutcome::Running)
            }
            Decoded::AgentDispatch(call) if call.function() == CHECKSUM_FUNCTION => {
                self.add_checksum(id, call).map(|()| LaunchOutcome::Done)
            }
            _ => Err(Status::INVALID_PACKET_FORMAT),
        }
    }

    fn poll(&mut self, dispatch: &mut Dispatch) -> Result<Poll<()>, Status> {
        dispatch.step(self)
    }

    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        B::drain();
        self.signal(signal).map(Signal::load)
    }

    fn complete(&mut self, _: PacketId, signal: SignalHandle) -> Result<(), Status> {
        self.signal(signal).map(|signal| B::add(signal, -1))
    }

    // Nothing here is cached. Headers and signals are loaded with acquire order, and signals change
    // with release order. A chip with a cache that the host cannot snoop would invalidate it here,
    fn acquire(&mut self, _: FenceScope) {}

    // and write it back here.
    fn release(&mut self, _: FenceScope) {}
}
