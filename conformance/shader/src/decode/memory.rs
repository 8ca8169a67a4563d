//! The encodings of vector memory: DS, FLAT and MUBUF.

use std::ops::RangeInclusive;

use aql_core::FenceScope;

use super::Decoder;
use super::vector::accumulator_if;
use crate::instruction::{Address, CachePolicy, Memory, Operand, Operation};
use crate::table::{Access, Atomic, Format};
use crate::{DecodeError, Model};

/// In the field of a scalar base, this says that there is none.
const NO_BASE: Operand = Operand::Scalar(0x7f);

impl Decoder {
    pub(super) fn memory(&mut self, access: Access) -> Result<Operation, DecodeError> {
        if self.opcode.format == Format::Ds {
            return self.group(access).map(Operation::Memory);
        }
        let mut memory = if self.opcode.format == Format::Mubuf {
            self.buffer(access)
        } else {
            self.flat(access)
        }?;
        if let Access::Atomic { width, returns, .. } = &mut memory.access {
            *returns = memory.policy.glc;
            memory.data[1] = memory.data[0].plus(width.bytes() / 4);
        }
        Ok(Operation::Memory(memory))
    }

    pub(super) fn fence(&mut self, scope: FenceScope) -> Operation {
        self.size = 8;
        if self.model != Model::Gfx942 {
            return Operation::Fence(scope, CachePolicy::default());
        }
        let policy = self.buffer_policy();
        Operation::Fence(policy.scope(self.model), policy)
    }

    /// A register for data, which the bit `acc` makes an accumulation register.
    fn data(&mut self, bits: RangeInclusive<u32>, acc: u32) -> Operand {
        accumulator_if(self.model.is_cdna() && self.flag(acc), self.vgpr(bits))
    }

    fn group(&mut self, access: Access) -> Result<Memory, DecodeError> {
        if self.flag(16) {
            return self.refuse("the GDS bit, and the global data share is not interpreted");
        }
        let mut data = [self.data(40..=47, 25), self.data(48..=55, 25)];
        if let Access::Atomic { operation: Atomic::CompareSwap, .. } = access {
            data.reverse();
        }
        Ok(Memory {
            access,
            address: Address::Group(self.vgpr(32..=39)),
            offset: self.field(0..=15).cast_signed(),
            destination: self.data(56..=63, 25),
            data,
            policy: CachePolicy::default(),
        })
    }

    fn flat(&mut self, access: Access) -> Result<Memory, DecodeError> {
        let format = self.opcode.format;
        let lane = self.vgpr(32..=39);
        let base = Some(self.sgpr(48..=54)).filter(|&base| base != NO_BASE);
        let address = match format {
            Format::Scratch if self.model == Model::Gfx942 => {
                Address::Scratch { lane: self.flag(13).then_some(lane), base }
            }
            _ if self.flag(13) => return self.refuse("the LDS bit, which is not interpreted"),
            Format::Scratch => Address::Scratch { lane: base.is_none().then_some(lane), base },
            Format::Global => Address::Global { lane, base },
            _ => Address::Flat(lane),
        };
        let offset = match format {
            Format::Flat => self.field(0..=11).cast_signed(),
            _ => self.signed_field(0..=12),
        };
        Ok(Memory {
            access,
            address,
            offset,
            destination: self.data(56..=63, 55),
            data: [self.data(40..=47, 55); 2],
            policy: CachePolicy { glc: self.flag(16), slc: self.flag(17), scc: self.flag(25) },
        })
    }

    fn buffer(&mut self, access: Access) -> Result<Memory, DecodeError> {
        if self.flag(16) || (self.flag(55) && !self.model.is_cdna()) {
            return self.refuse("the LDS or TFE bit, which is not interpreted");
        }
        let first = self.vgpr(32..=39);
        let has_index = self.flag(13);
        let address = Address::Buffer {
            resource: Operand::Scalar(4 * self.field(48..=52) as usize),
            index: has_index.then_some(first),
            lane: self.flag(12).then(|| first.plus(has_index.into())),
            base: self.source(56..=63)?,
        };
        let data = self.data(40..=47, 55);
        Ok(Memory {
            access,
            address,
            offset: self.field(0..=11).cast_signed(),
            destination: data,
            data: [data; 2],
            policy: self.buffer_policy(),
        })
    }

    fn buffer_policy(&mut self) -> CachePolicy {
        CachePolicy { glc: self.flag(14), slc: self.flag(17), scc: self.flag(15) }
    }
}
