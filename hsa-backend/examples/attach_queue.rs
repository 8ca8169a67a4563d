//! Submits to a queue that other code created, and leaves it running.
//!
//! On ROCm the other code is plain calls of the HSA runtime, as in HIP or any C program.

mod common;

use std::ffi::c_void;
use std::ptr;

use aql_core::DeviceAddress;
use common::{Result, TIMEOUT};
use hsa_backend::{Agent, Standard};
use libloading::Library;

fn main() -> Result {
    let agent = common::open_agent(|_| ())?;
    with_foreign_queue(&agent, |address| {
        // Each view takes up where the one before it left off.
        for expected in 0..2 {
            // SAFETY: the queue is this agent's, takes many producers and outlives the view.
            let queue = unsafe { agent.borrow_queue(address) }?;
            let mut batch = agent.batch();
            batch.marker();
            let submission = queue.submit(&batch, TIMEOUT)?;
            submission.wait(TIMEOUT)?;
            assert_eq!(submission.first_id().get(), expected);
            println!("packet {expected} ran on the queue at {address}");
        }
        Ok(())
    })
}

/// The other code: it creates a queue, lends out its `hsa_queue_t *`, and destroys it.
fn with_foreign_queue(agent: &Agent, guest: impl FnOnce(DeviceAddress) -> Result) -> Result {
    type Pointer = *mut c_void;
    type Create =
        unsafe extern "C" fn(u64, u32, u32, Pointer, Pointer, u32, u32, *mut Pointer) -> u32;
    type Destroy = unsafe extern "C" fn(Pointer) -> u32;

    let Some(path) = &agent.info().library else {
        let owner = agent.queue().protocol::<Standard>().build()?;
        return guest(owner.address());
    };
    // SAFETY: the library is the runtime that is already started, and these are its signatures.
    unsafe {
        let runtime = Library::new(path)?;
        let create = runtime.get::<Create>("hsa_queue_create")?;
        let destroy = runtime.get::<Destroy>("hsa_queue_destroy")?;
        let gpu = agent.driver().raw_handle();
        let none = ptr::null_mut();
        let mut queue = ptr::null_mut();
        assert_eq!(create(gpu, 64, 0, none, none, u32::MAX, u32::MAX, &mut queue), 0);
        let outcome = guest(DeviceAddress::new(queue.expose_provenance() as u64));
        assert_eq!(destroy(queue), 0);
        outcome
    }
}
