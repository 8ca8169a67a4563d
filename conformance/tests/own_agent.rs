//! The whole suite on an agent of your own, with one test for each rule.
//!
//! ```toml
//! [[test]]
//! name = "own_agent"
//! harness = false
//! ```
//!
//! The agent here is a small one: two short queues, no kernels, no soft queues and no atomics. Its
//! driver passes the work on to the mock, where yours would talk to a device or a simulator.

use std::process::ExitCode;

use aql_conformance::{Deviations, Factory, Options};
use aql_core::Status;
use hsa_backend::driver::{
    Driver, DriverMemory, DriverQueue, DriverSignal, ErrorSink, QueueRequest,
};
use hsa_backend::mock::Mock;
use hsa_backend::{Agent, AgentInfo, Capabilities, Error, MemoryKind};

#[derive(Debug)]
struct SmallDevice {
    info: AgentInfo,
    device: Agent,
}

fn open() -> Result<Agent, Error> {
    let device = Mock::builder().build()?.agent();
    let mut info = device.info().clone();
    info.name = "small".into();
    info.runtime = "small runtime 1.0".into();
    info.max_queues = 2;
    info.min_queue_size = 8;
    info.max_queue_size = 8;
    info.limits.kernel_dispatch = false;
    info.capabilities = Capabilities::empty();
    Ok(Agent::new(SmallDevice { info, device }))
}

// SAFETY: every object is the mock's own, and valid for it until it is dropped.
unsafe impl Driver for SmallDevice {
    fn info(&self) -> &AgentInfo {
        &self.info
    }

    fn create_queue(
        &self,
        request: &QueueRequest,
        errors: ErrorSink,
    ) -> Result<Box<dyn DriverQueue>, Error> {
        if request.size != self.info.max_queue_size {
            let operation = format!("creating a queue of {} slots", request.size).into();
            return Err(Error::Runtime { operation, status: Status::INVALID_ARGUMENT });
        }
        self.device.driver().create_queue(request, errors)
    }

    fn create_signal(&self, initial: i64) -> Result<Box<dyn DriverSignal>, Error> {
        self.device.driver().create_signal(initial)
    }

    fn allocate(&self, kind: MemoryKind, len: usize) -> Result<Box<dyn DriverMemory>, Error> {
        self.device.driver().allocate(kind, len)
    }
}

const KNOWN: &str = r#"{
    "version": 1,
    "deviations": [{"id": "QUEUE-04", "reason": "there is only one size", "seen": "INVALID_ARGUMENT"}]
}"#;

fn main() -> ExitCode {
    let options = Options::default().with_quiet_period(std::time::Duration::from_millis(5));
    let known = Deviations::from_json(KNOWN).expect("the list is well formed");
    aql_conformance::test_main(&Factory::new(open), &options, &known)
}
