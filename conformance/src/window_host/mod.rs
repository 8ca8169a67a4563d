//! The host's side of the window protocol, as a driver of `hsa-backend`.
//!
//! [`crate::window`] is its public face. The `aql-window` crate has the layouts that both sides share.

mod driver;
mod error;
mod heap;
mod mapping;
mod objects;
mod queue;
mod session;

pub(crate) use self::driver::WindowDriver;
pub use self::error::WindowError;
pub(crate) use self::mapping::Mapping;
pub(crate) use self::session::Block;
