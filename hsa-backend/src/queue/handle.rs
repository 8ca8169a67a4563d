//! What every queue offers, whatever its protocol.

use std::sync::Arc;

use aql_core::{DeviceAddress, HsaQueue, PacketId, QueueSize};
use aql_queue::{Consumer, ConsumerRing};

use super::lifecycle::{Core, Listing};
use super::ring::SoftRing;
use crate::driver::DriverQueue;
use crate::{Agent, Deadline, Error, Signal, Until, WaitError, WaitMode};

/// The part of a [`Queue`](crate::Queue) or a [`RawQueue`](crate::RawQueue) that does not submit.
/// Both dereference to it.
#[derive(Debug)]
pub struct QueueHandle {
    pub(super) core: Arc<Core>,
}

impl QueueHandle {
    pub(super) fn new(core: Core) -> Result<Self, Error> {
        let core = Arc::new(core);
        core.agent.enlist(Listing::new(&core))?;
        Ok(Self { core })
    }

    /// The agent that runs the queue.
    pub fn agent(&self) -> &Agent {
        &self.core.agent
    }

    /// The driver's queue, for tests of the runtime itself.
    pub fn driver(&self) -> &dyn DriverQueue {
        &*self.core.driver
    }

    /// The public descriptor, with the queue's id, type and features.
    pub fn descriptor(&self) -> HsaQueue {
        self.driver().descriptor()
    }

    /// The descriptor's address. On ROCm this is the `hsa_queue_t *`.
    pub fn address(&self) -> DeviceAddress {
        self.driver().address()
    }

    /// The number of slots, which can be more than was asked for.
    pub fn size(&self) -> QueueSize {
        self.driver().slots().size()
    }

    /// The oldest packet whose slot is not yet retired. It says nothing about completion.
    pub fn read_index(&self) -> PacketId {
        self.driver().read_index()
    }

    /// The id after the last one that producers have announced.
    pub fn write_index(&self) -> PacketId {
        self.driver().write_index()
    }

    /// Gives the reason if the queue has stopped.
    #[inline]
    pub fn check(&self) -> Result<(), WaitError> {
        self.core.state.check()
    }

    /// Sleeps until `until` holds for `signal`, and gives the value that met it. The wait ends with
    /// an error if this queue stops.
    pub fn wait(
        &self,
        signal: &Signal,
        until: Until,
        deadline: impl Into<Deadline>,
    ) -> Result<i64, WaitError> {
        signal.wait_while(|| self.check(), WaitMode::Sleep, until, deadline.into())
    }

    /// Stops the queue for good, and abandons its work. Waits end, and submissions are refused.
    /// A borrowed queue goes on running for its owner.
    pub fn inactivate(&self) -> Result<(), Error> {
        self.core.inactivate()
    }

    /// The consumer of a queue that was made [`soft`](crate::QueueBuilder::soft).
    ///
    /// # Safety
    ///
    /// The queue must have no other consumer. What its packets name may be freed as soon as it is
    /// inactivated or dropped.
    pub unsafe fn consumer(&self) -> Option<Consumer<impl ConsumerRing + Send + '_>> {
        let ring =
            SoftRing::new(Arc::clone(&self.core.driver)).filter(|_| self.core.server.is_none())?;
        // SAFETY: the caller's promise is passed on.
        Some(unsafe { Consumer::new(ring) })
    }
}

impl Drop for QueueHandle {
    fn drop(&mut self) {
        self.core.agent.delist(|listing| listing.is_for(&self.core));
        if Arc::strong_count(&self.core) > 1 {
            // A shutdown holds the queue too, but the agent must have stopped before we return.
            let _ = self.core.inactivate();
        }
    }
}
