//! How the agent reaches and schedules one queue.

use aql_core::{AgentLimits, DeviceAddress};
use aql_queue::{
    Activity, Burst, Consumer, Device, Fault, NoDoorbell, Processor, ReadAhead, SharedRing,
};
use aql_window::Window;

use crate::Job;

/// The dispatches that one queue can have running.
pub const IN_FLIGHT: usize = 4;
/// The packets fetched at once.
const READ_AHEAD: usize = 32;

/// A queue's packet processor, with its source.
pub trait Runner: Sized {
    /// Starts at the read index of the queue at `address`, unless its description is wrong.
    ///
    /// # Safety
    ///
    /// The ring must have no other consumer.
    unsafe fn new(
        window: Window<'static>,
        address: DeviceAddress,
        limits: AgentLimits,
    ) -> Option<Self>;

    /// Gives the queue a turn.
    fn poll(&mut self, device: &mut impl Device<Job = Job>) -> Result<Activity, Fault>;
}

/// The runner for a ring that the chip can point to.
pub struct Mapped<B>(Processor<ReadAhead<SharedRing, B, READ_AHEAD>, Job, IN_FLIGHT>);

impl<B: Burst + Default> Runner for Mapped<B> {
    unsafe fn new(
        window: Window<'static>,
        address: DeviceAddress,
        limits: AgentLimits,
    ) -> Option<Self> {
        // SAFETY: the window has checked that the ring lies within it, and it is never unmapped.
        let ring =
            unsafe { SharedRing::attach(window.ring(window.get(address)?)?, NoDoorbell) }.ok()?;
        // SAFETY: the caller's promise is passed on.
        let source = unsafe { Consumer::new(ring) }.read_ahead(B::default());
        Some(Self(Processor::new(source, limits)))
    }

    #[inline]
    fn poll(&mut self, device: &mut impl Device<Job = Job>) -> Result<Activity, Fault> {
        self.0.poll(device)
    }
}
