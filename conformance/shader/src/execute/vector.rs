//! Vector arithmetic: reads and modifies the sources, applies the table's function, and writes back.

use half::f16;

use super::{Executor, cross_lane};
use crate::Cause;
use crate::float::Float;
use crate::instruction::{Encoding, Operand, Part, Rest, Scale, Source, Vector};
use crate::signature::{Input, Origin, Type};
use crate::table::{Form, Half, Lanes};
use crate::wave::{Mode, Wave};

/// Under register indexing, the bit of M0 for the destination. Those of the sources come before.
pub(super) const DESTINATION_POSITION: usize = 3;

fn map(lanes: &mut Lanes, change: impl Fn(u64) -> u64) {
    lanes.iter_mut().for_each(|value| *value = change(*value));
}

fn map_floats(lanes: &mut Lanes, ty: Type, change: impl Fn(f64) -> f64) {
    match ty {
        Type::F16 => map(lanes, |bits| f16::narrow(change(f16::decode(bits).wide())).bits()),
        Type::F32 => map(lanes, |bits| f32::narrow(change(f32::decode(bits).wide())).bits()),
        _ => map(lanes, |bits| change(f64::decode(bits)).bits()),
    }
}

fn flush(lanes: &mut Lanes, ty: Type) {
    match ty {
        Type::F16 => map(lanes, |bits| f16::decode(bits).flushed().bits()),
        Type::F32 => map(lanes, |bits| f32::decode(bits).flushed().bits()),
        _ => map(lanes, |bits| f64::decode(bits).flushed().bits()),
    }
}

/// The low `width` bits, extended to 32.
fn extend(value: u64, width: u32, is_signed: bool) -> u64 {
    let top = (value as u32) << (32 - width);
    u64::from(if is_signed { (top as i32 >> (32 - width)) as u32 } else { top >> (32 - width) })
}

/// The register that `operand` stands for under register indexing.
pub(super) fn indexed(wave: &Wave, operand: Operand, position: usize) -> Result<Operand, Cause> {
    if !wave.mode.indexing() || !matches!(operand, Operand::Vector(_)) {
        return Ok(operand);
    }
    let m0 = wave.scalar(Operand::M0, Type::B32)? as usize;
    Ok(if m0 >> (12 + position) & 1 == 1 { operand.plus(m0 & 0xff) } else { operand })
}

impl Executor<'_> {
    pub(super) fn vector(&mut self, vector: &Vector) -> Result<(), Cause> {
        let mut active = self.wave.exec();
        let conditions = self.compute(vector, Half::Low, &mut active)?;
        if let Some(ty) = vector.signature.result {
            let mut bits = ty.bits();
            if vector.form == Form::Packed {
                self.compute(vector, Half::High, &mut active)?;
                let [low, high] = &mut self.buffers.results;
                low.iter_mut().zip(high).for_each(|(low, high)| *low |= *high << bits);
                bits *= 2;
            }
            let destination = indexed(self.wave, vector.destination, DESTINATION_POSITION)?;
            self.place(vector, destination)?;
            self.wave.write(
                destination,
                bits.div_ceil(32) as usize,
                &self.buffers.results[0],
                active,
            )?;
        }
        if vector.signature.sets_condition {
            self.wave.set_scalar(vector.condition, Type::B64, conditions & active)?;
        }
        if vector.form == Form::SetsExec {
            self.wave.set_scalar(Operand::EXEC, Type::B64, conditions & active)?;
        }
        Ok(())
    }

    /// Fills in the results for one half of a packed instruction, or for all of another. DPP may
    /// take lanes out of `active`.
    fn compute(&mut self, vector: &Vector, half: Half, active: &mut u64) -> Result<u64, Cause> {
        let mode = self.wave.mode;
        for (position, parameter) in vector.signature.parameters.iter().enumerate() {
            let mut source = vector.sources[position];
            let is_destination = parameter.origin == Origin::Destination;
            let role = if is_destination { DESTINATION_POSITION } else { position };
            source.operand = indexed(self.wave, source.operand, role)?;
            let lanes = &mut self.buffers.sources[position];
            let ty = read(self.wave, vector.form, &source, parameter.ty, lanes)?;
            if let (0, Encoding::Dpp(dpp)) = (position, vector.encoding) {
                *active = cross_lane::dpp(dpp, lanes, *active);
            }
            modify(vector.form, &source, ty, half, lanes);
            if mode.flushes_inputs(ty) && vector.form != Form::Unflushed {
                flush(lanes, ty);
            }
            if ty != parameter.ty {
                map(lanes, |bits| f16::decode(bits).to_f32().bits());
            }
        }
        let results = &mut self.buffers.results[half as usize];
        let conditions = (vector.function)(&self.buffers.sources, results, vector.clamp);
        if let Some(ty) = vector.signature.result.filter(|ty| ty.is_float()) {
            finish_floats(vector, mode, ty, results);
        }
        Ok(conditions)
    }

    /// Moves the results to their part of the destination, and fills in the rest.
    fn place(&mut self, vector: &Vector, destination: Operand) -> Result<(), Cause> {
        if vector.part == Part::Whole {
            return Ok(());
        }
        let (shift, width) = vector.part.bits();
        let results = &mut self.buffers.results[0];
        map(results, |value| extend(value, width, vector.rest == Rest::SignExtend) << shift);
        if vector.rest == Rest::Preserve {
            let kept = !(u32::MAX >> (32 - width) << shift);
            for (result, old) in results.iter_mut().zip(&self.wave.vgprs(destination, 1)?[0]) {
                *result |= u64::from(old & kept);
            }
        }
        Ok(())
    }
}

