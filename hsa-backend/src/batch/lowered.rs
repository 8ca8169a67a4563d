//! A batch as a queue takes it.

use aql_core::Packet;
use parking_lot::Mutex;

use super::resources::Resources;
use super::retired::Retired;
use super::reuse::{Pooled, Reusable};
use crate::launch::Environment;
use crate::memory::KernargMemory;

/// Any number of submissions can use one at once.
#[derive(Clone, Debug)]
pub(crate) struct Lowered {
    /// They do not change while they are shared.
    pub commands: Pooled<Commands>,
    /// They follow the batch's patches. Nothing is dropped under the lock.
    pub resources: Pooled<Mutex<Resources>>,
    /// What those patches have replaced since.
    pub(super) _retired: Retired,
}

/// Packets, with their kernargs in the agent's memory.
#[derive(Debug, Default)]
pub(crate) struct Commands {
    /// A batch has at least one, and the last one's completion signal is left for the queue to set.
    pub packets: Vec<Packet>,
    pub memory: Option<KernargMemory>,
    /// What the kernargs have from their queue, if anything.
    pub environment: Option<Environment>,
    /// Where one launch's kernargs are given that.
    pub(super) scratch: Vec<u8>,
}

impl Reusable for Commands {
    fn clear(&mut self) {
        self.packets.clear();
        self.environment = None;
    }
}
