//! The state of one wave: its registers and its private memory.

use std::time::Duration;

use bitfield_struct::bitfield;
use half::f16;

use crate::Cause;
use crate::float::Float;
use crate::instruction::{INLINE_FLOATS, Operand};
use crate::signature::Type;
use crate::table::{LANES, Lanes};

/// What registers, group memory and private memory hold until they are written.
pub(crate) const JUNK: u8 = 0xcd;
const JUNK_WORD: u32 = u32::from_ne_bytes([JUNK; 4]);

/// Where flat addresses reach group and private memory. AMD's driver chooses the same.
pub(crate) const GROUP_APERTURE: u64 = 1 << 48;
pub(crate) const PRIVATE_APERTURE: u64 = 2 << 48;

/// The hardware register MODE.
#[bitfield(u32)]
pub(crate) struct Mode {
    #[bits(4)]
    pub(crate) rounding: u32,
    /// Each of these four says whether denormals are kept. Those for doubles also apply to halves.
    pub(crate) single_inputs: bool,
    pub(crate) single_results: bool,
    pub(crate) double_inputs: bool,
    pub(crate) double_results: bool,
    /// Whether clamp turns a NaN into 0.
    pub(crate) dx10_clamp: bool,
    pub(crate) ieee: bool,
    #[bits(13)]
    __: u32,
    /// Whether a half that overflows becomes the largest finite one.
    pub(crate) fp16_overflow: bool,
    #[bits(3)]
    __: u32,
    /// Whether M0 is added to the numbers of vector registers.
    pub(crate) indexing: bool,
    /// Whether vector instructions are skipped.
    vskip: bool,
    #[bits(3)]
    __: u32,
}

impl Mode {
    pub(crate) fn checked(self) -> Result<Self, Cause> {
        if self.rounding() != 0 {
            Err(Cause::Unsupported("any rounding mode but IEEE's nearest-even"))
        } else if self.fp16_overflow() {
            Err(Cause::Unsupported("the mode FP16_OVFL"))
        } else if self.vskip() {
            Err(Cause::Unsupported("the mode VSKIP"))
        } else {
            Ok(self)
        }
    }

    pub(crate) fn flushes_inputs(self, ty: Type) -> bool {
        ty.is_float() && !if ty == Type::F32 { self.single_inputs() } else { self.double_inputs() }
    }