/// Reads a source's registers, and gives the type that they hold: a half, if a mixed instruction
/// says so.
fn read(
    wave: &mut Wave,
    form: Form,
    source: &Source,
    ty: Type,
    lanes: &mut Lanes,
) -> Result<Type, Cause> {
    let is_pair = matches!(form, Form::Packed | Form::PackedMove) && ty.bits() == 32;
    let ty = if matches!(form, Form::Mixed { .. }) && source.op_sel_hi { Type::F16 } else { ty };
    match source.operand {
        Operand::Scalar(_) | Operand::Vector(_) if is_pair => {
            wave.read(source.operand, Type::B64, lanes)?;
        }
        constant if is_pair => {
            lanes.fill(u64::from(wave.scalar(constant, ty)? as u32) * 0x1_0000_0001);
        }
        operand => wave.read(operand, ty, lanes)?,
    }
    Ok(ty)
}

/// Applies a source's selections and signs.
fn modify(form: Form, source: &Source, ty: Type, half: Half, lanes: &mut Lanes) {
    if source.part != Part::Whole {
        let (shift, width) = source.part.bits();
        map(lanes, |value| extend(value >> shift, width, source.sext));
    }
    if let Type::B16x2 | Type::F16x2 = ty {
        let element = |value: u64, is_high: bool, neg: bool| {
            value >> (16 * u32::from(is_high)) & 0xffff ^ u64::from(neg) << 15
        };
        return map(lanes, |value| {
            element(value, source.op_sel, source.neg)
                | element(value, source.op_sel_hi, source.neg_hi) << 16
        });
    }
    let (takes_high, neg) = match half {
        Half::Low => (source.op_sel, source.neg),
        Half::High => (source.op_sel_hi, source.neg_hi),
    };
    let has_elements = ty.bits() == 16 || matches!(form, Form::Packed | Form::PackedMove);
    if takes_high && has_elements {
        map(lanes, |value| value >> ty.bits());
    }
    if source.abs || neg {
        let sign = |is_set| u64::from(is_set) << (ty.bits() - 1);
        map(lanes, |value| value & !sign(source.abs) ^ sign(neg));
    }
}

fn finish_floats(vector: &Vector, mode: Mode, ty: Type, results: &mut Lanes) {
    // The GPU ignores the scale in IEEE mode, and where denormals are kept.
    if let Some(scale) = vector.scale.filter(|_| !mode.ieee() && mode.flushes_results(ty)) {
        let factor = match scale {
            Scale::Double => 2.0,
            Scale::Quadruple => 4.0,
            Scale::Halve => 0.5,
        };
        map_floats(results, ty, |value| value * factor);
        flush(results, ty);
        // Scaling also turns -0 into +0.
        map_floats(results, ty, |value| value + 0.0);
    }
    if vector.clamp {
        let is_zeroed = |value: f64| value <= 0.0 || (value.is_nan() && mode.dx10_clamp());
        map_floats(results, ty, |value| if is_zeroed(value) { 0.0 } else { value.clamp(0.0, 1.0) });
    }
    if mode.flushes_results(ty) {
        flush(results, ty);
    }
}
