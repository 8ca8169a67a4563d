//! The handle from which all others are made.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;
use std::{fmt, mem};

use aql_core::{AgentLimits, DeviceAddress, GfxTarget, HsaQueue, SignalHandle};
use parking_lot::Mutex;

use crate::driver::{Driver, System};
use crate::queue::{Core, GRACE};
use crate::services::Heap;
use crate::{
    AgentInfo, Batch, Error, Module, Queue, QueueBuilder, Services, Signal, Standard, Stream,
};

/// A GPU, or anything else that runs AQL packets. Clones refer to the same agent.
///
/// Get one from [`rocm`](crate::rocm) or [`mock`](crate::mock). Whatever is made from it keeps it
/// alive, so handles can be dropped in any order.
#[derive(Clone)]
pub struct Agent(Arc<Shared>);

struct Shared {
    driver: Box<dyn Driver>,
    /// Copies of what the driver says, since every launch needs them.
    system: System,
    raw_handle: u64,
    limits: AgentLimits,
    caches_fine_grained_memory: bool,
    queues: Mutex<Queues>,
    services: Mutex<Arc<Services>>,
    heap: Heap,
    may_free: AtomicBool,
}

#[derive(Default)]
struct Queues {
    live: Vec<(HsaQueue, Arc<Core>)>,
    is_shut_down: bool,
}

impl Agent {
    /// The agent that `driver` implements.
    pub fn new(driver: impl Driver) -> Self {
        let caches_fine_grained_memory =
            driver.info().isa.parse().is_ok_and(GfxTarget::caches_fine_grained_memory);
        Self(Arc::new(Shared {
            system: driver.system().cloned().unwrap_or_default(),
            raw_handle: driver.raw_handle(),
            limits: driver.info().limits,
            driver: Box::new(driver),
            caches_fine_grained_memory,
            queues: Mutex::default(),
            services: Mutex::default(),
            heap: Heap::default(),
            may_free: AtomicBool::new(true),
        }))
    }

    /// What the agent is and can do.
    pub fn info(&self) -> &AgentInfo {
        self.0.driver.info()
    }

    /// The driver, for its raw handle, or to wrap it in another.
    pub fn driver(&self) -> &dyn Driver {
        &*self.0.driver
    }

    /// Starts to describe a queue. `agent.queue().build()` gives one that suits most uses.
    pub fn queue(&self) -> QueueBuilder {
        QueueBuilder::new(self.clone())
    }

    /// Creates a stream on a default queue. [`QueueBuilder::build_stream`] takes options.
    pub fn stream(&self) -> Result<Stream, Error> {
        self.queue().build_stream()
    }

    /// The descriptors of the queues made from this agent and not yet dropped.
    pub fn live_queues(&self) -> Vec<HsaQueue> {
        let queues = self.0.queues.lock();
        queues
            .live
            .iter()
            .filter(|_| !queues.is_shut_down)
            .map(|(descriptor, _)| *descriptor)
            .collect()
    }

    /// Creates a signal. One that marks completion usually starts at 1.
    pub fn signal(&self, initial: i64) -> Result<Signal, Error> {
        Ok(Signal::new(self.clone(), self.running()?.create_signal(initial)?))
    }

    /// Loads this agent's code from a code object, a bundle, a library or [any other file of device
    /// code](crate::code_object).
    ///
    /// A bundle that has nothing for this agent is left out, and asking for one of its kernels says so.
    /// If the code has constructors, this runs them on a queue of its own, and waits for up to a minute.
    ///
    /// # Safety
    ///
    /// As with a shared library, the bytes must be trusted. A wrong target, a truncated file and
    /// most damage are errors, but ROCr's loader follows symbols and relocations without checking.
    /// The code's constructors and destructors must be sound to run, the latter with whatever its
    /// [variables](Module::variable) hold by then.
    pub unsafe fn load(&self, bytes: &[u8]) -> Result<Module, Error> {
        // SAFETY: the caller's promise is passed on.
        unsafe { Module::load(self, bytes) }
    }

