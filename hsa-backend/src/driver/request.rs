//! What a driver is asked for when a queue is created.

use aql_core::{PacketId, QueueFeatures, QueueSize, QueueType, Status};

use crate::{AgentInfo, Error, Priority};

/// The queue that a user asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueueRequest {
    /// The number of slots.
    pub size: u32,
    /// The HSA queue type.
    pub queue_type: QueueType,
    /// How the producers will behave. Only an agent that checks them needs to know.
    pub protocol: ProtocolKind,
    /// The private memory that a work-item is expected to need, in bytes.
    pub private_size_hint: Option<u32>,
    /// Whether dispatches get timestamps.
    pub profiling: bool,
    /// The first packet's id. It is 0 unless the agent has
    /// [`Capabilities::PRESET_PACKET_ID`](crate::Capabilities::PRESET_PACKET_ID).
    pub first_id: PacketId,
    /// Present if the application, not the agent, will consume the queue.
    pub soft: Option<SoftQueue>,
    /// It is normal unless the agent has
    /// [`Capabilities::QUEUE_PRIORITY`](crate::Capabilities::QUEUE_PRIORITY).
    pub priority: Priority,
    /// The compute units that may run its kernels: at least one, each below the agent's count. It is
    /// `None`, for all of them, unless the agent has
    /// [`Capabilities::COMPUTE_UNIT_MASK`](crate::Capabilities::COMPUTE_UNIT_MASK).
    pub compute_units: Option<Vec<u32>>,
}

impl QueueRequest {
    /// The size to give the queue: the one asked for, raised to the agent's minimum unless the queue
    /// is a soft one.
    ///
    /// # Errors
    ///
    /// `INVALID_ARGUMENT` for a size that is no power of two or an unknown type, as HSA says, and
    /// `OUT_OF_RESOURCES` for too great a size, as ROCr has it.
    pub fn checked_size(&self, agent: &AgentInfo) -> Result<QueueSize, Error> {
        let refuse = |what: String, status| Error::Runtime {
            operation: format!("creating a queue {what}").into(),
            status,
        };
        let most = agent.max_queue_size;
        let bad_size = |status| {
            refuse(format!("of {} slots (sizes are powers of two up to {most})", self.size), status)
        };
        let size = QueueSize::new(self.size).map_err(|_| bad_size(Status::INVALID_ARGUMENT))?;
        if !matches!(self.queue_type, QueueType::MULTI | QueueType::SINGLE) {
            return Err(refuse(format!("of type {:?}", self.queue_type), Status::INVALID_ARGUMENT));
        }
        if self.size > most {
            return Err(bad_size(Status::OUT_OF_RESOURCES));
        }
        let least = QueueSize::new(agent.min_queue_size).ok().filter(|_| self.soft.is_none());
        Ok(least.map_or(size, |least| size.max(least)))
    }
}

/// What only a soft queue has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SoftQueue {
    /// The signal, of this agent, that producers store packet ids to.
    pub doorbell: crate::Signal,
    /// The features that the descriptor states.
    pub features: QueueFeatures,
}

/// The protocol that a queue's producers follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProtocolKind {
    /// [`Ordered`](crate::Ordered).
    Ordered,
    /// [`Single`](crate::Single).
    Single,
    /// [`Standard`](crate::Standard).
    Standard,
    /// None of ours: a [`RawQueue`](crate::RawQueue).
    Raw,
}