    pub(crate) fn flushes_results(self, ty: Type) -> bool {
        ty.is_float()
            && !if ty == Type::F32 { self.single_results() } else { self.double_results() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    AtBarrier,
    SleepingUntil(Duration),
    Ended,
}

pub(crate) struct Wave {
    pub(crate) state: State,
    pub(crate) pc: u64,
    pub(crate) scc: bool,
    pub(crate) mode: Mode,
    pub(crate) sgprs: [u32; 128],
    /// The accumulation registers are the part from `first_accumulator` on.
    vgprs: Vec<[u32; LANES]>,
    first_accumulator: usize,
    /// Each lane's memory grows as it is used.
    pub(crate) private: [Vec<u8>; LANES],
}

/// The lanes whose bit is set.
pub(crate) fn lanes_in(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl Wave {
    pub(crate) fn new(vgprs: usize, first_accumulator: usize) -> Self {
        Self {
            state: State::Ended,
            pc: 0,
            scc: false,
            mode: Mode::new(),
            sgprs: [JUNK_WORD; _],
            vgprs: vec![[JUNK_WORD; LANES]; vgprs],
            first_accumulator,
            private: [const { Vec::new() }; _],
        }
    }

    /// Leaves nothing of the wave that ran here before.
    pub(crate) fn restart(&mut self, pc: u64, mode: Mode) {
        (self.state, self.pc, self.scc, self.mode) = (State::Running, pc, false, mode);
        self.sgprs.fill(JUNK_WORD);
        self.vgprs.as_flattened_mut().fill(JUNK_WORD);
        self.private.iter_mut().for_each(Vec::clear);
    }

    pub(crate) fn exec(&self) -> u64 {
        u64::from(self.sgprs[126]) | u64::from(self.sgprs[127]) << 32
    }

    /// The value of an operand that is the same in every lane. Bits beyond its type are arbitrary.
    pub(crate) fn scalar(&self, operand: Operand, ty: Type) -> Result<u64, Cause> {
        Ok(match operand {
            Operand::Scalar(number) => match self.sgprs.get(number..).unwrap_or(&[]) {
                [low, ..] if ty.dwords() == 1 => u64::from(*low),
                [low, high, ..] => u64::from(*low) | u64::from(*high) << 32,
                _ => return Err(Cause::Register),
            },
            Operand::Integer(value) => i64::from(value).cast_unsigned(),
            Operand::Float(position) => match ty {
                Type::F16 | Type::F16x2 => f16::narrow(INLINE_FLOATS[position]).bits(),
                _ if ty.dwords() == 1 => f32::narrow(INLINE_FLOATS[position]).bits(),
                _ => INLINE_FLOATS[position].bits(),
            },
            Operand::Literal(bits) => match ty {
                Type::F64 => u64::from(bits) << 32,
                Type::I64 => i64::from(bits.cast_signed()).cast_unsigned(),
                _ => bits.into(),
            },
            Operand::SharedBase => GROUP_APERTURE,
            Operand::PrivateBase => PRIVATE_APERTURE,
            Operand::VccIsZero => (self.scalar(Operand::VCC, Type::B64)? == 0).into(),
            Operand::ExecIsZero => (self.exec() == 0).into(),
            Operand::Scc => self.scc.into(),
            Operand::Vector(_) | Operand::Accumulator(_) | Operand::Lane => {
                return Err(Cause::Unsupported("a vector register in place of a scalar one"));
            }
        })
    }

    pub(crate) fn sgprs(&mut self, first: Operand, count: usize) -> Result<&mut [u32], Cause> {
        let Operand::Scalar(first) = first else { return Err(Cause::Register) };
        self.sgprs.get_mut(first..first.saturating_add(count)).ok_or(Cause::Register)
    }

    pub(crate) fn set_scalar(&mut self, to: Operand, ty: Type, value: u64) -> Result<(), Cause> {
        for (register, shift) in self.sgprs(to, ty.dwords())?.iter_mut().zip([0, 32]) {
            *register = (value >> shift) as u32;
        }
        Ok(())
    }

    pub(crate) fn vgprs(
        &mut self,
        first: Operand,
        count: usize,
    ) -> Result<&mut [[u32; LANES]], Cause> {
        let first = match first {
            Operand::Vector(number) => number,
            Operand::Accumulator(number) => self.first_accumulator + number,
            _ => return Err(Cause::Unsupported("a scalar operand in place of a vector register")),
        };
        self.vgprs.get_mut(first..first + count).ok_or(Cause::Register)
    }

    /// Any operand's value in each lane.
    pub(crate) fn read(&mut self, from: Operand, ty: Type, into: &mut Lanes) -> Result<(), Cause> {
        match from {
            _ if ty == Type::Condition => {
                let mask = self.scalar(from, ty)?;
                *into = std::array::from_fn(|lane| mask >> lane & 1);
            }
            Operand::Lane => *into = std::array::from_fn(|lane| lane as u64),
            Operand::Vector(_) | Operand::Accumulator(_) => {
                let registers = self.vgprs(from, ty.dwords())?;
                for (value, &low) in into.iter_mut().zip(&registers[0]) {
                    *value = low.into();
                }
                if let Some(register) = registers.get(1) {
                    for (value, &high) in into.iter_mut().zip(register) {
                        *value |= u64::from(high) << 32;
                    }
                }
            }
            _ => into.fill(self.scalar(from, ty)?),
        }
        Ok(())
    }

    /// Writes one or two vector registers in the lanes of `mask`.
    pub(crate) fn write(
        &mut self,
        to: Operand,
        dwords: usize,
        values: &Lanes,
        mask: u64,
    ) -> Result<(), Cause> {
        for (register, shift) in self.vgprs(to, dwords)?.iter_mut().zip([0, 32]) {
            if mask == u64::MAX {
                *register = std::array::from_fn(|lane| (values[lane] >> shift) as u32);
            } else {
                lanes_in(mask).for_each(|lane| register[lane] = (values[lane] >> shift) as u32);
            }
        }
        Ok(())
    }
}
