//! Serving agent-dispatch packets on a host thread.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, fence};
use std::task::Poll;
use std::thread::{self, JoinHandle, ThreadId};
use std::time::Duration;

use aql_core::{AgentLimits, Condition, Decoded, FenceScope, PacketId, SignalHandle, Status};
use aql_queue::{Activity, Consumer, Device, LaunchOutcome, Processor};
use parking_lot::{Condvar, Mutex};

use super::ring::SoftRing;
use crate::driver::{DriverSignal, ErrorSink};
use crate::{Agent, Error, QueueError, Signal, StillRunning, Until, WaitMode};

type Handler = Box<dyn FnMut([u64; 4]) -> Result<u64, Status> + Send>;

/// The host functions that a soft queue offers, by their agent-dispatch function code.
///
/// See [`QueueBuilder::serve`](crate::QueueBuilder::serve).
#[derive(Default)]
pub struct Handlers(BTreeMap<u16, Handler>);

impl Handlers {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has `handler` serve the code `function`. It gets the packet's four arguments, and its result
    /// goes to the packet's return address unless that is null. An error or a panic fails the queue.
    #[must_use]
    pub fn on(
        mut self,
        function: u16,
        handler: impl FnMut([u64; 4]) -> Result<u64, Status> + Send + 'static,
    ) -> Self {
        self.0.insert(function, Box::new(handler));
        self
    }
}

impl fmt::Debug for Handlers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// The thread that consumes a soft queue.
pub(super) struct Server {
    doorbell: Signal,
    shared: Arc<Shared>,
    id: ThreadId,
    thread: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Shared {
    is_stopping: AtomicBool,
    has_ended: Mutex<bool>,
    ended: Condvar,
    /// What a handler that outlasts its queue may still be using.
    kept: Mutex<Option<Box<dyn Send>>>,
}

thread_local! {
    static IS_SERVER: Cell<bool> = const { Cell::new(false) };
}

impl Server {
    /// How often a waiting barrier's dependencies are read.
    const RECHECK: Duration = Duration::from_micros(200);
    /// How long a handler gets to return, since it may be waiting for whoever stops its queue.
    const LIMIT: Duration = Duration::from_secs(10);
    /// The same when that is another handler, which makes it likelier.
    const LIMIT_FOR_A_HANDLER: Duration = Duration::from_secs(1);

    pub(super) fn start(
        consumer: Consumer<SoftRing>,
        handlers: Handlers,
        doorbell: Signal,
        errors: ErrorSink,
    ) -> Result<Self, Error> {
        let shared = Arc::<Shared>::default();
        let host = Host {
            agent: doorbell.agent().clone(),
            handlers,
            shared: Arc::clone(&shared),
            detail: None,
        };
        let bell = doorbell.clone();
        let ending = Ending(Arc::clone(&shared));
        let serve = move || {
            let _ending = ending;
            IS_SERVER.set(true);
            Self::run(consumer, host, bell.driver(), &errors);
        };
        let thread = thread::Builder::new().name("hsa-soft-queue".into()).spawn(serve);
        let thread = thread.map_err(Error::no_thread)?;
        Ok(Self { doorbell, shared, id: thread.thread().id(), thread: Some(thread).into() })
    }

    fn run(
        consumer: Consumer<SoftRing>,
        mut host: Host,
        bell: &dyn DriverSignal,
        errors: &ErrorSink,
    ) {
        let mut limits = AgentLimits::DEFAULT;
        limits.kernel_dispatch = false;
        limits.agent_dispatch = true;
        limits.pm4 = false;
        let mut processor = Processor::<_, Infallible, 1>::new(consumer, limits);
        loop {
            // While nobody rings, the doorbell holds a value that no packet near this one has.
            let silent = processor.source().next_id().get().cast_signed() ^ i64::MIN;
            // An exchange, so that we see the packets of every ring that this one erases.
            let rung = bell.load();
            if bell.compare_exchange(rung, silent) != rung {
                continue;
            }
            if host.shared.is_stopping.load(Acquire) {
                return;
            }
            let pause = match processor.poll(&mut host) {
                Ok(Activity::Progressed) => continue,
                Ok(Activity::Idle) => Duration::from_secs(3600),
                Ok(Activity::Blocked | Activity::Running) => Self::RECHECK,
                Err(_) if host.shared.is_stopping.load(Acquire) => return,
                Err(fault) => {
                    let mut error = QueueError::new(fault.status);
                    error.packet = Some((fault.id, fault.packet));
                    error.detail = host.detail;
                    return errors.report(error);
                }
            };
            bell.wait(Until(Condition::Ne, silent), pause, WaitMode::Sleep);
        }
    }

