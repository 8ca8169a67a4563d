//! Host memory, which is used in place, and device memory, which is reached by copies.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use aql_core::{Condition, DeviceAddress};
use parking_lot::Mutex;

use super::device::Device;
use super::faults;
use super::signal::RocmSignal;
use super::sys::check;
use super::vram::Purpose;
use crate::driver::{DriverMemory, DriverSignal};
use crate::{CopyError, Error, MemoryKind, Until, WaitMode, words};

const STAGING_BYTES: usize = 4 << 20;
/// How often a copy looks whether the GPU has stopped.
const FAULT_CHECK: Duration = Duration::from_millis(20);
/// How long one transfer may take. A kernel that fills the GPU can hold it up.
const COPY_TIMEOUT: Duration = Duration::from_secs(60);

/// An allocation from a pool. It starts on a page boundary.
#[derive(Debug)]
struct Block {
    device: &'static Device,
    kind: MemoryKind,
    address: usize,
    len: usize,
    /// A copy that was given up on may yet touch it, so it is never freed.
    must_leak: AtomicBool,
}

impl Block {
    fn new(device: &'static Device, kind: MemoryKind, len: usize) -> Result<Self, Error> {
        let pool = (device.pools.get(kind))
            .ok_or_else(|| Error::Unsupported(format!("{kind} memory").into()))?;
        let flags = if kind == MemoryKind::Executable { device.pools.executable_flags } else { 0 };
        let _guard = kind
            .is_on_device()
            .then(|| device.vram.lock_to_allocate(Purpose::Buffer, len as u64))
            .transpose()?;
        let mut address = ptr::null_mut();
        // SAFETY: the pool is the runtime's own, and it checks the size.
        let code =
            unsafe { (device.api.hsa_amd_memory_pool_allocate)(pool, len, flags, &mut address) };
        check(code, || format!("allocating {len} bytes of {kind} memory"))?;
        Ok(Self {
            device,
            kind,
            address: address.expose_provenance(),
            len,
            must_leak: false.into(),
        })
    }

    fn pointer(&self, offset: usize) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.address + offset)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if !*self.must_leak.get_mut() {
            let _guard = self.kind.is_on_device().then(|| self.device.vram.lock_to_free());
            // SAFETY: the block is ours, and this is its last use.
            unsafe { (self.device.api.hsa_amd_memory_pool_free)(self.pointer(0)) };
        }
    }
}

#[derive(Debug)]
pub(super) struct HostMemory(Block);

impl HostMemory {
    pub(super) fn new(
        device: &'static Device,
        kind: MemoryKind,
        len: usize,
    ) -> Result<Self, Error> {
        let block = Block::new(device, kind, len)?;
        // SAFETY: the block is new, and host memory of this length. The runtime may reuse blocks.
        unsafe { block.pointer(0).cast::<u8>().write_bytes(0, len) };
        // A pool's block is mapped to no GPU, even if the pool says that all can reach it.
        if device.is_gpu() {
            let allow = device.api.hsa_amd_agents_allow_access;
            // SAFETY: the list has one agent, and the block is live.
            let code = unsafe { allow(1, &device.handle, ptr::null(), block.pointer(0)) };
            check(code, || format!("granting the GPU {len} bytes of {kind} memory"))?;
        }
        Ok(Self(block))
    }
}

impl DriverMemory for HostMemory {
    fn address(&self) -> DeviceAddress {
        DeviceAddress::new(self.0.address as u64)
    }

    fn words(&self) -> Option<&[AtomicU32]> {
        // SAFETY: the block is live, aligned and initialised, and atomics may change under us.
        Some(unsafe { std::slice::from_raw_parts(self.0.pointer(0).cast(), self.0.len / 4) })
    }
}

/// The host's end of copies to and from one GPU, which take turns.
///
/// `hsa_memory_copy` would be simpler, but it spins for ever if the GPU faults meanwhile.
#[derive(Debug)]
pub(super) struct Staging {
    device: &'static Device,
    /// Made for the first copy.
    buffer: Mutex<Option<StagingBuffer>>,
}

impl Staging {
    pub(super) fn new(device: &'static Device) -> Self {
        Self { device, buffer: Mutex::new(None) }
    }

    fn with<T>(
        &self,
        work: impl FnOnce(&mut StagingBuffer) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut buffer = self.buffer.lock();
        faults::check("copying")?;
        work(match &mut *buffer {
            Some(buffer) if buffer.memory.0.must_leak.load(Relaxed) => {
                return Err(CopyError::EarlierCopyUnfinished.into());
            }
            Some(buffer) => buffer,
            empty => empty.insert(StagingBuffer {
                memory: HostMemory::new(self.device, MemoryKind::FineGrained, STAGING_BYTES)?,
                done: RocmSignal::new(self.device, 0)?,
            }),
        })
    }
}

