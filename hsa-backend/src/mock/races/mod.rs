//! Finds races from the order that HSA promises, whichever access happened to come first.
//!
//! Every dispatch, and every access of the host or of a copy, has a `Stamp`. A `Clock` says which
//! stamps are sure to have finished, been released and been acquired at some point. Clocks are passed
//! along a queue (`queue`), through signals (`signal`), and from the host with each doorbell.
//!
//! A dispatch logs its accesses as it runs (`trace`). When it ends, changes a signal or submits a
//! packet, they are compared with the latest ones to the same bytes (`shadow`), each of which its
//! clock must have acquired (`access`).

mod access;
mod address_set;
mod clock;
mod queue;
mod shadow;
mod signal;
mod trace;

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aql_core::DeviceAddress;
use parking_lot::Mutex;

pub(super) use self::access::Pointers;
use self::access::{Access, Author, Kind};
use self::clock::{Clock, Sequence, Stamp};
pub(super) use self::queue::QueueOrder;
pub(super) use self::shadow::Shadow;
pub(super) use self::signal::SignalClock;
pub(super) use self::trace::Trace;
use super::allocation::{Allocation, GpuIndex};
use super::machine::Machine;
use super::signal::SignalCell;
use crate::MemoryKind;
use crate::race::{Race, Use};
use crate::role::{self, Role};

const MOST_RACES: usize = 1024;

/// One for each system.
#[derive(Default)]
pub(super) struct RaceDetector {
    /// What any thread of the program knows. The mock cannot see how they tell each other.
    host: Mutex<Clock>,
    /// Counts the changes of `host`, and is raised under its lock.
    host_version: AtomicU64,
    /// Numbers the accesses of copies.
    copies: AtomicU64,
    sequences: Mutex<Sequences>,
    found: Mutex<Vec<Race>>,
}

/// A new queue continues the sequence of a dropped one, so that clocks do not grow with each.
#[derive(Default)]
struct Sequences {
    count: u32,
    /// The next stamp of each.
    free: Vec<Stamp>,
}

/// Some bytes of an allocation.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a> {
    pub memory: &'a Allocation,
    pub address: DeviceAddress,
    pub offset: usize,
    pub len: usize,
}

impl RaceDetector {
    pub(super) fn all(&self) -> Vec<Race> {
        self.found.lock().clone()
    }

    /// Checks a read or a write that passes through the driver.
    pub(super) fn check_host_access(&self, machine: &Machine, bytes: Bytes<'_>, usage: Use) {
        // HSA asks for no fence between the host's writes of kernargs or code and their dispatch.
        if matches!(bytes.memory.kind, MemoryKind::Kernarg | MemoryKind::Executable) {
            return;
        }
        let check = |clock: &mut Clock, stamp, author| {
            clock.add_released(stamp);
            let access = Access { stamp, kind: Kind::plain(usage), author };
            self.check(bytes, &access, clock, &mut Vec::new());
        };
        match Role::current() {
            Role::Program => self.change_host(|clock| {
                let number = clock.end_of(Sequence::Host);
                let author = Author::Host { is_stepping: machine.config.is_stepped };
                check(clock, Stamp { sequence: Sequence::Host, number }, author);
            }),
            Role::Copy(done) => {
                let Ok(done) = SignalCell::find(machine, done) else { return };
                let stamp =
                    Stamp { sequence: Sequence::Copies, number: self.copies.fetch_add(1, Relaxed) };
                check(&mut done.clock.lock(), stamp, Author::Copy(role::copy_label()));
            }
            Role::Bookkeeping => {}
        }
    }

    /// Records `access`, and reports each earlier one that it races with, unless that is in `reported`.
    fn check(&self, bytes: Bytes<'_>, access: &Access, clock: &Clock, reported: &mut Vec<Stamp>) {
        let Bytes { memory, address, offset, len } = bytes;
        let compare = |earlier: &Access, part: Range<usize>| {
            let Some(missing) = access.missing_after(earlier, clock, memory) else { return };
            let mut found = self.found.lock();
            if found.len() < MOST_RACES && !reported.contains(&earlier.stamp) {
                reported.push(earlier.stamp);
                let base = address.get() - offset as u64;
                let at = |offset: usize| DeviceAddress::new(base + offset as u64);
                let bytes = at(part.start)..at(part.end);
                let [first, second] = [earlier, access].map(|it| it.side(base..=bytes.start.get()));
                let race = Race { first, second, bytes: Some(bytes), missing };
                if !found.iter().any(|earlier| race.repeats(earlier)) {
                    found.push(race);
                }
            }
        };
        memory.shadow.lock().record(offset..offset + len, access, clock, compare);
    }

    fn change_host(&self, change: impl FnOnce(&mut Clock)) {
        let mut host = self.host.lock();
        change(&mut host);
        // Pairs with the load in `host_version`.
        self.host_version.fetch_add(1, Release);
    }

    fn host_version(&self) -> u64 {
        self.host_version.load(Acquire)
    }

    /// The first stamp of a new queue.
    fn take_sequence(&self, gpu: GpuIndex) -> Stamp {
        let mut sequences = self.sequences.lock();
        let free = sequences.free.iter().position(|next| next.sequence.gpu() == Some(gpu));
        free.map(|index| sequences.free.swap_remove(index)).unwrap_or_else(|| {
            sequences.count += 1;
            Stamp { sequence: Sequence::Queue { gpu, index: sequences.count }, number: 0 }
        })
    }
}