    /// The server starts no further packet.
    pub(super) fn request_stop(&self) {
        self.shared.is_stopping.store(true, Release);
        self.doorbell.add(1);
    }

    /// Once this has succeeded, the server touches nothing that a packet names.
    pub(super) fn join(&self) -> Result<(), Error> {
        // A handler can stop its own queue. It is past its reads, and `Host` checks before it writes.
        if thread::current().id() == self.id {
            return Ok(());
        }
        let limit = if IS_SERVER.get() { Self::LIMIT_FOR_A_HANDLER } else { Self::LIMIT };
        let mut has_ended = self.shared.has_ended.lock();
        self.shared.ended.wait_while_for(&mut has_ended, |has_ended| !*has_ended, limit);
        if !*has_ended {
            return Err(StillRunning::Handler.into());
        }
        drop(has_ended);
        let thread = self.thread.lock().take();
        // A panic in the drop of a handler has been reported by the panic hook.
        let _ = thread.map(JoinHandle::join);
        Ok(())
    }

    pub(super) fn keep_until_it_ends(&self, value: impl Send + 'static) {
        *self.shared.kept.lock() = Some(Box::new(value));
    }
}

/// Tells [`Server::join`] that the thread has ended, even if it does so by a panic.
struct Ending(Arc<Shared>);

impl Drop for Ending {
    fn drop(&mut self) {
        *self.0.has_ended.lock() = true;
        self.0.ended.notify_all();
    }
}

/// The host, as the device behind a soft queue.
struct Host {
    agent: Agent,
    handlers: Handlers,
    shared: Arc<Shared>,
    /// More about the status last returned.
    detail: Option<String>,
}

impl Host {
    fn explain(&mut self, status: Status, detail: impl ToString) -> Status {
        self.detail = Some(detail.to_string());
        status
    }

    fn signal(&mut self, handle: SignalHandle) -> Result<Box<dyn DriverSignal>, Status> {
        // SAFETY: whoever submitted the packet keeps its signals alive until it completes, or until
        // `Server::join` has succeeded.
        let signal = unsafe { self.agent.driver().borrow_signal(handle) };
        signal.map_err(|error| self.explain(Status::INVALID_SIGNAL, error))
    }
}

impl Device for Host {
    type Job = Infallible;

    fn launch(
        &mut self,
        _: PacketId,
        packet: &Decoded,
    ) -> Result<LaunchOutcome<Infallible>, Status> {
        let Decoded::AgentDispatch(call) = packet else {
            return Err(Status::INVALID_PACKET_FORMAT);
        };
        if self.shared.is_stopping.load(Acquire) {
            return Err(Status::INVALID_QUEUE);
        }
        let function = call.function();
        let Some(handler) = self.handlers.0.get_mut(&function) else {
            let detail = format!("no handler is registered for function {function}");
            return Err(self.explain(Status::INVALID_PACKET_FORMAT, detail));
        };
        let result =
            panic::catch_unwind(AssertUnwindSafe(|| handler(call.args()))).map_err(|panic| {
                let message = crate::error::panic_message(&*panic);
                self.explain(
                    Status::EXCEPTION,
                    format!("the handler of function {function} panicked: {message}"),
                )
            })??;
        if self.shared.is_stopping.load(Acquire) {
            return Err(Status::INVALID_QUEUE);
        }
        if !call.return_address().is_null() {
            // SAFETY: whoever submitted the packet vouched for its return address.
            let stored = unsafe { self.agent.driver().store_result(call.return_address(), result) };
            stored.map_err(|error| self.explain(Status::MEMORY_FAULT, error))?;
        }
        Ok(LaunchOutcome::Done)
    }

    fn poll(&mut self, job: &mut Infallible) -> Result<Poll<()>, Status> {
        match *job {}
    }

    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        Ok(self.signal(signal)?.load())
    }

    fn complete(&mut self, _: PacketId, signal: SignalHandle) -> Result<(), Status> {
        self.signal(signal).map(|signal| signal.add(-1))
    }

    fn acquire(&mut self, _: FenceScope) {
        fence(Acquire);
    }

    fn release(&mut self, _: FenceScope) {
        fence(Release);
    }
}
