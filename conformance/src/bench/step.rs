//! Packets whose addresses the bench keeps valid.

use aql_core::{
    BarrierAnd, BarrierOr, BarrierValue, Condition, FenceScope, Header, Packet, SignalHandle,
};
use hsa_backend::Signal;

use super::{Bench, Checked};

/// A packet that is sound to submit while its bench lives, and its completion signal.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    packet: Packet,
    /// It starts at 1.
    pub(crate) done: Signal,
}

impl Step {
    pub(crate) fn packet(&self) -> Packet {
        self.packet
    }

    pub(crate) fn is_done(&self) -> bool {
        self.done.load() < 1
    }

    /// Sets the barrier bit.
    pub(crate) fn barrier(self) -> Self {
        self.edit(|header| header.with_barrier(true))
    }

    pub(crate) fn fences(self, acquire: FenceScope, release: FenceScope) -> Self {
        self.edit(|header| header.with_acquire(acquire).with_release(release))
    }

    /// Leaves the packet's completion handle null.
    pub(crate) fn unsignalled(self) -> Self {
        Self { packet: self.packet.with_completion_signal(SignalHandle::NULL), ..self }
    }

    /// Starts the signal at `value`, as for a packet that is submitted that many times.
    pub(crate) fn counting(self, value: impl Into<i64>) -> Self {
        self.done.store(value.into());
        self
    }

    /// Another packet, which is done when this step's signal is.
    ///
    /// # Safety
    ///
    /// As for [`Bench::step`].
    pub(crate) unsafe fn replaced(&self, packet: Packet) -> Self {
        Self { packet, done: self.done.clone() }
    }

    fn edit(self, change: impl FnOnce(Header) -> Header) -> Self {
        Self { packet: self.packet.with_header(change(self.packet.header())), ..self }
    }
}

impl Bench {
    /// Gives any packet a completion signal.
    ///
    /// # Safety
    ///
    /// The agent must refuse the packet, or else find in it only what this bench keeps alive, and
    /// run only what stays within that.
    pub(crate) unsafe fn step(&self, packet: impl Into<Packet>) -> Checked<Step> {
        let done = self.signal(1)?;
        Ok(Step { packet: packet.into().with_completion_signal(done.handle()), done })
    }

    /// A barrier-AND with no dependencies.
    pub(crate) fn marker(&self) -> Checked<Step> {
        self.all_of([])
    }

    pub(crate) fn markers(&self, count: u32) -> Checked<Vec<Step>> {
        (0..count).map(|_| self.marker()).collect()
    }

    /// A barrier-AND with one dependency.
    pub(crate) fn after(&self, signal: &Signal) -> Checked<Step> {
        self.all_of([Some(signal)])
    }

    /// A barrier-AND. `None` is a null handle, and so are the handles after the last.
    pub(crate) fn all_of<'a>(
        &self,
        signals: impl IntoIterator<Item = Option<&'a Signal>>,
    ) -> Checked<Step> {
        // SAFETY: the bench keeps the dependencies.
        unsafe { self.step(BarrierAnd::new().with_dependencies(self.handles(signals))) }
    }

    /// A barrier-OR, likewise.
    pub(crate) fn any_of<'a>(
        &self,
        signals: impl IntoIterator<Item = Option<&'a Signal>>,
    ) -> Checked<Step> {
        // SAFETY: the bench keeps the dependencies.
        unsafe { self.step(BarrierOr::new().with_dependencies(self.handles(signals))) }
    }

    /// AMD's barrier-value, which waits for `(signal & mask) condition value`.
    pub(crate) fn barrier_value(
        &self,
        signal: Option<&Signal>,
        mask: i64,
        condition: Condition,
        value: i64,
    ) -> Checked<Step> {
        let [handle, ..] = self.handles([signal]);
        // SAFETY: the bench keeps the signal.
        unsafe { self.step(BarrierValue::new(handle, condition, value).with_mask(mask)) }
    }

    fn handles<'a>(
        &self,
        signals: impl IntoIterator<Item = Option<&'a Signal>>,
    ) -> [SignalHandle; 5] {
        let mut signals = signals.into_iter();
        std::array::from_fn(|_| {
            let signal = signals.next().flatten();
            signal.map_or(SignalHandle::NULL, |signal| self.keep(signal.clone()).handle())
        })
    }
}
