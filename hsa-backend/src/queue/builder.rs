//! Describing a queue, and creating it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use aql_core::{PacketId, QueueFeatures, QueueType};
use aql_queue::{Consumer, RawView};

use super::lifecycle::{Attached, Callback, Core, Ownership};
use super::ring::SoftRing;
use super::soft::Server;
use super::{Access, Handlers, Ordered, Protocol, Queue, QueueHandle, QueueRing, RawQueue};
use crate::driver::{DriverQueue, ProtocolKind, QueueRequest, SoftQueue};
use crate::{Agent, Capabilities, Error, QueueError, Signal};

/// The description of a queue to create. [`Agent::queue`] starts one.
#[must_use]
pub struct QueueBuilder<P = Ordered> {
    options: Options,
    protocol: PhantomData<fn() -> P>,
}

struct Options {
    agent: Agent,
    request: QueueRequest,
    access: Access,
    callback: Option<Callback>,
    handlers: Option<Handlers>,
}

impl QueueBuilder {
    pub(crate) fn new(agent: Agent) -> Self {
        let info = agent.info();
        let request = QueueRequest {
            size: 1024.max(info.min_queue_size).min(info.max_queue_size),
            queue_type: QueueType::MULTI,
            protocol: ProtocolKind::Ordered,
            private_size_hint: None,
            profiling: false,
            first_id: PacketId::new(0),
            soft: None,
        };
        let options =
            Options { agent, request, access: Access::Runtime, callback: None, handlers: None };
        Self { options, protocol: PhantomData }
    }
}

impl<P: Protocol> QueueBuilder<P> {
    /// The number of slots: a power of two within the agent's limits. The default is 1,024, or the
    /// nearest that the agent allows.
    pub fn size(mut self, slots: u32) -> Self {
        self.options.request.size = slots;
        self
    }

    /// The HSA queue type. The default, `MULTI`, suits every protocol.
    pub fn queue_type(mut self, queue_type: QueueType) -> Self {
        self.options.request.queue_type = queue_type;
        self
    }

    /// How threads share the queue: [`Ordered`] by default, [`Single`](crate::Single) or
    /// [`Standard`](crate::Standard).
    pub fn protocol<Q: Protocol>(self) -> QueueBuilder<Q> {
        QueueBuilder { options: self.options, protocol: PhantomData }
    }

    /// How the indices and the doorbell are reached.
    pub fn access(mut self, access: Access) -> Self {
        self.options.access = access;
        self
    }

    /// The private memory that a work-item is expected to need. Kernels may need more.
    pub fn private_size_hint(mut self, bytes: u32) -> Self {
        self.options.request.private_size_hint = Some(bytes);
        self
    }

    /// Gives dispatches timestamps, for [`Signal::dispatch_time`].
    pub fn profiling(mut self) -> Self {
        self.options.request.profiling = true;
        self
    }

    /// Starts both indices at `id`, on an agent with [`Capabilities::PRESET_PACKET_ID`].
    pub fn first_id(mut self, id: PacketId) -> Self {
        self.options.request.first_id = id;
        self
    }

    /// Calls `callback` if the queue fails. It runs on a thread of its own, so it may drop the
    /// queue. With or without it, the error ends every wait on the queue.
    pub fn on_error(mut self, callback: impl FnOnce(Arc<QueueError>) + Send + 'static) -> Self {
        self.options.callback = Some(Box::new(callback));
        self
    }

    /// Makes it a soft queue, whose barriers and agent dispatches a host thread runs with `handlers`.
    pub fn serve(mut self, handlers: Handlers) -> Self {
        self.options.handlers = Some(handlers);
        self
    }

    /// Makes it a soft queue that you consume yourself, with [`QueueHandle::consumer`]. Producers
    /// ring by storing to `doorbell`.
    pub fn soft(mut self, doorbell: &Signal, features: QueueFeatures) -> Self {
        self.options.handlers = None;
        self.options.request.soft = Some(SoftQueue { doorbell: doorbell.clone(), features });
        self
    }

    /// Creates the queue.
    pub fn build(self) -> Result<Queue<P>, Error> {
        let (ring, handle) = self.options.create(P::KIND)?;
        // SAFETY: the queue is new, and nothing else can submit to it in safe code.
        unsafe { Queue::attach(ring, handle) }
    }

    /// Creates the queue with no protocol on it.
    pub fn build_raw(self) -> Result<RawQueue, Error> {
        let (ring, handle) = self.options.create(ProtocolKind::Raw)?;
        Ok(RawQueue { view: RawView::new(ring), handle })
    }
}

impl Options {
    fn create(self, protocol: ProtocolKind) -> Result<(QueueRing, QueueHandle), Error> {
        let Self { agent, mut request, access, callback, handlers } = self;
        request.protocol = protocol;
        if handlers.is_some() {
            // Never a user's doorbell: the server erases each ring, which another queue would miss.
            let features = QueueFeatures::AGENT_DISPATCH;
            request.soft = Some(SoftQueue { doorbell: agent.signal(0)?, features });
        }
        check(&agent, &request)?;

        let core = Core::new(callback)?;
        let is_raw = protocol == ProtocolKind::Raw;
        if is_raw {
            // It cannot have stopped yet.
            let _ = core.state.enter_raw();
        }
        let driver: Arc<dyn DriverQueue> =
            agent.running()?.create_queue(&request, core.sink())?.into();
        let ring =
            QueueRing::new(Arc::clone(&driver), access, (!is_raw).then(|| Arc::clone(&core)))?;
        let mut server = None;
        if let (Some(handlers), Some(soft)) = (handlers, request.soft) {
            let ring = SoftRing::new(Arc::clone(&driver))
                .ok_or(Error::Unsupported("soft queues".into()))?;
            // SAFETY: the agent does not consume a soft queue, and nobody else has it yet.
            let consumer = unsafe { Consumer::new(ring) };
            server = Some(Server::start(consumer, handlers, soft.doorbell, core.sink())?.into());
        }
        let attached =
            Attached { agent, driver, ownership: Ownership::Owned, server, producer: None };
        QueueHandle::new(ring, core, attached)
    }
}

/// Refuses options that the agent lacks. Size and type are the driver's to judge.
fn check(agent: &Agent, request: &QueueRequest) -> Result<(), Error> {
    let wishes = [
        (request.profiling, Capabilities::PROFILING, "dispatch timestamps"),
        (request.soft.is_some(), Capabilities::SOFT_QUEUES, "soft queues"),
        (
            request.first_id.get() != 0,
            Capabilities::PRESET_PACKET_ID,
            "a first packet id other than 0",
        ),
    ];
    for (is_wanted, capability, name) in wishes {
        if is_wanted && !agent.info().capabilities.contains(capability) {
            return Err(Error::Unsupported(name.into()));
        }
    }
    request
        .soft
        .iter()
        .try_for_each(|soft| agent.check_owns(soft.doorbell.agent(), "doorbell signal"))
}

impl<P> fmt::Debug for QueueBuilder<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { agent, request, access, .. } = &self.options;
        f.debug_struct("QueueBuilder")
            .field("agent", agent)
            .field("request", request)
            .field("access", access)
            .finish_non_exhaustive()
    }
}
