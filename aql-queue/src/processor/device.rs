//! What the processor asks of the machine behind it.

use core::task::Poll;

use aql_core::{Decoded, FenceScope, Packet, PacketId, SignalHandle, Status, UnknownVendor};

/// The machine that runs one queue's work. No method may block.
///
/// An error stops the queue for good, with that status. Addresses and handles come straight from
/// the ring, so a device must check any that it cannot trust.
///
/// The processor reaches signals and fences only through the four `poll_` methods, whose defaults
/// call the plain ones. Override those that take a trip across a bus. After one of them or of the
/// [source](crate::PacketSource)'s says `Pending`, the processor repeats that call, and starts
/// nothing else until it is ready. So a queue has one such transfer under way at most. A plain method
/// whose `poll_` form is overridden is never called, and may do nothing or give `NOT_SUPPORTED`.
///
/// DMA that a job starts, as for its kernargs, is no such transfer. While the job is pending the
/// processor goes on with other calls, so that DMA needs a channel or a tag of its own.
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

    /// Whether [`recognize`](Self::recognize) also sees the formats that AMD uses, such as 1 and 2.
    /// Those that it does not claim keep AMD's meaning.
    fn own_formats_first(&self) -> bool {
        false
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
    /// It is called for work that has failed too, before the queue stops.
    fn release(&mut self, scope: FenceScope);

    /// Puts the result of finished work into its `packet`, and says whether there is one. `job` is
    /// `None` if the launch said [`Done`](LaunchOutcome::Done).
    ///
    /// Bytes 4 to 63 then go back to the slot, before the release fence. The slot must still be
    /// the agent's, so this needs [`Retirement::AtCompletion`](crate::Retirement::AtCompletion).
    fn write_result(
        &mut self,
        _id: PacketId,
        _job: Option<&mut Self::Job>,
        _packet: &mut Packet,
    ) -> bool {
        false
    }

    /// A [`load_signal`](Self::load_signal) that may be pending.
    #[inline]
    fn poll_load_signal(&mut self, signal: SignalHandle) -> Result<Poll<i64>, Status> {
        self.load_signal(signal).map(Poll::Ready)
    }

    /// A [`complete`](Self::complete) that may be pending.
    #[inline]
    fn poll_complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<Poll<()>, Status> {
        self.complete(id, signal).map(Poll::Ready)
    }

    /// An [`acquire`](Self::acquire) that may be pending, or fail.
    #[inline]
    fn poll_acquire(&mut self, scope: FenceScope) -> Result<Poll<()>, Status> {
        self.acquire(scope);
        Ok(Poll::Ready(()))
    }

    /// A [`release`](Self::release) that may be pending, or fail.
    #[inline]
    fn poll_release(&mut self, scope: FenceScope) -> Result<Poll<()>, Status> {
        self.release(scope);
        Ok(Poll::Ready(()))
    }
}

/// What became of a packet that a [`Device`] was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchOutcome<Job> {
    /// It has already finished.
    Done,
    /// It is running, and later packets may launch meanwhile.
    Running(Job),
    /// It cannot start yet, for want of scratch memory, say. It will be offered again, with no
    /// second acquire fence.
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

    fn own_formats_first(&self) -> bool {
        D::own_formats_first(self)
    }

    fn write_result(
        &mut self,
        id: PacketId,
        job: Option<&mut D::Job>,
        packet: &mut Packet,
    ) -> bool {
        D::write_result(self, id, job, packet)
    }

    fn poll_load_signal(&mut self, signal: SignalHandle) -> Result<Poll<i64>, Status> {
        D::poll_load_signal(self, signal)
    }

    fn poll_complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<Poll<()>, Status> {
        D::poll_complete(self, id, signal)
    }

    fn poll_acquire(&mut self, scope: FenceScope) -> Result<Poll<()>, Status> {
        D::poll_acquire(self, scope)
    }

    fn poll_release(&mut self, scope: FenceScope) -> Result<Poll<()>, Status> {
        D::poll_release(self, scope)
    }
}
