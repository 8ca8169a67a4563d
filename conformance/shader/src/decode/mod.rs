//! Turns bytes into an [`Instruction`]. The fields' positions are those of AMD's manuals.

mod memory;
mod scalar;
mod vector;

use std::ops::RangeInclusive;

use crate::instruction::{Instruction, Operand, Operation};
use crate::table::{self, Format, Opcode, refused};
use crate::{DecodeError, Model};

/// An instruction's bits, and how many bytes of them have been needed so far.
struct Decoder {
    model: Model,
    opcode: &'static Opcode,
    bits: u64,
    size: usize,
}

pub(crate) fn decode(model: Model, code: &[u8]) -> Result<Instruction, DecodeError> {
    let mut words = code.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    let first = words.next().ok_or(DecodeError::Truncated)?;
    let bits = u64::from(first) | u64::from(words.next().unwrap_or(0)) << 32;
    let (encoding, opcode) = find_opcode(model, first)?;

    let mut decoder = Decoder { model, opcode, bits, size: 4 };
    let operation = decoder.operation(encoding);
    if decoder.size > code.len() {
        return Err(DecodeError::Truncated);
    }
    Ok(Instruction { opcode, model, size: decoder.size, operation: operation? })
}

/// The encoding, and the opcode. They differ in format where VOP3 encodes a shorter opcode.
fn find_opcode(model: Model, word: u32) -> Result<(Format, &'static Opcode), DecodeError> {
    let field = |low: u32, high: u32| word << (31 - high) >> (31 - high + low);
    let unknown = DecodeError::Unknown { word, model };
    let (encoding, number) = match field(23, 31) {
        0x000..0x0f8 => (Format::Vop2, field(25, 30)),
        0x0f8..0x0fc => (Format::Vopc, field(17, 24)),
        0x0fc..0x100 => (Format::Vop1, field(9, 16)),
        0x100..0x160 => (Format::Sop2, field(23, 29)),
        0x160..0x17d => (Format::Sopk, field(23, 27)),
        0x17d => (Format::Sop1, field(8, 15)),
        0x17e => (Format::Sopc, field(16, 22)),
        0x17f => (Format::Sopp, field(16, 22)),
        0x180..0x188 => (Format::Smem, field(18, 25)),
        0x1a0..0x1a7 => (Format::Vop3, field(16, 25)),
        0x1a7 => (Format::Vop3p, field(16, 22)),
        0x1b0..0x1b8 => (Format::Ds, field(17, 24)),
        0x1b8..0x1c0 => match field(14, 15) {
            0 => (Format::Flat, field(18, 24)),
            1 => (Format::Scratch, field(18, 24)),
            2 => (Format::Global, field(18, 24)),
            _ => return Err(unknown),
        },
        0x1c0..0x1c8 => (Format::Mubuf, field(18, 24)),
        0x1e0..0x1e8 => {
            return Err(
                refused::image(field(18, 24)).map_or(unknown, |name| DecodeError::Image { name })
            );
        }
        _ => return Err(unknown),
    };
    let (format, number) = match (encoding, number) {
        (Format::Vop3, 0..256) => (Format::Vopc, number),
        (Format::Vop3, 256..320) => (Format::Vop2, number - 256),
        (Format::Vop3, 320..448) => (Format::Vop1, number - 320),
        other => other,
    };
    match table::find(model, format, number) {
        Some(opcode) => Ok((encoding, opcode)),
        None if format == Format::Vop3p => {
            Err(refused::matrix(model, number).map_or(unknown, |name| DecodeError::Matrix { name }))
        }
        None if format == Format::Ds => Err(refused::global_wave_sync(number)
            .map_or(unknown, |name| DecodeError::GlobalWaveSync { name })),
        None => Err(unknown),
    }
}

impl Decoder {
    fn operation(&mut self, encoding: Format) -> Result<Operation, DecodeError> {
        use table::Meaning as M;
        match &self.opcode.meaning {
            M::Scalar(signature, function) => self.scalar(signature, &**function),
            M::Control(control) => self.control(*control),
            M::ScalarLoad(dwords) => self.scalar_load(*dwords),
            M::Vector(signature, form, function) => {
                self.vector(encoding, signature, *form, &**function)
            }
            M::CrossLane(kind) => self.cross_lane(encoding, *kind),
            M::Memory(access) => self.memory(*access),
            M::Fence(scope) => Ok(self.fence(*scope)),
        }
    }

    /// Reading past the first word makes the instruction two words long.
    fn field(&mut self, bits: RangeInclusive<u32>) -> u32 {
        let (low, high) = bits.into_inner();
        if high >= 32 {
            self.size = 8;
        }
        (self.bits << (63 - high) >> (63 - high + low)) as u32
    }

    fn signed_field(&mut self, bits: RangeInclusive<u32>) -> i32 {
        let unused = 31 - (bits.end() - bits.start());
        (self.field(bits) << unused).cast_signed() >> unused
    }

    fn flag(&mut self, bit: u32) -> bool {
        self.field(bit..=bit) == 1
    }

    fn refuse<T>(&self, what: &'static str) -> Result<T, DecodeError> {
        Err(DecodeError::Operands { name: &self.opcode.name, what })
    }

    fn sgpr(&mut self, bits: RangeInclusive<u32>) -> Operand {
        Operand::Scalar(self.field(bits) as usize)
    }

    fn vgpr(&mut self, bits: RangeInclusive<u32>) -> Operand {
        Operand::Vector(self.field(bits) as usize)
    }

    fn literal(&mut self) -> Operand {
        Operand::Literal(self.field(32..=63))
    }

    /// A field that may name any register or constant.
    fn source(&mut self, bits: RangeInclusive<u32>) -> Result<Operand, DecodeError> {
        let is_scalar = matches!(self.opcode.format, Format::Sop2 | Format::Sopc);
        // Two scalar sources may share one literal.
        let has_room_for_literal = is_scalar || (*bits.end() < 32 && self.size == 4);
        Ok(match self.field(bits) as usize {
            code @ 0..128 => Operand::Scalar(code),
            code @ 128..=192 => Operand::Integer((code - 128) as i8),
            code @ 193..=208 => Operand::Integer(-((code - 192) as i8)),
            235 => Operand::SharedBase,
            237 => Operand::PrivateBase,
            code @ 240..=248 => Operand::Float(code - 240),
            251 => Operand::VccIsZero,
            252 => Operand::ExecIsZero,
            253 => Operand::Scc,
            255 if has_room_for_literal => self.literal(),
            code @ 256.. => Operand::Vector(code - 256),
            _ => return self.refuse("an operand that is reserved, or not interpreted"),
        })
    }
}
