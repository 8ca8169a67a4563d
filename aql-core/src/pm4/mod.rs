//! PM4, the command processor's own language, as far as AQL queues carry it.
//!
//! ```
//! use aql_core::DeviceAddress;
//! use aql_core::pm4::{Command, Commands, WriteData};
//!
//! let dwords = WriteData::encode(DeviceAddress::new(0x1000), 42)?;
//! let buffer = dwords.map(u32::to_le_bytes);
//!
//! let Some(Ok(Command::WriteData(write))) = Commands::new(buffer.as_flattened()).next() else { panic!() };
//! assert!(write.stores().eq([(DeviceAddress::new(0x1000), 42)]));
//! # Ok::<(), aql_core::pm4::Pm4Error>(())
//! ```

mod commands;
mod words;

pub use commands::{Command, Commands};
pub use words::{IndirectBuffer, ReleaseMem, WriteData};

use crate::DeviceAddress;

/// A command of one dword that does nothing, for padding.
pub const NOP: u32 = 0xffff_1000;

open_set! {
    /// What a PM4 command does.
    pub struct Opcode(u8) {
        /// Nothing.
        NOP = 0x10,
        /// An atomic operation on memory.
        ATOMIC_MEM = 0x1e,
        /// Runs what follows on some dies only.
        PRED_EXEC = 0x23,
        /// Stores dwords.
        WRITE_DATA = 0x37,
        /// Polls a register or memory.
        WAIT_REG_MEM = 0x3c,
        /// Runs another buffer.
        INDIRECT_BUFFER = 0x3f,
        /// Copies between registers and memory.
        COPY_DATA = 0x40,
        /// Flushes caches at the end of the pipeline, and then stores or interrupts.
        RELEASE_MEM = 0x49,
        /// Copies memory.
        DMA_DATA = 0x50,
        /// Invalidates caches.
        ACQUIRE_MEM = 0x58,
    }
}

/// The first dword of a PM4 command.
#[bitfield_struct::bitfield(u32, new = false, default = false)]
#[derive(PartialEq, Eq, Hash)]
pub struct Type3Header {
    /// Whether the command is predicated.
    #[inline]
    pub predicate: bool,
    /// The shader-type bit, which ROCr sets on gfx7 only.
    #[inline]
    pub compute: bool,
    #[bits(6)]
    __: u8,
    /// What the command does.
    #[bits(8, from = Opcode::new, into = Opcode::get)]
    #[inline]
    pub opcode: Opcode,
    #[bits(14)]
    #[inline]
    count: u16,
    #[bits(2)]
    #[inline]
    packet_type: u8,
}

impl Type3Header {
    /// In a `NOP`, this count means that there is no body.
    const NO_BODY: u16 = 0x3fff;

    /// The header of a command of `dwords` dwords, the header included.
    ///
    /// # Errors
    /// If that is not from 2 to 16384.
    pub const fn new(opcode: Opcode, dwords: u32) -> Result<Self, Pm4Error> {
        match dwords {
            2..=0x4000 => Ok(Self::from_bits(0)
                .with_packet_type(3)
                .with_opcode(opcode)
                .with_count((dwords - 2) as u16)),
            _ => Err(Pm4Error::WrongLength { opcode, dwords }),
        }
    }

    #[inline]
    pub(crate) const fn sized<const DWORDS: u16>(opcode: Opcode) -> Self {
        Self::from_bits(0).with_packet_type(3).with_opcode(opcode).with_count(const { DWORDS - 2 })
    }

    /// The length of the command in dwords, the header included, or `None` if this dword is not a
    /// type-3 header.
    #[inline]
    pub const fn dwords(self) -> Option<u32> {
        match (self.packet_type(), self.opcode(), self.count()) {
            (3, Opcode::NOP, Self::NO_BODY) => Some(1),
            (3, _, count) => Some(count as u32 + 2),
            _ => None,
        }
    }
}

/// Why PM4 could not be encoded or decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields are")]
pub enum Pm4Error {
    #[error("PM4 address {address} must be a multiple of 4 and fit in 48 bits")]
    Address { address: DeviceAddress },
    #[error(
        "the indirect buffer has {dwords} dwords, but must have from 1 to {}",
        IndirectBuffer::MAX_DWORDS
    )]
    BufferLength { dwords: u32 },
    #[error("{dword:#010x} is not the header of an INDIRECT_BUFFER command, 0xc0023f00")]
    NotIndirectBuffer { dword: u32 },
    #[error("{dword:#010x} is not the header of a type-3 PM4 command")]
    NotType3 { dword: u32 },
    #[error("a {opcode:?} command cannot have {dwords} dwords")]
    WrongLength { opcode: Opcode, dwords: u32 },
    #[error("a PM4 command needs {needed} bytes, but only {left} are left")]
    Truncated { needed: u32, left: u32 },
    #[error("the packet has vendor format {format}, not 1, so aqlprofile has not filled it in")]
    WrongFormat { format: u8 },
}
