//! The Rust twin of each kernel in `kernels.cl`.

use core::ops::Range;
use core::time::Duration;

use aql_core::{DeviceAddress, Geometry, SignalHandle, Workgroup};
use zerocopy::little_endian::{F32, U32, U64};
use zerocopy::{FromBytes, IntoBytes};

use crate::args::{
    CopyWords, Echo, Echoed, Fill, Lds, Scratch, SignalAdd, SignalWait, Spin, VectorAdd, WaitStatus,
};
use crate::{Kernel, Machine, Outcome};

/// The words moved in one access: few enough for a small stack, many enough for a slow bus.
const RUN: usize = 64;
const MAX_TIMEOUT_MS: u32 = 1_000_000;
const MAX_DYNAMIC_WORDS: u32 = 65_536;

impl Kernel {
    /// Runs the kernel's twin for one workgroup of `geometry`.
    pub fn run<M: Machine + ?Sized>(
        self,
        machine: &mut M,
        geometry: &Geometry,
        group: &Workgroup,
    ) -> Result<Outcome, M::Error> {
        let mut twin = Twin { machine, group };
        match self {
            Self::Nop => {}
            Self::Fill => twin.fill()?,
            Self::Echo => twin.echo(geometry)?,
            Self::Copy => twin.copy()?,
            Self::VectorAdd => twin.vector_add()?,
            Self::Spin => return twin.spin(),
            Self::SignalWait => return twin.signal_wait(),
            Self::SignalAdd => twin.signal_add()?,
            Self::Lds => twin.lds()?,
            Self::ScratchSmall | Self::ScratchMedium | Self::ScratchLarge => {
                twin.scratch(self.scratch_words())?;
            }
            Self::Trap => return Ok(Outcome::Trapped),
        }
        Ok(Outcome::Done)
    }
}

struct Twin<'a, M: ?Sized> {
    machine: &'a mut M,
    group: &'a Workgroup,
}

