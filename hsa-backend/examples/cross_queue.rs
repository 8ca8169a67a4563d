//! One queue waits for work in another.

mod common;

use std::time::Duration;

use common::{Result, TIMEOUT};
use hsa_backend::WaitError;

fn main() -> Result {
    let agent = common::open_agent(|_| ())?;
    let upstream = agent.queue().build()?;
    let downstream = agent.queue().build()?;
    let ready = agent.signal(1)?;

    let mut batch = agent.batch();
    batch.wait_all(&[&ready]);
    let waiting = downstream.submit(&batch, TIMEOUT)?;
    assert_eq!(waiting.wait(Duration::from_millis(50)), Err(WaitError::TimedOut { signal: None }));

    batch.clear();
    batch.marker().signal(&ready);
    upstream.submit(&batch, TIMEOUT)?;
    waiting.wait(TIMEOUT)?;
    println!("the second queue went on once the first had signalled");
    Ok(())
}
