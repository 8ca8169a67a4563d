//! The plain packet, and the typed views of it.

mod agent_dispatch;
mod barrier;
mod barrier_value;
mod decoded;
mod display;
mod extended_dispatch;
mod indirect_buffer;
mod kernel_dispatch;
mod pm4_slot;
mod vendor;

use core::fmt;

use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

pub use self::{
    agent_dispatch::AgentDispatch,
    barrier::{BarrierAnd, BarrierOr},
    barrier_value::BarrierValue,
    decoded::Decoded,
    extended_dispatch::ExtendedDispatch,
    indirect_buffer::Pm4IndirectBuffer,
    kernel_dispatch::KernelDispatch,
    pm4_slot::Pm4Slot,
    vendor::{UnknownVendor, VendorFormat},
};
use crate::{Header, SignalHandle};
pub(crate) use kernel_dispatch::Setup;

/// The 64 bytes of one slot, in memory order. Any bytes are a packet.
#[derive(Clone, Copy, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(8))]
pub struct Packet([u8; 64]);

impl Packet {
    /// The size of a packet in bytes, and the alignment of a slot.
    pub const SIZE: usize = 64;

    /// What a free slot holds. It is not all zeros, which would be a live vendor packet.
    pub const INVALID: Self = Self([0; 64]).with_header(Header::INVALID);

    /// The packet with these bytes.
    #[inline]
    pub const fn from_bytes(bytes: [u8; 64]) -> Self {
        Self(bytes)
    }

    /// The bytes.
    #[inline]
    pub const fn as_bytes(&self) -> &[u8; 64] {
        &self.0
    }

    /// The bytes, by value.
    #[inline]
    pub const fn into_bytes(self) -> [u8; 64] {
        self.0
    }

    /// The packet whose little-endian dwords have these values.
    #[inline]
    pub const fn from_dwords(dwords: [u32; 16]) -> Self {
        let mut wire = [U32::ZERO; 16];
        let mut i = 0;
        while i < 16 {
            wire[i] = U32::new(dwords[i]);
            i += 1;
        }
        Self(zerocopy::transmute!(wire))
    }

    /// The values of the little-endian dwords. The first is what publishes a packet.
    #[inline]
    pub const fn dwords(&self) -> [u32; 16] {
        let wire: [U32; 16] = zerocopy::transmute!(self.0);
        let mut dwords = [0; 16];
        let mut i = 0;
        while i < 16 {
            dwords[i] = wire[i].get();
            i += 1;
        }
        dwords
    }

    /// The header.
    #[inline]
    pub const fn header(&self) -> Header {
        Header::from_bits(u16::from_le_bytes([self.0[0], self.0[1]]))
    }

    /// Replaces the header, even with one that does not suit the body.
    #[inline]
    #[must_use]
    pub const fn with_header(mut self, header: Header) -> Self {
        [self.0[0], self.0[1]] = header.into_bits().to_le_bytes();
        self
    }

    /// The last 8 bytes, where HSA's packets and the vendor packets of AMD's GPUs keep their
    /// completion signal. Bare PM4 and an NPU's packets do not, so in doubt ask
    /// [`Decoded::completion_signal`].
    #[inline]
    pub const fn completion_signal(&self) -> SignalHandle {
        let words: [[u8; 8]; 8] = zerocopy::transmute!(self.0);
        SignalHandle::new(u64::from_le_bytes(words[7]))
    }

    /// Replaces the last 8 bytes.
    #[inline]
    #[must_use]
    pub const fn with_completion_signal(self, signal: SignalHandle) -> Self {
        let mut words: [[u8; 8]; 8] = zerocopy::transmute!(self.0);
        words[7] = signal.get().to_le_bytes();
        Self(zerocopy::transmute!(words))
    }
}

impl Default for Packet {
    /// [`Packet::INVALID`].
    fn default() -> Self {
        Self::INVALID
    }
}

impl From<[u8; 64]> for Packet {
    fn from(bytes: [u8; 64]) -> Self {
        Self(bytes)
    }
}

/// 128 digits, in memory order.
impl fmt::LowerHex for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (blocks, _) = self.0.as_chunks();
        blocks.iter().try_for_each(|block| write!(f, "{:032x}", u128::from_be_bytes(*block)))
    }
}

impl fmt::Debug for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Packet({self:x})")
    }
}

/// The packet as the default [`Dialect`](crate::Dialect) reads it.
impl fmt::Display for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.decode(crate::Dialect::default()).fmt(f)
    }
}
