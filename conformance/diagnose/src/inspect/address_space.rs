//! Checked reads of another process's memory. An inspection makes no other reads.

use std::io;

use zerocopy::{FromBytes, IntoBytes};

use super::mapping::{Backing, Mapping};

/// The smallest page of any host.
pub(super) const PAGE_BYTES: u64 = 4096;

/// The memory of a process. It may hold anything, and may change between reads.
pub trait Memory {
    /// Fills `bytes` from `address`. The range is within listed mappings, and none is a device's.
    ///
    /// # Errors
    /// If any of the range cannot be read.
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()>;
}

pub(super) struct AddressSpace<'a> {
    memory: &'a dyn Memory,
    mappings: Vec<Mapping>,
}

impl<'a> AddressSpace<'a> {
    /// `mappings` must be in order of address.
    pub(super) fn new(memory: &'a dyn Memory, mappings: Vec<Mapping>) -> Self {
        Self { memory, mappings }
    }

    pub(super) fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    pub(super) fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        let index = self.mappings.partition_point(|mapping| mapping.range.end <= address);
        self.mappings.get(index).filter(|mapping| mapping.range.contains(&address))
    }

    pub(super) fn read<T: FromBytes + IntoBytes>(&self, address: u64) -> Option<T> {
        let mut value = T::new_zeroed();
        self.fill(address, value.as_mut_bytes())?;
        Some(value)
    }

    /// The caller bounds `len`.
    pub(super) fn read_bytes(&self, address: u64, len: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(len).ok()?];
        self.fill(address, &mut bytes)?;
        Some(bytes)
    }

    fn fill(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let end = address.checked_add(bytes.len() as u64)?;
        let mut checked = self.readable_end(address)?;
        while checked < end {
            checked = self.readable_end(checked)?;
        }
        self.memory.read(address, bytes).ok()
    }

    /// The end of the mapping at `address`, unless that is a device's.
    fn readable_end(&self, address: u64) -> Option<u64> {
        let mapping = self.mapping_at(address)?;
        (mapping.backing != Backing::Device).then_some(mapping.range.end)
    }
}
