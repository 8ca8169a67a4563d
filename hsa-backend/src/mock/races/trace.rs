//! What one dispatch has done so far.

use std::mem;
use std::sync::Arc;

use aql_core::{DeviceAddress, FenceScope};

use super::Bytes;
use super::access::{Access, Author, Dispatch, Kind};
use super::address_set::AddressSet;
use super::clock::{Clock, Progress, Stamp};
use super::signal::SignalClock;
use crate::MemoryKind;
use crate::mock::machine::Machine;
use crate::race::Use;

#[derive(Debug)]
pub(in crate::mock) struct Trace {
    stamp: Stamp,
    /// As the dispatch started, with what it has learned from signals since.
    clock: Clock,
    dispatch: Dispatch,
    /// The accesses that have yet to be checked, for each [`Kind`].
    logs: [AddressSet; Kind::ALL.len()],
    /// The work that it has been found to race with.
    reported: Vec<Stamp>,
}

impl Trace {
    pub(super) fn new(stamp: Stamp, clock: Clock, dispatch: Dispatch) -> Box<Self> {
        Box::new(Self { stamp, clock, dispatch, logs: Default::default(), reported: Vec::new() })
    }

    /// An access that has a scope is atomic.
    pub(in crate::mock) fn note(
        &mut self,
        address: DeviceAddress,
        len: usize,
        usage: Use,
        scope: FenceScope,
    ) {
        let kind = if scope == FenceScope::None { Kind::plain(usage) } else { Kind::atomic(usage) };
        let bytes = address.get()..address.get() + len as u64;
        if kind.is_atomic() {
            self.dispatch.atomics.insert(bytes.clone());
        }
        self.logs[kind as usize].insert(bytes);
    }

    pub(in crate::mock) fn note_fence(&mut self) {
        self.dispatch.has_fenced = true;
    }

    pub(in crate::mock) fn hide_atomic_stores(&mut self) {
        self.dispatch.hides_atomic_stores = true;
    }

    /// A kernel's load of a signal acquires. It must come before this.
    pub(in crate::mock) fn note_load_of(&mut self, machine: &Machine, signal: &SignalClock) {
        self.clock.join(&signal.lock());
        self.clock.acquire(machine.space.gpu, FenceScope::System);
    }

    /// Makes a kernel's `change` of a signal, which releases.
    pub(in crate::mock) fn update_signal<T>(
        &mut self,
        machine: &Machine,
        signal: &SignalClock,
        change: impl FnOnce() -> T,
    ) -> T {
        signal.publish(&self.release(machine), change)
    }

    /// Gives the clock that a running kernel hands on through a signal or a packet. That clock counts
    /// the whole dispatch as released, so its later accesses are trusted.
    pub(super) fn release(&mut self, machine: &Machine) -> Clock {
        // The work that this lets start may end first, and must then find these accesses recorded.
        self.check_logs(machine);
        let mut clock = self.clock.clone();
        clock.add_released(self.stamp);
        clock.release(machine.space.gpu, FenceScope::System);
        clock
    }

    /// Checks its accesses, and gives the clock at its end, before any release.
    pub(super) fn finish(&mut self, machine: &Machine) -> &mut Clock {
        self.check_logs(machine);
        self.clock.add(self.stamp, Progress::Finished);
        &mut self.clock
    }

    fn check_logs(&mut self, machine: &Machine) {
        let Self { stamp, clock, dispatch, logs, reported } = self;
        dispatch.atomics.compact();
        let author = Author::Dispatch(Arc::new(dispatch.clone()));
        let mut access = Access { stamp: *stamp, kind: Kind::Write, author };
        for (kind, log) in Kind::ALL.into_iter().zip(logs) {
            access.kind = kind;
            for range in mem::take(log).into_ranges() {
                let (address, len) =
                    (DeviceAddress::new(range.start), (range.end - range.start) as usize);
                // A buffer may have been freed since.
                let found =
                    machine.space.memory(address, len, "memory", |it| it != MemoryKind::Kernarg);
                if let Ok((memory, offset)) = found {
                    let bytes = Bytes { memory: &memory, address, offset, len };
                    machine.system.races.check(bytes, &access, clock, reported);
                }
            }
        }
    }
}
