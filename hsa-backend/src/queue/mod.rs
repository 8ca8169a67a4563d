//! Queues, and putting raw packets into them.

mod append;
mod builder;
mod cleanup;
mod drain;
mod dropped;
pub(crate) mod functions;
mod handle;
mod in_flight;
mod lifecycle;
mod position;
mod protocol;
mod ring;
mod segment;
mod soft;
mod state;
mod submission;

use std::fmt;
use std::ops::{ControlFlow, Deref};
use std::sync::{Arc, OnceLock};

use aql_core::kernarg::QueueArgs;
use aql_core::{DeviceAddress, Packet, PacketId, SignalKind};
use aql_queue::{Producer, RawView, Reservation, ReserveError, Standard};
use parking_lot::Mutex;

pub use self::builder::{Priority, QueueBuilder};
pub(crate) use self::dropped::drop_when_idle;
pub use self::handle::QueueHandle;
use self::lifecycle::{Attached, Ownership};
pub(crate) use self::lifecycle::{Core, GRACE};
use self::protocol::OwnedProducer;
pub use self::protocol::{Ordered, Protocol};
pub use self::ring::{Access, QueueRing};
pub(crate) use self::segment::{Kernargs, StreamStep};
pub use self::soft::Handlers;
pub use self::submission::Submission;
use crate::batch::Pool;
use crate::deadline::Backoff;
use crate::driver::DriverQueue;
use crate::{Agent, Batch, Capabilities, Deadline, Error, SubmitError, WaitError};

/// A queue whose producers follow the protocol `P`. Threads share it by reference.
///
/// [`submit`](Self::submit) and [`launch`](Self::launch) keep alive what the work needs.
/// [`submit_packets`](Self::submit_packets) and [`reserve`](Self::reserve) take no lock and keep
/// nothing alive. Both kinds can be mixed.
///
/// Dropping the queue abandons its unfinished work, so wait for that first.
pub struct Queue<P = Ordered> {
    producer: OwnedProducer<P>,
    /// Empty batches for `launch` to record in.
    scratch: Mutex<Vec<Batch>>,
    pool: Pool,
    args: OnceLock<QueueArgs>,
    handle: QueueHandle,
}

impl Queue<Standard> {
    /// Lets this agent's kernels submit to the queue, and gives the address of its `amd_queue_t` for
    /// them to attach to. They follow the HSA protocol, as `aql_queue::Producer::standard` does.
    ///
    /// Their packets are raw ones, for which nothing is kept alive. The queue must outlive every
    /// kernel that is given the address.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] if the link has no atomics, or a kernel cannot ring the doorbell.
    pub fn share_with_kernels(&self) -> Result<DeviceAddress, Error> {
        if !self.agent().info().capabilities.contains(Capabilities::HOST_ATOMICS) {
            return Err(Error::Unsupported(
                "atomics on host memory, where a queue's indices are".into(),
            ));
        }
        let kind = self.driver().doorbell_kind();
        if ![SignalKind::DOORBELL, SignalKind::USER].contains(&kind) {
            return Err(Error::Unsupported(format!("kernels a doorbell of kind {kind:?}").into()));
        }
        self.core.state.enter_raw().map_err(Error::Wait)?;
        self.driver().share_with_kernels()
    }

    /// # Safety
    ///
    /// As for [`Agent::borrow_queue`].
    pub(crate) unsafe fn borrow(agent: &Agent, address: DeviceAddress) -> Result<Self, Error> {
        let core = Core::new(None, None)?;
        // SAFETY: the caller vouches for the queue.
        let driver: Arc<dyn DriverQueue> =
            unsafe { agent.running()?.borrow_queue(address, core.sink()) }?.into();
        let ring = QueueRing::new(Arc::clone(&driver), Access::Runtime, None)?;
        let ownership = Ownership::Borrowed;
        let attached =
            Attached { agent: agent.clone(), driver, ownership, server: None, producer: None };
        let (ring, handle) = QueueHandle::new(ring, core, attached)?;
        // SAFETY: the caller vouches for the other producers.
        unsafe { Self::attach(ring, handle) }
    }
}

impl<P: Protocol> Queue<P> {
    /// # Safety
    ///
    /// The ring must have no other producer, except as `P` allows.
    unsafe fn attach(ring: QueueRing, handle: QueueHandle) -> Result<Self, Error> {
        // SAFETY: the caller's promise is passed on.
        let producer = OwnedProducer::new(unsafe { P::attach(ring) }?);
        if let Some(attached) = &mut *handle.core.attached.lock() {
            attached.producer = producer.share();
        }
        Ok(Self {
            producer,
            scratch: Mutex::default(),
            pool: Pool::new(),
            args: OnceLock::new(),
            handle,
        })
    }

