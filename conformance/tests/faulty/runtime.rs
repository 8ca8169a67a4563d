//! Wrappers of a driver, its signals and its memory.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use aql_core::{AmdSignal, DeviceAddress, SignalHandle};
use hsa_backend::code_object::CodeObject;
use hsa_backend::driver::{
    Driver, DriverMemory, DriverModule, DriverQueue, DriverSignal, ErrorSink, QueueRequest, System,
};
use hsa_backend::{
    Agent, AgentInfo, Buffer, Error, MemoryKind, QueueError, Signal, Until, WaitMode,
};

use crate::fault::{AgentState, Hooks};
use crate::queue::FaultyQueue;

#[derive(Clone, Copy)]
pub(crate) struct DriverHooks {
    pub(crate) info: fn(&mut AgentInfo),
    pub(crate) raw_attribute: Option<fn(u32, &mut [u8; 256])>,
    pub(crate) request: fn(&mut QueueRequest),
    pub(crate) report: fn(&AgentState, &ErrorSink, QueueError),
    pub(crate) initial_value: fn(&AgentState, i64) -> i64,
    pub(crate) handler_result: fn(&AgentState, u64) -> u64,
    /// How many bytes of a write reach kernarg memory.
    pub(crate) kernarg_bytes: usize,
}

impl DriverHooks {
    pub(crate) const HONEST: Self = Self {
        info: |_| (),
        raw_attribute: None,
        request: |_| (),
        report: |_, sink, error| sink.report(error),
        initial_value: |_, value| value,
        handler_result: |_, result| result,
        kernarg_bytes: usize::MAX,
    };
}

pub(crate) struct FaultyDriver {
    honest: Agent,
    info: AgentInfo,
    hooks: Hooks,
    agent_state: Arc<AgentState>,
}

impl FaultyDriver {
    pub(crate) fn new(honest: Agent, hooks: Hooks, agent_state: &Arc<AgentState>) -> Self {
        let mut info = honest.info().clone();
        (hooks.driver.info)(&mut info);
        *agent_state.honest.lock().unwrap() = Some(honest.clone());
        Self { honest, info, hooks, agent_state: Arc::clone(agent_state) }
    }
}

impl Drop for FaultyDriver {
    fn drop(&mut self) {
        *self.agent_state.honest.lock().unwrap() = None;
    }
}

// SAFETY: every object is the mock's, and it checks every address.
unsafe impl Driver for FaultyDriver {
    fn info(&self) -> &AgentInfo {
        &self.info
    }

    fn create_queue(
        &self,
        request: &QueueRequest,
        errors: ErrorSink,
    ) -> Result<Box<dyn DriverQueue>, Error> {
        let mut request = request.clone();
        let agent_state = Arc::clone(&self.agent_state);
        let report = self.hooks.driver.report;
        (self.hooks.driver.request)(&mut request);
        agent_state.sinks.lock().unwrap().push(errors.clone());
        let errors = ErrorSink::new(move |error| report(&agent_state, &errors, error));
        let honest = self.honest.driver().create_queue(&request, errors)?;
        let doorbell = self.agent_state.doorbell(honest.descriptor().id.get());
        let queue = FaultyQueue { honest, hooks: self.hooks.queue, doorbell, scratch: 0.into() };
        (self.hooks.queue.created)(&queue);
        Ok(Box::new(queue))
    }

    fn create_signal(&self, initial: i64) -> Result<Box<dyn DriverSignal>, Error> {
        let honest = self
            .honest
            .driver()
            .create_signal((self.hooks.driver.initial_value)(&self.agent_state, initial))?;
        Ok(Box::new(FaultySignal { honest, hooks: self.hooks.signal, stores: 0.into() }))
    }

    fn allocate(&self, kind: MemoryKind, len: usize) -> Result<Box<dyn DriverMemory>, Error> {
        let honest = self.honest.driver().allocate(kind, len)?;
        let reach = self.hooks.driver.kernarg_bytes;
        Ok(if kind == MemoryKind::Kernarg {
            Box::new(FaultyKernargs { honest, reach })
        } else {
            honest
        })
    }

    unsafe fn start_copy(&self, to: &Buffer, from: &Buffer, done: &Signal) -> Result<(), Error> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.honest.driver().start_copy(to, from, done) }
    }

    fn system(&self) -> Option<&System> {
        self.honest.driver().system()
    }

    unsafe fn load(&self, code: &CodeObject) -> Result<Box<dyn DriverModule>, Error> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.honest.driver().load(code) }
    }

    unsafe fn borrow_signal(&self, signal: SignalHandle) -> Result<Box<dyn DriverSignal>, Error> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.honest.driver().borrow_signal(signal) }
    }

    unsafe fn store_result(&self, address: DeviceAddress, result: u64) -> Result<(), Error> {
        let result = (self.hooks.driver.handler_result)(&self.agent_state, result);
        // SAFETY: the caller's promise is passed on.
        unsafe { self.honest.driver().store_result(address, result) }
    }

    fn raw_attribute(&self, attribute: u32, out: &mut [u8; 256]) -> Result<(), Error> {
        let Some(answer) = self.hooks.driver.raw_attribute else {
            return self.honest.driver().raw_attribute(attribute, out);
        };
        answer(attribute, out);
        Ok(())
    }
}

impl fmt::Debug for FaultyDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.honest.fmt(f)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SignalHooks {
    pub(crate) loaded: fn(i64) -> i64,
    pub(crate) stored: fn(i64) -> i64,
    pub(crate) wait: fn(&FaultySignal, Until, Duration, WaitMode) -> i64,
    pub(crate) dispatch_time: fn(Range<Duration>) -> Range<Duration>,
}

impl SignalHooks {
    pub(crate) const HONEST: Self = Self {
        loaded: |value| value,
        stored: |value| value,
        wait: |signal, until, timeout, mode| signal.honest.wait(until, timeout, mode),
        dispatch_time: |time| time,
    };
}

#[derive(Debug)]
pub(crate) struct FaultySignal {
    pub(crate) honest: Box<dyn DriverSignal>,
    hooks: SignalHooks,
    /// How many plain stores the host has made.
    pub(crate) stores: AtomicU64,
}

impl DriverSignal for FaultySignal {
    fn handle(&self) -> SignalHandle {
        self.honest.handle()
    }

    fn load(&self) -> i64 {
        (self.hooks.loaded)(self.honest.load())
    }

    fn store(&self, value: i64) {
        self.honest.store((self.hooks.stored)(value));
        self.stores.fetch_add(1, SeqCst);
    }

    fn add(&self, delta: i64) {
        self.honest.add(delta);
    }

    fn compare_exchange(&self, current: i64, new: i64) -> i64 {
        self.honest.compare_exchange(current, new)
    }

    fn wait(&self, until: Until, timeout: Duration, mode: WaitMode) -> i64 {
        (self.hooks.wait)(self, until, timeout, mode)
    }

    fn dispatch_time(&self) -> Result<Range<Duration>, Error> {
        self.honest.dispatch_time().map(self.hooks.dispatch_time)
    }

    fn amd_signal(&self) -> Option<AmdSignal> {
        self.honest.amd_signal()
    }
}

#[derive(Debug)]
struct FaultyKernargs {
    honest: Box<dyn DriverMemory>,
    reach: usize,
}

impl DriverMemory for FaultyKernargs {
    fn address(&self) -> DeviceAddress {
        self.honest.address()
    }

    fn words(&self) -> Option<&[AtomicU32]> {
        self.honest.words()
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        self.honest.write(offset, &bytes[..self.reach.min(bytes.len())])
    }
}
