//! The process's allocations, and the file that holds those which the driver provides.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

use crate::abi::{AllocMemory, MemoryFlags};
use crate::host::{Caller, Pages, Span, UserAddress};
use crate::model::GpuIndex;

pub(crate) const PAGE_BYTES: usize = 4096;
pub(crate) const DOORBELL_BYTES: usize = 8192;
/// The file is sparse, and large enough that offsets need never be reused.
pub(crate) const FILE_BYTES: u64 = 1 << 60;
pub(crate) const EVENT_PAGE_OFFSET: u64 = 1 << 39;
const FIRST_ALLOCATION: u64 = 1 << 40;

/// New VRAM holds this, so that nothing comes to rely on zeros.
const JUNK: u8 = 0xA5;
/// Only this much of an allocation is filled, to leave a large one sparse.
const JUNK_BYTES: usize = 16 << 20;

/// Where a GPU's doorbells are in the file. ROCr 5.2 needs the low 32 bits to be zero.
pub(crate) fn doorbell_offset(gpu: GpuIndex) -> u64 {
    (gpu.0 as u64) << 32
}

#[derive(Debug)]
pub(crate) struct Allocation {
    /// Its GPU addresses.
    pub(crate) range: Range<u64>,
    pub(crate) flags: MemoryFlags,
    pub(crate) pages: Arc<Pages>,
    pub(crate) owner: GpuIndex,
    /// Whether its memory belongs to another allocation.
    is_alias: bool,
    /// Its place in the file, unless it is the program's own memory or a doorbell page.
    offset: Option<u64>,
    /// The file that has it, if that is another process's.
    foreign_file: Option<Arc<File>>,
}

impl Allocation {
    /// Another process's memory, which has no GPU address yet.
    pub(crate) fn foreign(
        file: File,
        offset: u64,
        size: u64,
        flags: MemoryFlags,
        owner: GpuIndex,
    ) -> Result<Self, Errno> {
        let pages = Arc::new(Pages::map(&file, offset, size as usize)?);
        let (offset, foreign_file) = (Some(offset), Some(Arc::new(file)));
        Ok(Self { range: 0..size, flags, pages, owner, is_alias: true, offset, foreign_file })
    }

    pub(crate) fn is_foreign(&self) -> bool {
        self.foreign_file.is_some()
    }

    pub(crate) fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// The `len` bytes at a GPU address, if they are all in this allocation.
    pub(crate) fn span(&self, address: u64, len: usize) -> Option<Span<'_>> {
        self.pages.span().get(address.checked_sub(self.range.start)? as usize, len)
    }

    /// The file that holds it, given the driver's `own`, and its offset there.
    pub(crate) fn place<'a>(&'a self, own: &'a File) -> Result<(&'a File, u64), Errno> {
        Ok((self.foreign_file.as_deref().unwrap_or(own), self.offset.ok_or(Errno::INVAL)?))
    }

    /// The same memory, from `start` bytes into it, at other GPU addresses.
    pub(crate) fn alias(
        &self,
        file: &File,
        start: u64,
        range: Range<u64>,
        flags: MemoryFlags,
    ) -> Result<Self, Errno> {
        let len = range.end - range.start;
        let is_aligned =
            [start, range.start, len].iter().all(|n| n.is_multiple_of(PAGE_BYTES as u64));
        if !is_aligned || start.saturating_add(len) > self.size() {
            return Err(Errno::INVAL);
        }
        let (file, offset) = self.place(file)?;
        let offset = offset + start;
        let pages = Pages::map(file, offset, len as usize)?;
        Ok(Self {
            range,
            flags,
            pages: Arc::new(pages),
            owner: self.owner,
            is_alias: true,
            offset: Some(offset),
            foreign_file: self.foreign_file.clone(),
        })
    }

    /// Whether this is coarse-grained host memory, which the GPU sees through its cache.
    pub(crate) fn is_cached(&self) -> bool {
        !self.flags.intersects(MemoryFlags::VRAM | MemoryFlags::COHERENT)
    }
}

