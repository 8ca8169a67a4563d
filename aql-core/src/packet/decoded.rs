use super::{
    AgentDispatch, BarrierAnd, BarrierOr, BarrierValue, ExtendedDispatch, KernelDispatch, Packet,
    Pm4IndirectBuffer, Pm4Slot, UnknownVendor, VendorFormat,
};
use crate::{Dialect, Header, PacketType, SignalHandle};

/// A packet seen as what its type says it is. Every variant keeps all 64 bytes.
///
/// `{}` prints one line, and `{:#}` a line for each field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Decoded {
    /// A slot that holds no packet. Its body may be left from an earlier one.
    Invalid(Packet),
    /// Runs a kernel.
    KernelDispatch(KernelDispatch),
    /// Calls a function built into the agent.
    AgentDispatch(AgentDispatch),
    /// Waits for all of its dependencies.
    BarrierAnd(BarrierAnd),
    /// Waits for any of its dependencies.
    BarrierOr(BarrierOr),
    /// Waits for a signal to compare with a value.
    BarrierValue(BarrierValue),
    /// Runs a buffer of PM4 commands.
    Pm4IndirectBuffer(Pm4IndirectBuffer),
    /// Runs a kernel in clusters. Only in [`Dialect::Gfx12_5`].
    ExtendedDispatch(ExtendedDispatch),
    /// Bare PM4 commands. Only in [`Dialect::Gfx8`].
    Pm4Slot(Pm4Slot),
    /// A vendor-specific packet of another format.
    UnknownVendor(UnknownVendor),
    /// A packet of a type that HSA does not define.
    Unknown(Packet),
}

impl Packet {
    /// The typed view of this packet on an agent of `dialect`. It never fails and checks nothing.
    #[inline(always)]
    pub const fn decode(&self, dialect: Dialect) -> Decoded {
        let packet = *self;
        if let (Dialect::Gfx8, Some(slot)) = (dialect, Pm4Slot::recognize(packet)) {
            return Decoded::Pm4Slot(slot);
        }
        match self.header().packet_type() {
            PacketType::Invalid => Decoded::Invalid(packet),
            PacketType::KernelDispatch => Decoded::KernelDispatch(KernelDispatch::view(packet)),
            PacketType::AgentDispatch => Decoded::AgentDispatch(AgentDispatch::view(packet)),
            PacketType::BarrierAnd => Decoded::BarrierAnd(BarrierAnd::view(packet)),
            PacketType::BarrierOr => Decoded::BarrierOr(BarrierOr::view(packet)),
            PacketType::Unknown { .. } => Decoded::Unknown(packet),
            PacketType::VendorSpecific => match (UnknownVendor(packet).format(), dialect) {
                (_, Dialect::Npu) => Decoded::UnknownVendor(UnknownVendor(packet)),
                (VendorFormat::PM4_INDIRECT_BUFFER, _) => {
                    Decoded::Pm4IndirectBuffer(Pm4IndirectBuffer::view(packet))
                }
                (VendorFormat::BARRIER_VALUE, _) => {
                    Decoded::BarrierValue(BarrierValue::view(packet))
                }
                (VendorFormat::EXTENDED_DISPATCH, Dialect::Gfx12_5) => {
                    Decoded::ExtendedDispatch(ExtendedDispatch::view(packet))
                }
                _ => Decoded::UnknownVendor(UnknownVendor(packet)),
            },
        }
    }
}

impl Decoded {
    /// The bytes that were decoded, unchanged.
    #[inline]
    pub const fn encode(&self) -> Packet {
        match *self {
            Self::Invalid(packet) | Self::Unknown(packet) => packet,
            Self::KernelDispatch(typed) => typed.build(),
            Self::AgentDispatch(typed) => typed.build(),
            Self::BarrierAnd(typed) => typed.build(),
            Self::BarrierOr(typed) => typed.build(),
            Self::BarrierValue(typed) => typed.build(),
            Self::Pm4IndirectBuffer(typed) => typed.build(),
            Self::ExtendedDispatch(typed) => typed.build(),
            Self::Pm4Slot(typed) => typed.build(),
            Self::UnknownVendor(typed) => typed.build(),
        }
    }

    /// The header that governs the packet. A [`Pm4Slot`] has none, so it gives that of a vendor
    /// packet with no barrier bit and no fences.
    #[inline]
    pub const fn header(&self) -> Header {
        match self {
            Self::Pm4Slot(_) => Header::from_bits(0),
            _ => self.encode().header(),
        }
    }

    /// The completion signal, or null if the packet has none or its format is not known to.
    #[inline]
    pub const fn completion_signal(&self) -> SignalHandle {
        match self {
            Self::Invalid(_) | Self::Pm4Slot(_) | Self::UnknownVendor(_) | Self::Unknown(_) => {
                SignalHandle::NULL
            }
            _ => self.encode().completion_signal(),
        }
    }

    /// A stable name for the variant, such as `kernel_dispatch`.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "invalid",
            Self::KernelDispatch(_) => "kernel_dispatch",
            Self::AgentDispatch(_) => "agent_dispatch",
            Self::BarrierAnd(_) => "barrier_and",
            Self::BarrierOr(_) => "barrier_or",
            Self::BarrierValue(_) => "barrier_value",
            Self::Pm4IndirectBuffer(_) => "pm4_indirect_buffer",
            Self::ExtendedDispatch(_) => "extended_dispatch",
            Self::Pm4Slot(_) => "pm4_slot",
            Self::UnknownVendor(_) => "unknown_vendor",
            Self::Unknown(_) => "unknown",
        }
    }
}

impl From<Decoded> for Packet {
    fn from(decoded: Decoded) -> Self {
        decoded.encode()
    }
}
