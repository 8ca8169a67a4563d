//! Times a dispatch, between two PM4 packets such as a profiler's start and stop.

mod common;

use aql_core::pm4::{IndirectBuffer, WriteData};
use aql_core::{Geometry, Pm4IndirectBuffer};
use common::{Result, TIMEOUT};
use hsa_backend::{Launch, MemoryKind};

fn main() -> Result {
    let agent = common::open_agent(|mock| mock.register("nop", |_| Ok(())))?;
    let code = aql_kernels::code_object(&agent.info().isa).ok_or("no code object for this GPU")?;
    // SAFETY: the code object is as clang built it.
    let kernel = unsafe { agent.load(code) }?.kernel("nop")?;
    let commands = agent.allocate(MemoryKind::Executable, 512)?;
    let marks = agent.allocate(MemoryKind::FineGrained, 8)?;
    let done = agent.signal(1)?;

    // With aqlprofile, `Pm4IndirectBuffer::from_aqlprofile` gives the two packets instead.
    let mark = |index: u32| -> Result<_> {
        let at = |base: aql_core::DeviceAddress, bytes: u32| {
            base.checked_add((index * bytes).into()).ok_or("overflow")
        };
        let words = WriteData::encode(at(marks.address(), 4)?, index + 1)?;
        commands.write(index as usize * 256, &words.map(u32::to_le))?;
        Ok(Pm4IndirectBuffer::new(IndirectBuffer::new(
            at(commands.address(), 256)?,
            words.len() as u32,
        )?))
    };

    let queue = agent.queue().profiling().build()?;
    let mut batch = agent.batch();
    // SAFETY: each command buffer stores one word to `marks`, and the kernel does nothing.
    unsafe {
        batch.pm4(mark(0)?).retain(&commands).retain(&marks);
        batch.launch(&Launch::new(&kernel, Geometry::SINGLE, &[]))?.signal(&done);
        batch.pm4(mark(1)?);
    }
    queue.submit(&batch, TIMEOUT)?.wait(TIMEOUT)?;

    assert_eq!(marks.read::<[u32; 2]>(0)?, [1, 2]);
    let time = done.dispatch_time()?;
    println!("the bracketed kernel took {:?}", time.end - time.start);
    Ok(())
}
