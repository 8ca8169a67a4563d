//! Splits a buffer into commands.

use core::{fmt, iter::FusedIterator};

use super::{IndirectBuffer, Opcode, Pm4Error, ReleaseMem, Type3Header, WriteData};

/// A type-2 packet, with which older drivers pad.
const FILLER: u32 = 0x8000_0000;

/// One PM4 command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command<'a> {
    /// Padding of any length.
    Nop,
    /// Stores dwords.
    WriteData(WriteData<'a>),
    /// Runs another buffer.
    IndirectBuffer(IndirectBuffer),
    /// Flushes and signals.
    ReleaseMem(ReleaseMem),
    /// Any other command.
    Other {
        /// Its first dword.
        header: Type3Header,
        /// The rest of its bytes.
        body: &'a [u8],
    },
}

impl fmt::Display for Command<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nop => f.write_str("NOP"),
            Self::WriteData(write) => {
                write!(f, "WRITE_DATA ({} dwords to {})", write.data().len(), write.address())
            }
            Self::IndirectBuffer(buffer) => write!(f, "INDIRECT_BUFFER ({buffer})"),
            Self::ReleaseMem(release) => {
                write!(f, "RELEASE_MEM (event index {})", release.event_index())
            }
            Self::Other { header, body } => {
                write!(f, "{:?} ({} dwords)", header.opcode(), body.len() / 4 + 1)
            }
        }
    }
}

/// The commands in a buffer.
///
/// Each step consumes at least one dword, an error ends the walk, and nested buffers are reported
/// but not followed. So the work is bounded by the buffer's length, whatever it holds.
#[derive(Clone, Debug)]
#[must_use]
pub struct Commands<'a> {
    rest: &'a [u8],
}

impl<'a> Commands<'a> {
    /// Reads `buffer`, whose dwords are little-endian.
    pub const fn new(buffer: &'a [u8]) -> Self {
        Self { rest: buffer }
    }

    /// The bytes not yet read.
    pub const fn remainder(&self) -> &'a [u8] {
        self.rest
    }
}

impl<'a> Iterator for Commands<'a> {
    type Item = Result<Command<'a>, Pm4Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let bytes = core::mem::take(&mut self.rest);
        (!bytes.is_empty()).then(|| {
            let (command, rest) = split_command(bytes)?;
            self.rest = rest;
            Ok(command)
        })
    }
}

impl FusedIterator for Commands<'_> {}

fn split_command(bytes: &[u8]) -> Result<(Command<'_>, &[u8]), Pm4Error> {
    let truncated = |needed| Pm4Error::Truncated { needed, left: bytes.len() as u32 };
    let (first, rest) = bytes.split_first_chunk().ok_or(truncated(4))?;
    let dword = u32::from_le_bytes(*first);
    if dword == FILLER {
        return Ok((Command::Nop, rest));
    }
    let header = Type3Header::from_bits(dword);
    let dwords = header.dwords().ok_or(Pm4Error::NotType3 { dword })?;
    let (body, rest) =
        rest.split_at_checked((dwords as usize - 1) * 4).ok_or(truncated(dwords * 4))?;
    let (words, _) = body.as_chunks();
    let command = match header.opcode() {
        Opcode::NOP => Some(Command::Nop),
        Opcode::WRITE_DATA => WriteData::decode(words).map(Command::WriteData),
        Opcode::RELEASE_MEM => ReleaseMem::decode(words).map(Command::ReleaseMem),
        Opcode::INDIRECT_BUFFER => words.first_chunk().and_then(|&[low, high, control]| {
            IndirectBuffer::decode([*first, low, high, control].map(u32::from_le_bytes))
                .ok()
                .map(Command::IndirectBuffer)
        }),
        _ => Some(Command::Other { header, body }),
    };
    Ok((command.ok_or(Pm4Error::WrongLength { opcode: header.opcode(), dwords })?, rest))
}
