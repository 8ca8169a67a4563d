//! Memory as one GPU sees it. Every address that a packet holds is translated here.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};

use zerocopy::{FromBytes, IntoBytes};

use super::cache::Cache;
use super::error::{Cause, PageFault};
use crate::abi::MemoryFlags;
use crate::allocation::{Allocation, PAGE_BYTES};
use crate::host::Span;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
    Execute,
}

/// The allocations that are mapped to a GPU, by first address.
#[derive(Default)]
pub(super) struct PageTable(BTreeMap<u64, Arc<Allocation>>);

impl PageTable {
    pub(super) fn allocation(
        &self,
        address: u64,
        access: Access,
    ) -> Result<&Arc<Allocation>, PageFault> {
        let fault = |cause| Err(PageFault { address, cause });
        let below = self.0.range(..=address).next_back().map(|(_, allocation)| allocation);
        let allocation = match below {
            Some(allocation) if address < allocation.range.end => allocation,
            // The runtime leaves a guard page after an allocation, so this is an overrun.
            Some(allocation) if address - allocation.range.end < PAGE_BYTES as u64 => {
                return fault(past_end(allocation));
            }
            _ => return fault(Cause::NotMapped),
        };
        match access {
            Access::Write if !allocation.flags.contains(MemoryFlags::WRITABLE) => {
                fault(Cause::ReadOnly)
            }
            Access::Execute if !allocation.flags.contains(MemoryFlags::EXECUTABLE) => {
                fault(Cause::NotExecutable)
            }
            _ => Ok(allocation),
        }
    }

    /// The bytes at `address`, which must all be in one allocation.
    pub(super) fn span(
        &self,
        address: u64,
        len: usize,
        access: Access,
    ) -> Result<Span<'_>, PageFault> {
        let allocation = self.allocation(address, access)?;
        let beyond = PageFault { address: allocation.range.end, cause: past_end(allocation) };
        allocation.span(address, len).ok_or(beyond)
    }

    pub(super) fn load<T: FromBytes + IntoBytes>(
        &self,
        address: u64,
        access: Access,
    ) -> Result<T, PageFault> {
        let mut value = T::new_zeroed();
        self.span(address, size_of::<T>(), access)?.read(value.as_mut_bytes());
        Ok(value)
    }

    pub(super) fn u32_at(&self, address: u64, access: Access) -> Result<&AtomicU32, PageFault> {
        self.span(address, 4, access)?
            .u32_at(0)
            .ok_or(PageFault { address, cause: Cause::Misaligned })
    }

    pub(super) fn u64_at(&self, address: u64, access: Access) -> Result<&AtomicU64, PageFault> {
        self.span(address, 8, access)?
            .u64_at(0)
            .ok_or(PageFault { address, cause: Cause::Misaligned })
    }
}

fn past_end(allocation: &Allocation) -> Cause {
    Cause::PastEnd { start: allocation.range.start, size: allocation.size() }
}

/// The command processor goes straight to `table`. Kernels go through the cache.
#[derive(Default)]
pub(super) struct Memory {
    pub(super) table: PageTable,
    pub(super) cache: Cache,
}

impl Memory {
    pub(super) fn map(&mut self, allocation: &Arc<Allocation>) {
        self.table.0.insert(allocation.range.start, Arc::clone(allocation));
    }

    /// Says whether it was mapped.
    pub(super) fn unmap(&mut self, allocation: &Arc<Allocation>) -> bool {
        let start = allocation.range.start;
        let mapped = self.table.0.get(&start).is_some_and(|mapped| Arc::ptr_eq(mapped, allocation));
        if mapped {
            self.table.0.remove(&start);
            self.cache.discard(&allocation.range);
        }
        mapped
    }

    pub(super) fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), PageFault> {
        pieces(address, bytes.len()).try_for_each(|(address, piece)| {
            let allocation = self.table.allocation(address, Access::Read)?;
            let bytes = &mut bytes[piece];
            if allocation.is_cached() {
                self.cache.read(allocation, address, bytes);
            } else {
                self.table.span(address, bytes.len(), Access::Read)?.read(bytes);
            }
            Ok(())
        })
    }

    /// A read that sees the host's latest writes, and brings nothing into the cache.
    pub(super) fn read_fresh(&self, address: u64, bytes: &mut [u8]) -> Result<(), PageFault> {
        self.table.span(address, bytes.len(), Access::Read)?.read(bytes);
        pieces(address, bytes.len())
            .for_each(|(address, piece)| self.cache.overlay(address, &mut bytes[piece]));
        Ok(())
    }

    pub(super) fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), PageFault> {
        pieces(address, bytes.len()).try_for_each(|(address, piece)| {
            let allocation = self.table.allocation(address, Access::Write)?;
            let bytes = &bytes[piece];
            if allocation.is_cached() {
                self.cache.write(allocation, address, bytes);
            } else {
                self.table.span(address, bytes.len(), Access::Write)?.write(bytes);
            }
            Ok(())
        })
    }
}

/// Cuts `len` bytes at page boundaries, giving each piece's address and its place among them.
fn pieces(start: u64, len: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let address = start.wrapping_add(done as u64);
        let piece = done..len.min(done + PAGE_BYTES - address as usize % PAGE_BYTES);
        done = piece.end;
        (!piece.is_empty()).then_some((address, piece))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_tells_an_overrun_from_a_stray_address() {
        let mut memory = Memory::default();
        memory.map(&Allocation::page(0x1000, MemoryFlags::VRAM));
        let fault = |address| memory.table.span(address, 8, Access::Read).unwrap_err().to_string();
        for overrun in [0x1ffc, 0x2000, 0x2ff8] {
            assert!(fault(overrun).ends_with("just past the allocation of 4096 bytes at 0x1000"));
        }
        for stray in [0xff8, 0x3000] {
            assert!(fault(stray).ends_with("hsa_amd_agents_allow_access"));
        }
    }
}
