//! The bytes of one allocation, and who may touch them.

use std::collections::HashMap;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32};

use parking_lot::{Mutex, RwLock};

use super::races::Shadow;
use crate::memory::words;
use crate::{Buffer, MemoryKind};

/// Counts the GPUs of a system from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GpuIndex(pub(super) u32);

pub(super) struct Allocation {
    pub(super) kind: MemoryKind,
    pub(super) owner: GpuIndex,
    /// Held for an atomic update that takes more than one access.
    pub(super) updates: Mutex<()>,
    pub(super) is_program: AtomicBool,
    pub(super) shadow: Mutex<Shadow>,
    storage: Storage,
    peers: RwLock<Vec<GpuIndex>>,
    /// In kernarg memory: the buffers of each launch that has a view, by the offset of its kernargs.
    launches: Mutex<HashMap<usize, Vec<Range<u64>>>>,
}

pub(super) enum Storage {
    Owned(Box<[AtomicU32]>),
    Registered(Registered),
}

/// The program's own memory.
pub(super) struct Registered(NonNull<[AtomicU32]>);

// SAFETY: it stands for a shared reference to atomics.
unsafe impl Send for Registered {}
// SAFETY: as for `Send`.
unsafe impl Sync for Registered {}

impl Registered {
    /// # Safety
    ///
    /// The words must outlive the result.
    pub(super) unsafe fn new(words: NonNull<[AtomicU32]>) -> Self {
        Self(words)
    }
}

impl Allocation {
    pub(super) fn new(kind: MemoryKind, owner: GpuIndex, storage: Storage) -> Self {
        Self {
            kind,
            owner,
            updates: Mutex::default(),
            is_program: false.into(),
            shadow: Mutex::default(),
            storage,
            peers: RwLock::default(),
            launches: Mutex::default(),
        }
    }

    pub(super) fn words(&self) -> &[AtomicU32] {
        match &self.storage {
            Storage::Owned(words) => words,
            // SAFETY: as `Registered::new` requires.
            Storage::Registered(words) => unsafe { words.0.as_ref() },
        }
    }

    pub(super) fn len(&self) -> usize {
        size_of_val(self.words())
    }

    pub(super) fn is_registered(&self) -> bool {
        matches!(self.storage, Storage::Registered(_))
    }

    /// Whether a GPU would cache it.
    pub(super) fn is_coarse(&self) -> bool {
        matches!(self.kind, MemoryKind::CoarseGrained | MemoryKind::Device)
    }

    pub(super) fn share_with(&self, gpu: GpuIndex) {
        self.peers.write().push(gpu);
    }

    pub(super) fn is_mapped_to(&self, gpu: GpuIndex) -> bool {
        gpu == self.owner || self.peers.read().contains(&gpu)
    }

    pub(super) fn read(&self, offset: usize, bytes: &mut [u8]) {
        words::read(self.words(), offset, bytes).expect("the table checked the range");
    }

    pub(super) fn write(&self, offset: usize, bytes: &[u8]) {
        words::write(self.words(), offset, bytes).expect("the table checked the range");
    }

    pub(super) fn describe_launch(
        &self,
        offset: usize,
        buffers: &mut dyn Iterator<Item = &Buffer>,
    ) {
        let mut launches = self.launches.lock();
        let ranges = launches.entry(offset).or_default();
        let mut has_view = false;
        ranges.clear();
        for buffer in buffers {
            has_view |= !buffer.is_whole();
            ranges.push(buffer.address().get()..buffer.address().get() + buffer.len() as u64);
        }
        if !has_view {
            ranges.clear();
        }
    }

    /// The addresses of the buffers of the launch whose kernargs are at `offset`, if any is a view.
    pub(super) fn views_of_launch(&self, offset: usize) -> Vec<Range<u64>> {
        self.launches.lock().get(&offset).cloned().unwrap_or_default()
    }
}
