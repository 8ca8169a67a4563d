use std::io;
use std::path::PathBuf;
use std::time::Duration;

/// Why a window cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WindowError {
    /// The file cannot be opened, mapped or locked.
    #[error("cannot use {} as a window: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// The file is too short, or holds something else.
    #[error("{} is not a window: {reason}", path.display())]
    NotAWindow {
        /// The file.
        path: PathBuf,
        /// How that shows.
        reason: String,
    },
    /// Nothing serves the window.
    #[error("no agent showed a heartbeat in {} within {timeout:?}; is it running?", path.display())]
    Absent {
        /// The file.
        path: PathBuf,
        /// How long the host waited.
        timeout: Duration,
    },
    /// The agent speaks another version of the protocol.
    #[error("the agent speaks version {0} of the window protocol, not {ours}", ours = aql_window::VERSION)]
    Version(u32),
    /// A field of the agent's description cannot be right.
    #[error("the agent gives its {field} as {value:#x}, but that must be {requirement}")]
    Description {
        /// The field's name.
        field: &'static str,
        /// Its value.
        value: u64,
        /// What the protocol asks of it.
        requirement: &'static str,
    },
    /// Another host holds the window.
    #[error("another host has been using {} for more than {timeout:?}", path.display())]
    Busy {
        /// The file.
        path: PathBuf,
        /// How long this host waited.
        timeout: Duration,
    },
    /// The agent has died, or has broken the protocol.
    #[error("the agent is lost: {0}")]
    Lost(String),
}

impl From<WindowError> for hsa_backend::Error {
    fn from(error: WindowError) -> Self {
        Self::Driver(Box::new(error))
    }
}