    /// Reads a file and [loads](Self::load) it.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load).
    pub unsafe fn load_file(&self, path: impl AsRef<Path>) -> Result<Module, Error> {
        let path = path.as_ref();
        let bytes =
            std::fs::read(path).map_err(|cause| Error::File { path: path.into(), cause })?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.load(&bytes) }
    }

    /// Says where its kernels' output goes from now on, and what else they may ask of the host.
    pub fn set_services(&self, services: Services) {
        let _dropped_after_the_lock =
            mem::replace(&mut *self.0.services.lock(), Arc::new(services));
    }

    /// An empty batch for this agent's queues.
    pub fn batch(&self) -> Batch {
        Batch::new(self.clone())
    }

    /// Joins a queue that other code created, given its `hsa_queue_t *`.
    ///
    /// Its errors go to its owner's callback, so a wait on it may end only at the deadline. Dropping
    /// the result leaves the queue running, and leaks what unfinished batches need.
    ///
    /// # Safety
    ///
    /// `queue` must be a multi-producer queue of this agent that outlives the result. Its other
    /// producers must follow the HSA protocol.
    pub unsafe fn borrow_queue(&self, queue: DeviceAddress) -> Result<Queue<Standard>, Error> {
        // SAFETY: the caller's promise is passed on.
        unsafe { Queue::borrow(self, queue) }
    }

    /// Uses a signal that other code created. Dropping the result does not destroy it.
    ///
    /// # Safety
    ///
    /// `signal` must be a signal of this agent's runtime. It must outlive the result, its clones
    /// and every batch that it is submitted in.
    pub unsafe fn borrow_signal(&self, signal: SignalHandle) -> Result<Signal, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(Signal::new(self.clone(), unsafe { self.running()?.borrow_signal(signal) }?))
    }

    /// Inactivates every queue, which abandons its work, and blocks until the agent has stopped.
    ///
    /// Nothing new can be made afterwards. Signals and buffers can still be read.
    ///
    /// # Errors
    ///
    /// As for [`QueueHandle::inactivate`](crate::QueueHandle::inactivate).
    pub fn shut_down(&self) -> Result<(), Error> {
        let mut queues = self.0.queues.lock();
        queues.is_shut_down = true;
        let cores: Vec<_> = queues.live.iter().map(|(_, core)| Arc::clone(core)).collect();
        drop(queues);
        // Every wait ends first, since one queue's handler may be waiting for another queue.
        cores.iter().for_each(|core| core.stop());
        let mut outcomes: Vec<_> = cores.iter().map(|core| core.join_server()).collect();
        let grace = Instant::now() + GRACE;
        outcomes.extend(cores.iter().map(|core| core.halt(grace)));
        self.0.driver.shut_down();
        outcomes.into_iter().collect()
    }

    pub(crate) fn services(&self) -> Arc<Services> {
        Arc::clone(&self.0.services.lock())
    }

    pub(crate) fn heap(&self) -> &Heap {
        &self.0.heap
    }

    #[inline]
    pub(crate) fn system(&self) -> &System {
        &self.0.system
    }

    #[inline]
    pub(crate) fn limits(&self) -> &AgentLimits {
        &self.0.limits
    }

    /// Whether the two are one GPU, perhaps opened twice.
    #[inline]
    pub(crate) fn is_same_device(&self, other: &Self) -> bool {
        self == other
            || (self.system().is(other.system()) && self.0.raw_handle == other.0.raw_handle)
    }

    #[inline]
    pub(crate) fn caches_fine_grained_memory(&self) -> bool {
        self.0.caches_fine_grained_memory
    }

    pub(crate) fn running(&self) -> Result<&dyn Driver, Error> {
        if self.0.queues.lock().is_shut_down { Err(Error::ShutDown) } else { Ok(self.driver()) }
    }

    pub(crate) fn add_queue(&self, descriptor: HsaQueue, core: &Arc<Core>) -> Result<(), Error> {
        let mut queues = self.0.queues.lock();
        if queues.is_shut_down {
            return Err(Error::ShutDown);
        }
        queues.live.push((descriptor, Arc::clone(core)));
        Ok(())
    }

    pub(crate) fn remove_queue(&self, core: &Arc<Core>) {
        self.0.queues.lock().live.retain(|(_, other)| !Arc::ptr_eq(other, core));
    }

    /// Leaks every signal, buffer and module from now on. It is called when a queue with raw packets
    /// could not be stopped, since those may name any of them.
    pub(crate) fn free_nothing_more(&self) {
        self.0.may_free.store(false, Release);
    }

    pub(crate) fn may_free(&self) -> bool {
        self.0.may_free.load(Acquire)
    }

    /// Refuses a handle of the kind `what` if its `owner` is another device.
    #[inline]
    pub(crate) fn check_owns(&self, owner: &Self, what: &'static str) -> Result<(), Error> {
        if self.is_same_device(owner) { Ok(()) } else { Err(Error::ForeignHandle(what)) }
    }
}

impl PartialEq for Agent {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Agent {}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Agent").field(&self.info().name).finish()
    }
}
