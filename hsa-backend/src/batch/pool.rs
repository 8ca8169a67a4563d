//! A queue's storage for lowered batches, which is reused so that a warm queue allocates nothing.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::lowered::Commands;
use super::resources::Resources;
use super::reuse::{FreeList, Pooled};
use crate::memory::KernargMemory;
use crate::{Agent, Error, SubmitError};

/// Every buffer has this alignment, and every piece of one is a multiple of it.
const SMALLEST: usize = 256;
/// Asking the driver for memory is slow, so small pieces are cut from a buffer of this size.
const CHUNK: usize = 16 << 10;

#[derive(Debug)]
pub(crate) struct Pool {
    resources: Arc<FreeList<Mutex<Resources>>>,
    /// Indexed by size class, so that a small batch never takes the memory of a large one.
    commands: Box<[OnceLock<Arc<FreeList<Commands>>>]>,
    /// The rest of the last chunk.
    uncut: Mutex<Option<KernargMemory>>,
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
    ) -> Result<Pooled<Mutex<Resources>>, Error> {
        self.resources.take(|| Ok(Mutex::default()), |empty| fill(empty.get_mut()))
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
        if size >= CHUNK {
            return KernargMemory::new(agent, size);
        }
        let uncut = self.uncut.lock().take().filter(|rest| rest.len() >= size);
        let mut uncut = uncut.map_or_else(|| KernargMemory::new(agent, CHUNK), Ok)?;
        let piece = uncut.split_off_front(size).expect("it is long enough");
        // Another thread may have left a rest meanwhile. It is dropped after the lock.
        let _replaced = self.uncut.lock().replace(uncut);
        Ok(piece)
    }
}
