//! Memory for the kernargs of batches and streams.

use aql_core::DeviceAddress;

use super::{Buffer, MemoryKind, words};
use crate::driver::LaunchDetails;
use crate::{Agent, Error};

/// Kernarg memory that nothing else on the host can reach.
#[derive(Debug)]
pub(crate) struct KernargMemory(Buffer);

impl KernargMemory {
    pub(crate) fn new(agent: &Agent, len: usize) -> Result<Self, Error> {
        agent.allocate(MemoryKind::Kernarg, len).map(Self)
    }

    /// Takes its first `len` bytes away, unless it has fewer.
    pub(crate) fn split_off_front(&mut self, len: usize) -> Option<Self> {
        let front = self.0.view(0, len).ok()?;
        self.0 = self.0.view(len, self.len() - len).ok()?;
        Some(Self(front))
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.len
    }

    /// The first offset from `offset` on whose address is a multiple of `align`, a power of two.
    #[inline]
    pub(crate) fn aligned(&self, offset: usize, align: usize) -> usize {
        offset + ((self.address(offset).get() as usize).wrapping_neg() & (align - 1))
    }

    #[inline]
    pub(crate) fn address(&self, offset: usize) -> DeviceAddress {
        DeviceAddress::new(self.0.address().get() + offset as u64)
    }

    /// Writes the kernargs of a launch. No launch in flight may have these bytes.
    ///
    /// Streams are not told of this write, since even an agent-scope acquire drops cached kernargs.
    #[inline(always)]
    pub(crate) fn write<'a>(
        &mut self,
        offset: usize,
        kernargs: &[u8],
        label: Option<&str>,
        buffers: impl Iterator<Item = &'a Buffer>,
    ) -> Result<(), Error> {
        words::check(offset, kernargs.len(), self.len())?;
        let mut buffers = buffers.map(|buffer| -> &Buffer { buffer });
        let launch = LaunchDetails { label, buffers: &mut buffers };
        // SAFETY: no other view of the allocation has these bytes, and this one is borrowed mutably.
        unsafe { self.0.driver().write_kernargs(self.0.offset + offset, kernargs, launch) }
    }
}
