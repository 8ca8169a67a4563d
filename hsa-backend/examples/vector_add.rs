//! Adds two vectors with a kernel that clang built, and checks the result.

#[path = "common/adding.rs"]
mod adding;
mod common;

use common::{Result, TIMEOUT};
use hsa_backend::{Arg, Launch, MemoryKind};

const COUNT: u32 = 1000;

fn main() -> Result {
    let agent = common::open_agent(adding::register)?;
    let kernel = adding::load(&agent)?;

    let ramp = |slope: f32| -> Vec<f32> { (0..COUNT).map(|x| slope * x as f32).collect() };
    let vector = || agent.allocate(MemoryKind::Device, COUNT as usize * size_of::<f32>());
    let a = vector()?;
    let b = vector()?;
    let sum = vector()?;
    a.write(0, ramp(1.0).as_slice())?;
    b.write(0, ramp(2.0).as_slice())?;

    let grid = adding::grid(COUNT)?;
    let args = [Arg::Buffer(&a), Arg::Buffer(&b), Arg::Buffer(&sum), Arg::of(&COUNT)];
    let queue = agent.queue().build()?;
    // SAFETY: the kernel stays within `COUNT` elements of each buffer.
    unsafe { queue.launch(&Launch::new(&kernel, grid, &args), TIMEOUT) }?.wait(TIMEOUT)?;

    let mut result = ramp(0.0);
    sum.read_into(0, result.as_mut_slice())?;
    assert_eq!(result, ramp(3.0));
    println!("{COUNT} sums are right on {}", agent.info().name);
    Ok(())
}
