//! Signals: their layout on AMD agents, and the conditions that waits test.

use core::fmt;

use zerocopy::little_endian::{I64, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::DeviceAddress;

/// An `hsa_signal_condition_t`: a signed comparison of a signal's value with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[repr(u32)]
pub enum Condition {
    /// The value equals the operand.
    Eq = 0,
    /// The value differs from the operand.
    Ne = 1,
    /// The value is less than the operand.
    Lt = 2,
    /// The value is at least the operand.
    Gte = 3,
}

impl Condition {
    /// The condition with this code, if HSA defines one.
    #[inline]
    pub const fn from_bits(bits: u32) -> Option<Self> {
        match bits {
            0 => Some(Self::Eq),
            1 => Some(Self::Ne),
            2 => Some(Self::Lt),
            3 => Some(Self::Gte),
            _ => None,
        }
    }

    /// The condition's code.
    #[inline]
    pub const fn into_bits(self) -> u32 {
        self as u32
    }

    /// Whether a signal whose value is `observed` meets the condition.
    #[inline]
    pub const fn holds(self, observed: i64, operand: i64) -> bool {
        match self {
            Self::Eq => observed == operand,
            Self::Ne => observed != operand,
            Self::Lt => observed < operand,
            Self::Gte => observed >= operand,
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Eq => "==",
            Self::Ne => "!=",
            Self::Lt => "<",
            Self::Gte => ">=",
        })
    }
}

open_set! {
    /// What the [`value`](AmdSignal::value) of an [`AmdSignal`] holds.
    pub struct SignalKind(i64) {
        /// Not a signal.
        INVALID = 0,
        /// The signal's value. Soft and intercept queues use such a signal as their doorbell.
        USER = 1,
        /// The address of a 64-bit doorbell register, which takes a packet id (gfx9 and later).
        DOORBELL = -1,
        /// The address of a 32-bit doorbell register, which needs a locked protocol (gfx7 and gfx8).
        LEGACY_DOORBELL = -2,
    }
}

/// An `amd_signal_t`: what a [`SignalHandle`](crate::SignalHandle) points to on AMD agents.
///
/// One built here works in packets, once it is in memory that the agent can reach. Never pass it to
/// `hsa_signal_*`, which expects private data behind these 64 bytes.
#[derive(Clone, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(64))]
pub struct AmdSignal {
    /// A [`SignalKind`].
    pub kind: I64,
    /// The value, or a doorbell register's address.
    pub value: I64,
    /// Where the agent writes `event_id` before it raises an interrupt, or 0 for no interrupt.
    pub event_mailbox_ptr: U64,
    /// The driver's event for this signal.
    pub event_id: U32,
    /// Zero.
    pub reserved1: U32,
    /// When the packet that completes this signal started, in agent ticks, if its queue is profiled.
    pub start_ts: U64,
    /// When that packet ended.
    pub end_ts: U64,
    /// For a doorbell, the address of its [`AmdQueue`](crate::AmdQueue).
    pub queue_ptr: U64,
    /// Zero.
    pub reserved3: [U32; 2],
}

assert_layout!(AmdSignal, size 64, {
    kind: 0, value: 8, event_mailbox_ptr: 16, event_id: 24, reserved1: 28, start_ts: 32, end_ts: 40,
    queue_ptr: 48, reserved3: 56,
});

impl AmdSignal {
    /// A user signal that raises no interrupt, so waiters must poll it.
    pub const fn new(value: i64) -> Self {
        let zero: Self = zerocopy::transmute!([0u8; 64]);
        Self { kind: I64::new(SignalKind::USER.get()), value: I64::new(value), ..zero }
    }

    /// The doorbell signal of the queue at `queue`, whose 64-bit register is at `register`.
    pub const fn doorbell(register: DeviceAddress, queue: DeviceAddress) -> Self {
        Self {
            kind: I64::new(SignalKind::DOORBELL.get()),
            queue_ptr: U64::new(queue.get()),
            ..Self::new(register.get().cast_signed())
        }
    }

    /// What kind of signal this is.
    pub const fn kind(&self) -> SignalKind {
        SignalKind::new(self.kind.get())
    }
}
