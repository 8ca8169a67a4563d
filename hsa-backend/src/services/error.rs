//! What a kernel can do wrong in using a service. Each of these fails its queue.

use aql_core::Status;

use super::format::FormatError;
use crate::QueueError;
use crate::text::shortened_bytes;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum ServiceError {
    #[error("a hostcall names packet {index}, but there are {count}")]
    WildIndex { index: usize, count: usize },
    #[error("the list of hostcalls has a cycle")]
    Cycle,
    #[error("hostcall packet {0} is listed as ready, but no wave waits for it")]
    NotWaiting(usize),
    #[error("a kernel asked for hostcall service {0}, and only 1, 2 and 3 are served")]
    NoSuchService(u32),
    #[error("a kernel called the host function {0:#x}; allow it with Services::host_function")]
    NoSuchFunction(u64),
    #[error("a kernel freed {0:#x}, which the device heap did not get from this agent")]
    BadFree(u64),
    #[error("a piece of a printf has the invalid descriptor {0:#x}")]
    Descriptor(u64),
    #[error("a printf has the invalid control word {0:#x}")]
    Control(u64),
    #[error("a printf is longer than {0} bytes")]
    MessageTooLong(usize),
    #[error(
        "kernels have begun more calls of printf than they can be running, or than {0} bytes hold"
    )]
    TooManyMessages(usize),
    #[error("a printf has no format that ends")]
    NoFormat,
    #[error("the printf format {} {cause}", shortened_bytes(format))]
    Format { format: Vec<u8>, cause: FormatError },
    #[error("the printf buffer claims {used} bytes of records, but holds {capacity}")]
    Overrun { used: usize, capacity: usize },
    #[error("the printf record at byte {0} is cut short")]
    Truncated(usize),
    #[error(
        "the printf record at byte {offset} names the format {id:#x}, which its code object lacks"
    )]
    NoSuchFormat { offset: usize, id: u64 },
    #[error("the code object has the malformed printf entry {}", shortened_bytes(.0))]
    Entry(Vec<u8>),
    #[error("the printf buffer cannot be reached: {0}")]
    Unreadable(String),
    #[error("{what} panicked: {message}")]
    Panic { what: &'static str, message: String },
}

impl From<ServiceError> for QueueError {
    fn from(error: ServiceError) -> Self {
        Self { detail: Some(error.to_string()), ..Self::new(Status::EXCEPTION) }
    }
}
