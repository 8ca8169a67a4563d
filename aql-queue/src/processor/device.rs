//! What the processor asks of the machine behind it.

use core::task::Poll;

use aql_core::{Decoded, FenceScope, PacketId, SignalHandle, Status, UnknownVendor};

/// The machine that runs one queue's work. No method may block.
///
/// An error stops the queue for good, with that status. Addresses and handles come straight from
/// the ring, so a device must check any that it cannot trust.
pub trait Device {
    /// The state of work that outlasts its launch. The processor stores it.
    type Job;

    /// Starts a kernel dispatch, an agent dispatch or a vendor packet other than barrier-value.
    /// The packet is within the agent's limits, and its acquire fence is done.
    fn launch(
        &mut self,
        id: PacketId,
        packet: &Decoded,
    ) -> Result<LaunchOutcome<Self::Job>, Status>;

    /// Claims a vendor packet of the device's own format, by giving its completion signal, which may
    /// be null. It is then launched like any other. A packet that is not claimed stops the queue.
    ///
    /// Do not claim format 0 without a check: that is what zeroed memory looks like.
    fn recognize(&self, _packet: &UnknownVendor) -> Option<SignalHandle> {
        None
    }

    /// Continues a job, and says whether it is finished.
    fn poll(&mut self, job: &mut Self::Job) -> Result<Poll<()>, Status>;

    /// Loads the value of a signal that is not null.
    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status>;

    /// Atomically subtracts 1 from the completion signal of packet `id`, and wakes its waiters.
    /// The signal is not null, and the packet's release fence is done.
    fn complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<(), Status>;

    /// Makes what others have released within `scope` visible to this queue's work.
    fn acquire(&mut self, scope: FenceScope);

    /// Makes the writes of this queue's finished work visible within `scope`.
    fn release(&mut self, scope: FenceScope);
}

/// What became of a packet that a [`Device`] was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchOutcome<Job> {
    /// It has already finished.
    Done,
    /// It is running, and later packets may launch meanwhile.
    Running(Job),
    /// It cannot start yet, for want of scratch memory, say. It will be offered again.
    Busy,
}

impl<D: Device + ?Sized> Device for &mut D {
    type Job = D::Job;

    fn launch(
        &mut self,
        id: PacketId,
        packet: &Decoded,
    ) -> Result<LaunchOutcome<Self::Job>, Status> {
        D::launch(self, id, packet)
    }

    fn recognize(&self, packet: &UnknownVendor) -> Option<SignalHandle> {
        D::recognize(self, packet)
    }

    fn poll(&mut self, job: &mut Self::Job) -> Result<Poll<()>, Status> {
        D::poll(self, job)
    }

    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        D::load_signal(self, signal)
    }

    fn complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<(), Status> {
        D::complete(self, id, signal)
    }

    fn acquire(&mut self, scope: FenceScope) {
        D::acquire(self, scope);
    }

    fn release(&mut self, scope: FenceScope) {
        D::release(self, scope);
    }
}
