//! Each page that has Rust code is listed here, so that `cargo test` runs that code.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("firmware.md")]
mod firmware {}

#[cfg(doctest)]
#[doc = include_str!("ring.md")]
mod ring {}

#[cfg(doctest)]
#[doc = include_str!("runtimes.md")]
mod runtimes {}

#[cfg(doctest)]
#[doc = include_str!("memory.md")]
mod memory {}

#[cfg(doctest)]
#[doc = include_str!("streams.md")]
mod streams {}

#[cfg(doctest)]
#[doc = include_str!("graphs.md")]
mod graphs {}

#[cfg(doctest)]
#[doc = include_str!("shader.md")]
mod shader {}

#[cfg(doctest)]
#[doc = include_str!("kernel-services.md")]
mod kernel_services {}

#[cfg(doctest)]
#[doc = include_str!("porting.md")]
mod porting {}
