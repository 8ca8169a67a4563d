//! Serves several requests on one thread. Each task awaits copies and a launch, and one is cancelled.

#[path = "common/adding.rs"]
mod adding;
mod common;

use async_executor::LocalExecutor;
use common::{Result, TIMEOUT};
use futures_lite::future;
use hsa_backend::{Arg, Event, Kernel, Launch, MemoryKind, Queue};

const COUNT: u32 = 256;
const BYTES: usize = COUNT as usize * size_of::<f32>();
type Vector = [f32; COUNT as usize];

/// Doubles `input`, once each event in `after` has happened.
async fn double(queue: &Queue, add: &Kernel, input: Vector, after: &[Event]) -> Result<Vector> {
    let agent = queue.agent();
    let host = agent.allocate_uninit(MemoryKind::FineGrained, BYTES)?;
    let device = agent.allocate_uninit(MemoryKind::Device, BYTES)?;
    host.write(0, &input)?;
    agent.copy(&device, &host, after)?.finished(TIMEOUT).await?;

    let args = [Arg::Buffer(&device), Arg::Buffer(&device), Arg::Buffer(&device), Arg::of(&COUNT)];
    // SAFETY: the kernel stays within `COUNT` elements of the buffer.
    let added = unsafe { queue.launch(&Launch::new(add, adding::grid(COUNT)?, &args), TIMEOUT) }?;
    added.finished(TIMEOUT).await?;

    agent.copy(&host, &device, &[])?.finished(TIMEOUT).await?;
    Ok(host.read(0)?)
}

fn main() -> Result {
    let agent = common::open_agent(adding::register)?;
    let (add, queue) = (adding::load(&agent)?, agent.queue().build()?);
    let gate = agent.signal(1)?;
    let after_gate = [Event::from(&gate)];

    let executor = LocalExecutor::new();
    let request = |value: u8, after| executor.spawn(double(&queue, &add, [value.into(); _], after));
    let stalled = request(0, &after_gate);
    let served: Vec<_> = (1..=8).map(|value| (value, request(value, &[]))).collect();

    future::block_on(executor.run(async {
        for (value, task) in served {
            assert_eq!(task.await?, [f32::from(2 * value); COUNT as usize]);
        }
        // Its copy still waits for the gate, and keeps both buffers alive after the task has gone.
        assert!(stalled.cancel().await.is_none());
        gate.store(0);
        assert_eq!(request(9, &after_gate).await?, [18.0; COUNT as usize]);
        println!("9 tasks are right on {}, and 1 was cancelled", agent.info().name);
        Ok(())
    }))
}
