//! An agent on the other side of a window of shared memory: firmware, or a simulator.
//!
//! The [`aql_window`] crate defines the protocol. Nothing in the window is trusted: every address,
//! size and limit that the host acts on is its own, or was checked when the window was opened.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! let agent = aql_conformance::window::open("/dev/shm/window")?;
//! let queue = agent.queue().build()?;
//! let mut batch = agent.batch();
//! batch.marker();
//! queue.submit(&batch, Duration::from_secs(1))?.wait(Duration::from_secs(1))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::path::Path;
use std::time::Duration;

use hsa_backend::Agent;

pub use crate::window_host::WindowError;
use crate::window_host::{Mapping, WindowDriver};

/// How long [`open`] lets the agent stay silent.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// Opens the window in the file at `path`, once its agent shows that it is running.
///
/// Only one host uses a window at a time. It takes the window over when it first creates something,
/// destroying whatever queues an earlier host left, and lets go when its last handle is dropped.
/// The file must not shrink meanwhile.
pub fn open(path: impl AsRef<Path>) -> Result<Agent, WindowError> {
    open_with_timeout(path, DEFAULT_TIMEOUT)
}

/// Like [`open`], for an agent that is taken for dead after `timeout` with no heartbeat, or with no
/// answer to a command. That is also how long it waits for another host to let go.
pub fn open_with_timeout(path: impl AsRef<Path>, timeout: Duration) -> Result<Agent, WindowError> {
    let mapping = Mapping::open(path.as_ref(), timeout)?;
    Ok(Agent::new(WindowDriver::new(mapping)))
}
