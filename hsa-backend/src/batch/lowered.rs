//! A batch as a queue takes it.

use aql_core::kernarg::QueueArgs;
use aql_core::{DeviceAddress, KernelObject, Packet, SignalHandle};

use crate::{Buffer, Error, Kernel, Signal};

/// A batch's packets, with its kernargs in the agent's memory and all that they name held alive.
///
/// It does not change while it is shared, so any number of submissions can use it at once.
#[derive(Debug, Default)]
pub(crate) struct Lowered {
    /// There is at least one, and the last one's completion signal is left for the queue to set.
    pub packets: Vec<Packet>,
    pub completions: Vec<Completion>,
    pub(super) resources: Vec<Resource>,
    /// The queue that the kernargs describe, if they describe one.
    pub(super) queue: Option<QueueArgs>,
    /// What goes into `memory`.
    pub(super) kernargs: Vec<u8>,
    pub(super) memory: Option<KernargMemory>,
}

/// A signal that the batch completes.
#[derive(Debug)]
pub(crate) struct Completion {
    pub signal: Signal,
    /// The signal that gets its step's times, if that is another one.
    pub timed_by: Option<Signal>,
}

/// Something that must outlive the packets that name it.
#[derive(Debug)]
pub(super) enum Resource {
    Signal(Signal),
    Buffer(#[expect(dead_code, reason = "it is only held")] Buffer),
    Kernel(Kernel),
}

/// The part of a buffer that starts at `offset`, and that no other `Lowered` uses.
#[derive(Debug)]
pub(super) struct KernargMemory {
    pub buffer: Buffer,
    pub offset: usize,
}

impl Lowered {
    pub(crate) fn kernel(&self, object: KernelObject) -> Option<&Kernel> {
        self.resources.iter().find_map(|resource| match resource {
            Resource::Kernel(kernel) if kernel.object() == object => Some(kernel),
            _ => None,
        })
    }

    pub(crate) fn dependency(&self, handle: SignalHandle) -> Option<&Signal> {
        self.resources.iter().find_map(|resource| match resource {
            Resource::Signal(signal) if signal.handle() == handle => Some(signal),
            _ => None,
        })
    }

    /// Copies the kernargs to the agent's memory, and gives their address.
    pub(super) fn upload_kernargs(&self, align: usize) -> Result<DeviceAddress, Error> {
        let Some(KernargMemory { buffer, offset }) = &self.memory else {
            return Ok(DeviceAddress::NULL);
        };
        let start = buffer.address().get();
        let address = (start + *offset as u64).next_multiple_of(align as u64);
        buffer.write((address - start) as usize, self.kernargs.as_slice())?;
        Ok(DeviceAddress::new(address))
    }

    /// Lets go of everything but its storage.
    pub(super) fn clear(&mut self) {
        self.packets.clear();
        self.completions.clear();
        self.resources.clear();
        self.kernargs.clear();
    }
}
