//! Carries out one instruction on one wave.

mod address;
mod cross_lane;
mod memory;
mod scalar;
mod vector;

use aql_core::FenceScope;

pub(crate) use self::address::Resource;
use crate::instruction::{Instruction, Operation};
use crate::signature::MAX_SOURCES;
use crate::table::{LANES, Lanes};
use crate::wave::Wave;
use crate::{Cause, Machine, Model};

/// Room for an instruction's operands, which is kept so that it need not be cleared for each.
pub(crate) struct Buffers {
    sources: [Lanes; MAX_SOURCES],
    results: [Lanes; 2],
    addresses: Lanes,
    bytes: [u8; LANES * 16],
}

impl Buffers {
    pub(crate) fn new() -> Box<Self> {
        let lanes = [0; LANES];
        Box::new(Self { sources: [lanes; _], results: [lanes; _], addresses: lanes, bytes: [0; _] })
    }
}

/// All that an instruction can reach.
pub(crate) struct Executor<'a> {
    pub(crate) model: Model,
    pub(crate) sramecc: bool,
    pub(crate) wave: &'a mut Wave,
    pub(crate) group: &'a mut [u8],
    pub(crate) private_size: u32,
    pub(crate) machine: &'a mut dyn Machine,
    pub(crate) buffers: &'a mut Buffers,
}

/// A fault, and the lane if only one is at fault.
pub(crate) struct LaneFault {
    pub(crate) lane: Option<usize>,
    pub(crate) cause: Cause,
}

impl From<Cause> for LaneFault {
    fn from(cause: Cause) -> Self {
        Self { lane: None, cause }
    }
}

impl LaneFault {
    fn in_lane(lane: usize) -> impl FnOnce(Cause) -> Self {
        move |cause| Self { lane: Some(lane), cause }
    }
}

impl Executor<'_> {
    pub(crate) fn execute(&mut self, instruction: &Instruction) -> Result<(), LaneFault> {
        self.wave.pc = self.wave.pc.wrapping_add(instruction.size as u64);
        match &instruction.operation {
            Operation::Scalar(scalar) => self.scalar(scalar)?,
            &Operation::Control { control, destination, source, immediate } => {
                self.control(control, destination, source, immediate)?;
            }
            Operation::ScalarLoad(load) => self.scalar_load(load)?,
            Operation::Vector(vector) => self.vector(vector)?,
            &Operation::CrossLane { kind, destination, source, lane } => {
                self.cross_lane(kind, destination, source, lane)?;
            }
            Operation::Memory(memory) => self.memory(memory)?,
            Operation::Fence(FenceScope::None, _) => {}
            Operation::Fence(scope, _) => self.machine.fence(*scope),
        }
        Ok(())
    }
}
