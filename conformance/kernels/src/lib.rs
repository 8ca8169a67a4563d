//! The kernels of the AQL conformance suite, in two forms.
//!
//! - **Code objects** for AMD GPUs, built from OpenCL C. The `code-objects` feature embeds them.
//! - **Twins** in Rust, for agents that run no machine code, such as firmware.
//!   [`Kernel::run`] runs one workgroup on any [`Machine`], reading the same kernarg bytes and
//!   leaving the same results.
//!
//! [`args`] says what each kernel takes and does.
//!
//! ```
//! use aql_core::Geometry;
//! use aql_kernels::{Kernel, Machine, Outcome};
//!
//! /// Runs a whole dispatch on the calling thread.
//! fn dispatch<M: Machine>(kernel: Kernel, grid: Geometry, on: &mut M) -> Result<Outcome, M::Error> {
//!     for group in grid.workgroups() {
//!         loop {
//!             match kernel.run(on, &grid, &group)? {
//!                 Outcome::Done => break,
//!                 Outcome::Pending => std::thread::yield_now(),
//!                 Outcome::Trapped => return Ok(Outcome::Trapped),
//!             }
//!         }
//!     }
//!     Ok(Outcome::Done)
//! }
//!
//! assert_eq!(Kernel::from_name("vector_add"), Some(Kernel::VectorAdd));
//! ```
#![no_std]
#![forbid(unsafe_code)]

pub mod args;
#[cfg(feature = "code-objects")]
mod embedded;
mod kernel;
mod machine;
mod twins;

#[cfg(feature = "code-objects")]
pub use embedded::{code_object, processors};
pub use kernel::Kernel;
pub use machine::{Machine, Outcome};
