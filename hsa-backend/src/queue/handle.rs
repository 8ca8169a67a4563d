//! What every queue offers, whatever its protocol.

use std::sync::Arc;
use std::time::Instant;

use aql_core::{DeviceAddress, HsaQueue, PacketId, QueueSize};
use aql_queue::{Consumer, ConsumerRing};

use super::lifecycle::{Attached, Core, GRACE};
use super::ring::{QueueRing, SoftRing};
use crate::driver::DriverQueue;
use crate::role::Role;
use crate::wait::Goal;
use crate::{Agent, Deadline, Error, QueuePosition, Signal, Until, WaitError, WaitMode};

/// The part of a [`Queue`](crate::Queue) or a [`RawQueue`](crate::RawQueue) that does not submit.
/// Both dereference to it.
#[derive(Debug)]
pub struct QueueHandle {
    pub(crate) core: Arc<Core>,
    driver: Arc<dyn DriverQueue>,
    is_served: bool,
    /// A stream's drop waits for nothing, so the program learns nothing from it.
    pub(super) is_of_stream: bool,
    agent: Agent,
}

impl QueueHandle {
    /// The ring comes first in the result, so that it is dropped before the queue is destroyed.
    pub(super) fn new(
        ring: QueueRing,
        core: Arc<Core>,
        attached: Attached,
    ) -> Result<(QueueRing, Self), Error> {
        let driver = Arc::clone(&attached.driver);
        let is_served = attached.server.is_some();
        let agent = attached.agent.clone();
        core.attach(attached);
        let made = (ring, Self { core, driver, is_served, is_of_stream: false, agent });
        let (_, handle) = &made;
        handle.agent.add_queue(handle.descriptor(), &handle.core)?;
        Ok(made)
    }

    /// The agent that runs the queue.
    #[inline]
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The driver's queue, for tests of the runtime itself.
    pub fn driver(&self) -> &dyn DriverQueue {
        &*self.driver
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

    /// Which packet the queue stands at, and what that waits for. It explains a timeout.
    pub fn position(&self) -> QueuePosition {
        self.core.position().expect("a queue is attached until its handle is dropped")
    }

    /// Gives the reason if the queue has stopped.
    #[inline]
    pub fn check(&self) -> Result<(), WaitError> {
        self.core.check()
    }

    /// Sleeps until `until` holds for `signal`, and gives the value that met it. The wait ends with
    /// an error if this queue stops.
    pub fn wait(
        &self,
        signal: &Signal,
        until: Until,
        deadline: impl Into<Deadline>,
    ) -> Result<i64, WaitError> {
        let goal = Goal { signals: &[(signal, until)], queue: Some(&self.core) };
        let outcome = goal.block(WaitMode::Sleep, deadline.into());
        outcome.map(|(_, value)| value).map_err(|failure| failure.error)
    }

    /// Stops the queue for good, and abandons its work. Waits end, and submissions are refused.
    /// A borrowed queue goes on running for its owner.
    ///
    /// # Errors
    ///
    /// [`Error::StillRunning`] if the agent is not known to have stopped. The queue still takes no
    /// work and keeps what its batches name. On ROCm that is so if kernels or raw packets are
    /// unfinished after a second; dropping the queue stops those. Raw packets never count as finished
    /// on a [`RawQueue`](crate::RawQueue), or on a queue with a single producer.
    pub fn inactivate(&self) -> Result<(), Error> {
        self.core.stop();
        let served = self.core.join_server();
        self.core.halt(Instant::now() + GRACE).and(served)
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        let outcome = self.core.close(&mut self.driver);
        // Until now, a shutdown must wait for this queue too.
        self.agent.remove_queue(&self.core);
        outcome
    }

    /// The consumer of a queue that was made [`soft`](crate::QueueBuilder::soft).
    ///
    /// # Safety
    ///
    /// The queue must have no other consumer. What its packets name may be freed as soon as it is
    /// inactivated or dropped.
    pub unsafe fn consumer(&self) -> Option<Consumer<impl ConsumerRing + Send + '_>> {
        let ring = SoftRing::new(Arc::clone(&self.driver)).filter(|_| !self.is_served)?;
        // SAFETY: the caller's promise is passed on.
        Some(unsafe { Consumer::new(ring) })
    }
}

impl Drop for QueueHandle {
    fn drop(&mut self) {
        let role = if self.is_of_stream { Role::Bookkeeping } else { Role::current() };
        // On failure the queue has kept all that the agent may still touch.
        let _ = role.run(|| self.close());
    }
}
