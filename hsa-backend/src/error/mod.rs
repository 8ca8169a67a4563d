//! What can go wrong, by the operation that it can go wrong in.

mod copy;
mod queue;

use std::borrow::Cow;
use std::path::PathBuf;
use std::{fmt, io};

use aql_core::{DeviceAddress, Status};

pub use self::copy::{CopyError, CopyFailure};
pub use self::queue::{QueueError, SubmitError, WaitError};
use crate::code_object::{CodeObjectError, demangle};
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
    #[error("the {0} belongs to another agent, and is not shared with this one")]
    ForeignHandle(&'static str),
    /// A copy or a view reaches past the end of a buffer.
    #[error("{len} bytes at offset {offset} do not fit a buffer of {size} bytes")]
    OutOfBounds {
        /// Where the range starts.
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
        shortened_list(&demangled(available), "; ")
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
    /// A stream or a copy was given a buffer or a signal that another GPU has not shared. A batch
    /// reports the same mistake as [`ForeignHandle`](Self::ForeignHandle).
    #[error(
        "the {what} at {address} belongs to the agent of node {owner}; share it with that of node {user} first"
    )]
    NotShared {
        /// A buffer or a signal.
        what: &'static str,
        /// Its address.
        address: DeviceAddress,
        /// The [node](crate::AgentInfo::node) of its agent.
        owner: u32,
        /// The node of the agent that was to use it.
        user: u32,
    },
    /// Host memory to register or borrow is not made of whole 32-bit words.
    #[error(
        "host memory must have a start and a length above 0 that are multiples of 4, not {len} bytes at {address:#x}"
    )]
    Misaligned {
        /// Its start.
        address: usize,
        /// Its length.
        len: usize,
    },
    /// A queue was to run on no compute unit, or on one that the agent lacks.
    #[error("a queue needs compute units from 0 to {}, not {}", count.saturating_sub(1), unit.map_or("none at all".into(), |unit| format!("unit {unit}")))]
    NoSuchComputeUnit {
        /// The unit, if one was given.
        unit: Option<u32>,
        /// How many the agent has.
        count: u32,
    },
    /// The wait for a copy ended before the copy had completed, or the queue has stopped.
    #[error(transparent)]
    Wait(WaitError),
    /// A module has no global variable of that name.
    #[error(
        "there is no variable named {name:?}; the code has [{}]",
        shortened_list(available, ", ")
    )]
    NoSuchVariable {
        /// The name asked for.
        name: String,
        /// The names that it has.
        available: Vec<String>,
    },
    /// A module was not loaded, because its constructors did not run to their end.
    #[error("the code's constructors failed: {0}")]
    Constructor(Box<SubmitError>),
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

/// Each name is demangled only if it is printed.
fn demangled(names: &[String]) -> Vec<impl fmt::Display> {
    let print = |name: &String, f: &mut fmt::Formatter<'_>| {
        f.write_str(demangle::full(name).as_ref().unwrap_or(name))
    };
    names.iter().map(|name| fmt::from_fn(move |f| print(name, f))).collect()
}

/// The words that name a step in an error, or none if the step has no label.
pub(crate) fn describe_label(label: Option<&str>) -> String {
    label.map_or_else(String::new, |label| format!(" in the step {label:?}"))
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
                Status::MEMORY_FAULT | Status::FATAL => ErrorKind::Failed,
                _ => ErrorKind::Other,
            },
            Self::Unsupported(_) => ErrorKind::Unsupported,
            Self::ShutDown => ErrorKind::Stopped,
            Self::ForeignHandle(_)
            | Self::OutOfBounds { .. }
            | Self::CodeObject(_)
            | Self::NotShared { .. }
            | Self::Misaligned { .. }
            | Self::NoSuchComputeUnit { .. }
            | Self::Copy(
                CopyError::Lengths { .. }
                | CopyError::Overlap { .. }
                | CopyError::Pattern { .. }
                | CopyError::NotACopy,
            )
            | Self::AmbiguousKernel { .. } => ErrorKind::InvalidInput,
            Self::StillRunning(_) => ErrorKind::TimedOut,
            Self::NoSuchKernel { .. } | Self::NoSuchVariable { .. } | Self::NotTimed => {
                ErrorKind::NotFound
            }
            Self::File { cause, .. } if cause.kind() == io::ErrorKind::NotFound => {
                ErrorKind::NotFound
            }
            Self::Copy(CopyError::TimedOut(_)) => ErrorKind::TimedOut,
            Self::Copy(_) => ErrorKind::Failed,
            Self::Wait(error) => error.kind(),
            Self::Constructor(error) => error.kind(),
            Self::File { .. } | Self::Driver(_) => ErrorKind::Other,
        }
    }

    pub(crate) fn no_thread(cause: io::Error) -> Self {
        Self::Driver(format!("cannot start a thread: {cause}").into())
    }

    /// The runtime's status, if it was the runtime that refused.
    pub fn status(&self) -> Option<Status> {
        match self {
            Self::Runtime { status, .. } => Some(*status),
            Self::Wait(WaitError::CopyFailed(failure)) => failure.status,
            _ => None,
        }
    }
}

/// What a caught panic said.
pub(crate) fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let text = panic.downcast_ref::<&str>().copied();
    text.or_else(|| panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_after_a_fault_or_a_reset_is_a_failure_of_the_agent() {
        for status in [Status::MEMORY_FAULT, Status::FATAL] {
            let error = Error::Runtime { operation: "copying".into(), status };
            assert_eq!(error.kind(), ErrorKind::Failed);
        }
    }
}
