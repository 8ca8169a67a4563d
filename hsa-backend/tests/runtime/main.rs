//! Streams, views, copies, patches, several GPUs and timelines, on the mock and on ROCr.
//! `.ci/run rocr` runs the latter, on two GPUs that can reach each other's memory.
#![cfg(target_os = "linux")]

#[macro_use]
#[path = "../common/each_agent.rs"]
mod each_agent;

mod copies;
mod memory;
mod patches;
mod peers;
mod queues;
mod sequential;
mod streams;
mod support;
mod timeline;
mod views;
