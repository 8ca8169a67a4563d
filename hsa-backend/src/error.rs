//! What can go wrong, by the operation that it can go wrong in.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use aql_core::{DeviceAddress, Dialect, Packet, PacketId, PacketType, Status};
use aql_queue::Ring;

use crate::code_object::CodeObjectError;
use crate::text::shortened_list;

/// Why a queue, signal, buffer or module could not be made or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The runtime refused.
    #[error("{operation} failed with {status:?} ({:#x}): {}", status.get(), status.explanation_for_a_call())]
    Runtime {
        /// What was asked of it, with the values that matter.
        operation: Cow<'static, str>,
        /// Its answer.
        status: Status,
    },
    /// The agent lacks what is named.
    #[error("the agent does not offer {0}")]
    Unsupported(Cow<'static, str>),
    /// The agent has been shut down.
    #[error("the agent has been shut down")]
    ShutDown,
    /// A signal, buffer, kernel or batch belongs to another agent.
    #[error("the {0} belongs to another agent")]
    ForeignHandle(&'static str),
    /// A copy reaches past the end of a buffer.
    #[error("{len} bytes at offset {offset} do not fit a buffer of {size} bytes")]
    OutOfBounds {
        /// Where the copy starts.
        offset: usize,
        /// Its length.
        len: usize,
        /// The buffer's length.
        size: usize,
    },
    /// A code object's file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// The bytes are not a code object for this agent.
    #[error(transparent)]
    CodeObject(#[from] CodeObjectError),
    /// A module has no kernel of that name.
    #[error(
        "there is no kernel named {name:?}; the code has [{}]",
        shortened_list(available, ", ")
    )]
    NoSuchKernel {
        /// The name asked for.
        name: String,
        /// The names that it has.
        available: Vec<String>,
    },
    /// Any other failure of a driver.
    #[error(transparent)]
    Driver(Box<dyn std::error::Error + Send + Sync>),
    /// A name without its parameters fits several overloads.
    #[error(
        "several kernels are named {name:?}; ask for one of [{}]",
        shortened_list(candidates, "; ")
    )]
    AmbiguousKernel {
        /// The name asked for.
        name: String,
        /// The whole names of the overloads.
        candidates: Vec<String>,
    },
    /// A copy did not complete.
    #[error(transparent)]
    Copy(#[from] CopyError),
    /// A queue takes no more work, but its agent is not known to have stopped running it.
    #[error("the queue may still be running: {0}")]
    StillRunning(#[from] StillRunning),
    /// A signal has no dispatch times.
    #[error("no dispatch on a profiling queue has completed this signal in its latest use")]
    NotTimed,
}

/// Why a queue is not known to have stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StillRunning {
    /// Its work is unfinished, and the runtime can stop that safely only by destroying the queue.
    #[error("its work is unfinished, and only dropping the queue can stop that")]
    Work,
    /// One of its handlers has not returned.
    #[error("one of its handlers has not returned")]
    Handler,
    /// The runtime did not return from destroying it.
    #[error("the runtime hung while destroying it")]
    RuntimeHung,
}

/// Why a copy to or from device memory did not complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CopyError {
    /// The agent reported a failure.
    #[error("the GPU failed to copy {len} bytes")]
    Failed {
        /// The length of the part that failed.
        len: usize,
    },
    /// The agent gave no answer. The memory at both ends is never freed.
    #[error("the GPU did not finish a copy in {0:?}")]
    TimedOut(Duration),
    /// An earlier copy may still be using the staging memory.
    #[error("an earlier copy on this GPU never finished")]
    EarlierCopyUnfinished,
}

/// What sort of thing went wrong, for a caller that handles errors by sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The call, or the code or packets given to it, cannot be right.
    InvalidInput,
    /// A file, a kernel or a timestamp is not there.
    NotFound,
    /// The agent cannot do this.
    Unsupported,
    /// Memory or another resource ran out.
    OutOfResources,
    /// A deadline passed.
    TimedOut,
    /// The queue or the agent was stopped on purpose.
    Stopped,
    /// The agent failed at its work.
    Failed,
    /// None of these. A later version may give such an error a kind of its own.
    Other,
}

impl Error {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Runtime { status, .. } => match *status {
                Status::OUT_OF_RESOURCES => ErrorKind::OutOfResources,
                Status::NOT_SUPPORTED | Status::INVALID_QUEUE_CREATION => ErrorKind::Unsupported,
                Status::INVALID_ARGUMENT
                | Status::INCOMPATIBLE_ARGUMENTS
                | Status::INVALID_ALLOCATION
                | Status::INVALID_CODE_OBJECT => ErrorKind::InvalidInput,
                Status::MEMORY_FAULT => ErrorKind::Failed,
                _ => ErrorKind::Other,
            },
            Self::Unsupported(_) => ErrorKind::Unsupported,
            Self::ShutDown => ErrorKind::Stopped,
            Self::ForeignHandle(_)
            | Self::OutOfBounds { .. }
            | Self::CodeObject(_)
            | Self::AmbiguousKernel { .. } => ErrorKind::InvalidInput,
            Self::StillRunning(_) => ErrorKind::TimedOut,
            Self::NoSuchKernel { .. } | Self::NotTimed => ErrorKind::NotFound,
            Self::File { cause, .. } if cause.kind() == io::ErrorKind::NotFound => {
                ErrorKind::NotFound
            }
            Self::Copy(CopyError::TimedOut(_)) => ErrorKind::TimedOut,
            Self::Copy(_) => ErrorKind::Failed,
            Self::File { .. } | Self::Driver(_) => ErrorKind::Other,
        }
    }

    /// The runtime's status, if it was the runtime that refused.
    pub fn status(&self) -> Option<Status> {
        match self {
            Self::Runtime { status, .. } => Some(*status),
            _ => None,
        }
    }
}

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
}

impl WaitError {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::TimedOut { .. } => ErrorKind::TimedOut,
            Self::Failed(_) => ErrorKind::Failed,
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
    #[error("a batch of {packets} packets takes {slots} slots, its closing marker included, but the queue has {}", size.get())]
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
}

impl SubmitError {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Wait(error) => error.kind(),
            Self::Resource(error) => error.kind(),
            Self::Ring(_) | Self::BatchTooLong { .. } | Self::Launch(_) => ErrorKind::InvalidInput,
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

/// What a caught panic said.
pub(crate) fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let text = panic.downcast_ref::<&str>().copied();
    text.or_else(|| panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}
