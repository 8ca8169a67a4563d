//! GPU 0 computes into a buffer that it shares, and GPU 1 goes on from there when a signal says so.

#[path = "common/adding.rs"]
mod adding;
#[expect(dead_code, reason = "this example opens its agents itself")]
mod common;

use common::{Result, TIMEOUT};
use hsa_backend::mock::Mock;
use hsa_backend::{Agent, Arg, Buffer, ErrorKind, Launch, MemoryKind, rocm};

const COUNT: u32 = 1024;
const BYTES: usize = COUNT as usize * size_of::<f32>();

fn open_two() -> Result<[Agent; 2]> {
    if common::wants_rocm()? {
        let open = |index| rocm::open(index).map_err(|why| why.to_string());
        return Ok([open(0)?, open(1)?]);
    }
    let first = Mock::new();
    let second = Mock::builder().peer_of(&first).build()?;
    adding::register(&first);
    adding::register(&second);
    Ok([first.agent(), second.agent()])
}

/// Device memory of `owner` if `peer` has a link to it, and otherwise host memory.
fn shared_buffer(owner: &Agent, peer: &Agent) -> Result<Buffer> {
    let share = |kind| owner.allocate(kind, BYTES).and_then(|it| it.share_with(peer).map(|()| it));
    match share(MemoryKind::Device) {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(share(MemoryKind::FineGrained)?),
        other => Ok(other?),
    }
}

fn main() -> Result {
    let [first, second] = open_two()?;
    let shared = shared_buffer(&first, &second)?;
    let doubled = first.signal(1)?;
    doubled.share_with(&second)?;
    let grid = adding::grid(COUNT)?;

    // GPU 1 is given its work first, and waits: own = shared, and then own += shared.
    let own = second.allocate_uninit(MemoryKind::Device, BYTES)?;
    let mut stream = second.stream()?;
    stream.wait_for(&doubled, TIMEOUT)?;
    stream.copy(&own, &shared, TIMEOUT)?;
    let args = [Arg::Buffer(&own), Arg::Buffer(&shared), Arg::Buffer(&own), Arg::of(&COUNT)];
    // SAFETY: the kernel stays within `COUNT` elements of each buffer.
    unsafe { stream.launch(&Launch::new(&adding::load(&second)?, grid, &args), TIMEOUT) }?;

    // GPU 0: shared += shared.
    let ramp = |slope: f32| -> [f32; COUNT as usize] { std::array::from_fn(|x| slope * x as f32) };
    shared.write(0, &ramp(1.0))?;
    let args = [Arg::Buffer(&shared), Arg::Buffer(&shared), Arg::Buffer(&shared), Arg::of(&COUNT)];
    let mut batch = first.batch();
    // SAFETY: as above.
    unsafe { batch.launch(&Launch::new(&adding::load(&first)?, grid, &args)) }?.signal(&doubled);
    let queue = first.queue().build()?;
    queue.submit(&batch, TIMEOUT)?;

    stream.synchronize(TIMEOUT)?;
    assert_eq!(own.read::<[f32; COUNT as usize]>(0)?, ramp(4.0));
    println!("GPU 1 went on from what GPU 0 left in {} memory", shared.kind());
    Ok(())
}
