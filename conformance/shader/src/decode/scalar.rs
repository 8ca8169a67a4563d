//! The scalar encodings.

use super::Decoder;
use crate::DecodeError;
use crate::instruction::{Operand, Operation, Scalar, ScalarLoad};
use crate::signature::{MAX_SOURCES, Origin, Signature, Type};
use crate::table::{Control, Format, ScalarFunction};

impl Decoder {
    pub(super) fn scalar(
        &mut self,
        signature: &'static Signature,
        function: &'static ScalarFunction,
    ) -> Result<Operation, DecodeError> {
        let destination = self.sgpr(16..=22);
        let mut sources = [Operand::ZERO; MAX_SOURCES];
        for (position, parameter) in (0..).zip(signature.parameters) {
            sources[position as usize] = match parameter.origin {
                _ if parameter.ty == Type::Condition => Operand::Scc,
                Origin::Destination => destination,
                Origin::Constant => Operand::Literal(self.field(0..=15)),
                Origin::Field | Origin::Lane => self.source(8 * position..=8 * position + 7)?,
            };
        }
        Ok(Operation::Scalar(Scalar { signature, function, destination, sources }))
    }

    pub(super) fn control(&mut self, control: Control) -> Result<Operation, DecodeError> {
        let mut destination = self.sgpr(16..=22);
        let mut immediate = self.field(0..=15) as u16;
        let source = match control {
            Control::SetRegister => destination,
            Control::SetRegisterToLiteral => self.literal(),
            Control::IndexingOn => {
                immediate = self.field(8..=11) as u16;
                self.source(0..=7)?
            }
            Control::Clock(_) => {
                destination = self.sgpr(6..=12);
                self.size = 8;
                Operand::ZERO
            }
            Control::GetPc => Operand::ZERO,
            _ if self.opcode.format == Format::Sop1 => self.source(0..=7)?,
            _ => Operand::ZERO,
        };
        Ok(Operation::Control { control, destination, source, immediate })
    }

    pub(super) fn scalar_load(&mut self, dwords: usize) -> Result<Operation, DecodeError> {
        let has_immediate = self.flag(17);
        let register_offset = match (self.flag(14), has_immediate) {
            (true, _) => Some(self.sgpr(57..=63)),
            (false, false) => Some(self.sgpr(32..=38)),
            (false, true) => None,
        };
        Ok(Operation::ScalarLoad(ScalarLoad {
            dwords,
            destination: self.sgpr(6..=12),
            base: Operand::Scalar(2 * self.field(0..=5) as usize),
            register_offset,
            offset: has_immediate.then(|| self.signed_field(32..=52)),
            is_coherent: self.flag(16),
        }))
    }
}
