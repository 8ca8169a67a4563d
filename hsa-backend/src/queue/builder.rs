//! Describing a queue, and creating it.

use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use aql_core::{PacketId, QueueFeatures, QueueType};
use aql_queue::{Consumer, RawView};

use super::dropped::drop_idle_queues;
use super::lifecycle::{Attached, Callback, Core, Ownership};
use super::ring::SoftRing;
use super::soft::Server;
use super::{Access, Handlers, Ordered, Protocol, Queue, QueueHandle, QueueRing, RawQueue};
use crate::driver::{DriverQueue, ProtocolKind, QueueRequest, SoftQueue};
use crate::{Agent, Capabilities, Error, QueueError, Signal, Stream, Timeline};

/// The description of a queue to create. [`Agent::queue`] starts one.
#[must_use]
pub struct QueueBuilder<P = Ordered> {
    options: Options,
    protocol: PhantomData<fn() -> P>,
}

/// Which queue's kernels an agent prefers to start, when several have work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Priority {
    /// After the others.
    Low,
    /// What a queue has unless it asks for another.
    #[default]
    Normal,
    /// Before the others.
    High,
}

struct Options {
    agent: Agent,
    request: QueueRequest,
    access: Access,
    callback: Option<Callback>,
    handlers: Option<Handlers>,
    timeline: Option<(Timeline, String)>,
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
            priority: Priority::Normal,
            compute_units: None,
        };
        let options = Options {
            agent,
            request,
            access: Access::Runtime,
            callback: None,
            handlers: None,
            timeline: None,
        };
        Self { options, protocol: PhantomData }
    }

    /// Creates the queue, and a [`Stream`] on it.
    pub fn build_stream(self) -> Result<Stream, Error> {
        let mut queue = self.build()?;
        queue.handle.is_of_stream = true;
        Ok(Stream::new(queue))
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

    /// The private memory that a work-item is expected to need. Kernels may need more, and ROCm
    /// ignores the hint.
    pub fn private_size_hint(mut self, bytes: u32) -> Self {
        self.options.request.private_size_hint = Some(bytes);
        self
    }

    /// Gives dispatches timestamps, for [`Signal::dispatch_time`].
    pub fn profiling(mut self) -> Self {
        self.options.request.profiling = true;
        self
    }

    /// Shows the queue's launches, and a stream's copies, in the row `name` of `timeline`. It needs
    /// [`Capabilities::PROFILING`], and gives each launch a signal.
    pub fn timeline(mut self, timeline: &Timeline, name: impl Into<String>) -> Self {
        self.options.timeline = Some((timeline.clone(), name.into()));
        self.profiling()
    }

    /// Its priority among the agent's queues.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.options.request.priority = priority;
        self
    }

    /// Runs its kernels only on these compute units, counted from 0 up to
    /// [`AgentInfo::compute_units`](crate::AgentInfo::compute_units). From gfx10 on, they must come in
    /// pairs: an even number and the next. On a GPU with several dies, the numbers take turns among those.
    pub fn compute_units(mut self, units: impl IntoIterator<Item = u32>) -> Self {
        let count = self.options.agent.info().compute_units;
        let mut listed = BTreeSet::new();
        for unit in units {
            listed.insert(unit);
            // One wrong unit is enough for the error, and a range may be endless.
            if unit >= count {
                break;
            }
        }
        self.options.request.compute_units = Some(listed.into_iter().collect());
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
        let Self { agent, mut request, access, callback, handlers, timeline } = self;
        request.protocol = protocol;
        if handlers.is_some() {
            // Never a user's doorbell: the server erases each ring, which another queue would miss.
            let features = QueueFeatures::AGENT_DISPATCH;
            request.soft = Some(SoftQueue { doorbell: agent.signal(0)?, features });
        }
        check(&agent, &request)?;
        drop_idle_queues(&agent);

        let track = timeline.map(|(timeline, name)| timeline.track(&agent, name));
        let core = Core::new(callback, track)?;
        core.track.iter().for_each(|track| track.follow(&core));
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
    let count = agent.info().compute_units;
    let wishes = [
        (request.priority != Priority::Normal, Capabilities::QUEUE_PRIORITY, "queue priorities"),
        (request.compute_units.is_some(), Capabilities::COMPUTE_UNIT_MASK, "compute unit masks"),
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
    if request.soft.is_some()
        && (request.priority != Priority::Normal || request.compute_units.is_some())
    {
        return Err(Error::Unsupported("a priority or compute units for a soft queue".into()));
    }
    if let Some(units) = &request.compute_units
        && units.last().is_none_or(|&unit| unit >= count)
    {
        return Err(Error::NoSuchComputeUnit { unit: units.last().copied(), count });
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
