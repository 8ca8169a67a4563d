//! ROCr's own copy and fill kernels, with which it also uploads code.

use aql_core::{AmdKernelCode, KernelDescriptor};
use aql_queue::Dispatch;

use super::error::PageFault;
use super::memory::{Access, Memory, PageTable};
use crate::abi::MemoryFlags;
use crate::allocation::PAGE_BYTES;

pub(super) struct Blit {
    from: Data,
    to: u64,
    len: u64,
}

enum Data {
    Memory(u64),
    Pattern(u32),
}

impl Blit {
    /// These kernels have no name, so they are recognized by their header and their arguments.
    pub(super) fn recognize(
        dispatch: &Dispatch,
        descriptor: &KernelDescriptor,
        table: &PageTable,
    ) -> Option<Self> {
        // Unlike a loaded code object they are in host memory, behind an almost empty header.
        let code = table.allocation(dispatch.kernel_object.get(), Access::Execute).ok()?;
        if code.flags.contains(MemoryFlags::VRAM)
            || descriptor.kernel_code_entry_byte_offset.get() != size_of::<AmdKernelCode>() as i64
            || descriptor.kernarg_size.get() != 0
        {
            return None;
        }

        // Each argument list ends with the number of work-items. The blocks are reused, so only
        // the shortest list that fits can be trusted.
        let words: [u64; 11] = table.load(dispatch.kernarg_address.get(), Access::Read).ok()?;
        let [work_items, ..] = dispatch.geometry.grid_size();
        let copy = |end: u64| {
            Some(Self {
                from: Data::Memory(words[0]),
                to: words[1],
                len: end.checked_sub(words[0])?,
            })
        };
        let equally_aligned = words[0] % 4 == words[1] % 4;
        if (words[3] >> 32) as u32 == work_items {
            Some(Self {
                from: Data::Pattern(words[3] as u32),
                to: words[0],
                len: words[2].checked_sub(words[0])?,
            })
        } else if !equally_aligned && words[6] as u32 == work_items {
            copy(words[4])
        } else if equally_aligned && words[10] as u32 == work_items {
            copy(words[8])
        } else {
            None
        }
    }

    pub(super) fn run(&self, memory: &mut Memory) -> Result<(), PageFault> {
        let mut page = [0; PAGE_BYTES];
        if let Data::Pattern(pattern) = self.from {
            page.as_chunks_mut().0.fill(pattern.to_le_bytes());
        }
        for done in (0..self.len).step_by(PAGE_BYTES) {
            let bytes = &mut page[..PAGE_BYTES.min((self.len - done) as usize)];
            if let Data::Memory(from) = self.from {
                memory.read(from.wrapping_add(done), bytes)?;
            }
            memory.write(self.to.wrapping_add(done), bytes)?;
            // Their packets have system-scope fences anyway, and this keeps the cache small.
            memory.cache.write_back();
            memory.cache.invalidate();
        }
        Ok(())
    }
}