impl<M: Machine + ?Sized> Twin<'_, M> {
    fn kernargs<T: FromBytes + IntoBytes>(&mut self, offset: usize) -> Result<T, M::Error> {
        let mut args = T::new_zeroed();
        self.machine.kernargs(offset, args.as_mut_bytes())?;
        Ok(args)
    }

    /// The global ids that the workgroup covers on an axis.
    fn ids(&self, axis: usize) -> Range<u64> {
        let first = u64::from(self.group.origin()[axis]);
        first..first + u64::from(self.group.size()[axis])
    }

    fn fill(&mut self) -> Result<(), M::Error> {
        let args: Fill = self.kernargs(0)?;
        let Some(last) = args.count.get().checked_sub(1).map(u64::from) else {
            return Ok(());
        };
        let xs = self.ids(0);
        for z in self.ids(2) {
            for y in self.ids(1) {
                let row =
                    (y * u64::from(args.row.get())).saturating_add(z * u64::from(args.plane.get()));
                let inside = below(row.saturating_add(xs.start)..row.saturating_add(xs.end), last);
                let outside = (xs.end - xs.start) - (inside.end - inside.start);
                self.add_to(args.cells, inside, 1)?;
                if outside > 0 {
                    self.add_to(args.cells, last..last + 1, outside as u32)?;
                }
            }
        }
        Ok(())
    }

    fn add_to(&mut self, base: U64, cells: Range<u64>, amount: u32) -> Result<(), M::Error> {
        for (first, length) in runs(cells) {
            let words = &mut [U32::ZERO; RUN][..length];
            self.machine.read(word(base, first), words.as_mut_bytes())?;
            words.iter_mut().for_each(|cell| cell.set(cell.get().wrapping_add(amount)));
            self.machine.write(word(base, first), words.as_bytes())?;
        }
        Ok(())
    }

    fn echo(&mut self, geometry: &Geometry) -> Result<(), M::Error> {
        if (0..3).any(|axis| self.ids(axis).end != u64::from(geometry.grid_size()[axis])) {
            return Ok(());
        }
        let args: Echo = self.kernargs(0)?;
        let echoed = Echoed {
            values: args.values,
            packet_id: self.machine.packet_id().get().into(),
            packet: self.machine.packet().into_bytes(),
            group_id: self.group.id().map(U32::new),
            local_id: self.group.size().map(|size| U32::new(u32::from(size) - 1)),
            hidden: self.kernargs(size_of::<Echo>())?,
        };
        self.machine.write(word(args.out, 0), echoed.as_bytes())
    }

    fn copy(&mut self) -> Result<(), M::Error> {
        let args: CopyWords = self.kernargs(0)?;
        for (first, length) in runs(below(self.ids(0), args.count.get().into())) {
            let words = &mut [0u32; RUN][..length];
            self.machine.read(word(args.from, first), words.as_mut_bytes())?;
            self.machine.write(word(args.to, first), words.as_bytes())?;
        }
        Ok(())
    }

    fn vector_add(&mut self) -> Result<(), M::Error> {
        let args: VectorAdd = self.kernargs(0)?;
        for (first, length) in runs(below(self.ids(0), args.count.get().into())) {
            let a = &mut [F32::ZERO; RUN][..length];
            let b = &mut [F32::ZERO; RUN][..length];
            self.machine.read(word(args.a, first), a.as_mut_bytes())?;
            self.machine.read(word(args.b, first), b.as_mut_bytes())?;
            a.iter_mut().zip(b).for_each(|(a, b)| *a += *b);
            self.machine.write(word(args.sum, first), a.as_bytes())?;
        }
        Ok(())
    }

    fn spin(&mut self) -> Result<Outcome, M::Error> {
        let Spin { flag, status, timeout_ms } = self.kernargs(0)?;
        self.wait(status, timeout_ms, |machine| Ok(machine.load_acquire(word(flag, 0))? != 0))
    }

    fn signal_wait(&mut self) -> Result<Outcome, M::Error> {
        let SignalWait { signal, value, status, timeout_ms } = self.kernargs(0)?;
        let signal = SignalHandle::new(signal.get());
        self.wait(status, timeout_ms, |machine| Ok(machine.signal_load(signal)? == value.get()))
    }

    fn wait(
        &mut self,
        status: U64,
        timeout_ms: U32,
        is_met: impl FnOnce(&mut M) -> Result<bool, M::Error>,
    ) -> Result<Outcome, M::Error> {
        if self.group.id() != [0; 3] {
            return Ok(Outcome::Done);
        }
        let timeout = Duration::from_millis(timeout_ms.get().min(MAX_TIMEOUT_MS).into());
        let (state, outcome) = if is_met(self.machine)? {
            (WaitStatus::Released, Outcome::Done)
        } else if self.machine.elapsed() >= timeout {
            (WaitStatus::TimedOut, Outcome::Done)
        } else {
            (WaitStatus::Waiting, Outcome::Pending)
        };
        self.machine.store_release(word(status, 0), state as u32)?;
        Ok(outcome)
    }

    fn signal_add(&mut self) -> Result<(), M::Error> {
        let SignalAdd { signal, amount } = self.kernargs(0)?;
        let items: i64 = self.group.size().map(i64::from).iter().product();
        self.machine.signal_add(SignalHandle::new(signal.get()), amount.get().wrapping_mul(items))
    }

    fn lds(&mut self) -> Result<(), M::Error> {
        let args: Lds = self.kernargs(0)?;
        let group = self.group.id()[0];
        let first = first_of_pattern(args.seed, group);
        let dynamic_words = args.dynamic_words.get().min(MAX_DYNAMIC_WORDS);
        let parts = [
            (0, Lds::FIXED_WORDS, first),
            (args.dynamic.get() as usize, dynamic_words, first.wrapping_add(Lds::FIXED_WORDS)),
        ];
        let memory = self.machine.group_memory();
        for (offset, words, first) in parts {
            write_pattern(memory.get_mut(offset..).unwrap_or_default(), words, first);
        }
        let count = |(offset, words, first)| {
            count_pattern(memory.get(offset..).unwrap_or_default(), words, first)
        };
        let intact: u32 = parts.into_iter().map(count).sum();
        self.machine.write(word(args.intact, group.into()), &intact.to_le_bytes())
    }

    fn scratch(&mut self, words: u32) -> Result<(), M::Error> {
        let args: Scratch = self.kernargs(0)?;
        let items = (0..).zip(self.ids(0).map(|id| (id, first_of_pattern(args.seed, id as u32))));
        // All write before any reads, as in a wavefront, so that shared memory shows.
        for (item, (_, first)) in items.clone() {
            write_pattern(self.machine.private_memory(item), words, first);
        }
        for (item, (id, first)) in items {
            let intact = count_pattern(self.machine.private_memory(item), words, first);
            self.machine.write(word(args.intact, id), &intact.to_le_bytes())?;
        }
        Ok(())
    }
}

fn word(base: U64, index: u64) -> DeviceAddress {
    DeviceAddress::new(base.get().wrapping_add(index * 4))
}

fn below(range: Range<u64>, limit: u64) -> Range<u64> {
    range.start.min(limit)..range.end.min(limit)
}

/// Splits a range into starts and lengths of at most [`RUN`].
fn runs(range: Range<u64>) -> impl Iterator<Item = (u64, usize)> {
    let end = range.end;
    range.step_by(RUN).map(move |first| (first, (end - first).min(RUN as u64) as usize))
}

fn first_of_pattern(seed: U32, owner: u32) -> u32 {
    seed.get().wrapping_add(owner.wrapping_mul(0x9e37_79b1))
}

/// Never 0, which is what a GPU reads beyond a segment.
fn pattern(words: u32, first: u32) -> impl Iterator<Item = [u8; 4]> {
    (0..words).map(move |word| (first.wrapping_add(word) | 0x8000_0000).to_le_bytes())
}

fn write_pattern(memory: &mut [u8], words: u32, first: u32) {
    for (word, value) in memory.as_chunks_mut().0.iter_mut().zip(pattern(words, first)) {
        *word = value;
    }
}

fn count_pattern(memory: &[u8], words: u32, first: u32) -> u32 {
    let found = memory.as_chunks().0.iter().zip(pattern(words, first));
    found.map(|(word, value)| u32::from(*word == value)).sum()
}
