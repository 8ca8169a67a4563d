//! AMD GPUs, through ROCm's HSA runtime (ROCr 5.2 or later).
//!
//! ```no_run
//! use std::time::Duration;
//!
//! let agent = hsa_backend::rocm::open(0)?;
//! println!("{} on {}", agent.info().isa, agent.info().runtime);
//!
//! let queue = agent.queue().build()?;
//! let mut batch = agent.batch();
//! batch.marker();
//! queue.submit(&batch, Duration::from_secs(1))?.wait(Duration::from_secs(1))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Raw handles
//!
//! | ROCr's type | From |
//! |---|---|
//! | `hsa_agent_t` | [`Driver::raw_handle`](crate::driver::Driver::raw_handle) |
//! | `hsa_queue_t *` | [`QueueHandle::address`](crate::QueueHandle::address) |
//! | `hsa_signal_t` | [`Signal::handle`](crate::Signal::handle) |
//!
//! [`Agent::borrow_queue`] and [`Agent::borrow_signal`] go the other way.
//!
//! # What to expect of ROCr
//!
//! - It is started once and never shut down, because some versions cannot start a second time. Other
//!   code in the process may call `hsa_init` and `hsa_shut_down` in pairs.
//! - After a memory fault or a GPU reset, ROCr reports no further fault. So every GPU queue of the
//!   process fails, and so does every later attempt to create one, to load code or to copy.
//! - Such a fault no longer aborts the process, whoever caused it.
//! - Loading code has no deadline. ROCr copies the code with a kernel, so it can wait for as long as
//!   another kernel fills the GPU, and for ever if the GPU faults meanwhile.
//! - A child process cannot use what it inherits by `fork`.
//! - ROCr can crash if it inactivates a queue that is about to fail. So
//!   [`inactivate`](crate::QueueHandle::inactivate) stops only a queue that cannot fail, and otherwise
//!   gives an error. After a timeout, drop the queue.
//! - ROCr can hang in destroying a queue that has just failed. Dropping one then takes a second, and
//!   leaks the queue and a thread.
//! - Once a queue has been dropped, ROCr 6.3 to 7.2 crashes if the driver refuses it device memory.
//!   So an allocation is refused here first, with `OUT_OF_RESOURCES`, unless it leaves 8 MiB free.
//!   What ROCr has cached then serves only buffers below 2 MiB, and scratch.
//! - [`Buffer::read`](crate::Buffer::read) and [`write`](crate::Buffer::write) give up when the GPU
//!   takes a minute over one transfer. Every later one on that GPU then fails too.

mod agent;
mod block;
mod copy;
mod device;
mod faults;
mod info;
mod kfd;
mod library;
mod memory;
mod module;
mod permit;
mod pools;
mod queue;
mod queue_limit;
mod queue_pointer;
mod runtime;
mod signal;
mod staging;
mod sys;
mod unavailable;
mod vram;

pub use self::runtime::Runtime;
pub use self::unavailable::Unavailable;
use crate::Agent;

/// Opens a GPU of the installed runtime: [`Runtime::open`], and then [`Runtime::gpu`].
pub fn open(index: usize) -> Result<Agent, Unavailable> {
    Runtime::open()?.gpu(index)
}
