//! Graphs, the verifier and the mock's race detector. `.ci/run rocr` runs some on ROCr too.
#![cfg(target_os = "linux")]

#[macro_use]
#[path = "../common/each_agent.rs"]
mod each_agent;

mod bounds;
mod patches;
mod plans;
mod races;
mod random;
mod support;
mod verifier;
mod weakened;
