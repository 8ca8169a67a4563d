//! Eight threads put raw packets through one small ring.

mod common;

use std::thread;

use aql_core::BarrierAnd;
use common::{Result, TIMEOUT};
use hsa_backend::Until;

const THREADS: i64 = 8;
const PACKETS: i64 = 2000;

fn main() -> Result {
    let agent = common::open_agent(|_| ())?;
    // Declared before the queue, so that it is dropped after it.
    let left = agent.signal(THREADS * PACKETS)?;
    let queue = agent.queue().size(64).build()?;

    let marker = BarrierAnd::new().with_completion_signal(left.handle()).build();
    let submit = |_| {
        // SAFETY: the packet's only address is the signal, which outlives the queue.
        unsafe { queue.submit_packets(&[marker], TIMEOUT) }.map(drop)
    };
    let produce = || (0..PACKETS).try_for_each(submit);
    thread::scope(|scope| {
        let producers: Vec<_> = (0..THREADS).map(|_| scope.spawn(produce)).collect();
        producers.into_iter().try_for_each(|producer| producer.join().expect("no producer panics"))
    })?;

    queue.wait(&left, Until::ZERO, TIMEOUT)?;
    println!("{} packets completed", queue.write_index());
    Ok(())
}
