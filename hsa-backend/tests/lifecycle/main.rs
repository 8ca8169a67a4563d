//! Stopping queues and waiting for them, on the mock and on ROCr. `.ci/run rocr` runs the latter.
#![cfg(target_os = "linux")]

#[macro_use]
#[path = "../common/each_agent.rs"]
mod each_agent;

mod futures;
mod rocr;
mod served;
mod stopping;
mod support;
mod waiting;
