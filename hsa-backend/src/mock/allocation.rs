//! The bytes of one allocation, and who may touch them.

use std::collections::HashMap;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32};

use parking_lot::{Mutex, RwLock};

use super::races::Shadow;
use crate::MemoryKind;
use crate::driver::LaunchDetails;
use crate::memory::words;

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
    /// In kernarg memory: each launch, by the offset of its kernargs.
    launches: Mutex<HashMap<usize, KnownLaunch>>,
}

/// What the host said of a launch. It is empty for a raw packet.
#[derive(Clone, Default)]
pub(super) struct KnownLaunch {
    /// The label of its step, or empty.
    pub(super) label: String,
    /// The addresses of its buffers, if any of them is a view.
    pub(super) views: Vec<Range<u64>>,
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

    /// Notes the launch whose kernargs are now at `offset`.
    pub(super) fn describe_launch(&self, offset: usize, details: LaunchDetails<'_>) {
        let mut launches = self.launches.lock();
        let KnownLaunch { label, views } = launches.entry(offset).or_default();
        // A warm stream allocates nothing, so what is there is reused.
        label.clear();
        label.extend(details.label);
        views.clear();
        let mut has_view = false;
        for buffer in details.buffers {
            has_view |= !buffer.is_whole();
            views.push(buffer.address().get()..buffer.address().get() + buffer.len() as u64);
        }
        if !has_view {
            views.clear();
        }
    }

    pub(super) fn launch_at(&self, offset: usize) -> KnownLaunch {
        self.launches.lock().get(&offset).cloned().unwrap_or_default()
    }
}
