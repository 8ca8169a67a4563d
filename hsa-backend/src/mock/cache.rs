//! A GPU's caches at their worst: nothing leaves them, and nothing in them is refreshed, until a
//! fence says so.
//!
//! Each compute unit has a cache of its own, which agent-scope fences reach. Below those is a shared
//! one, which only system-scope fences reach. Coarse-grained memory goes through both.
//!
//! Some GPUs also keep fine-grained memory in the shared cache. Writes to that go straight through.

use std::collections::HashMap;
use std::ops::Range;

use aql_core::{DeviceAddress, FenceScope};

use super::allocation::Allocation;
use super::config::COMPUTE_UNITS;
use super::space::AddressSpace;

const LINE: usize = 64;

/// Bit `n` of each mask stands for byte `n`.
#[derive(Clone, Copy)]
struct Line {
    bytes: [u8; LINE],
    valid: u64,
    dirty: u64,
}

impl Default for Line {
    fn default() -> Self {
        Self { bytes: [0; LINE], valid: 0, dirty: 0 }
    }
}

impl Line {
    fn copy_from(&mut self, bytes: &[u8; LINE], mask: u64) {
        for index in (0..LINE).filter(|index| mask >> index & 1 == 1) {
            self.bytes[index] = bytes[index];
        }
        self.valid |= mask;
    }
}

/// Lines by their address.
#[derive(Default)]
struct Cache(HashMap<u64, Line>);

impl Cache {
    /// The line at `at`, with what it lacked read from `memory`, whose address is `base`.
    fn fill(&mut self, at: u64, memory: &Allocation, base: u64) -> &Line {
        let line = self.0.entry(at).or_default();
        if line.valid != u64::MAX {
            let start = (at - base) as usize;
            let mut fresh = [0; LINE];
            memory.read(start, &mut fresh[..LINE.min(memory.len() - start)]);
            line.copy_from(&fresh, !line.valid);
        }
        line
    }

    /// Takes over the dirty bytes of a line from the cache above.
    fn absorb(&mut self, at: u64, line: &Line) {
        let own = self.0.entry(at).or_default();
        own.copy_from(&line.bytes, line.dirty);
        own.dirty |= line.dirty;
    }

    /// Forgets all but what is still to be written back.
    fn invalidate(&mut self) {
        self.0.retain(|_, line| {
            line.valid = line.dirty;
            line.dirty != 0
        });
    }

    fn write_back(&mut self, mut below: impl FnMut(u64, &Line)) {
        for (&address, line) in self.0.iter_mut().filter(|(_, line)| line.dirty != 0) {
            below(address, line);
            line.dirty = 0;
        }
    }
}

#[derive(Default)]
pub(super) struct Caches {
    units: [Cache; COMPUTE_UNITS],
    shared: Cache,
}

/// The lines that `len` bytes at `address` touch, each with its bytes that are in that range and
/// their position in it.
fn lines(
    address: DeviceAddress,
    len: usize,
) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let skew = address.get() as usize % LINE;
    (0..skew + len).step_by(LINE).map(move |start| {
        let from = start.max(skew);
        let to = (start + LINE).min(skew + len);
        (
            address.get() - skew as u64 + start as u64,
            from - start..to - start,
            from - skew..to - skew,
        )
    })
}

fn mask(bytes: Range<usize>) -> u64 {
    bytes.fold(0, |mask, index| mask | 1 << index)
}

impl Caches {
    /// Reads `bytes` at `address`, which is `offset` into `memory`.
    pub(super) fn read(
        &mut self,
        unit: usize,
        (memory, offset): (&Allocation, usize),
        address: DeviceAddress,
        bytes: &mut [u8],
    ) {
        let base = address.get() - offset as u64;
        for (at, inner, outer) in lines(address, bytes.len()) {
            let line = self.units[unit].0.entry(at).or_default();
            if line.valid != u64::MAX {
                let shared = self.shared.fill(at, memory, base);
                line.copy_from(&shared.bytes, !line.valid);
            }
            bytes[outer].copy_from_slice(&line.bytes[inner]);
        }
    }

    /// Reads fine-grained memory, as [`read`](Self::read) does but through the shared cache alone.
    pub(super) fn read_shared(
        &mut self,
        (memory, offset): (&Allocation, usize),
        address: DeviceAddress,
        bytes: &mut [u8],
    ) {
        let base = address.get() - offset as u64;
        for (at, inner, outer) in lines(address, bytes.len()) {
            bytes[outer].copy_from_slice(&self.shared.fill(at, memory, base).bytes[inner]);
        }
    }

    /// Has the shared cache read these bytes of fine-grained memory again when they are next needed.
    pub(super) fn invalidate_shared(&mut self, address: DeviceAddress, len: usize) {
        for (at, inner, _) in lines(address, len) {
            self.shared.0.entry(at).and_modify(|line| line.valid &= !mask(inner));
        }
    }

    pub(super) fn write(&mut self, unit: usize, address: DeviceAddress, bytes: &[u8]) {
        for (at, inner, outer) in lines(address, bytes.len()) {
            let line = self.units[unit].0.entry(at).or_default();
            let mask = mask(inner.clone());
            line.bytes[inner].copy_from_slice(&bytes[outer]);
            line.valid |= mask;
            line.dirty |= mask;
        }
    }

    /// Hands what one unit has written to the shared cache, and empties the unit's own.
    pub(super) fn flush(&mut self, unit: usize) {
        std::mem::take(&mut self.units[unit]).write_back(|at, line| self.shared.absorb(at, line));
    }

    pub(super) fn acquire(&mut self, scope: FenceScope) {
        if matches!(scope, FenceScope::Agent | FenceScope::System) {
            self.units.iter_mut().for_each(Cache::invalidate);
        }
        if scope == FenceScope::System {
            self.shared.invalidate();
        }
    }

    pub(super) fn release(&mut self, scope: FenceScope, space: &AddressSpace) {
        if matches!(scope, FenceScope::Agent | FenceScope::System) {
            for unit in &mut self.units {
                unit.write_back(|address, line| self.shared.absorb(address, line));
            }
        }
        if scope == FenceScope::System {
            self.shared.write_back(|address, line| {
                // A buffer may be freed once its kernel is done, even if its writes never left.
                let Ok((memory, offset)) =
                    space.memory(DeviceAddress::new(address), 1, "line", |_| true)
                else {
                    return;
                };
                let mut dirty = line.dirty;
                while dirty != 0 {
                    let start = dirty.trailing_zeros() as usize;
                    let end = start + (dirty >> start).trailing_ones() as usize;
                    memory.write(offset + start, &line.bytes[start..end]);
                    dirty &= u64::MAX.unbounded_shl(end as u32);
                }
            });
        }
    }
}
