//! The thread that answers one queue's hostcalls.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use aql_core::{Condition, DeviceAddress};
use parking_lot::Mutex;

use super::error::ServiceError;
use super::hostcall::{HostcallBuffer, Reply, Request};
use super::messages::{Messages, Progress};
use super::{Output, ServiceThread};
use crate::driver::ErrorSink;
use crate::text::shortened_bytes;
use crate::{Agent, Buffer, Error, Signal, Until, WaitMode};

const CALL_FUNCTION: u32 = 1;
const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;

/// An interrupt that is lost holds a kernel up for no longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// The latest text that a queue's kernels wrote to standard error, quoted.
pub(super) type LatestStderr = Arc<Mutex<Option<String>>>;

/// Dropping it stops the thread and frees the memory, so no kernel may be running then.
pub(super) struct Server {
    memory: Buffer,
    doorbell: Signal,
    is_stopping: Arc<AtomicBool>,
    _thread: ServiceThread,
}

impl Server {
    pub(super) fn start(
        agent: &Agent,
        errors: ErrorSink,
        stderr: LatestStderr,
    ) -> Result<Self, Error> {
        let buffer = HostcallBuffer::new(agent)?;
        let (memory, doorbell) = (buffer.memory.clone(), buffer.doorbell.clone());
        let mut handler =
            Handler { agent: agent.clone(), messages: Messages::new(buffer.lanes()), stderr };
        let is_stopping = Arc::new(AtomicBool::new(false));
        let stop = Arc::clone(&is_stopping);
        let thread = ServiceThread::spawn("hsa-hostcall", move || {
            if let Err(error) = handler.run(buffer, &stop) {
                errors.report(error.into());
            }
        })?;
        Ok(Self { memory, doorbell, is_stopping, _thread: thread })
    }

    pub(super) fn address(&self) -> DeviceAddress {
        self.memory.address()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopping.store(true, Release);
        self.doorbell.add(1);
    }
}

struct Handler {
    agent: Agent,
    messages: Messages,
    stderr: LatestStderr,
}

impl Handler {
    fn run(
        &mut self,
        mut buffer: HostcallBuffer,
        is_stopping: &AtomicBool,
    ) -> Result<(), ServiceError> {
        loop {
            // A wave rings after it has pushed its packet. So if the stack is read too early to have
            // that packet, the doorbell will differ from `seen`.
            let seen = buffer.doorbell.load();
            if is_stopping.load(Acquire) {
                return Ok(());
            }
            buffer.serve_ready(|service, request| self.serve(service, request))?;
            buffer.doorbell.driver().wait(
                Until(Condition::Ne, seen),
                LONGEST_SLEEP,
                WaitMode::Sleep,
            );
        }
    }

    fn serve(&mut self, service: u32, request: Request) -> Result<Reply, ServiceError> {
        let agent = &self.agent;
        match (service, request) {
            (CALL_FUNCTION, [name, args @ ..]) => agent.services().call(name, args),
            (PRINTF, _) => Ok([self.printf(request)?, 0]),
            (DEVICE_MEMORY, [0, len, ..]) => {
                let limit = agent.services().heap_limit;
                Ok([agent.heap().allocate(agent.driver(), len, limit).get(), 0])
            }
            (DEVICE_MEMORY, [address, ..]) => {
                agent.heap().free(DeviceAddress::new(address)).map(|()| [0; 2])
            }
            _ => Err(ServiceError::NoSuchService(service)),
        }
    }

    /// Gives the next descriptor, or at the end what `printf` returns.
    fn printf(&mut self, request: Request) -> Result<u64, ServiceError> {
        let services = || self.agent.services();
        let text = match self.messages.add(request)? {
            Progress::Unfinished(descriptor) => return Ok(descriptor),
            Progress::Stdout(text) => services().emit(Output::Stdout(&text)).map(|()| text),
            Progress::Stderr(text) => {
                *self.stderr.lock() = Some(shortened_bytes(text.trim_ascii_end()));
                services().emit(Output::Stderr(&text)).map(|()| text)
            }
        };
        Ok(text?.len() as u64)
    }
}
