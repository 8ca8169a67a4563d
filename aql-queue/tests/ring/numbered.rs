//! Packets in which every word depends on one number, so that a torn one shows.

use aql_core::{BarrierAnd, FenceScope, Packet};

/// What an unwritten slot of a reservation becomes.
pub(crate) const FILLER: Packet =
    BarrierAnd::new().with_acquire(FenceScope::None).with_release(FenceScope::None).build();

/// A packet of the type kernel dispatch that is unlike that of any other number.
pub(crate) fn numbered(number: u32) -> Packet {
    let mut dwords =
        std::array::from_fn(|i| number.wrapping_add(0x0101_0101 * (i as u32).saturating_sub(1)));
    dwords[0] = number << 16 | 0x1402;
    Packet::from_dwords(dwords)
}

/// The number of a packet, unless it is torn.
#[cfg(not(loom))]
pub(crate) fn number_of(packet: &Packet) -> Option<u32> {
    let number = packet.dwords()[1];
    (*packet == numbered(number)).then_some(number)
}
