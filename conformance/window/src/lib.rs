//! The protocol through which `aql conform --agent window:FILE` tests any agent that can see a
//! window of shared memory. `include/aql_window.h` has the same layout for C and C++.
//!
//! The window begins with a [`Header`], where the agent describes itself and takes commands. The
//! host owns the rest, and puts [`Queue`]s, rings, [`Signal`]s and buffers there.
//!
//! ```
//! use aql_core::{DeviceAddress, Status};
//! use aql_window::{Command, Description, Operation, Window};
//!
//! #[repr(align(4096))]
//! struct Memory([u8; 4096]);
//! let mut memory = Memory([0; 4096]);
//! // SAFETY: the memory is aligned, outlives the view, and is reached through nothing else.
//! let window = unsafe { Window::new(memory.0.as_mut_ptr(), 4096, DeviceAddress::new(0x8000)) };
//! let header = window.header();
//!
//! // The agent starts, and the host asks for something.
//! header.announce(&Description::new(&window, "example"));
//! header.ask(Command::new(Operation::RESET, DeviceAddress::NULL));
//! assert_eq!(header.answer(), None);
//!
//! // The agent polls for a command.
//! header.serve(|command| match command.operation() {
//!     Operation::RESET => Ok(()),
//!     _ => Err(Status::INVALID_ARGUMENT),
//! });
//! assert_eq!(header.answer(), Some(Status::SUCCESS));
//! ```
#![no_std]
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod description;
mod header;
mod queue;
mod signal;
mod window;
mod word;

pub use description::{Capabilities, Description};
pub use header::{Command, Header, MAGIC, Operation, VERSION};
pub use queue::{CHECKSUM_FUNCTION, FaultReport, Queue, checksum};
pub use signal::Signal;
pub use window::{Shared, Window};
pub use word::{Record, Word};

/// A dispatch's kernel object is this times the number of one of the suite's kernels. That gives it
/// the alignment of a descriptor, but it is not an address.
pub const KERNEL_STRIDE: u64 = 64;
