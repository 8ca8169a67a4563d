//! `aql-core` and `aql-queue` for C. `include/aql.h` is generated from this crate, and
//! `docs/c.md` in the repository says how to build and use it.
//!
//! Built with `panic = "abort"`, as `install.sh` does, it needs neither `std` nor libc.

#![cfg_attr(panic = "abort", no_std)]
#![cfg_attr(
    not(test),
    deny(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)
)]
#![expect(non_camel_case_types, reason = "the types have their C names")]
#![expect(clippy::missing_safety_doc, reason = "the header opens with the rule for all pointers")]

pub mod status;

pub mod packet;
pub mod validate;

pub mod producer;
pub mod ring;

pub mod device;
pub mod processor;
pub mod source;

mod pointer;
mod storage;

#[cfg(not(target_has_atomic = "64"))]
mod critical_section;

/// No path calls this. If one did, a program would fail to link instead of failing in the field.
#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        /// Defined nowhere.
        safe fn aql_some_path_can_panic() -> !;
    }
    aql_some_path_can_panic()
}
