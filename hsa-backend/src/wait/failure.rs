//! What is known when a wait has failed.

use std::fmt;

use aql_core::{Decoded, PacketId, SignalHandle};

use crate::error::describe_label;
use crate::{ErrorKind, WaitError};

/// A [`WaitError`], with what it is about.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct WaitFailure {
    /// Why the wait ended.
    pub error: WaitError,
    /// In a wait for one of several signals, the position of the one whose queue has stopped.
    pub signal_index: Option<usize>,
    /// If a wait for a submission timed out, where its queue stood.
    pub position: Option<Box<QueuePosition>>,
}

impl WaitFailure {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }
}

impl From<WaitError> for WaitFailure {
    fn from(error: WaitError) -> Self {
        Self { error, signal_index: None, position: None }
    }
}

impl fmt::Display for WaitFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(index) = self.signal_index {
            write!(f, "signal {index} will not be completed: ")?;
        }
        self.error.fmt(f)?;
        self.position.iter().try_for_each(|position| write!(f, "; {position}"))
    }
}

/// Where a queue stands, and what holds it there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueuePosition {
    /// The read index. Earlier packets have started, and may still be running.
    pub id: PacketId,
    /// The packet there, if one is published.
    pub packet: Option<Decoded>,
    /// The signals that the packet waits for, with their values if a batch holds them. Those that
    /// are known to be 0 are left out.
    pub dependencies: Vec<(SignalHandle, Option<i64>)>,
    /// The kernel that the packet runs, if it came from a batch.
    pub kernel: Option<String>,
    /// The last kernel that an unfinished batch has before the packet.
    pub earlier_kernel: Option<String>,
    /// The label of the packet's step.
    pub label: Option<String>,
    /// The label of that earlier kernel's step.
    pub earlier_label: Option<String>,
}

impl fmt::Display for QueuePosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the queue stands at packet {}", self.id.get())?;
        match &self.packet {
            Some(packet) => write!(f, " ({})", packet.name())?,
            None => write!(f, ", which is not published")?,
        }
        if let Some(kernel) = &self.kernel {
            write!(f, " of the kernel {}", kernel.escape_debug())?;
        }
        f.write_str(&describe_label(self.label.as_deref()))?;
        for (index, (signal, value)) in self.dependencies.iter().enumerate() {
            let lead = if index == 0 { ", which waits for" } else { "," };
            write!(f, "{lead} signal {:#x}", signal.get())?;
            value.iter().try_for_each(|value| write!(f, " (at {value})"))?;
        }
        self.earlier_kernel.iter().try_for_each(|kernel| {
            let step = describe_label(self.earlier_label.as_deref());
            write!(f, "; the kernel {}{step} may still be running", kernel.escape_debug())
        })
    }
}
