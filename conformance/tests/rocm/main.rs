//! The ROCm backend on the real ROCr, over the driver emulator. `.ci/run rocr` runs these.
//!
//! They need the variables that `use_rocr` of `.ci/lib.sh` exports.

#![cfg(target_os = "linux")]

/// Declares tests that only the `rocr` stage can run.
macro_rules! emulated {
    ($($test:item)*) => {$(
        #[test]
        #[ignore = "needs ROCr and the driver emulator"]
        $test
    )*};
}

mod backend;
mod borrowed_from_hip;
mod copies;
mod emulator;
mod exhaustion;
mod hip;
mod lifetimes;
mod memory;
mod process;
mod startup;
mod traps;

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use aql_core::{DeviceAddress, Geometry, KernelDispatch, Packet};
use hsa_backend::rocm::{Runtime, Unavailable};
use hsa_backend::{Agent, Buffer, Kernel, MemoryKind, Queue, QueueError, Until, WaitError};
use libloading::Library;

/// Only a hang takes this long.
const TIMEOUT: Duration = Duration::from_secs(60);

fn is_rocr_5() -> bool {
    process::variable("ROCR") == "5"
}

fn try_runtime() -> Result<&'static Runtime, Unavailable> {
    // SAFETY: the variable names ROCr.
    unsafe { Runtime::open_at(process::variable("ROCR_LIBRARY")) }
}

fn runtime() -> &'static Runtime {
    try_runtime().unwrap()
}

/// # Safety
///
/// `T` must be the type of ROCr's function of this name.
unsafe fn function<T: Copy>(name: &str) -> T {
    // SAFETY: the variable names ROCr, which stays loaded, and the caller vouches for the type.
    unsafe {
        *ManuallyDrop::new(Library::new(process::variable("ROCR_LIBRARY")).unwrap())
            .get(name)
            .unwrap()
    }
}

fn gpu() -> Agent {
    runtime().gpu(0).unwrap()
}

fn kernel(agent: &Agent, name: &str) -> Kernel {
    let code = aql_kernels::code_object(&agent.info().isa).unwrap();
    // SAFETY: the code object is the suite's own.
    unsafe { agent.load(code) }.unwrap().kernel(name).unwrap()
}

fn grid(items: u32) -> Geometry {
    Geometry::from_work_items([items.into()], [items.min(64)]).unwrap()
}

/// A correct dispatch, for a test to spoil.
fn dispatch(kernel: &Kernel, items: u32, kernargs: DeviceAddress) -> KernelDispatch {
    KernelDispatch::new(kernel.object(), grid(items))
        .with_kernarg_address(kernargs)
        .with_group_segment_size(kernel.info().group_size)
        .with_private_segment_size(kernel.info().private_size)
}

/// A kernarg block that holds these 64-bit arguments.
fn kernargs(agent: &Agent, arguments: &[u64]) -> Buffer {
    let buffer = agent.allocate(MemoryKind::Kernarg, 512).unwrap();
    buffer.write(0, arguments).unwrap();
    buffer
}

/// Runs one packet to its end. The emulator checks every address, so any packet is safe.
fn run(queue: &Queue, packet: impl Into<Packet>) -> Result<(), Arc<QueueError>> {
    let done = queue.agent().signal(1).unwrap();
    submit(queue, packet.into().with_completion_signal(done.handle()));
    match queue.wait(&done, Until::ZERO, TIMEOUT) {
        Ok(_) => Ok(()),
        Err(error) => Err(failure(error)),
    }
}

fn run_alone(agent: &Agent, packet: impl Into<Packet>) -> Result<(), Arc<QueueError>> {
    run(&agent.queue().build().unwrap(), packet)
}

fn submit(queue: &Queue, packet: impl Into<Packet>) {
    // SAFETY: the emulator checks every address.
    unsafe { queue.submit_packets(&[packet.into()], TIMEOUT) }.unwrap();
}

#[track_caller]
fn failure(error: WaitError) -> Arc<QueueError> {
    let WaitError::Failed(error) = error else { panic!("the queue did not fail: {error}") };
    error
}

#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT, "it never happened");
        std::thread::sleep(Duration::from_micros(200));
    }
}
