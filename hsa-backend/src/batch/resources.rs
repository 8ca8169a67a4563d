//! What packets name, held alive.

use std::collections::HashMap;
use std::ops::Range;

use aql_core::{Decoded, Dialect, KernelObject, Packet, SignalHandle};
use parking_lot::Mutex;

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
    /// The position of each kernel in `held`, once a timeline has asked.
    by_object: HashMap<KernelObject, usize>,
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
    /// Lets go of everything but its storage.
    pub(crate) fn clear(&mut self) {
        self.held.clear();
        self.completions.clear();
        self.labels.clear();
        self.by_object.clear();
    }

    /// The completions of `packets`.
    pub(crate) fn completions_of(&self, packets: Range<usize>) -> &[Completion] {
        let before = |packet| self.completions.partition_point(|it| it.packet < packet);
        &self.completions[before(packets.start)..before(packets.end)]
    }

    /// Makes [`kernel`](Self::kernel) quick. No kernel may be added afterwards.
    pub(crate) fn index_kernels(&mut self) {
        if self.by_object.is_empty() {
            let kernels =
                self.held.iter().zip(0..).filter_map(|(it, at)| Some((it.kernel()?.object(), at)));
            self.by_object.extend(kernels);
        }
    }

    /// The kernel that `packet` runs.
    pub(crate) fn kernel(&self, packet: &Packet) -> Option<&Kernel> {
        let object = kernel_object(packet)?;
        let from = self.by_object.get(&object).copied().unwrap_or(0);
        self.held[from..].iter().filter_map(Access::kernel).find(|kernel| kernel.object() == object)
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

impl Reusable for Mutex<Resources> {
    fn clear(&mut self) {
        self.get_mut().clear();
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
