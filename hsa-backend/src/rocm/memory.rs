//! Host memory, which is used in place, and device memory, which is reached by copies.

use std::sync::atomic::AtomicU32;

use aql_core::DeviceAddress;

use super::block::Block;
use super::device::Device;
use super::staging::Staging;
use crate::Error;
use crate::driver::{Driver, DriverMemory, LaunchDetails};
use crate::memory::words;

#[derive(Debug)]
pub(super) struct RocmMemory {
    pub(super) block: Block,
    pub(super) staging: &'static Staging,
}

impl RocmMemory {
    /// Fills the whole block with zeros.
    pub(super) fn zero(&mut self) -> Result<(), Error> {
        if self.block.kind.is_on_device() {
            return self.staging.zero(&self.block);
        }
        // SAFETY: it is host memory of this length, and we have the only reference to it.
        unsafe { self.block.host_pointer().write_bytes(0, self.block.len) };
        Ok(())
    }
}

impl DriverMemory for RocmMemory {
    fn address(&self) -> DeviceAddress {
        DeviceAddress::new(self.block.address as u64)
    }

    fn words(&self) -> Option<&[AtomicU32]> {
        self.block.words()
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        match self.words() {
            Some(words) => words::write(words, offset, bytes),
            None => self.staging.write(&self.block, offset, bytes),
        }
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        match self.words() {
            Some(words) => words::read(words, offset, bytes),
            None => self.staging.read(&self.block, offset, bytes),
        }
    }

    unsafe fn write_kernargs(
        &self,
        offset: usize,
        bytes: &[u8],
        _: LaunchDetails<'_>,
    ) -> Result<(), Error> {
        words::check(offset, bytes.len(), size_of_val(self.words().unwrap_or_default()))?;
        let to = self.block.host_pointer().wrapping_add(offset);
        // SAFETY: the range is in host memory, and the caller promises that it is ours alone.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        // The next launch writes the bytes that follow. Its atomic claim of a slot would stall until
        // those cache lines had arrived.
        prefetch_for_write(to.wrapping_add(bytes.len()));
        Ok(())
    }

    fn share_with(&self, agent: &dyn Driver) -> Result<(), Error> {
        self.block.grant(Device::behind(agent).ok_or(Error::ForeignHandle("buffer"))?)
    }
}

/// Prefetches the cache lines after that of `start`, as many as the usual kernargs take.
#[cfg(target_arch = "x86_64")]
#[inline]
fn prefetch_for_write(start: *const u8) {
    for offset in [64, 128, 192, 256, 320] {
        let address = start.wrapping_add(offset);
        // SAFETY: it is a hint, which faults at no address.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_for_write(_: *const u8) {}
