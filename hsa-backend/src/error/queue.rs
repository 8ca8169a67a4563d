//! What can go wrong with work on a queue.

use std::fmt;
use std::sync::Arc;

use aql_core::{DeviceAddress, Dialect, Packet, PacketId, PacketType, Status};
use aql_queue::Ring;

use super::{CopyFailure, Error, ErrorKind, describe_label};

/// Why a wait ended before what it was waiting for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WaitError {
    /// The deadline passed. The work may still be running, and
    /// [`QueueHandle::position`](crate::QueueHandle::position) says where it stands.
    #[error("the deadline passed{}", describe_signal(*signal))]
    TimedOut {
        /// The value of the signal, if the wait was for one signal.
        signal: Option<i64>,
    },
    /// The queue has failed.
    #[error(transparent)]
    Failed(Arc<QueueError>),
    /// The queue was inactivated or dropped, or its agent was shut down.
    #[error("the queue is no longer active")]
    Inactive,
    /// A copy or a fill has failed.
    #[error(transparent)]
    CopyFailed(Arc<CopyFailure>),
}

impl WaitError {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::TimedOut { .. } => ErrorKind::TimedOut,
            Self::Failed(_) | Self::CopyFailed(_) => ErrorKind::Failed,
            Self::Inactive => ErrorKind::Stopped,
        }
    }

    /// The same, for a wait that was not for one signal of the caller's.
    pub(crate) fn without_value(self) -> Self {
        match self {
            Self::TimedOut { .. } => Self::TimedOut { signal: None },
            other => other,
        }
    }
}

fn describe_signal(signal: Option<i64>) -> String {
    match signal {
        None => String::new(),
        Some(value @ 0..) => format!(" with the signal at {value}"),
        Some(value) => {
            format!(" with the signal at {value}; was it used again without being reset?")
        }
    }
}

/// Why packets were not submitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SubmitError {
    /// The ring stayed full until the deadline, or the queue has stopped.
    #[error("cannot submit: {0}")]
    Wait(#[from] WaitError),
    /// The ring can never take the packets.
    #[error(transparent)]
    Ring(aql_queue::SubmitError),
    /// The batch is too long for the ring.
    #[error("a batch of {packets} packets takes {slots} slots, its closing marker included, but the queue has {}; submit it in parts", size.get())]
    BatchTooLong {
        /// Its packets.
        packets: usize,
        /// The slots that it needs.
        slots: usize,
        /// The slots that there are.
        size: aql_core::QueueSize,
    },
    /// A launch is not valid.
    #[error(transparent)]
    Launch(#[from] crate::LaunchError),
    /// Something that the batch needs is another agent's, or could not be allocated.
    #[error(transparent)]
    Resource(#[from] Error),
    /// A batch was being submitted in parts, and the rest could not follow.
    #[error("only {submitted} of the batch's {packets} packets were submitted: {cause}")]
    Incomplete {
        /// The packets that are on their way.
        submitted: usize,
        /// All of them.
        packets: usize,
        /// Why the next part was not.
        cause: Box<Self>,
    },
    /// A plan for several queues has more packets for one of them than its ring takes.
    #[error("the plan has {packets} packets and a closing marker for a queue of {} slots; build a larger queue", size.get())]
    PlanTooLong {
        /// That queue's packets.
        packets: usize,
        /// Its slots.
        size: aql_core::QueueSize,
    },
    /// A plan was not given as many different queues as it was made for.
    #[error("the plan is for {planned} queues, but was given {given}, of which {different} differ")]
    QueueCount {
        /// How many it was made for.
        planned: usize,
        /// How many it was given.
        given: usize,
        /// How many different ones are among those.
        different: usize,
    },
}

impl SubmitError {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Wait(error) => error.kind(),
            Self::Resource(error) => error.kind(),
            Self::Incomplete { cause, .. } => cause.kind(),
            Self::Ring(_)
            | Self::BatchTooLong { .. }
            | Self::Launch(_)
            | Self::PlanTooLong { .. }
            | Self::QueueCount { .. } => ErrorKind::InvalidInput,
        }
    }
}

/// What stopped a queue: a bad packet, a trap or a memory fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct QueueError {
    /// The runtime's status.
    pub status: Status,
    /// The packet at fault if the agent names it, or else the one at the read index, if any.
    pub packet: Option<(PacketId, Packet)>,
    /// How to decode that packet.
    pub dialect: Dialect,
    /// The address of a memory fault.
    pub address: Option<DeviceAddress>,
    /// Anything else that the agent knows.
    pub detail: Option<String>,
    /// The demangled name of the packet's kernel, if it came from a batch.
    pub kernel: Option<String>,
    /// The label of the packet's step.
    pub label: Option<String>,
}

impl QueueError {
    /// An error of which only the status is known.
    pub fn new(status: Status) -> Self {
        Self {
            status,
            packet: None,
            dialect: Dialect::default(),
            address: None,
            detail: None,
            kernel: None,
            label: None,
        }
    }

    /// Adds the packet at the read index of `ring`, if one is published there.
    #[must_use]
    pub fn with_snapshot(mut self, ring: &(impl Ring + ?Sized)) -> Self {
        let id = ring.read_index();
        let packet = ring.slots().get(id).snapshot();
        self.packet =
            (packet.header().packet_type() != PacketType::Invalid).then_some((id, packet));
        self
    }
}

impl fmt::Display for QueueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the queue failed with {}", self.status)?;
        f.write_str(&describe_label(self.label.as_deref()))?;
        if let Some(kernel) = &self.kernel {
            write!(f, "; at the kernel {}", kernel.escape_debug())?;
        }
        if let Some(address) = self.address {
            write!(f, "; address {:#x}", address.get())?;
        }
        if let Some(detail) = &self.detail {
            write!(f, "; {detail}")?;
        }
        if let Some((id, packet)) = &self.packet {
            write!(f, "; packet {}: {}", id.get(), packet.decode(self.dialect))?;
        }
        Ok(())
    }
}
