//! The table through which the mock reaches everything that a packet names.
//!
//! Addresses are made up and never reused, so a stale one is always caught.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use aql_core::DeviceAddress;
use parking_lot::RwLock;

use super::allocation::{Allocation, GpuIndex};
use crate::{Error, MemoryKind};

/// Above 2^32, to catch truncation, and within the 48 bits that PM4 can address.
const FIRST_ADDRESS: u64 = 0x10_0000_0000;
/// Left unmapped after each object, to catch overruns.
const GUARD: u64 = 4096;
/// The size of an object other than memory.
const HANDLE_BYTES: usize = 64;

/// Memory, a signal, a kernel or a queue.
struct Object {
    len: u64,
    value: Arc<dyn Any + Send + Sync>,
}

/// A system's addresses, as one of its GPUs sees them.
pub(super) struct AddressSpace {
    table: SharedTable,
    pub(super) gpu: GpuIndex,
}

#[derive(Clone, Default)]
pub(super) struct SharedTable(Arc<RwLock<Table>>);

#[derive(Default)]
struct Table {
    used: u64,
    objects: BTreeMap<u64, Object>,
}

/// Keeps an object in the table.
pub(super) struct Mapping {
    table: SharedTable,
    pub(super) address: DeviceAddress,
}

impl fmt::Debug for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let object = self.table.0.write().objects.remove(&self.address.get());
        // Not under the lock: a host kernel may own handles of its own.
        drop(object);
    }
}

/// An address that does not lead to what a packet or a kernel needs there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BadAddress {
    pub(super) address: DeviceAddress,
    pub(super) wanted: &'static str,
    pub(super) found: Found,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Found {
    Nothing,
    Freed,
    EndOfBuffer,
    SomethingElse,
    NotShared,
    Misaligned,
    /// It is outside the launch's views of its allocation. This is the nearest of them.
    OutsideView {
        start: DeviceAddress,
        len: u64,
    },
}

impl fmt::Display for BadAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = match self.found {
            Found::Nothing => "was never allocated for this agent",
            Found::Freed => "has been freed",
            Found::EndOfBuffer => "runs past the end of its allocation",
            Found::SomethingElse => "is something else",
            Found::NotShared => "is another GPU's, and has not been shared with this one",
            Found::Misaligned => "is not aligned for an atomic access",
            Found::OutsideView { start, len } => {
                &format!("is outside its view, of {len} bytes at {start}")
            }
        };
        write!(f, "the {} at {} {found}", self.wanted, self.address)
    }
}

impl From<BadAddress> for Error {
    fn from(bad: BadAddress) -> Self {
        Self::Driver(bad.to_string().into())
    }
}

impl AddressSpace {
    pub(super) fn new(table: SharedTable, gpu: GpuIndex) -> Self {
        Self { table, gpu }
    }

    /// Gives an address to a signal, a kernel or a queue.
    pub(super) fn map(&self, value: Arc<impl Any + Send + Sync>) -> Mapping {
        self.map_range(value, HANDLE_BYTES)
    }

    pub(super) fn map_range(&self, value: Arc<impl Any + Send + Sync>, len: usize) -> Mapping {
        self.insert(Object { len: len as u64, value })
    }

    pub(super) fn map_memory(&self, memory: Arc<Allocation>) -> Mapping {
        self.insert(Object { len: memory.len() as u64, value: memory })
    }

    fn insert(&self, object: Object) -> Mapping {
        let mut table = self.table.0.write();
        let address = FIRST_ADDRESS + table.used;
        table.used += object.len.next_multiple_of(GUARD) + GUARD;
        table.objects.insert(address, object);
        Mapping { table: self.table.clone(), address: DeviceAddress::new(address) }
    }

    /// The object that holds all of `len` bytes at `address`, if it `suits`, and their offset.
    pub(super) fn find<T: Any + Send + Sync>(
        &self,
        address: u64,
        len: usize,
        wanted: &'static str,
        suits: impl FnOnce(&T) -> bool,
    ) -> Result<(Arc<T>, usize), BadAddress> {
        let table = self.table.0.read();
        let below = table
            .objects
            .range(..=address)
            .next_back()
            .map(|(base, object)| (address - base, object));
        let found = match below {
            Some((offset, object)) if offset.saturating_add(len as u64) <= object.len => {
                match Arc::clone(&object.value).downcast() {
                    Ok(value) if suits(&value) => return Ok((value, offset as usize)),
                    _ => Found::SomethingElse,
                }
            }
            Some((offset, object)) if offset < object.len.next_multiple_of(GUARD) + GUARD => {
                Found::EndOfBuffer
            }
            _ if (FIRST_ADDRESS..FIRST_ADDRESS + table.used).contains(&address) => Found::Freed,
            _ => Found::Nothing,
        };
        Err(BadAddress { address: DeviceAddress::new(address), wanted, found })
    }

    /// The allocation that holds `len` bytes at `address`, if its kind `suits`, and their offset.
    pub(super) fn memory(
        &self,
        address: DeviceAddress,
        len: usize,
        wanted: &'static str,
        suits: impl FnOnce(MemoryKind) -> bool,
    ) -> Result<(Arc<Allocation>, usize), BadAddress> {
        let found =
            self.find(address.get(), len, wanted, |memory: &Allocation| suits(memory.kind))?;
        let not_shared = BadAddress { address, wanted, found: Found::NotShared };
        if found.0.is_mapped_to(self.gpu) { Ok(found) } else { Err(not_shared) }
    }

    /// What was [mapped](Self::map) at `address`. An error calls it `wanted`.
    pub(super) fn object<T: Any + Send + Sync>(
        &self,
        address: u64,
        wanted: &'static str,
    ) -> Result<Arc<T>, BadAddress> {
        self.find(address, HANDLE_BYTES, wanted, |_| true).map(|(object, _)| object)
    }

    /// Reads memory whose kind `suits`, past every cache.
    pub(super) fn read(
        &self,
        address: DeviceAddress,
        bytes: &mut [u8],
        wanted: &'static str,
        suits: impl FnOnce(MemoryKind) -> bool,
    ) -> Result<(), BadAddress> {
        let (memory, offset) = self.memory(address, bytes.len(), wanted, suits)?;
        memory.read(offset, bytes);
        Ok(())
    }

    /// Writes memory of any kind, past every cache.
    pub(super) fn write(
        &self,
        address: DeviceAddress,
        bytes: &[u8],
        wanted: &'static str,
    ) -> Result<(), BadAddress> {
        let (memory, offset) = self.memory(address, bytes.len(), wanted, |_| true)?;
        memory.write(offset, bytes);
        Ok(())
    }
}
