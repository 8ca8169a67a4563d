//! What packets name, held alive.

use std::collections::HashMap;
use std::ops::Range;

use aql_core::{Decoded, Dialect, KernelObject, Packet};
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
    /// In the order of their packets.
    pub(super) dependencies: Vec<Dependency>,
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

/// A signal that a batch waits for.
#[derive(Debug)]
pub(super) struct Dependency {
    /// The position of the packet that waits.
    pub packet: usize,
    /// The signal's position in [`Resources::held`].
    pub access: usize,
}

impl Resources {
    /// Lets go of everything but its storage.
    pub(crate) fn clear(&mut self) {
        self.held.clear();
        self.completions.clear();
        self.dependencies.clear();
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

    /// The signals that `packets` wait for, as the batch's latest patches have left them.
    pub(crate) fn dependencies_of(&self, packets: Range<usize>) -> impl Iterator<Item = &Signal> {
        let before = |packet| self.dependencies.partition_point(|it| it.packet < packet);
        let own = &self.dependencies[before(packets.start)..before(packets.end)];
        own.iter().filter_map(|it| self.held[it.access].dependency())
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
