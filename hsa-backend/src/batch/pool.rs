//! Reuses the storage of lowered batches, so that a warm queue allocates nothing.

use std::ops::Deref;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::lowered::{KernargMemory, Lowered};
use crate::{Agent, Buffer, Error, MemoryKind};

/// Every buffer has this alignment, and every piece of one is a multiple of it.
const SMALLEST: usize = 256;
/// Asking the driver for memory is slow, so small pieces are cut from a buffer of this size.
const CHUNK: usize = 16 << 10;

/// A queue's unused [`Lowered`]s. Its lock is never held while a handle is dropped.
#[derive(Debug, Default)]
pub(crate) struct Pool(Mutex<Unused>);

#[derive(Debug, Default)]
struct Unused {
    /// Indexed by size class, so that a small batch never takes the memory of a large one.
    by_class: Vec<Vec<Arc<Entry>>>,
    /// The rest of the last chunk.
    uncut: Option<Buffer>,
}

#[derive(Debug)]
struct Entry {
    lowered: Lowered,
    class: SizeClass,
    pool: Weak<Pool>,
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
    /// Has `fill` fill an empty `Lowered` that has room for `len` bytes of kernargs at `align`.
    pub(super) fn lower<E: From<Error>>(
        self: &Arc<Self>,
        agent: &Agent,
        len: usize,
        align: usize,
        fill: impl FnOnce(&mut Lowered) -> Result<(), E>,
    ) -> Result<Pooled, E> {
        let class = SizeClass::holding(len, align);
        let unused = self.0.lock().by_class.get_mut(class.0).and_then(Vec::pop);
        let mut entry = match unused {
            Some(entry) => entry,
            None => {
                let memory = class.size().map(|size| self.cut(agent, size)).transpose()?;
                let lowered = Lowered { memory, ..Lowered::default() };
                Arc::new(Entry { lowered, class, pool: Arc::downgrade(self) })
            }
        };
        let filled =
            fill(&mut Arc::get_mut(&mut entry).expect("an unused entry has no clone").lowered);
        let pooled = Pooled(Some(entry));
        filled.map(|()| pooled)
    }

    fn cut(&self, agent: &Agent, size: usize) -> Result<KernargMemory, Error> {
        let fresh = |size| agent.allocate(MemoryKind::Kernarg, size);
        if size >= CHUNK {
            return fresh(size).map(KernargMemory);
        }
        let uncut = self.0.lock().uncut.take();
        let uncut = uncut.filter(|rest| rest.len() >= size).map_or_else(|| fresh(CHUNK), Ok)?;
        let rest = uncut.view(size, uncut.len() - size)?;
        // Another thread may have left a rest meanwhile. It is dropped after the lock.
        let _replaced = self.0.lock().uncut.replace(rest);
        uncut.view(0, size).map(KernargMemory)
    }
}

/// A shared [`Lowered`]. The last clone to be dropped empties it and returns it to its pool.
#[derive(Clone, Debug)]
pub(crate) struct Pooled(Option<Arc<Entry>>);

impl Pooled {
    /// `None` while a submission has it too.
    pub(super) fn get_mut(&mut self) -> Option<&mut Lowered> {
        Some(&mut Arc::get_mut(self.0.as_mut()?)?.lowered)
    }
}

impl Deref for Pooled {
    type Target = Lowered;

    fn deref(&self) -> &Lowered {
        &self.0.as_ref().expect("only `drop` takes the entry").lowered
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        let Some(mut shared) = self.0.take() else { return };
        // If the last two clones go at once, neither gets past here and the entry is simply freed.
        let Some(entry) = Arc::get_mut(&mut shared) else { return };
        let Some(pool) = entry.pool.upgrade() else { return };
        entry.lowered.clear();
        let SizeClass(class) = entry.class;
        let by_class = &mut pool.0.lock().by_class;
        by_class.resize_with(by_class.len().max(class + 1), Vec::new);
        by_class[class].push(shared);
    }
}
