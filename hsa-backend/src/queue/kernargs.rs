//! Room for the arguments of launches in flight.

use aql_core::DeviceAddress;

use crate::{Agent, Buffer, Error, MemoryKind};

/// A ring of bytes in kernarg memory, freed in the order it was taken.
#[derive(Debug)]
pub(super) struct KernargRing {
    buffer: Buffer,
    /// Both count bytes since the start, laps included.
    taken: Position,
    freed: Position,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position(u64);

/// Free bytes that do not wrap.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub(super) offset: usize,
    pub(super) address: DeviceAddress,
    end: Position,
}

impl KernargRing {
    const SMALLEST: usize = 16 << 10;

    /// A ring that is larger than `outgrown`, and has room for `len` bytes at any `align`.
    pub(super) fn new(
        agent: &Agent,
        outgrown: Option<&Self>,
        len: usize,
        align: usize,
    ) -> Result<Self, Error> {
        let doubled = outgrown.map_or(Self::SMALLEST, |ring| ring.buffer.len() * 2);
        let buffer = agent.allocate(MemoryKind::Kernarg, doubled.max(2 * (len + align)))?;
        Ok(Self { buffer, taken: Position::default(), freed: Position::default() })
    }

    pub(super) fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// Finds room without taking it.
    pub(super) fn find(&self, len: usize, align: usize) -> Option<Block> {
        let (base, size) = (self.buffer.address().get(), self.buffer.len() as u64);
        let (len, used) = (len as u64, self.taken.0 % size);
        let aligned = |offset: u64| (base + offset).next_multiple_of(align as u64) - base;
        let (lap, offset) = match aligned(used) {
            offset if offset + len <= size => (self.taken.0 - used, offset),
            _ => (self.taken.0 - used + size, aligned(0)),
        };
        let end = lap + offset + len;
        (offset + len <= size && end - self.freed.0 <= size).then_some(Block {
            offset: offset as usize,
            address: DeviceAddress::new(base + offset),
            end: Position(end),
        })
    }

    /// Takes the block last found, and gives what to [`free`](Self::free) it with.
    pub(super) fn take(&mut self, block: Block) -> Position {
        self.taken = block.end;
        block.end
    }

    pub(super) fn free(&mut self, end: Position) {
        self.freed = end;
    }
}
