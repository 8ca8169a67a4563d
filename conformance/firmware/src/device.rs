//! The machine behind a queue's packet processor.

use core::task::Poll;

use aql_core::{AgentDispatch, Decoded, FenceScope, PacketId, SignalHandle, Status};
use aql_queue::{Dispatch, LaunchOutcome};
use aql_window::{CHECKSUM_FUNCTION, Word, checksum};

use crate::board::Board;
use crate::kernel::Job;
use crate::memory::Memory;

pub(crate) struct Device<'a, B> {
    pub(crate) memory: Memory<'a, B>,
    pub(crate) checksum: &'a mut u64,
}

impl<B: Board> Device<'_, B> {
    fn add_checksum(&mut self, id: PacketId, call: &AgentDispatch) -> Result<(), Status> {
        *self.checksum = self.checksum.wrapping_add(checksum(id, &call.build()));
        if !call.return_address().is_null() {
            Word::write_all(
                self.memory.words(call.return_address(), 8)?,
                &self.checksum.to_le_bytes(),
            );
        }
        Ok(())
    }
}

impl<B: Board> aql_queue::Device for Device<'_, B> {
    type Job = Job;

    fn launch(&mut self, id: PacketId, packet: &Decoded) -> Result<LaunchOutcome<Job>, Status> {
        match packet {
            Decoded::KernelDispatch(_) => {
                Job::new(id, Dispatch::new(packet)?, B::now()).map(LaunchOutcome::Running)
            }
            Decoded::AgentDispatch(call) if call.function() == CHECKSUM_FUNCTION => {
                self.add_checksum(id, call).map(|()| LaunchOutcome::Done)
            }
            _ => Err(Status::INVALID_PACKET_FORMAT),
        }
    }

    fn poll(&mut self, job: &mut Job) -> Result<Poll<()>, Status> {
        job.step(&mut self.memory)
    }

    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        self.memory.load_signal(signal)
    }

    fn complete(&mut self, _: PacketId, signal: SignalHandle) -> Result<(), Status> {
        self.memory.signal(signal).map(|signal| B::add(signal, -1))
    }

    // Nothing here is cached. Headers and signals are loaded with acquire order, and signals change
    // with release order. A chip with a cache that the host cannot snoop would invalidate it here.
    fn acquire(&mut self, _: FenceScope) {}

    // Such a chip would write its cache back here.
    fn release(&mut self, _: FenceScope) {}
}
