//! The encodings of vector arithmetic.

use super::Decoder;
use crate::DecodeError;
use crate::instruction::{
    Dpp, Encoding, Operand, Operation, Part, Pattern, Rest, Scale, Source, Vector,
};
use crate::signature::{MAX_SOURCES, Origin, Signature, Type};
use crate::table::{CrossLane, Form, Format, VectorFunction};

/// In place of a first source, these say that a second word follows.
const SDWA: u32 = 249;
const DPP: u32 = 250;

impl Decoder {
    pub(super) fn vector(
        &mut self,
        encoding: Format,
        signature: &'static Signature,
        form: Form,
        function: &'static VectorFunction,
    ) -> Result<Operation, DecodeError> {
        let is_long = matches!(encoding, Format::Vop3 | Format::Vop3p);
        let mut vector = Vector {
            signature,
            form,
            function,
            encoding: Encoding::Short,
            sources: [Operand::ZERO.into(); MAX_SOURCES],
            destination: self.vgpr(if is_long { 0..=7 } else { 17..=24 }),
            part: Part::Whole,
            rest: Rest::Zero,
            condition: Operand::VCC,
            clamp: is_long && self.flag(15),
            scale: None,
        };
        let fields = match (encoding, self.field(0..=8)) {
            (Format::Vop3, _) => self.vop3(&mut vector)?,
            (Format::Vop3p, _) => self.vop3p(&mut vector)?,
            (_, SDWA) => self.sdwa(&mut vector)?,
            (_, DPP) => self.dpp(&mut vector)?,
            _ => [self.source(0..=8)?, self.vgpr(9..=16), Operand::VCC].map(Source::from),
        };

        // A condition that has no field of its own is in VCC.
        let mut fields = fields.into_iter();
        for (source, parameter) in vector.sources.iter_mut().zip(signature.parameters) {
            *source = match parameter.origin {
                Origin::Field => fields.next().unwrap_or(Operand::VCC.into()),
                Origin::Destination => vector.destination.into(),
                Origin::Constant if vector.encoding == Encoding::Short => self.literal().into(),
                Origin::Constant => return self.refuse("no room for its constant"),
                Origin::Lane => Operand::Lane.into(),
            };
        }
        if let Form::Accumulator { from, to } = form {
            vector.sources[0].operand = accumulator_if(from, vector.sources[0].operand);
            vector.destination = accumulator_if(to, vector.destination);
        }
        let is_float = signature.result.is_some_and(Type::is_float);
        // On a comparison, clamp only makes a NaN raise an exception.
        if vector.clamp && !is_float && !signature.saturates && signature.result.is_some() {
            return self.refuse("a clamp that is not interpreted");
        }
        Ok(Operation::Vector(vector))
    }

    fn vop3(&mut self, vector: &mut Vector) -> Result<[Source; 3], DecodeError> {
        let Signature { result, sets_condition, .. } = *vector.signature;
        let has_two_results = sets_condition && result.is_some();
        vector.encoding = Encoding::Vop3;
        vector.scale = self.scale(59);
        vector.condition = self.sgpr(if has_two_results { 8..=14 } else { 0..=7 });
        let mut sources = self.long_sources()?;
        if has_two_results {
            return Ok(sources);
        }
        for (n, source) in (0..).zip(&mut sources) {
            source.abs = self.flag(8 + n);
            source.op_sel = self.flag(11 + n);
        }
        if vector.form != Form::Halves && self.field(11..=14) != 0 {
            return self.refuse("an op_sel that is not interpreted");
        }
        if vector.form == Form::Halves && result.is_some_and(|ty| ty.bits() == 16) {
            vector.part = Part::Word(self.field(14..=14));
            vector.rest = Rest::Preserve;
        }
        Ok(sources)
    }

    fn vop3p(&mut self, vector: &mut Vector) -> Result<[Source; 3], DecodeError> {
        vector.encoding = Encoding::Vop3p;
        let mut sources = self.long_sources()?;
        for ((n, source), op_sel_hi) in (0..).zip(&mut sources).zip([59, 60, 14]) {
            source.op_sel = self.flag(11 + n);
            source.op_sel_hi = self.flag(op_sel_hi);
            match vector.form {
                Form::Mixed { .. } => source.abs = self.flag(8 + n),
                _ => source.neg_hi = self.flag(8 + n),
            }
        }
        if let (Form::Mixed { to_high }, Some(Type::F16)) = (vector.form, vector.signature.result) {
            vector.part = Part::Word(to_high.into());
            vector.rest = Rest::Preserve;
        }
        Ok(sources)
    }

