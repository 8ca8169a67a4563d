//! The memory behind `malloc` in a kernel. AMD's device library divides it up.

use std::collections::HashMap;

use aql_core::DeviceAddress;
use parking_lot::Mutex;

use super::error::ServiceError;
use crate::driver::{Driver, DriverMemory};
use crate::{Agent, Error, MemoryKind};

/// The size of the device library's own state. All zeros is an empty heap.
const STATE_BYTES: usize = 128 << 10;
/// The library's `free` tells a large block from a part of a slab, and finds that slab, by alignment alone.
const SLAB: u64 = 2 << 20;
const PAGE: u64 = 4 << 10;

/// One agent's heap, which all of its queues share. It holds no [`Buffer`](crate::Buffer), since that
/// would keep the agent alive.
#[derive(Default)]
pub(crate) struct Heap {
    state: Mutex<Option<Box<dyn DriverMemory>>>,
    blocks: Mutex<Blocks>,
}

#[derive(Default)]
struct Blocks {
    by_address: HashMap<DeviceAddress, Block>,
    bytes: u64,
}

struct Block {
    _memory: Box<dyn DriverMemory>,
    len: u64,
}

impl Heap {
    /// What `hidden_heap_v1` points to.
    pub(super) fn state(&self, agent: &Agent) -> Result<DeviceAddress, Error> {
        let mut state = self.state.lock();
        if let Some(memory) = &*state {
            return Ok(memory.address());
        } else if !agent.info().memory_kinds.contains(&MemoryKind::Device) {
            return Err(Error::Unsupported("device memory".into()));
        }
        let memory = state.insert(agent.driver().allocate(MemoryKind::Device, STATE_BYTES)?);
        agent.system().note_host_write();
        Ok(memory.address())
    }

    /// Gives null if there is no room, or the heap would pass `limit`.
    pub(super) fn allocate(&self, driver: &dyn Driver, len: u64, limit: u64) -> DeviceAddress {
        let mut blocks = self.blocks.lock();
        let alignment = if len == SLAB { SLAB } else { PAGE };
        let allocate = |len: u64| {
            let fits = len <= limit.saturating_sub(blocks.bytes)
                && driver.info().memory_kinds.contains(&MemoryKind::Device);
            let memory =
                driver.allocate_uninit(MemoryKind::Device, fits.then_some(len)?.try_into().ok()?);
            Some((memory.ok()?, len))
        };
        // ROCm's blocks are aligned already. Another driver's is replaced by one with room to spare.
        let block = len.max(1).checked_next_multiple_of(PAGE).and_then(|len| {
            let exact =
                Some(allocate(len)?).filter(|(it, _)| it.address().get().is_multiple_of(alignment));
            exact.or_else(|| allocate(len.checked_add(alignment)?))
        });
        let Some((memory, len)) = block else { return DeviceAddress::NULL };
        let address = DeviceAddress::new(memory.address().get().next_multiple_of(alignment));
        blocks.bytes += len;
        blocks.by_address.insert(address, Block { _memory: memory, len });
        address
    }

    pub(super) fn free(&self, address: DeviceAddress) -> Result<(), ServiceError> {
        let mut blocks = self.blocks.lock();
        let block =
            blocks.by_address.remove(&address).ok_or(ServiceError::BadFree(address.get()))?;
        blocks.bytes -= block.len;
        Ok(())
    }
}
