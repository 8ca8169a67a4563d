//! An emulated GPU: its view of memory, its queues, and the work that it can do.

mod blit;
mod cache;
mod device;
mod error;
mod launch;
mod memory;
mod pm4;
mod queue;
mod shader;
mod source;
mod symbol;
mod twin;

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustix::io::Errno;

use self::error::{Cause, PageFault};
use self::memory::Memory;
use self::queue::Queue;
use self::source::NOT_RUNG;
use crate::abi;
use crate::allocation::{Allocation, DOORBELL_BYTES, doorbell_offset};
use crate::host::Pages;
use crate::model::GpuIndex;
use crate::platform::Platform;

const QUEUES_PER_GPU: u32 = (DOORBELL_BYTES / size_of::<u64>()) as u32;

/// The driver's number for a queue, which also says where its doorbell is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueId(pub(crate) u32);

impl QueueId {
    pub(crate) fn gpu(self) -> GpuIndex {
        GpuIndex((self.0 / QUEUES_PER_GPU) as usize)
    }

    pub(crate) fn doorbell_offset(self) -> u64 {
        doorbell_offset(self.gpu()) + self.offset_in_page() as u64
    }

    fn offset_in_page(self) -> usize {
        (self.0 % QUEUES_PER_GPU) as usize * size_of::<u64>()
    }

    fn doorbell(self, page: &Pages) -> &AtomicU64 {
        page.span().u64_at(self.offset_in_page()).expect("the page holds every queue's doorbell")
    }
}

pub(crate) struct Gpu {
    platform: &'static Platform,
    index: GpuIndex,
    memory: Memory,
    doorbells: Pages,
    queues: BTreeMap<QueueId, Queue>,
    /// After a page fault the real driver never runs the process's queues on that GPU again.
    halted: bool,
}

impl Gpu {
    pub(crate) fn new(
        platform: &'static Platform,
        index: GpuIndex,
        file: &File,
    ) -> Result<Self, Errno> {
        Ok(Self {
            platform,
            index,
            memory: Memory::default(),
            doorbells: Pages::map(file, doorbell_offset(index), DOORBELL_BYTES)?,
            queues: BTreeMap::new(),
            halted: false,
        })
    }

    pub(crate) fn has_queues(&self) -> bool {
        !self.halted && !self.queues.is_empty()
    }

    pub(crate) fn create_queue(&mut self, request: &abi::CreateQueue) -> Result<QueueId, Errno> {
        let first = self.index.0 as u32 * QUEUES_PER_GPU;
        let model = self.platform.config.models[self.index.0];
        let mut ids = (first..first + model.max_queues()).map(QueueId);
        let id = ids.find(|id| !self.queues.contains_key(id)).ok_or(Errno::NOSPC)?;
        let queue = Queue::new(request, model, &self.memory, self.platform).ok_or(Errno::FAULT)?;
        id.doorbell(&self.doorbells).store(NOT_RUNG, Relaxed);
        self.queues.insert(id, queue);
        Ok(id)
    }

    pub(crate) fn set_active(&mut self, id: QueueId, active: bool) -> Result<(), Errno> {
        self.queues.get_mut(&id).ok_or(Errno::INVAL)?.set_active(active);
        Ok(())
    }

    pub(crate) fn destroy_queue(&mut self, id: QueueId) -> Result<(), Errno> {
        self.queues.remove(&id).map(drop).ok_or(Errno::INVAL)
    }

    pub(crate) fn map(&mut self, allocation: &Arc<Allocation>) {
        self.memory.map(allocation);
    }

    /// Hardware would fault later, or use whatever took the address. This faults at once.
    pub(crate) fn unmap(&mut self, allocation: &Arc<Allocation>) {
        if self.memory.unmap(allocation)
            && !self.halted
            && let Some(address) = self.queues.values().find_map(|queue| queue.needs(allocation))
        {
            self.halt(PageFault { address, cause: Cause::FreedInUse });
        }
    }

    /// Gives every queue a turn, and says whether any of them got something done.
    pub(crate) fn poll(&mut self) -> bool {
        if self.halted {
            return false;
        }
        let round = self.queues.iter_mut().try_fold(false, |worked, (id, queue)| {
            Ok(queue.poll(id.doorbell(&self.doorbells), &mut self.memory, self.platform)? | worked)
        });
        round.map_err(|fault| self.halt(fault)).unwrap_or(true)
    }

    fn halt(&mut self, fault: PageFault) {
        report!("page fault on GPU {}: {fault}", self.index.0);
        self.halted = true;
        self.platform.events.raise_memory_fault(fault.exception(self.index));
    }
}
