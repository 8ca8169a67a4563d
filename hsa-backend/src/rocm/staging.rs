//! Blocking copies between the host and device memory, by way of pinned memory.
//!
//! `hsa_memory_copy` would be simpler, but it spins for ever if the GPU faults meanwhile.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use aql_core::Condition;
use parking_lot::Mutex;

use super::block::Block;
use super::copy::{self, End};
use super::device::Device;
use super::faults;
use super::signal::RocmSignal;
use crate::driver::DriverSignal;
use crate::memory::{COPY_TIMEOUT, words};
use crate::{CopyError, Error, MemoryKind, Until, WaitMode};

const STAGING_BYTES: usize = 4 << 20;
/// How many staging buffers are kept when no copy is using them.
const MAX_IDLE: usize = 4;
/// How often a blocking copy looks whether the GPU has stopped.
const FAULT_CHECK: Duration = Duration::from_millis(20);

/// The pinned memory through which blocking copies reach one GPU. Each copy has a buffer to itself.
#[derive(Debug)]
pub(super) struct Staging {
    device: &'static Device,
    idle: Mutex<Vec<StagingBuffer>>,
    has_timed_out: AtomicBool,
}

impl Staging {
    pub(super) fn new(device: &'static Device) -> Self {
        Self { device, idle: Mutex::default(), has_timed_out: false.into() }
    }

    pub(super) fn write(&self, to: &Block, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        words::check(offset, bytes.len(), to.len)?;
        self.with(|staging| {
            bytes.chunks(STAGING_BYTES).zip((offset..).step_by(STAGING_BYTES)).try_for_each(
                |(chunk, at)| {
                    staging.bytes(chunk.len()).copy_from_slice(chunk);
                    staging.copy((to, at), (&staging.memory, 0), chunk.len())
                },
            )
        })
    }

    pub(super) fn read(&self, from: &Block, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        words::check(offset, bytes.len(), from.len)?;
        self.with(|staging| {
            bytes.chunks_mut(STAGING_BYTES).zip((offset..).step_by(STAGING_BYTES)).try_for_each(
                |(chunk, at)| {
                    staging.copy((&staging.memory, 0), (from, at), chunk.len())?;
                    chunk.copy_from_slice(staging.bytes(chunk.len()));
                    Ok(())
                },
            )
        })
    }

    pub(super) fn zero(&self, block: &Block) -> Result<(), Error> {
        self.with(|staging| {
            let mut cleared = block.len.min(STAGING_BYTES);
            staging.bytes(cleared).fill(0);
            staging.copy((block, 0), (&staging.memory, 0), cleared)?;
            // The rest is cleared by doubling, at the speed of the GPU's own memory.
            while cleared < block.len {
                let more = cleared.min(block.len - cleared);
                staging.copy((block, cleared), (block, 0), more)?;
                cleared += more;
            }
            Ok(())
        })
    }

    /// `work` must stop at its first error. A buffer that has had one is not used again.
    fn with(
        &self,
        work: impl FnOnce(&mut StagingBuffer) -> Result<(), Error>,
    ) -> Result<(), Error> {
        faults::check("copying")?;
        if self.has_timed_out.load(Relaxed) {
            return Err(CopyError::EarlierCopyUnfinished.into());
        }
        let idle = self.idle.lock().pop();
        let mut buffer = idle.map_or_else(|| StagingBuffer::new(self.device), Ok)?;
        if let Err(error) = work(&mut buffer) {
            self.has_timed_out
                .fetch_or(matches!(error, Error::Copy(CopyError::TimedOut(_))), Relaxed);
            // The GPU may yet complete the signal.
            if buffer.done.load() > 0 {
                std::mem::forget(buffer);
            }
            return Err(error);
        }
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE {
            idle.push(buffer);
        }
        Ok(())
    }
}

#[derive(Debug)]
struct StagingBuffer {
    memory: Block,
    done: RocmSignal,
}

impl StagingBuffer {
    fn new(device: &'static Device) -> Result<Self, Error> {
        let memory = Block::allocate(device, MemoryKind::FineGrained, STAGING_BYTES)?;
        Ok(Self { memory, done: RocmSignal::new(device, 0)? })
    }

    fn bytes(&mut self, len: usize) -> &mut [u8] {
        // SAFETY: the buffer is live and mapped. Only `copy` lets the GPU use it, and it is not used
        // again after a copy that did not finish.
        unsafe {
            std::slice::from_raw_parts_mut(self.memory.host_pointer(), len.min(STAGING_BYTES))
        }
    }

    /// Each end is a block and an offset in it.
    fn copy(&self, to: (&Block, usize), from: (&Block, usize), len: usize) -> Result<(), Error> {
        let locate = |(block, offset): (&Block, usize)| {
            let gpu = block.kind.is_on_device().then_some(block.device.handle);
            words::check(offset, len, block.len)
                .map(|()| End { address: block.address + offset, gpu })
        };
        let ends = (locate(to)?, locate(from)?);
        self.done.store(1);
        // SAFETY: both ranges are in blocks that the GPU can reach. They and the signal stay borrowed
        // until the copy has finished, or else are never freed.
        let started =
            unsafe { copy::start(self.memory.device, ends.0, ends.1, len, self.done.raw()) };
        started.inspect_err(|_| self.done.store(0))?;
        match self.finish() {
            Ok(0) => Ok(()),
            Ok(_) => Err(CopyError::Failed { len }.into()),
            Err(error) => {
                to.0.leak();
                from.0.leak();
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
