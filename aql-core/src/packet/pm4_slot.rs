use crate::Packet;
use crate::pm4::{Command, Commands, IndirectBuffer, Opcode, ReleaseMem, Type3Header};

/// A slot of bare PM4 commands, as gfx7 and gfx8 run them.
///
/// It has no AQL header, so no barrier bit, fences or completion signal;
/// [`Pm4IndirectBuffer::to_gfx8`](crate::Pm4IndirectBuffer::to_gfx8) adds them. Its last command
/// must be [`ReleaseMem::RETIRE_SLOT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Pm4Slot(Packet);

impl Pm4Slot {
    /// The gfx8 slot that runs `buffer` and retires itself.
    pub const fn new(buffer: IndirectBuffer) -> Self {
        Self::around(buffer.encode())
    }

    pub(crate) const fn around([j0, j1, j2, j3]: [u32; 4]) -> Self {
        let padding = Type3Header::sized::<5>(Opcode::NOP).into_bits();
        let [r0, r1, r2, r3, r4, r5, r6] = ReleaseMem::RETIRE_SLOT.encode_gfx8();
        Self(Packet::from_dwords([padding, 0, 0, 0, 0, j0, j1, j2, j3, r0, r1, r2, r3, r4, r5, r6]))
    }

    /// The slot, if the packet starts with a PM4 header. No well-formed AQL packet does: a vendor
    /// packet or a kernel dispatch has a small number where PM4 has its top bits set.
    #[inline]
    pub(crate) const fn recognize(packet: Packet) -> Option<Self> {
        match packet.as_bytes() {
            [0 | 2, _, _, 0xc0..=0xff, ..] => Some(Self(packet)),
            _ => None,
        }
    }

    /// The commands in the slot.
    pub const fn commands(&self) -> Commands<'_> {
        Commands::new(self.0.as_bytes())
    }

    /// The first indirect buffer that the slot runs.
    pub fn buffer(&self) -> Option<IndirectBuffer> {
        self.commands().find_map(|command| match command {
            Ok(Command::IndirectBuffer(buffer)) => Some(buffer),
            _ => None,
        })
    }

    /// The 64 bytes, as they go into a ring.
    #[inline]
    pub const fn build(self) -> Packet {
        self.0
    }
}

impl From<Pm4Slot> for Packet {
    fn from(slot: Pm4Slot) -> Self {
        slot.0
    }
}
