//! Virtual memory. ROCr exports an allocation as a dma-buf, imports that to a GPU as a *buffer
//! object* of libdrm, and maps the object at addresses of its choice.

use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create, open};
use rustix::io::{Errno, pread, write};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::Driver;
use crate::abi::MemoryFlags;
use crate::allocation::Allocation;
use crate::buffer_object::BufferObjectId;
use crate::model::GpuIndex;

/// What a dma-buf's file holds. Another process reaches the memory through the exporter's own file.
#[derive(FromBytes, Immutable, IntoBytes)]
#[repr(C)]
struct DmaBuf {
    process: u32,
    file: i32,
    gpu_id: u32,
    flags: u32,
    handle: u64,
    offset: u64,
    size: u64,
}

impl Driver {
    pub(super) fn export_dma_buf(&self, handle: u64) -> Result<OwnedFd, Errno> {
        let allocation = self.machine().allocations.get(handle)?;
        let (file, offset) = allocation.place(&self.file)?;
        let contents = DmaBuf {
            process: self.process,
            file: file.as_raw_fd(),
            gpu_id: allocation.owner.id(),
            flags: allocation.flags.bits(),
            handle,
            offset,
            size: allocation.size(),
        };
        let file = memfd_create("kfd-emulator-dma-buf", MemfdFlags::CLOEXEC)?;
        write(&file, contents.as_bytes())?;
        Ok(file)
    }

    pub(super) fn allocation_in(&self, dma_buf: BorrowedFd<'_>) -> Result<Arc<Allocation>, Errno> {
        let mut contents = DmaBuf::new_zeroed();
        pread(dma_buf, contents.as_mut_bytes(), 0)?;
        let DmaBuf { process, file, gpu_id, flags, handle, offset, size } = contents;
        if process == self.process {
            return self.machine().allocations.get(handle);
        }
        let file = open(
            format!("/proc/{process}/fd/{file}"),
            OFlags::RDWR | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let (flags, owner) =
            (MemoryFlags::from_bits_retain(flags), self.config.gpu_with_id(gpu_id)?);
        Allocation::foreign(file.into(), offset, size, flags, owner).map(Arc::new)
    }

    /// Gives the new object and its size.
    pub(crate) fn import_dma_buf(
        &self,
        gpu: GpuIndex,
        dma_buf: BorrowedFd<'_>,
    ) -> Result<(BufferObjectId, u64), Errno> {
        let allocation = self.allocation_in(dma_buf)?;
        let size = allocation.size();
        Ok((self.machine().buffer_objects.insert(gpu, allocation), size))
    }

    /// The offset at which the program maps the object from a render node. The runtime asks for it
    /// also for another process's memory, which only GPUs can reach here, and gets one that faults.
    pub(crate) fn buffer_object_offset(&self, id: BufferObjectId) -> Result<u64, Errno> {
        const BEYOND_THE_FILE: u64 = 1 << 62;
        let allocation = Arc::clone(&self.machine().buffer_objects.get(id)?.allocation);
        let (_, offset) = allocation.place(&self.file)?;
        Ok(if allocation.is_foreign() { BEYOND_THE_FILE } else { offset })
    }

    /// Maps the object, from `start` bytes into it.
    pub(crate) fn map_buffer_object(
        &self,
        id: BufferObjectId,
        start: u64,
        addresses: Range<u64>,
        permissions: MemoryFlags,
    ) -> Result<(), Errno> {
        let machine = &mut *self.machine();
        let object = machine.buffer_objects.get(id)?;
        let flags = (object.allocation.flags - MemoryFlags::PERMISSIONS) | permissions;
        let alias = Arc::new(object.allocation.alias(&self.file, start, addresses, flags)?);
        machine.gpus[object.gpu.0].map(&alias);
        object.mapped.insert(alias.range.start, alias);
        Ok(())
    }

    pub(crate) fn unmap_buffer_object(
        &self,
        id: BufferObjectId,
        address: u64,
    ) -> Result<(), Errno> {
        let machine = &mut *self.machine();
        let object = machine.buffer_objects.get(id)?;
        let alias = object.mapped.remove(&address).ok_or(Errno::NOENT)?;
        machine.gpus[object.gpu.0].unmap(&alias);
        Ok(())
    }

    pub(crate) fn free_buffer_object(&self, id: BufferObjectId) -> Result<(), Errno> {
        let mut machine = self.machine();
        let object = machine.buffer_objects.remove(id)?;
        for alias in object.mapped.values() {
            machine.gpus[object.gpu.0].unmap(alias);
        }
        Ok(())
    }
}
