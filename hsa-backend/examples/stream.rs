//! Runs thousands of dependent launches on a stream, between two copies, and checks the result.

#[path = "common/adding.rs"]
mod adding;
mod common;

use common::{Result, TIMEOUT};
use hsa_backend::{Arg, Launch, MemoryKind};

const COUNT: u32 = 64;
const BYTES: usize = COUNT as usize * size_of::<f32>();
const LAUNCHES: u16 = 3000;

fn main() -> Result {
    let agent = common::open_agent(adding::register)?;
    let add = adding::load(&agent)?;

    // One allocation holds the step, and two sums that take turns.
    let arena = agent.allocate_uninit(MemoryKind::Device, 3 * BYTES)?;
    let step = arena.view(0, BYTES)?;
    let (mut sum, mut next) = (arena.view(BYTES, BYTES)?, arena.view(2 * BYTES, BYTES)?);
    let host = agent.allocate(MemoryKind::FineGrained, BYTES)?;
    let ramp = |slope: f32| -> [f32; COUNT as usize] { std::array::from_fn(|x| slope * x as f32) };
    host.write(0, &ramp(1.0))?;

    let mut stream = agent.stream()?;
    stream.copy(&step, &host, TIMEOUT)?;
    stream.fill(&sum, &0.0_f32, TIMEOUT)?;
    for _ in 0..LAUNCHES {
        let args = [Arg::Buffer(&sum), Arg::Buffer(&step), Arg::Buffer(&next), Arg::of(&COUNT)];
        // SAFETY: the kernel stays within `COUNT` elements of each view.
        unsafe { stream.launch(&Launch::new(&add, adding::grid(COUNT)?, &args), TIMEOUT) }?;
        (sum, next) = (next, sum);
    }
    stream.copy(&host, &sum, TIMEOUT)?;
    stream.synchronize(TIMEOUT)?;

    assert_eq!(host.read::<[f32; COUNT as usize]>(0)?, ramp(LAUNCHES.into()));
    println!("{LAUNCHES} dependent launches are right on {}", agent.info().name);
    Ok(())
}