    fn long_sources(&mut self) -> Result<[Source; 3], DecodeError> {
        let mut source = |n: u32| {
            let operand = self.source(32 + 9 * n..=40 + 9 * n)?;
            Ok(Source { neg: self.flag(61 + n), ..operand.into() })
        };
        Ok([source(0)?, source(1)?, source(2)?])
    }

    fn scale(&mut self, bit: u32) -> Option<Scale> {
        let scales = [None, Some(Scale::Double), Some(Scale::Quadruple), Some(Scale::Halve)];
        scales[self.field(bit..=bit + 1) as usize]
    }

    fn part(&mut self, bit: u32) -> Result<Part, DecodeError> {
        match self.field(bit..=bit + 2) {
            byte @ 0..4 => Ok(Part::Byte(byte)),
            word @ 4..6 => Ok(Part::Word(word - 4)),
            6 => Ok(Part::Whole),
            _ => self.refuse("a reserved SDWA selection"),
        }
    }

    fn sdwa(&mut self, vector: &mut Vector) -> Result<[Source; 3], DecodeError> {
        vector.encoding = Encoding::Sdwa;
        if vector.signature.result.is_some() {
            vector.part = self.part(40)?;
            vector.rest = match self.field(43..=44) {
                0 => Rest::Zero,
                1 => Rest::SignExtend,
                2 => Rest::Preserve,
                _ => return self.refuse("a reserved SDWA selection"),
            };
            vector.clamp = self.flag(45);
            vector.scale = self.scale(46);
        } else if self.flag(47) {
            vector.condition = self.sgpr(40..=46);
        }
        let mut source = |register, modifiers: u32| {
            let is_scalar = self.flag(modifiers + 7);
            let operand = if is_scalar { self.source(register)? } else { self.vgpr(register) };
            Ok(Source {
                part: self.part(modifiers)?,
                sext: self.flag(modifiers + 3),
                neg: self.flag(modifiers + 4),
                abs: self.flag(modifiers + 5),
                ..operand.into()
            })
        };
        Ok([source(32..=39, 48)?, source(9..=16, 56)?, Operand::VCC.into()])
    }

    fn dpp(&mut self, vector: &mut Vector) -> Result<[Source; 3], DecodeError> {
        let pattern = match self.field(40..=48) as usize {
            lanes @ 0..=0xff => Pattern::Quad(lanes),
            code @ 0x101..=0x10f => Pattern::RowShiftLeft(code % 16),
            code @ 0x111..=0x11f => Pattern::RowShiftRight(code % 16),
            code @ 0x121..=0x12f => Pattern::RowRotateRight(code % 16),
            0x130 => Pattern::WaveShiftLeft,
            0x134 => Pattern::WaveRotateLeft,
            0x138 => Pattern::WaveShiftRight,
            0x13c => Pattern::WaveRotateRight,
            0x140 => Pattern::RowMirror,
            0x141 => Pattern::HalfRowMirror,
            0x142 => Pattern::Broadcast15,
            0x143 => Pattern::Broadcast31,
            code @ 0x150..=0x15f if self.model.is_cdna() => Pattern::RowBroadcast(code % 16),
            _ => return self.refuse("a reserved DPP control"),
        };
        vector.encoding = Encoding::Dpp(Dpp {
            pattern,
            row_mask: self.field(60..=63),
            bank_mask: self.field(56..=59),
            bound_ctrl: self.flag(51),
        });
        let mut source = |register, modifiers: u32| Source {
            neg: self.flag(modifiers),
            abs: self.flag(modifiers + 1),
            ..self.vgpr(register).into()
        };
        Ok([source(32..=39, 52), source(9..=16, 54), Operand::VCC.into()])
    }

    pub(super) fn cross_lane(
        &mut self,
        encoding: Format,
        kind: CrossLane,
    ) -> Result<Operation, DecodeError> {
        let (field, source, lane) = match encoding {
            Format::Vop3 => (0..=7, self.source(32..=40)?, self.source(41..=49)?),
            _ => (17..=24, self.source(0..=8)?, Operand::ZERO),
        };
        let destination = match kind {
            CrossLane::ReadFirst | CrossLane::Read => self.sgpr(field),
            CrossLane::Write | CrossLane::Swap => self.vgpr(field),
        };
        Ok(Operation::CrossLane { kind, destination, source, lane })
    }
}

pub(super) fn accumulator_if(is_accumulator: bool, operand: Operand) -> Operand {
    match operand {
        Operand::Vector(number) if is_accumulator => Operand::Accumulator(number),
        other => other,
    }
}
