use zerocopy::little_endian::{I64, U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Condition, SignalHandle, VendorFormat};

/// An `hsa_amd_barrier_value_packet_t`: holds back the queue until `(signal & mask) condition value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C, align(8))]
pub struct BarrierValue {
    pub(crate) header: U16,
    pub(crate) format: u8,
    pub(crate) reserved: u8,
    pub(crate) reserved0: U32,
    pub(crate) signal: U64,
    pub(crate) value: I64,
    pub(crate) mask: I64,
    pub(crate) condition: U32,
    pub(crate) reserved1: U32,
    pub(crate) reserved2: U64,
    pub(crate) reserved3: U64,
    pub(crate) completion_signal: U64,
}

assert_layout!(BarrierValue, size 64, {
    header: 0, format: 2, signal: 8, value: 16, mask: 24, condition: 32, reserved1: 36, completion_signal: 56,
});
typed_packet!(BarrierValue);

impl BarrierValue {
    /// A barrier that tests all bits of `signal`, with system-scope fences, and no barrier bit or
    /// completion signal.
    #[inline]
    pub const fn new(signal: SignalHandle, condition: Condition, value: i64) -> Self {
        Self::view(VendorFormat::BARRIER_VALUE.blank())
            .with_signal(signal)
            .with_condition(condition)
            .with_value(value)
            .with_mask(!0)
    }

    accessors! {
        /// The signal to test. If it is null, the barrier does not wait.
        signal, with_signal: SignalHandle;
        /// The right-hand side of the comparison.
        value, with_value: i64;
        /// The bits of the signal that take part.
        mask, with_mask: i64;
    }

    /// The comparison, or `None` if the field holds an undefined code.
    #[inline]
    pub const fn condition(&self) -> Option<Condition> {
        Condition::from_bits(self.condition.get())
    }

    /// Sets [`condition`](Self::condition).
    #[inline]
    #[must_use]
    pub const fn with_condition(mut self, condition: Condition) -> Self {
        self.condition = U32::new(condition.into_bits());
        self
    }

    /// Whether the barrier opens when its signal holds `observed`. An undefined condition never does.
    #[inline]
    pub const fn is_met_by(&self, observed: i64) -> bool {
        matches!(self.condition(), Some(condition) if condition.holds(observed & self.mask(), self.value()))
    }
}
