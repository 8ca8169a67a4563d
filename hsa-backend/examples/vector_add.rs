//! Adds two vectors with a kernel that clang built, and checks the result.

mod common;

use aql_core::Geometry;
use common::{Result, TIMEOUT};
use hsa_backend::mock::{Interrupt, Workgroup};
use hsa_backend::{Arg, Launch, MemoryKind};

const COUNT: u32 = 1000;

/// What the mock runs in place of the GPU's code.
fn vector_add(group: &mut Workgroup<'_>) -> std::result::Result<(), Interrupt> {
    let a = group.pointer(0)?;
    let b = group.pointer(1)?;
    let sum = group.pointer(2)?;
    let count = group.arg::<u32>(3)?;
    for x in group.work_items().map(|item| item.global_id()[0]).filter(|&x| x < count) {
        let x = x.into();
        group.store(sum, x, group.load::<f32>(a, x)? + group.load::<f32>(b, x)?)?;
    }
    Ok(())
}

fn main() -> Result {
    let agent = common::open_agent(|mock| mock.register("vector_add", vector_add))?;
    let code = aql_kernels::code_object(&agent.info().isa).ok_or("no code object for this GPU")?;
    // SAFETY: the code object is as clang built it.
    let kernel = unsafe { agent.load(code) }?.kernel("vector_add")?;

    let ramp = |slope: f32| -> Vec<f32> { (0..COUNT).map(|x| slope * x as f32).collect() };
    let vector = || agent.allocate(MemoryKind::Device, COUNT as usize * size_of::<f32>());
    let a = vector()?;
    let b = vector()?;
    let sum = vector()?;
    a.write(0, ramp(1.0).as_slice())?;
    b.write(0, ramp(2.0).as_slice())?;

    let grid = Geometry::from_workgroups([COUNT.div_ceil(64)], [64])?;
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
