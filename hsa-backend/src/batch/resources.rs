//! What packets name, held alive.

use aql_core::{Decoded, Dialect, KernelObject, Packet, SignalHandle};

use super::labels::Labels;
use super::operation::Access;
use super::reuse::Reusable;
use crate::{Kernel, Signal};

#[derive(Debug, Default)]
pub(crate) struct Resources {
    /// A batch's are in the order of its recording's.
    pub held: Vec<Access>,
    /// In the order of their packets.
    pub completions: Vec<Completion>,
    pub labels: Labels,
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

impl Resources {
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
}

impl Reusable for Resources {
    fn clear(&mut self) {
        self.held.clear();
        self.completions.clear();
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
