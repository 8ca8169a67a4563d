//! Runs a Rust kernel whose 1,000 work-items each launch a kernel, and checks that each of those runs
//! once. Its source is `kernels/enqueue`.

#[expect(dead_code, reason = "its mock runs no machine code")]
mod common;
#[path = "common/compiled.rs"]
mod compiled;

use aql_core::Geometry;
use common::{Result, TIMEOUT};
use hsa_backend::{Arg, Launch, MemoryKind, Standard};

const LAUNCHES: usize = 1000;
/// The size of the kernel's `CountArgs`.
const KERNARG_BYTES: usize = 64;

fn main() -> Result {
    let agent = compiled::open_agent()?;
    // SAFETY: the code object is as the compiler built it.
    let module = unsafe { agent.load(include_bytes!("kernels/code-objects/enqueue.hsaco")) }?;
    let (spawn, count) = (module.kernel("spawn")?, module.kernel("count")?);
    // Nothing keeps these alive for the kernel's packets, so they must outlive that queue.
    let kernargs = agent.allocate(MemoryKind::Kernarg, LAUNCHES * KERNARG_BYTES)?;
    let counters = agent.allocate(MemoryKind::Device, LAUNCHES * size_of::<u32>())?;

    // The ring is far too small, so the lanes have to wait for room. That is why it must not be their own.
    let children = agent.queue().protocol::<Standard>().size(64).build()?;
    let parents = agent.queue().build()?;
    let (queue, object) = (children.share_with_kernels()?, count.object().get());
    let args =
        [Arg::Address(queue), Arg::of(&object), Arg::Buffer(&kernargs), Arg::Buffer(&counters)];
    let grid = Geometry::from_work_items([LAUNCHES as u64], [256])?;
    // SAFETY: each work-item has its kernargs and its counter, and `children` outlives `parents`.
    unsafe { parents.launch(&Launch::new(&spawn, grid, &args), TIMEOUT) }?.wait(TIMEOUT)?;
    // The parent has submitted all of its packets, and an empty batch finishes after them.
    children.submit(&agent.batch(), TIMEOUT)?.wait(TIMEOUT)?;

    assert_eq!(counters.read::<[u32; LAUNCHES]>(0)?, [1; LAUNCHES]);
    println!("{LAUNCHES} launches from a kernel each ran once on {}", agent.info().name);
    Ok(())
}
