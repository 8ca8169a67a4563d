//! An interpreter of AMDGPU machine code for gfx906, gfx90a and gfx942.
//!
//! It runs real kernels without a GPU, and checks every address. It models neither timing nor
//! hazards between instructions.
//!
//! To test kernels, give `Interpreter` to the mock of `hsa-backend`. To run them in a simulator of
//! your own, make an [`Execution`] for each dispatch. That owns the registers, group memory and
//! private memory, and reaches everything else through your [`Machine`].
//!
//! `docs/shader.md` says what runs, and where results may differ from a GPU's.

#![forbid(unsafe_code)]

// No module uses one of a later group.

// What the interpreter is given, and what it reports.
mod error;
mod image;
mod machine;
mod model;

// What the opcodes mean.
mod float;
mod signature;
mod table;

// What the bytes mean.
mod decode;
mod disassemble;
mod instruction;

// What runs them.
mod execute;
mod execution;
mod launch;
mod wave;
mod workgroup;

#[cfg(feature = "mock")]
mod mock;

pub use self::error::Fault;
use self::error::{Cause, DecodeError, Segment};
pub use self::execution::{Execution, Progress};
use self::instruction::Instruction;
pub use self::launch::Launch;
pub use self::machine::{AtomicWidth, Machine, MachineError};
#[cfg(feature = "mock")]
pub use self::mock::Interpreter;
pub use self::model::Model;

/// What this project's own tests and fuzz target need. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::error::DecodeError;
    pub use crate::image::{Image, ImageError};
    pub use crate::instruction::Instruction;

    /// The names of the opcodes that the interpreter runs for `model`, in no order.
    pub fn opcodes(model: crate::Model) -> impl Iterator<Item = &'static str> {
        crate::table::names(model)
    }

    /// Each instruction that `execution` has reached so far, once and in no order.
    pub fn instructions(execution: &crate::Execution) -> impl Iterator<Item = &Instruction> {
        execution.instructions()
    }
}
