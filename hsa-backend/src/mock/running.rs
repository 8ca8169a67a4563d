//! A running kernel's state, and its way to memory.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;
use std::time::Duration;

use aql_core::kernarg::ArgKind;
use aql_core::{DeviceAddress, FenceScope, PacketId};
use aql_queue::Dispatch;
use parking_lot::Mutex;

use super::allocation::Allocation;
use super::machine::Machine;
use super::races::{Pointers, Trace};
use super::signal::SignalCell;
use super::space::{BadAddress, Found};
use crate::MemoryKind;
use crate::code_object::KernelInfo;
use crate::race::Use;

/// The state of a dispatch that its workgroups see.
pub(super) struct RunningKernel {
    pub(super) id: PacketId,
    pub(super) dispatch: Dispatch,
    pub(super) info: Arc<KernelInfo>,
    pub(super) kernargs: Vec<u8>,
    /// The addresses of its launch's buffers, if any of them is a view.
    pub(super) views: Vec<Range<u64>>,
    /// The compute unit, whose cache it uses.
    pub(super) unit: usize,
    pub(super) started: Duration,
    pub(super) has_yielded: bool,
    pub(super) trace: Mutex<Box<Trace>>,
    /// The current workgroup's group and private memory, which grow when first used.
    pub(super) group: Vec<u8>,
    pub(super) private: Vec<u8>,
}

pub(super) fn pointer_args(info: &KernelInfo, kernargs: &[u8]) -> Pointers {
    let value_at = |offset: u32| kernargs.get(offset as usize..)?.first_chunk().copied();
    (info.args.iter().filter(|arg| !arg.kind.is_hidden()).enumerate())
        .filter(|(_, arg)| arg.kind == ArgKind::GlobalBuffer)
        .filter_map(|(index, arg)| Some((index, u64::from_le_bytes(value_at(arg.offset)?))))
        .collect()
}

/// Checks a kernel's accesses, and takes them through the caches. Host functions and interpreted
/// code both use it.
#[derive(Clone, Copy)]
pub(super) struct Port<'a> {
    pub(super) machine: &'a Machine,
    pub(super) running: &'a RunningKernel,
}

impl Port<'_> {
    /// The allocation that holds `len` bytes at `address`, and their offset. If the launch has views
    /// of it, they must lie in the one that `pointer` points into.
    pub(super) fn find(
        &self,
        pointer: DeviceAddress,
        address: DeviceAddress,
        len: usize,
        wanted: &'static str,
    ) -> Result<(Arc<Allocation>, usize), BadAddress> {
        let (memory, offset) = self.machine.space.memory(address, len, wanted, |_| true)?;
        let (pointer, start) = (pointer.get(), address.get());
        let base = start - offset as u64;
        let is_of_allocation =
            |view: &&Range<u64>| (base..=base + memory.len() as u64).contains(&view.start);
        let views = self.running.views.iter().filter(is_of_allocation);
        let is_allowed = |view: &Range<u64>| {
            (view.start..=view.end).contains(&pointer)
                && view.start <= start
                && start + len as u64 <= view.end
        };
        if views.clone().any(is_allowed) || memory.is_program.load(Relaxed) {
            return Ok((memory, offset));
        }
        let distance = |view: &&Range<u64>| {
            view.start
                .saturating_sub(pointer)
                .max(pointer.saturating_add(1).saturating_sub(view.end))
        };
        match views.min_by_key(distance) {
            Some(view) => {
                let found = Found::OutsideView {
                    start: DeviceAddress::new(view.start),
                    len: view.end - view.start,
                };
                Err(BadAddress { address, wanted, found })
            }
            None => Ok((memory, offset)),
        }
    }

    pub(super) fn read(
        &self,
        pointer: DeviceAddress,
        address: DeviceAddress,
        bytes: &mut [u8],
        scope: FenceScope,
    ) -> Result<(), BadAddress> {
        let (memory, offset) = self.find(pointer, address, bytes.len(), "memory read")?;
        if memory.is_coarse() {
            self.machine.caches.lock().read(self.running.unit, (&memory, offset), address, bytes);
        } else if self.is_cached_fine_grained(&memory) {
            let mut caches = self.machine.caches.lock();
            if self.running.has_yielded || scope != FenceScope::None {
                caches.invalidate_shared(address, bytes.len());
            }
            caches.read_shared((&memory, offset), address, bytes);
        } else {
            memory.read(offset, bytes);
        }
        fence(Acquire);
        Ok(())
    }

    pub(super) fn write(
        &self,
        pointer: DeviceAddress,
        address: DeviceAddress,
        bytes: &[u8],
    ) -> Result<(), BadAddress> {
        let (memory, offset) = self.find(pointer, address, bytes.len(), "memory written")?;
        if memory.is_coarse() {
            self.machine.caches.lock().write(self.running.unit, address, bytes);
        } else {
            fence(Release);
            memory.write(offset, bytes);
        }
        self.invalidate_if_cached(&memory, address, bytes.len());
        Ok(())
    }

    /// Follows each write that goes straight to `memory`, so that kernels do not read the old bytes.
    pub(super) fn invalidate_if_cached(
        &self,
        memory: &Allocation,
        address: DeviceAddress,
        len: usize,
    ) {
        if self.is_cached_fine_grained(memory) {
            self.machine.caches.lock().invalidate_shared(address, len);
        }
    }

    /// Tells the race detector of an access that has been made. One with a scope is atomic.
    pub(super) fn note(&self, address: DeviceAddress, len: usize, usage: Use, scope: FenceScope) {
        self.running.trace.lock().note(address, len, usage, scope);
    }

    pub(super) fn load_signal(&self, signal: &SignalCell) -> i64 {
        let value = signal.load();
        self.running.trace.lock().note_load_of(self.machine, &signal.clock);
        value
    }

    /// Atomically replaces a signal's value with `change` of it, and gives what it was.
    pub(super) fn update_signal(&self, signal: &SignalCell, change: impl Fn(i64) -> i64) -> i64 {
        let trace = &self.running.trace;
        // This is a compare-and-swap loop, so that the user's `change` runs under no lock.
        loop {
            let old = signal.load();
            let new = change(old);
            let outcome = signal.update(self.machine, |value| {
                let exchange = || value.compare_exchange(old, new, SeqCst, SeqCst);
                trace.lock().update_signal(self.machine, &signal.clock, exchange)
            });
            if outcome.is_ok() {
                trace.lock().note_load_of(self.machine, &signal.clock);
                return old;
            }
        }
    }

    fn is_cached_fine_grained(&self, memory: &Allocation) -> bool {
        memory.kind == MemoryKind::FineGrained
            && self.machine.config.target.caches_fine_grained_memory()
    }
}
