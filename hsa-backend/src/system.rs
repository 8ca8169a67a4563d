//! What the agents of one runtime have in common.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::copy::Copier;

/// The agents that can share memory and signals: those of one runtime. Clones refer to the same one.
#[derive(Clone, Debug, Default)]
pub struct System(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    host_writes: AtomicU64,
    copier: Copier,
    detects_races: bool,
}

/// Counts the writes that an agent's caches do not see: the host's, and those of copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HostWrites(u64);

impl System {
    pub(crate) fn detecting_races() -> Self {
        Self(Arc::new(Shared { detects_races: true, ..Shared::default() }))
    }

    /// Whether its driver must see every dependency, even one on work that is already over.
    #[inline]
    pub(crate) fn detects_races(&self) -> bool {
        self.0.detects_races
    }

    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Must come after the write.
    pub(crate) fn note_host_write(&self) {
        self.0.host_writes.fetch_add(1, Release);
    }

    #[inline]
    pub(crate) fn host_writes(&self) -> HostWrites {
        HostWrites(self.0.host_writes.load(Acquire))
    }

    pub(crate) fn copier(&self) -> &Copier {
        &self.0.copier
    }
}
