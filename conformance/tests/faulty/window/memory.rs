//! The window, behind a write-back cache that only fences keep coherent.

use std::collections::HashMap;

use aql_core::{DeviceAddress, FenceScope, SignalHandle, Status};
use aql_window::{Signal, Window, Word};

use super::{BASE, Flaw, SIZE};

pub(super) struct Memory<'w> {
    pub(super) window: Window<'w>,
    flaw: Flaw,
    /// Words by their address.
    clean: HashMap<u64, u32>,
    dirty: HashMap<u64, u32>,
}

impl<'w> Memory<'w> {
    pub(super) fn new(window: Window<'w>, flaw: Flaw) -> Self {
        Self { window, flaw, clean: HashMap::new(), dirty: HashMap::new() }
    }

    /// The words of these bytes, past the cache.
    pub(super) fn words(&self, address: DeviceAddress, bytes: usize) -> Result<&'w [Word], Status> {
        self.window.slice(address, bytes / 4).ok_or(Status::MEMORY_FAULT)
    }

    pub(super) fn signal(&self, handle: SignalHandle) -> Result<&'w Signal, Status> {
        let is_lost = self.flaw == Flaw::ShortReach && handle.get() == BASE + SIZE as u64 - 64;
        self.window.signal(handle).filter(|_| !is_lost).ok_or(Status::MEMORY_FAULT)
    }

    pub(super) fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), Status> {
        let words = self.words(address, bytes.len())?.iter().zip((address.get()..).step_by(4));
        for (bytes, (word, address)) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
            let clean = *self.clean.entry(address).or_insert_with(|| word.load());
            *bytes = self.dirty.get(&address).unwrap_or(&clean).to_le_bytes();
        }
        Ok(())
    }

    pub(super) fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<(), Status> {
        self.words(address, bytes.len())?;
        let values = bytes.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
        self.dirty.extend((address.get()..).step_by(4).zip(values));
        Ok(())
    }

    pub(super) fn acquire(&mut self, scope: FenceScope) {
        if scope == FenceScope::System {
            self.clean = HashMap::new();
        }
    }

    pub(super) fn release(&mut self, scope: FenceScope) {
        if scope == FenceScope::System {
            self.write_back();
        }
    }

    pub(super) fn write_back(&mut self) {
        for (address, value) in std::mem::take(&mut self.dirty) {
            self.window.get::<Word>(DeviceAddress::new(address)).unwrap().store(value);
            self.clean.insert(address, value);
        }
    }
}
