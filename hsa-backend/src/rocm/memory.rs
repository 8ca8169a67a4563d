//! Host memory, which is used in place, and device memory, which is reached by copies.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use aql_core::{Condition, DeviceAddress};

use super::agent::RocmAgent;
use super::faults;
use super::signal::RocmSignal;
use super::sys::check;
use crate::driver::{DriverMemory, DriverSignal};
use crate::{DeviceKind, Error, MemoryKind, Until, WaitMode, words};

const STAGING_BYTES: usize = 4 << 20;
/// How often a copy looks whether the GPU has stopped.
const FAULT_CHECK: Duration = Duration::from_millis(20);
/// How long one transfer may take. A kernel that fills the GPU can hold it up.
const COPY_TIMEOUT: Duration = Duration::from_secs(60);

/// An allocation from a pool. It starts on a page boundary.
#[derive(Debug)]
struct Block {
    agent: RocmAgent,
    address: usize,
    len: usize,
    /// A copy that was given up on may yet touch it, so it is never freed.
    is_in_limbo: AtomicBool,
}

impl Block {
    fn new(agent: RocmAgent, kind: MemoryKind, len: usize) -> Result<Self, Error> {
        let pool = (agent.device.pools.get(kind))
            .ok_or_else(|| Error::Unsupported(format!("{kind} memory").into()))?;
        let flags =
            if kind == MemoryKind::Executable { agent.device.pools.executable_flags } else { 0 };
        let mut address = ptr::null_mut();
        // SAFETY: the pool is the runtime's own, and it checks the size.
        let code =
            unsafe { (agent.api().hsa_amd_memory_pool_allocate)(pool, len, flags, &mut address) };
        check(code, || format!("allocating {len} bytes of {kind} memory"))?;
        Ok(Self { agent, address: address.expose_provenance(), len, is_in_limbo: false.into() })
    }

    fn pointer(&self, offset: usize) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.address + offset)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if !*self.is_in_limbo.get_mut() {
            // SAFETY: the block is ours, and this is its last use.
            unsafe { (self.agent.api().hsa_amd_memory_pool_free)(self.pointer(0)) };
        }
    }
}

#[derive(Debug)]
pub(super) struct HostMemory(Block);

impl HostMemory {
    pub(super) fn new(agent: RocmAgent, kind: MemoryKind, len: usize) -> Result<Self, Error> {
        let block = Block::new(agent, kind, len)?;
        // SAFETY: the block is new, and host memory of this length. The runtime may reuse blocks.
        unsafe { block.pointer(0).cast::<u8>().write_bytes(0, len) };
        // A pool's block is mapped to no GPU, even if the pool says that all can reach it.
        if agent.device.info.device == DeviceKind::Gpu {
            let allow = agent.api().hsa_amd_agents_allow_access;
            // SAFETY: the list has one agent, and the block is live.
            let code = unsafe { allow(1, &agent.device.handle, ptr::null(), block.pointer(0)) };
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

/// The host's end of copies to and from one GPU.
///
/// `hsa_memory_copy` would be simpler, but it spins for ever if the GPU faults meanwhile.
#[derive(Debug)]
pub(super) struct Staging {
    buffer: HostMemory,
    done: RocmSignal,
}

/// One end of a copy: a block, and an offset in it.
type End<'a> = (&'a Block, usize);

impl Staging {
    fn with<T>(
        agent: RocmAgent,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut staging = agent.device.staging.lock();
        faults::check("copying")?;
        work(match &mut *staging {
            Some(staging) if staging.buffer.0.is_in_limbo.load(Relaxed) => {
                return Err(Error::Driver("an earlier copy on this GPU never finished".into()));
            }
            Some(staging) => staging,
            empty => empty.insert(Self {
                buffer: HostMemory::new(agent, MemoryKind::FineGrained, STAGING_BYTES)?,
                done: RocmSignal::new(agent, 0)?,
            }),
        })
    }

    fn bytes(&mut self, len: usize) -> &mut [u8] {
        // SAFETY: the buffer is live and initialised. Only `copy` lets the GPU use it, and after a
        // copy that did not finish, `with` lends it to nobody.
        unsafe {
            std::slice::from_raw_parts_mut(self.buffer.0.pointer(0).cast(), len.min(STAGING_BYTES))
        }
    }

    fn end(&self) -> End<'_> {
        (&self.buffer.0, 0)
    }

    fn copy(&self, to: End<'_>, from: End<'_>, len: usize) -> Result<(), Error> {
        let RocmAgent { runtime, device } = self.buffer.0.agent;
        let locate = |(block, offset): End<'_>| {
            let owner =
                if ptr::eq(block, &self.buffer.0) { device.pools.host } else { device.handle };
            words::check(offset, len, block.len).map(|()| (block.pointer(offset), owner))
        };
        let blocks = [to.0, from.0, &self.buffer.0];
        let ((to, to_agent), (from, from_agent)) = (locate(to)?, locate(from)?);
        self.done.store(1);
        // SAFETY: both ranges are in blocks that the GPU can reach. They stay borrowed until the
        // copy has finished, or else are never freed.
        let code = unsafe {
            (runtime.api.hsa_amd_memory_async_copy)(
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
        check(code, || format!("copying {len} bytes"))?;
        match self.finish() {
            Ok(0) => Ok(()),
            Ok(_) => Err(Error::Driver(format!("the GPU failed to copy {len} bytes").into())),
            Err(error) => {
                blocks.iter().for_each(|block| block.is_in_limbo.store(true, Relaxed));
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
                return Err(Error::Driver(
                    format!("the GPU did not finish a copy in {COPY_TIMEOUT:?}").into(),
                ));
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct DeviceMemory(Block);

impl DeviceMemory {
    pub(super) fn new(agent: RocmAgent, len: usize) -> Result<Self, Error> {
        let block = Block::new(agent, MemoryKind::Device, len)?;
        Staging::with(agent, |staging| {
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
        Ok(Self(block))
    }
}

impl DriverMemory for DeviceMemory {
    fn address(&self) -> DeviceAddress {
        DeviceAddress::new(self.0.address as u64)
    }

    fn words(&self) -> Option<&[AtomicU32]> {
        None
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        words::check(offset, bytes.len(), self.0.len)?;
        Staging::with(self.0.agent, |staging| {
            bytes.chunks(STAGING_BYTES).enumerate().try_for_each(|(number, chunk)| {
                staging.bytes(chunk.len()).copy_from_slice(chunk);
                staging.copy((&self.0, offset + number * STAGING_BYTES), staging.end(), chunk.len())
            })
        })
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        words::check(offset, bytes.len(), self.0.len)?;
        Staging::with(self.0.agent, |staging| {
            bytes.chunks_mut(STAGING_BYTES).enumerate().try_for_each(|(number, chunk)| {
                staging.copy(
                    staging.end(),
                    (&self.0, offset + number * STAGING_BYTES),
                    chunk.len(),
                )?;
                chunk.copy_from_slice(staging.bytes(chunk.len()));
                Ok(())
            })
        })
    }
}
