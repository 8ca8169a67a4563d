//! The kernel that several examples run: `sum[x] = a[x] + b[x]` for each `x` below `count`.

use aql_core::Geometry;
use hsa_backend::mock::{Interrupt, Mock, Workgroup};
use hsa_backend::{Agent, Kernel};

use crate::common::Result;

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

pub(crate) fn register(mock: &Mock) {
    mock.register("vector_add", vector_add);
}

pub(crate) fn load(agent: &Agent) -> Result<Kernel> {
    let code = aql_kernels::code_object(&agent.info().isa).ok_or("no code object for this GPU")?;
    // SAFETY: the code object is as clang built it.
    Ok(unsafe { agent.load(code) }?.kernel("vector_add")?)
}

/// Enough workgroups for `count` elements.
pub(crate) fn grid(count: u32) -> Result<Geometry> {
    Ok(Geometry::from_workgroups([count.div_ceil(64)], [64])?)
}
