//! Runs two streams that depend on each other, and prints a timeline for Perfetto to open.
//!
//! `cargo run --example timeline -- rocm > timeline.json`

#[path = "common/adding.rs"]
mod adding;
mod common;

use common::{Result, TIMEOUT};
use hsa_backend::{Arg, Buffer, Launch, MemoryKind, Stream, Timeline};

const COUNT: u32 = 4096;
const BYTES: usize = COUNT as usize * size_of::<f32>();

fn main() -> Result {
    let agent = common::open_agent(adding::register)?;
    let (add, timeline) = (adding::load(&agent)?, Timeline::new());
    let double = |stream: &mut Stream, buffer: &Buffer| -> Result {
        let args = [buffer.into(), buffer.into(), buffer.into(), Arg::of(&COUNT)];
        // SAFETY: the kernel stays within `COUNT` elements of the buffer.
        Ok(unsafe { stream.launch(&Launch::new(&add, adding::grid(COUNT)?, &args), TIMEOUT) }?)
    };
    let mut load = agent.queue().timeline(&timeline, "load").build_stream()?;
    let mut compute = agent.queue().timeline(&timeline, "compute").build_stream()?;

    let host = agent.allocate(MemoryKind::FineGrained, BYTES)?;
    for layer in 0..3_u8 {
        let weights = agent.allocate_uninit(MemoryKind::Device, BYTES)?;
        load.label(&format!("load layer {layer}")).fill(&weights, &f32::from(layer), TIMEOUT)?;
        double(load.label(&format!("scale layer {layer}")), &weights)?;
        compute.wait_for(load.record(TIMEOUT)?, TIMEOUT)?;
        double(compute.label(&format!("run layer {layer}")), &weights)?;
        compute.copy(&host, &weights, TIMEOUT)?;
    }
    compute.synchronize(TIMEOUT)?;
    assert_eq!(host.read::<f32>(BYTES - 4)?, 8.0);
    Ok(timeline.write_json(std::io::stdout().lock())?)
}
