//! Keeps allocations of device memory from failing inside ROCr.
//!
//! ROCr 6.3 to 7.2 lists every queue that it has made, and never removes one. When the driver
//! refuses it device memory, it *trims*: it empties its caches, and visits each listed queue to
//! reclaim scratch. That crashes if one has been destroyed. The list has no lock, either.
//!
//! So each call that can allocate device memory, or add to the list, is made under one lock for
//! each GPU, and only once the memory is known to be there. Another process, or ROCr growing a
//! queue's scratch, can still take it in between.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use aql_core::Status;
use parking_lot::{Mutex, MutexGuard};

use super::kfd::Kfd;
use super::{faults, sys};
use crate::Error;

/// ROCr takes device memory from the driver in multiples of this, and shares out a single block
/// among smaller buffers.
const BLOCK: u64 = 2 << 20;
/// Left free for what ROCr allocates unasked, such as the ring of its queue for copies.
const HEADROOM: u64 = 4 * BLOCK;
/// A queue takes a page of device memory, and ROCr may create one of its own along with it.
const QUEUE_BYTES: u64 = 2 * 4096;

/// What device memory is wanted for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Buffer,
    Code,
    Queue,
}

/// One GPU's memory.
pub(super) struct Vram {
    api: &'static sys::Api,
    agent: sys::Agent,
    /// Absent under WSL.
    kfd: Option<Kfd>,
    state: Mutex<State>,
    /// ROCr makes a queue for its own work along with the first of any other kind.
    has_utility_queue: AtomicBool,
}

#[derive(Default)]
struct State {
    has_stopped_a_queue: bool,
    /// The part of ROCr's caches that is whole blocks, kept for small buffers. The rest is scratch.
    cached_blocks: u64,
}

/// Device memory that is not in use, in bytes.
#[derive(Clone, Copy)]
struct Unused {
    /// What the driver would grant.
    free: u64,
    /// What ROCr holds, and gives back only when it trims.
    cached: u64,
}

impl State {
    fn usable(&self, Unused { free, cached }: Unused) -> u64 {
        let may_trim = !self.has_stopped_a_queue && !faults::has_any_queue_failed();
        if may_trim { free + cached } else { free }
    }
}

/// Holds the lock, and notes what the call made meanwhile does to ROCr's caches.
pub(super) struct VramGuard<'a> {
    vram: &'a Vram,
    state: MutexGuard<'a, State>,
    before: Option<Unused>,
}

impl Vram {
    pub(super) fn new(api: &'static sys::Api, agent: sys::Agent) -> Self {
        let gpu_id = api.get(agent, sys::HSA_AMD_AGENT_INFO_DRIVER_UID).filter(|&id| id != 0);
        let kfd = gpu_id.and_then(|id| Kfd::open(id).ok());
        Self { api, agent, kfd, state: Mutex::default(), has_utility_queue: false.into() }
    }

    /// Notes that the runtime has created a queue on this GPU.
    pub(super) fn note_queue(&self) {
        self.has_utility_queue.store(true, Release);
    }

    /// Must be called before a queue is inactivated or destroyed.
    pub(super) fn forbid_trimming(&self) {
        self.state.lock().has_stopped_a_queue = true;
    }

    fn lock(&self) -> VramGuard<'_> {
        VramGuard { vram: self, state: self.state.lock(), before: None }
    }

    /// For a call that may create a queue. It fails if other code has taken even the headroom,
    /// since ROCr 7 [would crash](super::queue_limit).
    pub(super) fn lock_to_create_queue(&self) -> Result<VramGuard<'_>, Error> {
        let guard = self.lock();
        match self.unused() {
            Some(Unused { free: ..QUEUE_BYTES, .. }) => {
                Err(out_of_memory(Purpose::Queue, QUEUE_BYTES, 0, 0))
            }
            _ => Ok(guard),
        }
    }

    /// For a call that frees a buffer.
    pub(super) fn lock_to_free(&self) -> VramGuard<'_> {
        let mut guard = self.lock();
        guard.before = self.unused();
        guard
    }

    /// For a call that allocates `bytes`. It fails if that call would.
    pub(super) fn lock_to_allocate(
        &self,
        purpose: Purpose,
        bytes: u64,
    ) -> Result<VramGuard<'_>, Error> {
        let mut guard = self.lock();
        // ROCr 5.2 does not say how much is unused, and has no list of queues either.
        let Some(unused @ Unused { free, cached }) = self.unused() else {
            return Ok(guard);
        };
        let needed = bytes.div_ceil(BLOCK).saturating_mul(BLOCK).saturating_add(HEADROOM);
        let is_small = purpose == Purpose::Buffer && bytes < BLOCK;
        // Other code in the process may have taken the cached block, so the driver must have one too.
        let fits_in_cache = is_small && guard.state.cached_blocks.min(cached).min(free) >= BLOCK;
        let usable = guard.state.usable(unused);
        if usable < needed && !fits_in_cache {
            return Err(out_of_memory(purpose, bytes, usable, free + cached - usable));
        }
        guard.before = (purpose == Purpose::Buffer).then_some(unused);
        Ok(guard)
    }

    /// The largest buffer that [`lock_to_allocate`](Self::lock_to_allocate) would let through.
    pub(super) fn available(&self) -> Option<u64> {
        let state = self.state.lock();
        let usable = state.usable(self.unused()?);
        Some(usable.saturating_sub(HEADROOM) / BLOCK * BLOCK)
    }

    fn unused(&self) -> Option<Unused> {
        let total = self.api.get(self.agent, sys::HSA_AMD_AGENT_INFO_MEMORY_AVAIL)?;
        let free = self.kfd.as_ref().and_then(|kfd| kfd.available_memory().ok()).unwrap_or(total);
        Some(Unused { free, cached: total.saturating_sub(free) })
    }
}

impl VramGuard<'_> {
    /// For a call that allocates nothing, but waits for ROCr's own queue. It keeps the lock only if
    /// that queue may yet have to be created, and then no kernel of ours can be running.
    ///
    /// A kernel that fills the GPU holds that queue up, and may itself be waiting for the lock: for
    /// its `malloc`, or for the drop of its queue.
    pub(super) fn release_if_kernels_can_run(self) -> Option<Self> {
        (!self.vram.has_utility_queue.load(Acquire)).then_some(self)
    }
}

impl Drop for VramGuard<'_> {
    fn drop(&mut self) {
        if let Some(before) = self.before
            && let Some(after) = self.vram.unused()
        {
            let blocks = &mut self.state.cached_blocks;
            *blocks = (*blocks + after.cached).saturating_sub(before.cached).min(after.cached);
        }
    }
}

fn out_of_memory(purpose: Purpose, bytes: u64, usable: u64, held: u64) -> Error {
    let what = match purpose {
        Purpose::Buffer => "",
        Purpose::Code => " for code",
        Purpose::Queue => " for a queue",
    };
    let free = usable.saturating_sub(HEADROOM);
    let caches = match held {
        0 => String::new(),
        _ => format!("; ROCr caches {held} more, and cannot free them once a queue has stopped"),
    };
    let operation =
        format!("allocating {bytes} bytes of device memory{what} ({free} are free{caches})");
    Error::Runtime { operation: operation.into(), status: Status::OUT_OF_RESOURCES }
}
