//! An interpreter of AMDGPU machine code for gfx906, gfx90a and gfx942.
//!
//! It runs real kernels without a GPU, and checks every address. An [`Execution`] is one dispatch.
//! It owns the registers, group memory and private memory, and reaches all else through a
//! [`Machine`]. It knows no timing, and no hazards between instructions.
//!
//! `Interpreter` has the mock of `hsa-backend` run its kernels this way.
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

pub use error::{Cause, DecodeError, Fault, Segment};
pub use execution::{Execution, Progress};
pub use image::{Image, ImageError};
pub use instruction::Instruction;
pub use launch::Launch;
pub use machine::{AtomicWidth, Machine, MachineError};
#[cfg(feature = "mock")]
pub use mock::Interpreter;
pub use model::Model;
