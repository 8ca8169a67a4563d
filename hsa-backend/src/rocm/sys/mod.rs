//! The part of ROCr's C interface that this crate uses. A test compiles it against the headers.

mod functions;
#[cfg(test)]
mod header_check;
mod query;
mod types;
mod values;

pub(super) use self::functions::Api;
pub(super) use self::query::check;
pub(super) use self::types::*;
pub(super) use self::values::*;
