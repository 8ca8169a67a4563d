//! What a kernel needs of the agent that runs it.

use std::fmt;
use std::time::Duration;

use aql_core::{DeviceAddress, FenceScope};

/// Why a [`Machine`] refused an access. It comes back in [`Fault::machine_error`](crate::Fault::machine_error).
pub type MachineError = Box<dyn std::error::Error + Send + Sync>;

/// The size of an atomic access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicWidth {
    /// Four bytes.
    U32,
    /// Eight bytes.
    U64,
}

impl AtomicWidth {
    /// Its size in bytes.
    pub const fn bytes(self) -> usize {
        match self {
            Self::U32 => 4,
            Self::U64 => 8,
        }
    }
}

/// Global memory, the clock and interrupts, as one dispatch sees them.
///
/// A kernel follows whatever addresses it computes, so check them here. Each access has the scope
/// within which it must be coherent, which is [`FenceScope::None`] for an ordinary one. Ordinary
/// accesses of neighbouring work-items may come as one, and are repeated singly if that is refused.
///
/// Code for gfx906 and gfx90a marks neither an atomic store nor an agent-scope release, because
/// those GPUs write through their first cache. So a machine that holds writes back should let them
/// go at each fence and at each access that has a scope.
pub trait Machine {
    /// Reads code.
    fn fetch(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), MachineError>;

    /// Reads data, which includes the kernargs and the packet.
    fn read(
        &mut self,
        address: DeviceAddress,
        bytes: &mut [u8],
        scope: FenceScope,
    ) -> Result<(), MachineError>;

    /// Writes data.
    fn write(
        &mut self,
        address: DeviceAddress,
        bytes: &[u8],
        scope: FenceScope,
    ) -> Result<(), MachineError>;

    /// Atomically replaces an aligned word with `change` of it, and gives what it held.
    fn update(
        &mut self,
        address: DeviceAddress,
        width: AtomicWidth,
        scope: FenceScope,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, MachineError>;

    /// The kernel wrote back or invalidated the caches within `scope`.
    fn fence(&mut self, _scope: FenceScope) {}

    /// The kernel raised an interrupt for a signal's waiters. Old device libraries give only the
    /// low 8 bits of the event's id.
    fn interrupt(&mut self, _event: u32) {}

    /// Whether a load or store beyond the group segment is to read zero or be dropped, as on a GPU.
    /// By default it is a fault. The argument describes the access, for a warning.
    fn allows_group_overrun(&mut self, _access: &dyn fmt::Display) -> bool {
        false
    }

    /// The time since any fixed moment. A sleeping wave waits for it to advance.
    fn now(&mut self) -> Duration;
}
