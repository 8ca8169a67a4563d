//! A model of a slow bus behind a write-back cache that nobody snoops.
//!
//! A line stays as it was filled until it is invalidated or evicted, and a write stays in its line
//! until that is cleaned or evicted. A miss also fetches the other half of the slot.

use core::ops::Range;
use core::task::Poll;

use aql_core::{DeviceAddress, Packet, Status};
use aql_queue::Bus;
use aql_window::{Window, Word};
use fastrand::Rng;

use crate::Omission;

const LINE: usize = 32;
const LINES: usize = 64;

#[derive(Clone, Copy)]
struct Line {
    address: u64,
    memory: &'static [Word],
    bytes: [u8; LINE],
    dirty: bool,
}

impl Line {
    fn clean(&mut self) {
        if core::mem::take(&mut self.dirty) {
            Word::write_all(self.memory, &self.bytes);
        }
    }
}

pub(crate) struct CachedBus {
    window: Window<'static>,
    read_index: DeviceAddress,
    /// Direct-mapped.
    lines: [Option<Line>; LINES],
    rng: Rng,
}

impl CachedBus {
    pub(crate) fn new(window: Window<'static>, read_index: DeviceAddress, rng: Rng) -> Self {
        Self { window, read_index, lines: [None; LINES], rng }
    }

    fn place(&mut self, address: u64) -> &mut Option<Line> {
        &mut self.lines[(address / LINE as u64) as usize % LINES]
    }

    /// The line at `address`, which is filled if it is absent.
    fn line(&mut self, address: u64) -> Result<&mut Line, Status> {
        let memory = self.window.slice(DeviceAddress::new(address), LINE / 4);
        let memory = memory.ok_or(Status::MEMORY_FAULT)?;
        let place = self.place(address);
        if let Some(mut evicted) = place.take_if(|line| line.address != address) {
            evicted.clean();
        }
        Ok(place.get_or_insert_with(|| {
            // Last word first, so that a new header can come with an old body.
            let mut bytes = [0; LINE];
            for (word, to) in memory.iter().zip(bytes.as_chunks_mut().0).rev() {
                *to = Word::load(word).to_le_bytes();
            }
            Line { address, memory, bytes, dirty: false }
        }))
    }

    /// Is pending, or else calls `each` for every line of the range, with the line's address, the
    /// part of it that is meant, and that part's place in the range.
    fn transfer(
        &mut self,
        address: DeviceAddress,
        length: usize,
        mut each: impl FnMut(&mut Self, u64, Range<usize>, Range<usize>) -> Result<(), Status>,
    ) -> Result<Poll<()>, Status> {
        if self.rng.u8(..8) == 0 {
            return Ok(Poll::Pending);
        }
        let mut done = 0;
        while done < length {
            let at = address.get() + done as u64;
            let offset = (at % LINE as u64) as usize;
            let count = (LINE - offset).min(length - done);
            each(self, at - offset as u64, offset..offset + count, done..done + count)?;
            done += count;
        }
        Ok(Poll::Ready(()))
    }
}

impl Bus for CachedBus {
    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<Poll<()>, Status> {
        self.transfer(address, bytes.len(), |bus, line, from, to| {
            bus.line(line ^ LINE as u64)?;
            bytes[to].copy_from_slice(&bus.line(line)?.bytes[from]);
            Ok(())
        })
    }

    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<Poll<()>, Status> {
        self.transfer(address, bytes.len(), |bus, line, to, from| {
            let line = bus.line(line)?;
            line.bytes[to].copy_from_slice(&bytes[from]);
            line.dirty = true;
            Ok(())
        })
    }

    fn invalidate(&mut self, address: DeviceAddress, length: usize) -> Result<Poll<()>, Status> {
        let step = if length == Packet::SIZE {
            Omission::InvalidateSlot
        } else {
            Omission::InvalidateHeader
        };
        self.transfer(address, length, |bus, line, _, _| {
            bus.place(line).take_if(|held| held.address == line && !step.is_chosen());
            Ok(())
        })
    }

    fn clean(&mut self, address: DeviceAddress, length: usize) -> Result<Poll<()>, Status> {
        let step = if address == self.read_index {
            Omission::CleanReadIndex
        } else {
            Omission::CleanHeader
        };
        self.transfer(address, length, |bus, line, _, _| {
            let held =
                bus.place(line).iter_mut().filter(|held| held.address == line && !step.is_chosen());
            held.for_each(Line::clean);
            Ok(())
        })
    }
}
