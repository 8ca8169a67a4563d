//! Asks the agent for a running kernel's completion signal, as gem5 allows, and waits on it.
//!
//! No real GPU offers this, so it runs on the mock alone.

use std::time::Duration;

use aql_core::{Geometry, SignalHandle, gem5};
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::{Interrupt, Mock};
use hsa_backend::{Launch, MemoryKind, Until};

const TIMEOUT: Duration = Duration::from_secs(30);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mock = Mock::new();
    let agent = mock.agent();
    let go = agent.signal(0)?;
    let kernel_done = agent.signal(1)?;
    let theft_done = agent.signal(1)?;
    let flag = go.handle();
    let loot = agent.allocate(MemoryKind::FineGrained, 8)?;
    let kernel = mock.kernel(KernelInfo::new("wait"), move |group| {
        if group.load_signal(flag)? == 0 { Err(Interrupt::Yield) } else { Ok(()) }
    });

    let steal = gem5::Function::StealKernelSignal { kernel_id: 0, destination: loot.address() };
    let queue = agent.queue().build()?;
    let mut batch = agent.batch();
    // SAFETY: the signals and the buffer outlive the queue.
    unsafe {
        batch.launch(&Launch::new(&kernel, Geometry::SINGLE, &[]))?.signal(&kernel_done);
        batch.packet(steal.dispatch(theft_done.handle()))?;
    }
    queue.submit(&batch, TIMEOUT)?;
    queue.wait(&theft_done, Until::ZERO, TIMEOUT)?;

    // SAFETY: the handle is that of `kernel_done`, which outlives the view.
    let stolen = unsafe { agent.borrow_signal(SignalHandle::new(loot.read(0)?)) }?;
    assert_eq!(stolen.load(), 1, "the kernel is still running");
    go.store(1);
    queue.wait(&stolen, Until::ZERO, TIMEOUT)?;
    println!("kernel 0 completed the stolen signal {}", stolen.handle());
    Ok(())
}