#[derive(Debug)]
struct StagingBuffer {
    memory: HostMemory,
    done: RocmSignal,
}

/// One end of a copy: a block, and an offset in it.
type End<'a> = (&'a Block, usize);

impl StagingBuffer {
    fn bytes(&mut self, len: usize) -> &mut [u8] {
        // SAFETY: the buffer is live and initialised. Only `copy` lets the GPU use it, and after a
        // copy that did not finish, `Staging::with` refuses every later one.
        unsafe {
            std::slice::from_raw_parts_mut(self.memory.0.pointer(0).cast(), len.min(STAGING_BYTES))
        }
    }

    fn end(&self) -> End<'_> {
        (&self.memory.0, 0)
    }

    fn copy(&self, to: End<'_>, from: End<'_>, len: usize) -> Result<(), Error> {
        let device = self.memory.0.device;
        let locate = |(block, offset): End<'_>| {
            let owner =
                if ptr::eq(block, &self.memory.0) { device.pools.host } else { device.handle };
            words::check(offset, len, block.len).map(|()| (block.pointer(offset), owner))
        };
        let blocks = [to.0, from.0, &self.memory.0];
        let (to, to_agent) = locate(to)?;
        let (from, from_agent) = locate(from)?;
        self.done.store(1);
        // ROCr creates a queue for the first copy in each direction.
        let guard = device.vram.lock();
        // SAFETY: both ranges are in blocks that the GPU can reach. They stay borrowed until the
        // copy has finished, or else are never freed.
        let code = unsafe {
            (device.api.hsa_amd_memory_async_copy)(
                to,
                to_agent,
                from,
                from_agent,
                len,
                0,
                ptr::null(),
                self.done.raw(),
            )
        };
        drop(guard);
        check(code, || format!("copying {len} bytes"))?;
        match self.finish() {
            Ok(0) => Ok(()),
            Ok(_) => Err(CopyError::Failed { len }.into()),
            Err(error) => {
                blocks.iter().for_each(|block| block.must_leak.store(true, Relaxed));
                Err(error)
            }
        }
    }

    /// Waits for the transfer to end, and gives its signal's value, which is negative if it failed.
    fn finish(&self) -> Result<i64, Error> {
        let start = Instant::now();
        loop {
            let is_late = start.elapsed() > COPY_TIMEOUT;
            let value = self.done.wait(Until(Condition::Lt, 1), FAULT_CHECK, WaitMode::Sleep);
            if value < 1 {
                return Ok(value);
            }
            faults::check("copying")?;
            if is_late {
                return Err(CopyError::TimedOut(COPY_TIMEOUT).into());
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct DeviceMemory {
    block: Block,
    staging: &'static Staging,
}

impl DeviceMemory {
    pub(super) fn new(
        staging: &'static Staging,
        kind: MemoryKind,
        len: usize,
    ) -> Result<Self, Error> {
        let block = Block::new(staging.device, kind, len)?;
        staging.with(|staging| {
            let mut cleared = len.min(STAGING_BYTES);
            staging.bytes(cleared).fill(0);
            staging.copy((&block, 0), staging.end(), cleared)?;
            // The rest is cleared by doubling, at the speed of the GPU's own memory.
            while cleared < len {
                let more = cleared.min(len - cleared);
                staging.copy((&block, cleared), (&block, 0), more)?;
                cleared += more;
            }
            Ok(())
        })?;
        Ok(Self { block, staging })
    }
}

impl DriverMemory for DeviceMemory {
    fn address(&self) -> DeviceAddress {
        DeviceAddress::new(self.block.address as u64)
    }

    fn words(&self) -> Option<&[AtomicU32]> {
        None
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        words::check(offset, bytes.len(), self.block.len)?;
        self.staging.with(|staging| {
            bytes.chunks(STAGING_BYTES).enumerate().try_for_each(|(number, chunk)| {
                staging.bytes(chunk.len()).copy_from_slice(chunk);
                staging.copy(
                    (&self.block, offset + number * STAGING_BYTES),
                    staging.end(),
                    chunk.len(),
                )
            })
        })
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        words::check(offset, bytes.len(), self.block.len)?;
        self.staging.with(|staging| {
            bytes.chunks_mut(STAGING_BYTES).enumerate().try_for_each(|(number, chunk)| {
                staging.copy(
                    staging.end(),
                    (&self.block, offset + number * STAGING_BYTES),
                    chunk.len(),
                )?;
                chunk.copy_from_slice(staging.bytes(chunk.len()));
                Ok(())
            })
        })
    }
}
