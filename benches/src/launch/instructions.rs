//! Work for callgrind to count, which `instructions.sh` runs.

use std::hint::black_box;

use aql_core::Geometry;
use hsa_backend::{Arg, Launch, MemoryKind, rocm};

use super::workload::Code;
use crate::{Error, TIMEOUT};

/// callgrind counts what runs inside this function, and writes a file each time that it returns.
#[inline(never)]
fn counted(work: &mut dyn FnMut() -> Result<(), Error>) -> Result<(), Error> {
    black_box(work)()
}

/// Launches, replays and patches `launches` launches, each in one counted call on a warm queue.
/// Gives the names of those calls in order.
pub fn count_instructions(launches: u32) -> Result<[&'static str; 5], Error> {
    let agent = rocm::open(0)?;
    let code = Code::for_isa(&agent.info().isa).ok_or("the kernel is not built for this GPU")?;
    // SAFETY: the code object is as clang built it.
    let fill = unsafe { agent.load(code.fill) }?.kernel("fill")?;
    let buffers = [agent.allocate(MemoryKind::Device, 4)?, agent.allocate(MemoryKind::Device, 4)?];
    // With a count of 0 the kernel touches no memory, so every launch and patch below is sound.
    let args = [Arg::Buffer(&buffers[0]), Arg::of(&0_u32), Arg::of(&0_u32), Arg::of(&0_u32)];
    let launch = || Launch::new(&fill, black_box(Geometry::SINGLE), black_box(&args));
    let builder = || agent.queue().size((2 * launches).next_power_of_two());

    // The gate keeps all launches in flight, so that the first round warms the stream for the second.
    let (gate, mut stream) = (agent.signal(1)?, builder().build_stream()?);
    for is_warm in [false, true] {
        gate.store(1);
        stream.wait_for(&gate, TIMEOUT)?;
        // SAFETY: see `args`.
        let mut work =
            || (0..launches).try_for_each(|_| Ok(unsafe { stream.launch(&launch(), TIMEOUT) }?));
        if is_warm { counted(&mut work) } else { work() }?;
        gate.store(0);
        stream.synchronize(10 * TIMEOUT)?;
    }

    let (queue, mut batch) = (builder().build()?, agent.batch());
    // SAFETY: see `args`.
    let steps = (0..launches).map(|_| Ok(unsafe { batch.launch(&launch()) }?.id()));
    let steps = steps.collect::<Result<Vec<_>, Error>>()?;
    let mut replay = queue.submit(&batch, TIMEOUT)?;
    replay.wait(10 * TIMEOUT)?;
    counted(&mut || Ok(queue.submit(&batch, TIMEOUT).map(|latest| replay = latest)?))?;
    replay.wait(10 * TIMEOUT)?;

    let wider = Geometry::from_workgroups([2], [1])?;
    // SAFETY: see `args`.
    unsafe {
        let buffer = Arg::Buffer(&buffers[1]);
        counted(&mut || {
            steps.iter().try_for_each(|&step| Ok(batch.set_arg(step, 0, black_box(buffer))?))
        })?;
        counted(&mut || {
            steps.iter().try_for_each(|&step| Ok(batch.set_geometry(step, black_box(wider))?))
        })?;
    }
    counted(&mut || Ok(queue.submit(&batch, TIMEOUT).map(|latest| replay = latest)?))?;
    replay.wait(10 * TIMEOUT)?;
    Ok(["launch", "replayed node", "set_arg", "set_geometry", "replayed node, patched"])
}
