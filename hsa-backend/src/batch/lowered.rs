//! Work as a queue takes it.

use aql_core::kernarg::QueueArgs;
use aql_core::{Decoded, DeviceAddress, Dialect, KernelObject, Packet, SignalHandle};

use super::labels::Labels;
use super::operation::Access;
use crate::{Buffer, Error, Kernel, Signal};

/// Packets, with their kernargs in the agent's memory and all that they name held alive.
///
/// A batch's does not change while it is shared, so any number of submissions can use it at once.
#[derive(Debug, Default)]
pub(crate) struct Lowered {
    /// A batch has at least one, and the last one's completion signal is left for the queue to set.
    pub packets: Vec<Packet>,
    /// In the order of their packets.
    pub completions: Vec<Completion>,
    /// A batch's are in the order of its recording's.
    pub held: Vec<Access>,
    pub labels: Labels,
    pub memory: Option<KernargMemory>,
    /// The queue that the kernargs describe, if they describe one.
    pub(super) queue: Option<QueueArgs>,
    /// Where one launch's kernargs are told of that queue.
    pub(super) scratch: Vec<u8>,
}

/// A signal that a batch completes.
#[derive(Debug)]
pub(crate) struct Completion {
    /// The position of the packet that does it.
    pub packet: usize,
    pub signal: Signal,
    /// The signal that gets its step's times, if that is another one.
    pub timed_by: Option<Signal>,
}

/// Kernarg memory that no other `Lowered` uses.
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

impl Lowered {
    /// The kernel that `packet` runs.
    pub(crate) fn kernel(&self, packet: &Packet) -> Option<&Kernel> {
        let object = kernel_object(packet)?;
        self.kernels().find(|kernel| kernel.object() == object)
    }

    pub(crate) fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.held.iter().filter_map(|access| match access {
            Access::Runs(kernel) => Some(kernel),
            _ => None,
        })
    }

    pub(crate) fn dependencies(&self) -> impl Iterator<Item = &Signal> {
        self.held.iter().filter_map(|access| match access {
            Access::WaitsFor(signal) => Some(signal),
            _ => None,
        })
    }

    pub(crate) fn dependency(&self, handle: SignalHandle) -> Option<&Signal> {
        self.dependencies().find(|signal| signal.handle() == handle)
    }

    /// Lets go of everything but its storage.
    pub(crate) fn clear(&mut self) {
        self.packets.clear();
        self.completions.clear();
        self.held.clear();
        self.labels.clear();
    }
}

/// `None` unless `packet` is a dispatch of a kernel.
pub(crate) fn kernel_object(packet: &Packet) -> Option<KernelObject> {
    // This dialect knows both kinds of dispatch.
    match packet.decode(Dialect::Gfx12_5) {
        Decoded::KernelDispatch(dispatch) => Some(dispatch.kernel_object()),
        Decoded::ExtendedDispatch(dispatch) => Some(dispatch.kernel_object()),
        _ => None,
    }
}
