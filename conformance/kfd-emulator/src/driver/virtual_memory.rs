//! Virtual memory. ROCr exports an allocation as a dma-buf, imports that to a GPU as a *buffer
//! object* of libdrm, and maps the object at addresses of its choice.

use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{Errno, pread, write};

use super::Driver;
use crate::abi::MemoryFlags;
use crate::allocation::Allocation;
use crate::buffer_object::BufferObjectId;
use crate::model::GpuIndex;

impl Driver {
    /// A dma-buf is a file that holds the ids of the process and of the allocation.
    pub(super) fn export_dma_buf(&self, handle: u64) -> Result<OwnedFd, Errno> {
        self.machine().allocations.get(handle)?.file_offset()?;
        let file = memfd_create("kfd-emulator-dma-buf", MemfdFlags::CLOEXEC)?;
        write(&file, [self.process.into(), handle].map(u64::to_ne_bytes).as_flattened())?;
        Ok(file)
    }

    pub(super) fn allocation_in(&self, dma_buf: BorrowedFd<'_>) -> Result<Arc<Allocation>, Errno> {
        let mut ids = [[0; 8]; 2];
        pread(dma_buf, ids.as_flattened_mut(), 0)?;
        let [process, handle] = ids.map(u64::from_ne_bytes);
        if process != u64::from(self.process) {
            report_once!("memory cannot be imported from another process");
            return Err(Errno::INVAL);
        }
        self.machine().allocations.get(handle)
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

    /// The offset at which the program maps the object from a render node.
    pub(crate) fn buffer_object_offset(&self, id: BufferObjectId) -> Result<u64, Errno> {
        self.machine().buffer_objects.get(id)?.allocation.file_offset()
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
