//! aql-queue through its public interface. The loom models are in `tests/loom`.
#![cfg(not(loom))]

mod attach;
mod bus;
mod consumer;
mod fixture;
mod link;
mod numbered;
mod processor;
mod producer;
mod properties;
mod stress;

// Only chips without 64-bit atomics build this file into the crate.
#[path = "../../src/shared/halves.rs"]
mod halves;

mod sync {
    pub(crate) use std::sync::atomic as bus;
}
