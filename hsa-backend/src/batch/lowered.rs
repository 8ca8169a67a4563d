//! A batch as a queue takes it.

use aql_core::kernarg::QueueArgs;
use aql_core::{DeviceAddress, Packet};

use super::resources::Resources;
use super::reuse::{Pooled, Reusable};
use crate::{Buffer, Error};

/// Neither half changes while it is shared, so any number of submissions can use it at once.
#[derive(Clone, Debug)]
pub(crate) struct Lowered {
    pub commands: Pooled<Commands>,
    pub resources: Pooled<Resources>,
}

/// Packets, with their kernargs in the agent's memory.
#[derive(Debug, Default)]
pub(crate) struct Commands {
    /// A batch has at least one, and the last one's completion signal is left for the queue to set.
    pub packets: Vec<Packet>,
    pub memory: Option<KernargMemory>,
    /// The queue that the kernargs describe, if they describe one.
    pub(super) queue: Option<QueueArgs>,
    /// Where one launch's kernargs are told of that queue.
    pub(super) scratch: Vec<u8>,
}

impl Reusable for Commands {
    fn clear(&mut self) {
        self.packets.clear();
    }
}

/// Kernarg memory that no other packets use.
#[derive(Debug)]
pub(crate) struct KernargMemory(pub Buffer);

impl KernargMemory {
    /// The first offset from `offset` on whose address is a multiple of `align`, a power of two.
    #[inline]
    pub(crate) fn aligned(&self, offset: usize, align: usize) -> usize {
        let address = self.0.address().get() as usize + offset;
        offset + (address.wrapping_neg() & (align - 1))
    }

    #[inline]
    pub(crate) fn address(&self, offset: usize) -> DeviceAddress {
        DeviceAddress::new(self.0.address().get() + offset as u64)
    }

    /// Writes the kernargs of a launch that has `buffers`.
    #[inline]
    pub(crate) fn write<'a>(
        &self,
        offset: usize,
        kernargs: &[u8],
        buffers: impl Iterator<Item = &'a Buffer>,
    ) -> Result<(), Error> {
        self.0.write_kernargs(offset, kernargs, buffers)
    }
}
