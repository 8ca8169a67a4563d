//! What kernels ask of the host, and kernels that submit. `.ci/rocr/services.sh` runs the ignored tests.
#![cfg(target_os = "linux")]

#[macro_use]
#[path = "../common/each_agent.rs"]
mod each_agent;

mod buffered;
mod device_libs;
mod enqueue;
mod hidden;
mod hostcall;
mod support;
