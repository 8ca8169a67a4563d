//! A queue's storage for lowered batches, which is reused so that a warm queue allocates nothing.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::lowered::{Commands, KernargMemory};
use super::resources::Resources;
use super::reuse::{FreeList, Pooled};
use crate::{Agent, Buffer, Error, MemoryKind, SubmitError};

/// Every buffer has this alignment, and every piece of one is a multiple of it.
const SMALLEST: usize = 256;
/// Asking the driver for memory is slow, so small pieces are cut from a buffer of this size.
const CHUNK: usize = 16 << 10;

#[derive(Debug)]
pub(crate) struct Pool {
    resources: Arc<FreeList<Resources>>,
    /// Indexed by size class, so that a small batch never takes the memory of a large one.
    commands: Box<[OnceLock<Arc<FreeList<Commands>>>]>,
    /// The rest of the last chunk.
    uncut: Mutex<Option<Buffer>>,
}

/// Class 0 has no kernarg memory. Class 1 has the least, and each further one twice as much.
#[derive(Clone, Copy, Debug)]
struct SizeClass(usize);

impl SizeClass {
    fn holding(len: usize, align: usize) -> Self {
        if len == 0 {
            return Self(0);
        }
        let pieces = (len + align.saturating_sub(SMALLEST)).div_ceil(SMALLEST);
        Self(pieces.next_power_of_two().ilog2() as usize + 1)
    }

    fn size(self) -> Option<usize> {
        self.0.checked_sub(1).map(|doublings| SMALLEST << doublings)
    }
}

impl Pool {
    pub(crate) fn new() -> Self {
        let commands = (0..usize::BITS).map(|_| OnceLock::new()).collect();
        Self { resources: Arc::default(), commands, uncut: Mutex::default() }
    }

    pub(super) fn resources(
        &self,
        fill: impl FnOnce(&mut Resources) -> Result<(), Error>,
    ) -> Result<Pooled<Resources>, Error> {
        self.resources.take(|| Ok(Resources::default()), fill)
    }

    /// Has `fill` fill empty commands that have room for `len` bytes of kernargs at `align`.
    pub(super) fn commands(
        &self,
        agent: &Agent,
        len: usize,
        align: usize,
        fill: impl FnOnce(&mut Commands) -> Result<(), SubmitError>,
    ) -> Result<Pooled<Commands>, SubmitError> {
        let class = SizeClass::holding(len, align);
        let make = || {
            let memory = class.size().map(|size| self.cut(agent, size)).transpose()?;
            Ok(Commands { memory, ..Commands::default() })
        };
        self.commands[class.0].get_or_init(Arc::default).take(make, fill)
    }

    fn cut(&self, agent: &Agent, size: usize) -> Result<KernargMemory, Error> {
        let fresh = |size| agent.allocate(MemoryKind::Kernarg, size);
        if size >= CHUNK {
            return fresh(size).map(KernargMemory);
        }
        let uncut = self.uncut.lock().take();
        let uncut = uncut.filter(|rest| rest.len() >= size).map_or_else(|| fresh(CHUNK), Ok)?;
        let rest = uncut.view(size, uncut.len() - size)?;
        // Another thread may have left a rest meanwhile. It is dropped after the lock.
        let _replaced = self.uncut.lock().replace(rest);
        uncut.view(0, size).map(KernargMemory)
    }
}
