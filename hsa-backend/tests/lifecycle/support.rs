use std::pin::pin;
use std::process::Command;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{env, process};

use aql_core::{FenceScope, Geometry};
use hsa_backend::driver::poll;
use hsa_backend::{Agent, Batch, Kernel, Launch, Signal};

/// Only a hang takes this long.
pub(crate) const LONG: Duration = Duration::from_secs(60);
pub(crate) const NOW: Duration = Duration::ZERO;
/// For a wait that is to time out after it has gone to sleep.
pub(crate) const SHORT: Duration = Duration::from_millis(30);

pub(crate) fn mock() -> Agent {
    hsa_backend::mock::Mock::new().agent()
}

pub(crate) fn gpu() -> Agent {
    hsa_backend::rocm::open(0).unwrap()
}

/// A batch that waits for `gate`.
pub(crate) fn gated(gate: &Signal) -> Batch {
    let mut batch = gate.agent().batch();
    batch.wait_all(&[gate]);
    batch
}

/// Adds a packet that fails its queue.
pub(crate) fn failing(mut batch: Batch) -> Batch {
    batch.marker().acquire(FenceScope::Undefined);
    batch
}

/// One of the suite's kernels that take no arguments.
pub(crate) fn kernel(agent: &Agent, name: &str) -> Kernel {
    let code = aql_kernels::code_object(&agent.info().isa).unwrap();
    // SAFETY: the code object is the suite's own.
    unsafe { agent.load(code) }.unwrap().kernel(name).unwrap()
}

/// Adds a launch of a kernel that takes no arguments.
pub(crate) fn launching(mut batch: Batch, kernel: &Kernel) -> Batch {
    // SAFETY: these kernels touch no memory.
    unsafe { batch.launch(&Launch::new(kernel, Geometry::SINGLE, &[])) }.unwrap();
    batch
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    poll(LONG, || holds().then_some(())).expect("it never happened");
}

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// The least executor. It polls only when it is woken.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    let waker = Waker::from(Arc::new(Unparker(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// Starts the calling test again, for a case that uses up or measures something of the process.
pub(crate) fn in_own_process(case: impl FnOnce()) {
    /// A child ends with this, so that one which never reached its case does not pass.
    const PASSED: i32 = 77;
    if env::var_os("IS_TEST_CHILD").is_some() {
        case();
        process::exit(PASSED);
    }
    let output = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .env("IS_TEST_CHILD", "1")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(PASSED), "{}", String::from_utf8_lossy(&output.stderr));
}