#[derive(Debug)]
pub(crate) struct Allocations {
    vram_bytes: u64,
    by_handle: HashMap<u64, Arc<Allocation>>,
    handles_issued: u64,
    file_bytes_used: u64,
}

impl Allocations {
    pub(crate) fn new(vram_bytes: u64) -> Self {
        Self { vram_bytes, by_handle: HashMap::new(), handles_issued: 0, file_bytes_used: 0 }
    }

    pub(crate) fn allocate(
        &mut self,
        file: &File,
        caller: &Caller,
        owner: GpuIndex,
        request: &mut AllocMemory,
    ) -> Result<(), Errno> {
        let flags = MemoryFlags::from_bits_retain(request.flags);
        let size = (request.size.checked_next_multiple_of(PAGE_BYTES as u64))
            .filter(|&size| size > 0 && size < FIRST_ALLOCATION)
            .ok_or(Errno::NOMEM)?;
        let range = request.address..request.address.checked_add(size).ok_or(Errno::INVAL)?;
        if !range.start.is_multiple_of(PAGE_BYTES as u64) {
            return Err(Errno::INVAL);
        }
        if flags.contains(MemoryFlags::VRAM) && size > self.free_vram(owner) {
            return Err(Errno::NOMEM);
        }

        let len = size as usize;
        let (pages, offset) = if flags.contains(MemoryFlags::USERPTR) {
            (caller.pin(request.backing, len)?, None)
        } else if flags.contains(MemoryFlags::DOORBELL) {
            (Pages::map(file, doorbell_offset(owner), len)?, None)
        } else {
            let offset = FIRST_ALLOCATION + self.file_bytes_used;
            self.file_bytes_used += size;
            request.backing = UserAddress::from_offset(offset);
            (Pages::map(file, offset, len)?, Some(offset))
        };
        if flags.contains(MemoryFlags::VRAM)
            && let Some(start) = pages.span().get(0, len.min(JUNK_BYTES))
        {
            start.fill(JUNK);
        }

        let pages = Arc::new(pages);
        request.handle = self.insert(Allocation {
            range,
            flags,
            pages,
            owner,
            is_alias: false,
            offset,
            foreign_file: None,
        });
        Ok(())
    }

    /// Gives it a handle.
    pub(crate) fn insert(&mut self, allocation: Allocation) -> u64 {
        self.handles_issued += 1;
        self.by_handle.insert(self.handles_issued, Arc::new(allocation));
        self.handles_issued
    }

    pub(crate) fn get(&self, handle: u64) -> Result<Arc<Allocation>, Errno> {
        self.by_handle.get(&handle).cloned().ok_or(Errno::INVAL)
    }

    pub(crate) fn free(&mut self, file: &File, handle: u64) -> Result<(), Errno> {
        let allocation = self.by_handle.remove(&handle).ok_or(Errno::INVAL)?;
        allocation.offset.filter(|_| !allocation.is_alias).map_or(Ok(()), |offset| {
            let release = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            fallocate(file, release, offset, allocation.size())
        })
    }

    pub(crate) fn free_vram(&self, gpu: GpuIndex) -> u64 {
        let vram = (self.by_handle.values()).filter(|allocation| {
            allocation.owner == gpu
                && !allocation.is_alias
                && allocation.flags.contains(MemoryFlags::VRAM)
        });
        self.vram_bytes - vram.map(|allocation| allocation.size()).sum::<u64>()
    }
}

#[cfg(test)]
impl Allocation {
    /// A page of host memory at a GPU address.
    pub(crate) fn page(address: u64, flags: MemoryFlags) -> Arc<Self> {
        let file = tempfile::tempfile().unwrap();
        file.set_len(PAGE_BYTES as u64).unwrap();
        let pages = Pages::map(&file, 0, PAGE_BYTES).unwrap();
        let range = address..address + PAGE_BYTES as u64;
        Arc::new(Self {
            range,
            flags,
            pages: Arc::new(pages),
            owner: GpuIndex(0),
            is_alias: false,
            offset: None,
            foreign_file: None,
        })
    }
}
