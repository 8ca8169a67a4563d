//! The mock's memory, as a driver hands it out.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::{fmt, thread};

use aql_core::{DeviceAddress, Status};
use zerocopy::FromZeros;

use super::allocation::{Allocation, GpuIndex, Registered, Storage};
use super::machine::Machine;
use super::races::Bytes;
use super::space::Mapping;
use super::workgroup::JUNK;
use crate::driver::{Driver, DriverMemory, LaunchDetails};
use crate::memory::words;
use crate::race::Use;
use crate::{Error, MemoryKind};

/// Only this much of an allocation is filled with junk, so that a large one takes no real memory.
const JUNK_BYTES: usize = 16 << 20;

pub(super) struct MockMemory {
    machine: Arc<Machine>,
    memory: Arc<Allocation>,
    address: DeviceAddress,
    /// Its part of `memory`, in bytes.
    offset: usize,
    len: usize,
    /// Absent if it is borrowed.
    mapping: Option<Mapping>,
}

impl MockMemory {
    pub(super) fn zeroed(
        machine: &Arc<Machine>,
        kind: MemoryKind,
        len: usize,
    ) -> Result<Self, Error> {
        let refusal = || Error::Runtime {
            operation: format!("allocating {len} bytes of {kind} memory").into(),
            status: Status::OUT_OF_RESOURCES,
        };
        let words = <[AtomicU32]>::new_box_zeroed_with_elems(len / 4).map_err(|_| refusal())?;
        if kind.is_on_device() {
            let limit = machine.config.device_memory.unwrap_or(u64::MAX);
            let more = |used: u64| used.checked_add(len as u64).filter(|&used| used <= limit);
            machine.device_bytes.try_update(Relaxed, Relaxed, more).map_err(|_| refusal())?;
        }
        Ok(Self::map(machine, kind, Storage::Owned(words)))
    }

    pub(super) fn with_junk(self) -> Self {
        let start = self.memory.words().iter().take(JUNK_BYTES / 4);
        start.for_each(|word| word.store(u32::from_ne_bytes([JUNK; 4]), Relaxed));
        self
    }

    /// # Safety
    ///
    /// The words must outlive the result.
    pub(super) unsafe fn register(machine: &Arc<Machine>, words: NonNull<[AtomicU32]>) -> Self {
        // SAFETY: the result's drop waits until it has the last reference to the allocation.
        let storage = Storage::Registered(unsafe { Registered::new(words) });
        Self::map(machine, MemoryKind::CoarseGrained, storage)
    }

    pub(super) fn borrow(
        machine: &Arc<Machine>,
        address: DeviceAddress,
        len: usize,
    ) -> Result<Self, Error> {
        let (memory, offset) = machine.space.memory(address, len, "memory to borrow", |_| true)?;
        if !memory.kind.is_on_device() {
            words::check_whole(address.get() as usize, len)?;
        }
        if memory.is_registered() {
            return Err(Error::Unsupported("borrowing memory that it has registered".into()));
        }
        Ok(Self { machine: Arc::clone(machine), memory, address, offset, len, mapping: None })
    }

    fn map(machine: &Arc<Machine>, kind: MemoryKind, storage: Storage) -> Self {
        let memory = Arc::new(Allocation::new(kind, machine.space.gpu, storage));
        let mapping = machine.space.map_memory(Arc::clone(&memory));
        let (address, len) = (mapping.address, memory.len());
        Self {
            machine: Arc::clone(machine),
            memory,
            address,
            offset: 0,
            len,
            mapping: Some(mapping),
        }
    }

    /// Marks it as a program's, whose code and variables every kernel of that program may touch.
    pub(super) fn for_program(self) -> Self {
        self.memory.is_program.store(true, Relaxed);
        self
    }

    pub(super) fn kind(&self) -> MemoryKind {
        self.memory.kind
    }

    fn check_for_races(&self, offset: usize, len: usize, usage: Use) {
        let address = DeviceAddress::new(self.address.get() + offset as u64);
        let bytes = Bytes { memory: &self.memory, address, offset: self.offset + offset, len };
        self.machine.system.races.check_host_access(&self.machine, bytes, usage);
    }
}

impl DriverMemory for MockMemory {
    fn address(&self) -> DeviceAddress {
        self.address
    }

    fn words(&self) -> Option<&[AtomicU32]> {
        (!self.kind().is_on_device())
            .then(|| &self.memory.words()[self.offset / 4..][..self.len / 4])
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        words::check(offset, bytes.len(), self.len)?;
        self.check_for_races(offset, bytes.len(), Use::Write);
        words::write(self.memory.words(), self.offset + offset, bytes)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        words::check(offset, bytes.len(), self.len)?;
        self.check_for_races(offset, bytes.len(), Use::Read);
        words::read(self.memory.words(), self.offset + offset, bytes)
    }

    fn share_with(&self, agent: &dyn Driver) -> Result<(), Error> {
        if !agent.system().is_some_and(|system| system.is(&self.machine.system.id)) {
            return Err(Error::ForeignHandle("buffer"));
        }
        self.memory.share_with(GpuIndex(agent.raw_handle() as u32));
        Ok(())
    }

    /// A kernel updates the two halves apart, under this lock.
    unsafe fn take_u64(&self, offset: usize) -> u64 {
        let _alone = self.memory.updates.lock();
        let halves = &self.memory.words()[(self.offset + offset) / 4..];
        zerocopy::transmute!([0, 1].map(|half| halves[half].swap(0, Acquire)))
    }

    unsafe fn write_kernargs(
        &self,
        offset: usize,
        bytes: &[u8],
        launch: LaunchDetails<'_>,
    ) -> Result<(), Error> {
        self.write(offset, bytes)?;
        self.memory.describe_launch(self.offset + offset, launch);
        Ok(())
    }
}

impl Drop for MockMemory {
    fn drop(&mut self) {
        let Some(mapping) = self.mapping.take() else { return };
        drop(mapping);
        if self.kind().is_on_device() {
            self.machine.device_bytes.fetch_sub(self.len as u64, Relaxed);
        }
        // A kernel with a stale pointer may be in the middle of an access.
        while self.memory.is_registered() && Arc::get_mut(&mut self.memory).is_none() {
            thread::yield_now();
        }
    }
}

impl fmt::Debug for MockMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MockMemory").field(&self.address).finish()
    }
}
