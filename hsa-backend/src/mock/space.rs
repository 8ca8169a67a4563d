//! The table through which the mock reaches everything that a packet names.
//!
//! Addresses are made up and never reused, so a stale one is always caught.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Weak};

use aql_core::{DeviceAddress, KernelObject, SignalHandle};
use parking_lot::RwLock;

use super::MockRing;
use super::machine::Machine;
use super::signal::SignalCell;
use super::workgroup::HostKernel;
use crate::MemoryKind;

/// Above 2^32, to catch truncation, and within the 48 bits that PM4 can address.
const FIRST_ADDRESS: u64 = 0x10_0000_0000;
/// Left unmapped after each object, to catch overruns.
const GUARD: u64 = 4096;

pub(super) struct Allocation {
    pub(super) kind: MemoryKind,
    pub(super) words: Box<[AtomicU32]>,
}

#[derive(Clone)]
pub(super) enum Object {
    Memory(Arc<Allocation>),
    Signal(Arc<SignalCell>),
    Kernel(Arc<HostKernel>),
    Queue(Weak<MockRing>),
}

impl Object {
    fn len(&self) -> u64 {
        match self {
            Self::Memory(memory) => size_of_val(&*memory.words) as u64,
            Self::Signal(_) | Self::Kernel(_) | Self::Queue(_) => 64,
        }
    }
}

#[derive(Default)]
pub(super) struct AddressSpace(RwLock<Table>);

#[derive(Default)]
struct Table {
    used: u64,
    objects: BTreeMap<u64, Object>,
}

/// Keeps an object in the table.
#[derive(Debug)]
pub(super) struct Mapping {
    pub(super) machine: Arc<Machine>,
    pub(super) address: DeviceAddress,
}

impl Mapping {
    pub(super) fn new(machine: &Arc<Machine>, object: Object) -> Self {
        let mut table = machine.space.0.write();
        let address = FIRST_ADDRESS + table.used;
        table.used += object.len().next_multiple_of(GUARD) + GUARD;
        table.objects.insert(address, object);
        Self { machine: Arc::clone(machine), address: DeviceAddress::new(address) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let object = self.machine.space.0.write().objects.remove(&self.address.get());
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
}

impl fmt::Display for BadAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = match self.found {
            Found::Nothing => "was never allocated for this agent",
            Found::Freed => "has been freed",
            Found::EndOfBuffer => "runs past the end of its allocation",
            Found::SomethingElse => "is something else",
        };
        write!(f, "the {} at {} {found}", self.wanted, self.address)
    }
}

impl AddressSpace {
    /// What `pick` makes of the object that holds all of `len` bytes at `address`, and their offset.
    fn find<T>(
        &self,
        address: u64,
        len: usize,
        wanted: &'static str,
        pick: impl FnOnce(&Object, usize) -> Option<T>,
    ) -> Result<T, BadAddress> {
        let table = self.0.read();
        let below = table
            .objects
            .range(..=address)
            .next_back()
            .map(|(base, object)| (address - base, object));
        let found = match below {
            Some((offset, object)) if offset.saturating_add(len as u64) <= object.len() => {
                match pick(object, offset as usize) {
                    Some(picked) => return Ok(picked),
                    None => Found::SomethingElse,
                }
            }
            Some((offset, object)) if offset < object.len().next_multiple_of(GUARD) + GUARD => {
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
        self.find(address.get(), len, wanted, |object, offset| match object {
            Object::Memory(memory) if suits(memory.kind) => Some((Arc::clone(memory), offset)),
            _ => None,
        })
    }

    pub(super) fn signal(&self, signal: SignalHandle) -> Result<Arc<SignalCell>, BadAddress> {
        self.find(signal.get(), 64, "signal", |object, _| match object {
            Object::Signal(cell) => Some(Arc::clone(cell)),
            _ => None,
        })
    }

    pub(super) fn kernel(&self, kernel: KernelObject) -> Result<Arc<HostKernel>, BadAddress> {
        self.find(kernel.get(), 64, "kernel object", |object, _| match object {
            Object::Kernel(kernel) => Some(Arc::clone(kernel)),
            _ => None,
        })
    }

    pub(super) fn queue(&self, queue: DeviceAddress) -> Result<Arc<MockRing>, BadAddress> {
        self.find(queue.get(), 64, "queue", |object, _| match object {
            Object::Queue(ring) => ring.upgrade(),
            _ => None,
        })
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

impl Allocation {
    /// Whether a GPU would cache it.
    pub(super) fn is_coarse(&self) -> bool {
        matches!(self.kind, MemoryKind::CoarseGrained | MemoryKind::Device)
    }

    pub(super) fn read(&self, offset: usize, bytes: &mut [u8]) {
        crate::words::read(&self.words, offset, bytes).expect("the table checked the range");
    }

    pub(super) fn write(&self, offset: usize, bytes: &[u8]) {
        crate::words::write(&self.words, offset, bytes).expect("the table checked the range");
    }
}
