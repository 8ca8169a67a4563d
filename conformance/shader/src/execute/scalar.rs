//! What the scalar unit does.

use std::time::Duration;

use aql_core::{DeviceAddress, FenceScope};

use super::Executor;
use crate::Cause;
use crate::instruction::{Operand, Scalar, ScalarLoad};
use crate::model::SHADER_MHZ;
use crate::signature::MAX_SOURCES;
use crate::signature::Type::{B32, B64};
use crate::table::{Branch, Control};
use crate::wave::{GROUP_APERTURE, Mode, PRIVATE_APERTURE, State};

/// `llvm.debugtrap`, which does nothing unless a debugger is attached.
const DEBUG_TRAP: u16 = 3;
const INTERRUPT_MESSAGE: u16 = 1;

/// The numbers of hardware registers.
const MODE: u16 = 1;
const HW_ID: u16 = 4;
const SH_MEM_BASES: u16 = 15;
const XCC_ID: u16 = 20;

/// The register, the first bit and the unshifted mask that `s_getreg` or `s_setreg` names.
fn register_field(immediate: u16) -> (u16, u16, u32) {
    (immediate & 63, immediate >> 6 & 31, u32::MAX >> (31 - (immediate >> 11)))
}

impl Executor<'_> {
    pub(super) fn scalar(&mut self, scalar: &Scalar) -> Result<(), Cause> {
        let mut sources = [0; MAX_SOURCES];
        for (position, parameter) in scalar.signature.parameters.iter().enumerate() {
            sources[position] = self.wave.scalar(scalar.sources[position], parameter.ty)?;
        }
        let (result, condition) = (scalar.function)(sources);
        if scalar.signature.sets_condition {
            self.wave.scc = condition;
        }
        match scalar.signature.result {
            Some(ty) => self.wave.set_scalar(scalar.destination, ty, result),
            None => Ok(()),
        }
    }

    pub(super) fn scalar_load(&mut self, load: &ScalarLoad) -> Result<(), Cause> {
        let base = self.wave.scalar(load.base, B64)?;
        let extra = self.wave.scalar(load.register_offset.unwrap_or(Operand::ZERO), B32)?;
        let address = base.wrapping_add(extra).wrapping_add_signed(load.offset.unwrap_or(0).into());
        // The scalar unit ignores an address's two low bits.
        let address = address & !3;
        let scope = if load.is_coherent { FenceScope::Agent } else { FenceScope::None };
        let bytes = &mut self.buffers.bytes[..4 * load.dwords];
        (self.machine.read(DeviceAddress::new(address), bytes, scope)).map_err(Cause::Memory)?;
        let registers = self.wave.sgprs(load.destination, load.dwords)?;
        for (register, word) in registers.iter_mut().zip(bytes.as_chunks().0) {
            *register = u32::from_le_bytes(*word);
        }
        Ok(())
    }

    pub(super) fn control(
        &mut self,
        control: Control,
        destination: Operand,
        source: Operand,
        immediate: u16,
    ) -> Result<(), Cause> {
        let wave = &mut *self.wave;
        match control {
            Control::Hint => {}
            Control::End => wave.state = State::Ended,
            Control::Barrier => wave.state = State::AtBarrier,
            Control::Branch(branch) => {
                let is_taken = match branch {
                    Branch::Always => true,
                    Branch::Scc(wanted) => wave.scc == wanted,
                    Branch::VccIsZero(wanted) => (wave.scalar(Operand::VCC, B64)? == 0) == wanted,
                    Branch::ExecIsZero(wanted) => (wave.exec() == 0) == wanted,
                };
                if is_taken {
                    wave.pc = wave.pc.wrapping_add_signed(4 * i64::from(immediate.cast_signed()));
                }
            }
            Control::Sleep => {
                let cycles = 64 * u64::from(immediate & 127);
                let nap = Duration::from_nanos(1000 * cycles / u64::from(SHADER_MHZ));
                wave.state = State::SleepingUntil(self.machine.now().saturating_add(nap));
            }
            Control::Trap if immediate == DEBUG_TRAP => {}
            Control::Trap => return Err(Cause::Trap),
            Control::Message if immediate & 15 == INTERRUPT_MESSAGE => {
                self.machine.interrupt(wave.scalar(Operand::M0, B32)? as u32 & 0xff_ffff);
            }
            Control::Message => return Err(Cause::Unsupported("any message but an interrupt")),
            Control::GetPc => wave.set_scalar(destination, B64, wave.pc)?,
            Control::SetPc => wave.pc = wave.scalar(source, B64)?,
            Control::SwapPc => {
                let target = wave.scalar(source, B64)?;
                wave.set_scalar(destination, B64, wave.pc)?;
                wave.pc = target;
            }
            Control::SaveExec(function) => {
                let exec = function(wave.scalar(source, B64)?, wave.exec());
                wave.set_scalar(destination, B64, wave.exec())?;
                wave.set_scalar(Operand::EXEC, B64, exec)?;
                wave.scc = exec != 0;
            }
            Control::GetRegister => {
                let (register, shift, mask) = register_field(immediate);
                let value = match register {
                    MODE => wave.mode.into_bits(),
                    SH_MEM_BASES => (GROUP_APERTURE >> 32 | PRIVATE_APERTURE >> 48) as u32,
                    // Every wave runs on the first compute unit.
                    HW_ID | XCC_ID => 0,
                    _ => return Err(Cause::Unsupported("reading this hardware register")),
                };
                wave.set_scalar(destination, B32, (value >> shift & mask).into())?;
            }
            Control::SetRegister | Control::SetRegisterToLiteral => {
                let (MODE, shift, mask) = register_field(immediate) else {
                    return Err(Cause::Unsupported("writing any hardware register but MODE"));
                };
                let field = (wave.scalar(source, B32)? as u32 & mask) << shift;
                let rest = wave.mode.into_bits() & !(mask << shift);
                wave.mode = Mode::from_bits(rest | field).checked()?;
            }
            Control::MoveFromRelative(dwords) | Control::MoveToRelative(dwords) => {
                let ty = if dwords == 1 { B32 } else { B64 };
                let index = wave.scalar(Operand::M0, B32)? as usize;
                let (to, from) = match control {
                    Control::MoveFromRelative(_) => (destination, source.plus(index)),
                    _ => (destination.plus(index), source),
                };
                wave.set_scalar(to, ty, wave.scalar(from, ty)?)?;
            }
            Control::IndexingOn => {
                let rest = wave.scalar(Operand::M0, B32)? & !0xf0ff;
                let index = wave.scalar(source, B32)? & 0xff;
                wave.set_scalar(Operand::M0, B32, rest | u64::from(immediate) << 12 | index)?;
                wave.mode.set_indexing(true);
            }
            Control::IndexingOff => wave.mode.set_indexing(false),
            Control::Clock(megahertz) => {
                let ticks = self.machine.now().as_nanos() * u128::from(megahertz) / 1000;
                wave.set_scalar(destination, B64, ticks as u64)?;
            }
        }
        Ok(())
    }
}
