//! The first 16 bits of every packet.

use core::fmt;

use bitfield_struct::bitfield;

/// The type byte of a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(from = "u8", into = "u8")
)]
#[non_exhaustive]
pub enum PacketType {
    /// A packet whose format the vendor defines. It is 0, so zeroed memory is a live packet.
    VendorSpecific,
    /// No packet: the slot is free, or reserved and not yet published.
    Invalid,
    /// Runs a kernel.
    KernelDispatch,
    /// Waits for all of its dependencies.
    BarrierAnd,
    /// Calls a function built into the agent.
    AgentDispatch,
    /// Waits for any of its dependencies.
    BarrierOr,
    /// A type that HSA does not define. Only [`from_bits`](Self::from_bits) makes one.
    #[non_exhaustive]
    Unknown {
        /// The type byte.
        code: u8,
    },
}

impl PacketType {
    /// Reads a type byte.
    #[inline]
    pub const fn from_bits(bits: u8) -> Self {
        match bits {
            0 => Self::VendorSpecific,
            1 => Self::Invalid,
            2 => Self::KernelDispatch,
            3 => Self::BarrierAnd,
            4 => Self::AgentDispatch,
            5 => Self::BarrierOr,
            code => Self::Unknown { code },
        }
    }

    /// The type byte.
    #[inline]
    pub const fn into_bits(self) -> u8 {
        match self {
            Self::VendorSpecific => 0,
            Self::Invalid => 1,
            Self::KernelDispatch => 2,
            Self::BarrierAnd => 3,
            Self::AgentDispatch => 4,
            Self::BarrierOr => 5,
            Self::Unknown { code } => code,
        }
    }
}

impl From<u8> for PacketType {
    fn from(bits: u8) -> Self {
        Self::from_bits(bits)
    }
}

impl From<PacketType> for u8 {
    fn from(packet_type: PacketType) -> Self {
        packet_type.into_bits()
    }
}

impl fmt::Display for PacketType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::VendorSpecific => "vendor-specific",
            Self::Invalid => "invalid",
            Self::KernelDispatch => "kernel dispatch",
            Self::BarrierAnd => "barrier-AND",
            Self::AgentDispatch => "agent dispatch",
            Self::BarrierOr => "barrier-OR",
            Self::Unknown { code } => return write!(f, "unknown type {code}"),
        })
    }
}

/// How far a packet's acquire or release fence reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum FenceScope {
    /// No fence.
    None = 0,
    /// The agent that runs the packet.
    Agent = 1,
    /// Every agent and the host.
    System = 2,
    /// The fourth bit pattern, which has no meaning. Validation rejects it.
    Undefined = 3,
}

impl FenceScope {
    /// Reads the low two bits.
    #[inline]
    pub const fn from_bits(bits: u8) -> Self {
        match bits & 3 {
            0 => Self::None,
            1 => Self::Agent,
            2 => Self::System,
            _ => Self::Undefined,
        }
    }

    /// The two bits.
    #[inline]
    pub const fn into_bits(self) -> u8 {
        self as u8
    }
}

impl fmt::Display for FenceScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Agent => "agent",
            Self::System => "system",
            Self::Undefined => "undefined",
        })
    }
}

/// A packet header.
///
/// ```
/// use aql_core::{FenceScope, Header, PacketType};
///
/// let header = Header::new(PacketType::KernelDispatch).with_barrier(true).with_release(FenceScope::Agent);
/// assert_eq!(header.into_bits(), 0x0d02);
/// ```
#[bitfield(u16, new = false, default = false, defmt = cfg(feature = "defmt"))]
#[derive(PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct Header {
    /// What the rest of the packet means.
    #[bits(8)]
    #[inline]
    pub packet_type: PacketType,
    /// Whether the packet waits for all earlier packets of its queue to complete.
    #[inline]
    pub barrier: bool,
    /// The fence before the packet's work.
    #[bits(2)]
    #[inline]
    pub acquire: FenceScope,
    /// The fence after the packet's work and before its completion signal.
    #[bits(2)]
    #[inline]
    pub release: FenceScope,
    /// Zero in a well-formed packet.
    #[bits(3, access = RO)]
    #[inline]
    pub reserved: u8,
}

impl Header {
    /// The header of a free slot.
    pub const INVALID: Self = Self::from_bits(0).with_packet_type(PacketType::Invalid);

    /// A header with system-scope fences and no barrier bit.
    #[inline]
    pub const fn new(packet_type: PacketType) -> Self {
        Self::from_bits(0)
            .with_packet_type(packet_type)
            .with_acquire(FenceScope::System)
            .with_release(FenceScope::System)
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:#06x} ({}, {}, acquire {}, release {})",
            self.into_bits(),
            self.packet_type(),
            if self.barrier() { "barrier" } else { "no barrier" },
            self.acquire(),
            self.release(),
        )
    }
}
