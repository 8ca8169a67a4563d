//! A conformance suite for AQL queues.

#[doc(hidden)]
pub mod dump;
pub mod window;
