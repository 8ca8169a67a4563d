//! The kinds of memory.

use std::fmt;

/// What memory is for, which decides where it is and when writes to it are seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// Host memory for the arguments of raw dispatches.
    Kernarg,
    /// Host memory that the host and a running kernel can share.
    FineGrained,
    /// Host memory that the agent may cache. Writes cross over at system-scope fences.
    CoarseGrained,
    /// The agent's own memory, which the host reaches only by copies. It is coarse-grained.
    Device,
    /// Host memory from which the agent may run PM4 commands.
    Executable,
}

impl MemoryKind {
    /// Whether it is the agent's own memory, which the host reaches only by copies.
    pub(crate) fn is_on_device(self) -> bool {
        match self {
            Self::Device => true,
            Self::Kernarg | Self::FineGrained | Self::CoarseGrained | Self::Executable => false,
        }
    }
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kernarg => "kernarg",
            Self::FineGrained => "fine-grained",
            Self::CoarseGrained => "coarse-grained",
            Self::Device => "device",
            Self::Executable => "executable",
        })
    }
}
