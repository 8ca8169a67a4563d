//! HSA agents, streams, queues, signals, memory and kernels: one interface for ROCm and for a checking mock.
//!
//! ```
//! use std::time::Duration;
//! use hsa_backend::{Until, mock::Mock};
//!
//! let agent = Mock::new().agent(); // or hsa_backend::rocm::open(0)?
//! let (first, second) = (agent.queue().build()?, agent.queue().build()?);
//! let (ready, timeout) = (agent.signal(1)?, Duration::from_secs(10));
//!
//! let mut follower = agent.batch();
//! follower.wait_all(&[&ready]);
//! let followed = second.submit(&follower, timeout)?;
//!
//! let mut leader = agent.batch();
//! leader.marker().signal(&ready);
//! first.submit(&leader, timeout)?;
//!
//! followed.wait(timeout)?;
//! assert_eq!(ready.wait(Until::ZERO, timeout)?, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! - A [`Stream`] runs launches and copies in order, and chooses its own fences. A [`Batch`] gives full
//!   control, and can be replayed. A [`Graph`] derives order and fences from what its steps read and write.
//! - Loading code, running a kernel and using raw packets or handles are `unsafe`. The rest is safe: a
//!   [`Queue`] keeps what a [`Batch`] names alive until it has finished, and handles drop in any order.
//! - Every wait for work or for a signal takes a [`Deadline`], ends when its queue fails, and can be [awaited](Wait). A bad
//!   packet or a memory fault is a [`QueueError`], and never aborts the process.
//! - The HSA runtime is opened at run time, so this crate builds where ROCm is not installed.

mod agent;
mod batch;
pub mod code_object;
mod copy;
mod deadline;
pub mod driver;
mod error;
mod event;
pub mod graph;
mod info;
mod kernel;
mod launch;
mod memory;
pub mod mock;
mod module;
mod owned;
mod queue;
pub mod race;
pub mod rocm;
mod role;
mod services;
mod signal;
mod stream;
mod sync;
mod system;
mod text;
mod timeline;
mod wait;

pub use agent::Agent;
pub use aql_queue::{Single, Standard};
pub use batch::{Batch, Step, StepId};
pub use deadline::{Deadline, WaitMode};
pub use error::{
    CopyError, CopyFailure, Error, ErrorKind, QueueError, StillRunning, SubmitError, WaitError,
};
pub use event::Event;
pub use graph::{Graph, Plan};
pub use info::{AgentInfo, Capabilities, DeviceKind, MachineModel, Profile, Rounding};
pub use kernel::Kernel;
pub use launch::{Arg, Launch, LaunchError, LaunchFailure};
pub use memory::{Buffer, MemoryKind};
pub use module::Module;
pub use queue::{
    Access, Handlers, Ordered, Priority, Protocol, Queue, QueueBuilder, QueueHandle, QueueRing,
    RawQueue, Submission,
};
pub use services::{Output, Services};
pub use signal::{Signal, Until};
pub use stream::Stream;
pub use timeline::Timeline;
pub use wait::{QueuePosition, Wait, WaitFailure};
pub use {aql_core, aql_queue};