    /// Drops the queue, and says whether the agent is known to have stopped running it.
    ///
    /// # Errors
    ///
    /// If it is not, the queue leaks what its batches name. If it has had raw packets, the agent
    /// frees no buffer, signal or code from then on.
    pub fn close(self) -> Result<(), Error> {
        let Self { producer, mut handle, .. } = self;
        drop(producer);
        handle.close()
    }

    /// Reserves `count` consecutive slots, waiting for room until the deadline.
    #[inline]
    pub fn reserve(
        &self,
        count: usize,
        deadline: impl Into<Deadline>,
    ) -> Result<Reservation<'_, QueueRing, P>, SubmitError> {
        self.core.state.enter_raw()?;
        let reserved = self.producer.reserve(count, self.policy(deadline.into()));
        reserved.map_err(|error| self.explain(error.into()))
    }

    /// Submits `packets` with one doorbell, waiting for room until the deadline, and gives the first
    /// one's id.
    ///
    /// # Safety
    ///
    /// The agent will follow the packets' addresses. Their signals, kernargs, code and buffers must
    /// be this agent's, and stay alive until they complete or the queue has been stopped after this
    /// call: by an [`inactivate`](QueueHandle::inactivate) or a [`close`](Self::close) that succeeds,
    /// or for what this crate allocated, by a drop. Whatever they run must itself be sound.
    #[inline(always)]
    pub unsafe fn submit_packets(
        &self,
        packets: &[Packet],
        deadline: impl Into<Deadline>,
    ) -> Result<PacketId, SubmitError> {
        if self.core.state.is_raw()
            // SAFETY: the caller's promise is passed on.
            && let Ok(first) = unsafe { self.producer.try_submit(packets) }
        {
            return Ok(first);
        }
        // SAFETY: as above. The failed attempt submitted nothing.
        unsafe { self.submit_with_wait(packets, deadline.into()) }
    }

    /// # Safety
    ///
    /// As for [`submit_packets`](Self::submit_packets).
    #[cold]
    #[inline(never)]
    unsafe fn submit_with_wait(
        &self,
        packets: &[Packet],
        deadline: Deadline,
    ) -> Result<PacketId, SubmitError> {
        self.core.state.enter_raw()?;
        // SAFETY: the caller's promise is passed on.
        let submitted = unsafe { self.producer.submit(packets, self.policy(deadline)) };
        submitted.map_err(|error| self.explain(error))
    }

    /// The ring's producer, for a waiting policy of your own or a chunked submission. It does not
    /// know when the queue has stopped: [`check`](QueueHandle::check) that as you wait.
    pub fn producer(&self) -> &Producer<QueueRing, P> {
        // If the queue has stopped, what is submitted goes nowhere.
        let _ = self.core.state.enter_raw();
        &self.producer
    }

    #[inline]
    fn policy(&self, deadline: Deadline) -> impl FnMut() -> ControlFlow<()> {
        let mut backoff = Backoff::new(deadline);
        move || {
            if self.check().is_ok() { backoff.pause() } else { ControlFlow::Break(()) }
        }
    }

    #[cold]
    fn explain(&self, error: aql_queue::SubmitError) -> SubmitError {
        if error == ReserveError::Full.into() {
            self.check().err().unwrap_or(WaitError::TimedOut { signal: None }).into()
        } else {
            SubmitError::Ring(error)
        }
    }
}

impl<P: fmt::Debug> fmt::Debug for Queue<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("handle", &self.handle).finish_non_exhaustive()
    }
}

impl<P> Deref for Queue<P> {
    type Target = QueueHandle;

    #[inline]
    fn deref(&self) -> &QueueHandle {
        &self.handle
    }
}

/// A queue with no protocol on it, for conformance tests and for slots that a kernel publishes.
#[derive(Debug)]
pub struct RawQueue {
    view: RawView<QueueRing>,
    handle: QueueHandle,
}

impl RawQueue {
    /// The slots, the indices and the doorbell.
    pub fn view(&self) -> &RawView<QueueRing> {
        &self.view
    }
}

impl Deref for RawQueue {
    type Target = QueueHandle;

    fn deref(&self) -> &QueueHandle {
        &self.handle
    }
}
