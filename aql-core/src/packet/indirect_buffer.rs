use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::pm4::{IndirectBuffer, Pm4Error};
use crate::{
    BarrierAnd, Decoded, Dialect, FenceScope, Header, Packet, PacketType, Pm4Slot, SignalHandle,
    VendorFormat,
};

/// AMD's packet that runs a buffer of [PM4](crate::pm4) commands, on gfx9 and later.
///
/// The buffer must be in executable memory, and stay unchanged until the packet completes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C, align(8))]
pub struct Pm4IndirectBuffer {
    pub(crate) header: U16,
    pub(crate) format: u8,
    pub(crate) reserved0: u8,
    pub(crate) jump: [U32; 4],
    pub(crate) remaining_dwords: U32,
    pub(crate) reserved1: [U32; 8],
    pub(crate) completion_signal: U64,
}

assert_layout!(Pm4IndirectBuffer, size 64, {
    header: 0, format: 2, jump: 4, remaining_dwords: 20, reserved1: 24, completion_signal: 56,
});
typed_packet!(Pm4IndirectBuffer);

impl Pm4IndirectBuffer {
    /// The dwords of the packet that follow the field which holds this number.
    pub(crate) const REMAINING_DWORDS: u32 = 10;

    /// A packet with system-scope fences, and no barrier bit or signal.
    #[inline]
    pub const fn new(buffer: IndirectBuffer) -> Self {
        let [a, b, c, d] = buffer.encode();
        Self {
            jump: [U32::new(a), U32::new(b), U32::new(c), U32::new(d)],
            remaining_dwords: U32::new(Self::REMAINING_DWORDS),
            ..Self::view(VendorFormat::PM4_INDIRECT_BUFFER.blank())
        }
    }

    /// Adopts an `hsa_ext_amd_aql_pm4_packet_t` that aqlprofile has filled in.
    ///
    /// That library writes bytes 2 to 55 only. They are kept; the header and the signal become those
    /// of [`new`](Self::new).
    ///
    /// # Errors
    /// If the bytes are not of this format, as when the library's call failed.
    pub const fn from_aqlprofile(filled: Packet) -> Result<Self, Pm4Error> {
        let header = Header::new(PacketType::VendorSpecific);
        let packet =
            Self::view(filled.with_header(header).with_completion_signal(SignalHandle::NULL));
        if packet.format != VendorFormat::PM4_INDIRECT_BUFFER.get() {
            return Err(Pm4Error::WrongFormat { format: packet.format });
        }
        match packet.buffer() {
            Ok(_) => Ok(packet),
            Err(error) => Err(error),
        }
    }

    /// The buffer to run.
    ///
    /// # Errors
    /// If the packet does not hold an `INDIRECT_BUFFER` command. One with no
    /// [fault](Decoded::fault) does.
    #[inline]
    pub const fn buffer(&self) -> Result<IndirectBuffer, Pm4Error> {
        IndirectBuffer::decode(self.jump())
    }

    #[inline]
    pub(crate) const fn jump(&self) -> [u32; 4] {
        let [a, b, c, d] = self.jump;
        [a.get(), b.get(), c.get(), d.get()]
    }

    /// The three packets that do this one's work on gfx8, to be submitted as one batch.
    ///
    /// A [`Pm4Slot`] has no header or signal, so barriers on both sides supply the ordering, the
    /// fences and the completion. Both have the barrier bit, whatever this packet has.
    pub const fn to_gfx8(self) -> [Packet; 3] {
        let fence = BarrierAnd::new()
            .with_barrier(true)
            .with_acquire(FenceScope::None)
            .with_release(FenceScope::None);
        [
            fence.with_acquire(self.header().acquire()).build(),
            Pm4Slot::around(self.jump()).build(),
            fence
                .with_release(self.header().release())
                .with_completion_signal(self.completion_signal())
                .build(),
        ]
    }

    /// The packet that three consecutive gfx8 slots stand for, with the barrier bit set, if they
    /// are exactly what [`to_gfx8`](Self::to_gfx8) makes of it.
    pub fn from_gfx8(slots: &[Packet; 3]) -> Option<Self> {
        let [before, middle, after] = slots;
        let Decoded::Pm4Slot(slot) = middle.decode(Dialect::Gfx8) else {
            return None;
        };
        let packet = Self::new(slot.buffer()?)
            .with_barrier(true)
            .with_acquire(before.header().acquire())
            .with_release(after.header().release())
            .with_completion_signal(after.completion_signal());
        (packet.to_gfx8() == *slots).then_some(packet)
    }
}
