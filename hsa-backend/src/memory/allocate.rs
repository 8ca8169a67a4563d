//! The ways to get a buffer.

use std::ptr::NonNull;

use aql_core::DeviceAddress;

use super::{Buffer, MemoryKind, words};
use crate::driver::{Driver, DriverMemory};
use crate::owned::Owned;
use crate::{Agent, Error};

type Allocator = fn(&dyn Driver, MemoryKind, usize) -> Result<Box<dyn DriverMemory>, Error>;

impl Agent {
    /// Allocates `len` zeroed bytes that the agent can reach, on a 256-byte boundary.
    pub fn allocate(&self, kind: MemoryKind, len: usize) -> Result<Buffer, Error> {
        self.allocate_by(<dyn Driver>::allocate, kind, len)
    }

    /// [Allocates](Self::allocate) without zeroing. The bytes may be those of a buffer that the
    /// process has freed. On the mock they are junk.
    pub fn allocate_uninit(&self, kind: MemoryKind, len: usize) -> Result<Buffer, Error> {
        self.allocate_by(<dyn Driver>::allocate_uninit, kind, len)
    }

    fn allocate_by(
        &self,
        allocate: Allocator,
        kind: MemoryKind,
        len: usize,
    ) -> Result<Buffer, Error> {
        if !self.info().memory_kinds.contains(&kind) {
            return Err(Error::Unsupported(format!("{kind} memory").into()));
        }
        // A length that cannot be rounded up cannot be allocated either, and the driver says so.
        let padded = len.max(1).saturating_add(3) & !3;
        let memory = allocate(self.running()?, kind, padded)?;
        // A GPU may still have cached what the block held before it was zeroed.
        if kind != MemoryKind::Kernarg {
            self.system().note_host_write();
        }
        Ok(Buffer::new(Owned::new(self.clone(), memory), kind, len))
    }

    /// The bytes of device memory that can still be allocated. ROCm 5.2 does not say.
    pub fn available_memory(&self) -> Result<u64, Error> {
        self.driver().available_memory()
    }

    /// Pins memory that the program already has, such as a `Vec`'s or a mapped file's, and makes it a
    /// [coarse-grained](MemoryKind::CoarseGrained) buffer. `owner` is dropped once nothing uses the
    /// buffer any more, perhaps on another thread.
    ///
    /// # Errors
    ///
    /// If the memory is empty, or its start or its length is not a multiple of 4. ROCm may also refuse
    /// memory that is registered already with the same start and another length.
    ///
    /// # Safety
    ///
    /// The memory must be initialised, readable and writable until `owner` is dropped. No reference
    /// to it may be in use while the buffer is read or written, by the host or by an agent.
    pub unsafe fn register_memory(
        &self,
        memory: NonNull<[u8]>,
        owner: impl Send + Sync + 'static,
    ) -> Result<Buffer, Error> {
        let words = words::from_bytes(memory)?;
        // SAFETY: `owner` keeps the memory alive, and is dropped after the driver's view of it.
        let view = unsafe { self.running()?.register_memory(words) }?;
        Ok(self.lent(view, owner, MemoryKind::CoarseGrained, memory.len()))
    }

    /// Makes a buffer of `len` bytes that other code got from the runtime, such as a pointer from
    /// `hipMalloc` or `hipHostMalloc`, or any part of one. `owner` is dropped once nothing uses the
    /// buffer any more, perhaps on another thread, and may free the memory then.
    ///
    /// # Errors
    ///
    /// If the range is not within one allocation that the runtime knows, it is another GPU's memory,
    /// or it is host memory whose start or length is not a multiple of 4. On most systems ROCr keeps no
    /// record of `hipHostRegister`, so give that memory to [`register_memory`](Self::register_memory).
    ///
    /// # Safety
    ///
    /// As for [`register_memory`](Self::register_memory).
    pub unsafe fn borrow_memory(
        &self,
        address: DeviceAddress,
        len: usize,
        owner: impl Send + Sync + 'static,
    ) -> Result<Buffer, Error> {
        // SAFETY: `owner` keeps the memory alive, and is dropped after the driver's view of it.
        let (kind, view) = unsafe { self.running()?.borrow_memory(address, len) }?;
        Ok(self.lent(view, owner, kind, len))
    }

    fn lent(
        &self,
        view: Box<dyn DriverMemory>,
        owner: impl Send + Sync + 'static,
        kind: MemoryKind,
        len: usize,
    ) -> Buffer {
        let buffer = Buffer::new(Owned::new(self.clone(), view).lent_by(owner), kind, len);
        buffer.expose();
        buffer
    }
}
