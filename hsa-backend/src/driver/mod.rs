//! What an agent implements. [`rocm`](crate::rocm) and [`mock`](crate::mock) do, and so can yours.
//!
//! A driver provides the bare operations of the HSA runtime. [`Agent::new`](crate::Agent::new) adds
//! the ring protocols, deadlines, and the tracking of what is in flight.
//!
//! Every object that a driver returns must keep alive whatever it needs, so that objects and driver
//! can be dropped in any order.

mod request;

use std::any::Any;
use std::fmt::{self, Debug};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::task::Waker;
use std::time::Duration;

use aql_core::{
    AmdQueue, AmdSignal, DeviceAddress, HsaQueue, KernelObject, PacketId, SignalHandle, SignalKind,
};
use aql_queue::{ConsumerRing, HardwareDoorbell, RingMemory, SharedRing, SharedWriteIndex};

pub use self::request::{ProtocolKind, QueueRequest, SoftQueue};
use crate::code_object::{CodeObject, KernelInfo};
use crate::deadline::Backoff;
pub use crate::deadline::poll;
use crate::memory::words;
pub use crate::system::System;
use crate::{AgentInfo, Buffer, Error, MemoryKind, QueueError, Signal, Until, WaitMode};

/// An agent.
///
/// # Safety
///
/// Safe code submits barriers that name this driver's signals, and copies to and from its memory.
/// Each object returned must be valid for this agent until it is dropped. A driver that names a
/// [system](Self::system) must keep the promise of that method.
pub unsafe trait Driver: Any + Debug + Send + Sync {
    /// What the agent is and can do.
    fn info(&self) -> &AgentInfo;

    /// Creates a queue. The request is as the user made it, so the driver must check it. If the
    /// queue fails, or a memory fault stops the whole agent, the driver tells `errors`.
    fn create_queue(
        &self,
        request: &QueueRequest,
        errors: ErrorSink,
    ) -> Result<Box<dyn DriverQueue>, Error>;

    /// Creates a signal that the host and the agent can both use.
    fn create_signal(&self, initial: i64) -> Result<Box<dyn DriverSignal>, Error>;

    /// Allocates `len` zeroed bytes on a 256-byte boundary, and grants the agent access. `len` is
    /// a multiple of 4 and not 0, and the agent's info lists `kind`.
    fn allocate(&self, kind: MemoryKind, len: usize) -> Result<Box<dyn DriverMemory>, Error>;

    /// [Allocates](Self::allocate) bytes that may hold anything.
    fn allocate_uninit(
        &self,
        kind: MemoryKind,
        len: usize,
    ) -> Result<Box<dyn DriverMemory>, Error> {
        self.allocate(kind, len)
    }

    /// Pins the program's own memory, and grants the agent access to it as coarse-grained memory.
    ///
    /// # Safety
    ///
    /// The words must outlive the result. There is at least one.
    unsafe fn register_memory(
        &self,
        words: NonNull<[AtomicU32]>,
    ) -> Result<Box<dyn DriverMemory>, Error> {
        let _ = words;
        Err(Error::Unsupported("registered host memory".into()))
    }

    /// Views `len` bytes that other code got from the runtime, and says what kind they are.
    /// Dropping the view does not free them.
    ///
    /// # Safety
    ///
    /// The memory must outlive the view.
    unsafe fn borrow_memory(
        &self,
        address: DeviceAddress,
        len: usize,
    ) -> Result<(MemoryKind, Box<dyn DriverMemory>), Error> {
        let _ = (address, len);
        Err(Error::Unsupported("borrowed memory".into()))
    }

    /// The bytes of device memory that are free.
    fn available_memory(&self) -> Result<u64, Error> {
        Err(Error::Unsupported("a query of free memory".into()))
    }

    /// Starts a copy that waits for nothing, and takes `done` from 1 to 0 at its end, or below 0 if
    /// it fails. By default the bytes pass through the host before this returns.
    ///
    /// # Safety
    ///
    /// The buffers must have one length, which is not 0, and must not overlap. The agent must be able
    /// to reach both, and `done` must be its own. All three must live until `done` is below 1.
    unsafe fn start_copy(&self, to: &Buffer, from: &Buffer, done: &Signal) -> Result<(), Error> {
        to.copy_through_host(from).map(|()| done.store(0))
    }

    /// Gives an error if a fault has stopped the whole agent, so that a copy may never end.
    fn check_running(&self) -> Result<(), Error> {
        Ok(())
    }

    /// The time on the clock of [`DriverSignal::dispatch_time`].
    fn system_time(&self) -> Option<Duration> {
        None
    }

    /// The system that it belongs to, if there can be other agents in it. Two drivers of one system
    /// with the same [raw handle](Self::raw_handle) must take each other's objects as their own.
    fn system(&self) -> Option<&System> {
        None
    }

    /// Loads a code object that was built for the agent's ISA.
    ///
    /// # Safety
    ///
    /// As for [`Agent::load`](crate::Agent::load).
    unsafe fn load(&self, code: &CodeObject) -> Result<Box<dyn DriverModule>, Error> {
        let _ = code;
        Err(Error::Unsupported("kernels".into()))
    }

    /// Waits as [`DriverSignal::wait`] does, until any of this driver's `signals` may be ready.
    fn wait_any(&self, signals: &[(&dyn DriverSignal, Until)], timeout: Duration, mode: WaitMode) {
        poll_any(signals, timeout, mode);
    }

    /// Views a queue that other code created. Dropping the view leaves the queue as it is.
    ///
    /// # Safety
    ///
    /// `queue` must be the address of a queue of this agent that outlives the view.
    unsafe fn borrow_queue(
        &self,
        queue: DeviceAddress,
        errors: ErrorSink,
    ) -> Result<Box<dyn DriverQueue>, Error> {
        let _ = (queue, errors);
        Err(Error::Unsupported("borrowed queues".into()))
    }

    /// Views a signal that other code created. Dropping the view leaves the signal as it is.
    ///
    /// # Safety
    ///
    /// `signal` must be a signal of this runtime that outlives the view.
    unsafe fn borrow_signal(&self, signal: SignalHandle) -> Result<Box<dyn DriverSignal>, Error> {
        let _ = signal;
        Err(Error::Unsupported("borrowed signals".into()))
    }

    /// Stores the result of a soft queue's handler.
    ///
    /// # Safety
    ///
    /// `address` must be that of 8 live bytes of this agent's host memory.
    unsafe fn store_result(&self, address: DeviceAddress, result: u64) -> Result<(), Error> {
        let _ = (address, result);
        Err(Error::Unsupported("soft queues".into()))
    }

    /// Has the runtime write the `hsa_agent_info_t` attribute of this number to the start of `out`.
    /// It serves conformance tests, and only for the standard attributes, 0 to 24.
    fn raw_attribute(&self, attribute: u32, out: &mut [u8; 256]) -> Result<(), Error> {
        let _ = (attribute, out);
        Err(Error::Unsupported("raw attribute queries".into()))
    }

    /// The runtime's own handle for the agent, such as an `hsa_agent_t`, or 0.
    fn raw_handle(&self) -> u64 {
        0
    }

    /// Blocks until the agent has stopped. Its queues are already inactive.
    fn shut_down(&self) {}
}

pub(crate) fn poll_any(signals: &[(&dyn DriverSignal, Until)], timeout: Duration, mode: WaitMode) {
    let mut backoff = Backoff::new(timeout.into());
    let is_ready = || signals.iter().any(|(signal, until)| until.holds(signal.load()));
    while !is_ready() && backoff.pause_as(mode).is_continue() {}
}

/// A queue. Dropping it destroys it.
///
/// # Safety
///
/// The slots must stay at one address for as long as the value lives. Once `inactivate` or
/// `destroy` has returned `Ok`, the agent must never again touch what the queue's packets name.
pub unsafe trait DriverQueue: SharedWriteIndex + Debug + Send + Sync {
    /// The public descriptor, as it is now.
    fn descriptor(&self) -> HsaQueue;

    /// The descriptor's address, as the agent's kernels see it. On ROCm it is the `hsa_queue_t *`.
    fn address(&self) -> DeviceAddress;

    /// Atomically adds to the write index, and gives its old value.
    ///
    /// # Safety
    ///
    /// Every other producer must claim its slots on the write index too.
    unsafe fn add_write_index(&self, count: u64) -> PacketId {
        let mut first = self.write_index();
        while let Err(seen) =
            // SAFETY: the index only grows.
            unsafe { self.compare_exchange_write_index(first, first.wrapping_add(count)) }
        {
            first = seen;
        }
        first
    }

    /// Stops the queue for good, and abandons its work. It may be called more than once.
    ///
    /// A driver that cannot do that safely while a packet might still fail gives
    /// [`Error::StillRunning`] at once, and is asked again.
    fn inactivate(&self) -> Result<(), Error>;

    /// Stops a queue that is known to be quiet.
    ///
    /// # Safety
    ///
    /// No kernel of the queue may be running, and no packet in it may be able to fail. The runtime
    /// may give the doorbell to the next queue that is created, so it must not be rung from then on.
    unsafe fn inactivate_quiescent(&self) -> Result<(), Error> {
        self.inactivate()
    }

    /// Stops a queue that is about to be dropped, for a runtime that has a better way to do that.
    ///
    /// # Safety
    ///
    /// Nothing may be done with the queue afterwards but to drop it.
    unsafe fn destroy(&mut self) -> Result<(), Error> {
        self.inactivate()
    }

    /// The kind of memory that holds the slots. `fence` is called only if it is write-combined.
    fn memory(&self) -> RingMemory {
        RingMemory::WriteCombined
    }

    /// The kind of the doorbell signal.
    fn doorbell_kind(&self) -> SignalKind {
        SignalKind::USER
    }

    /// The same ring, with its indices and its doorbell reached by plain loads and stores. It is
    /// valid for as long as `self` is.
    ///
    /// # Safety
    ///
    /// The view must not be used after `self` is dropped.
    unsafe fn direct(&self) -> Result<SharedRing<HardwareDoorbell>, Error> {
        Err(Error::Unsupported("a direct doorbell".into()))
    }

    /// Lets the agent's kernels reach the ring, the indices and the doorbell, and gives the address at
    /// which they find the `amd_queue_t`.
    fn share_with_kernels(&self) -> Result<DeviceAddress, Error> {
        Err(Error::Unsupported("queues that kernels submit to".into()))
    }

    /// The runtime's C functions for the write index and the doorbell, to be called without going
    /// through this trait. They are valid for as long as `self` is.
    #[doc(hidden)]
    fn functions(&self) -> Option<crate::queue::functions::QueueFunctions> {
        None
    }

    /// A copy of the `amd_queue_t`, if the queue has one.
    fn amd_queue(&self) -> Option<AmdQueue> {
        None
    }

    /// The consumer's side, if this is a soft queue.
    fn consumer_side(&self) -> Option<&dyn ConsumerRing> {
        None
    }
}

/// A signal. Loads acquire and stores release; each change wakes the waiters.
pub trait DriverSignal: Any + Debug + Send + Sync {
    /// What packets call it. It never changes.
    fn handle(&self) -> SignalHandle;

    /// Loads the value.
    fn load(&self) -> i64;

    /// Stores `value`.
    fn store(&self, value: i64);

    /// Atomically adds `delta`.
    fn add(&self, delta: i64);

    /// Atomically stores `new` if the value is `current`, and gives the value seen.
    fn compare_exchange(&self, current: i64, new: i64) -> i64;

    /// Waits until `until` holds or about `timeout` has passed, and gives the value last seen. It
    /// may return early.
    fn wait(&self, until: Until, timeout: Duration, mode: WaitMode) -> i64 {
        let mut backoff = Backoff::new(timeout.into());
        loop {
            let value = self.load();
            if until.holds(value) || backoff.pause_as(mode).is_break() {
                return value;
            }
        }
    }

    /// Wakes `waker` when the value differs from `seen`, or at once if it already does. An early wake
    /// is harmless. Every call for one signal passes the same waker, which may be called under any lock.
    ///
    /// A driver that cannot do this gives `false`, and the signal is polled.
    fn wake_on_change(&self, seen: i64, waker: &Waker) -> bool {
        let _ = (seen, waker);
        false
    }

    /// Whether [`wait`](Self::wait) sleeps until an interrupt. If so, a background thread calls it in
    /// place of `wake_on_change`, and may keep the signal half a second longer than its handles do.
    fn is_interrupt_driven(&self) -> bool {
        false
    }

    /// When the last dispatch that completed this signal started and ended, on the system clock.
    fn dispatch_time(&self) -> Result<Range<Duration>, Error> {
        Err(Error::Unsupported("dispatch timestamps".into()))
    }

    /// A copy of the `amd_signal_t`, if the signal has one.
    fn amd_signal(&self) -> Option<AmdSignal> {
        None
    }
}

/// An allocation. Dropping it frees it.
pub trait DriverMemory: Debug + Send + Sync {
    /// Where the agent sees it. It never changes.
    fn address(&self) -> DeviceAddress;

    /// All of it, if the host can reach it. If not, the driver provides `write` and `read`.
    fn words(&self) -> Option<&[AtomicU32]>;

    /// Copies `bytes` in at `offset`. A range that is out of bounds is an error.
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        words::write(self.words().unwrap_or_default(), offset, bytes)
    }

    /// Copies `bytes` out from `offset`. A range that is out of bounds is an error.
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        words::read(self.words().unwrap_or_default(), offset, bytes)
    }

    /// Grants access to another agent of the same [system](Driver::system), at the same address.
    fn share_with(&self, agent: &dyn Driver) -> Result<(), Error> {
        let _ = agent;
        Err(Error::Unsupported("shared memory".into()))
    }

    /// Exchanges the 8 bytes at `offset` for zeros, with acquire order. It is atomic towards a kernel.
    ///
    /// # Safety
    ///
    /// They must be aligned to 8, and among its [`words`](Self::words). Nothing else on the host may be
    /// reading or writing them.
    unsafe fn take_u64(&self, offset: usize) -> u64 {
        let both = &self.words().unwrap_or_default()[offset / 4..][..2];
        // SAFETY: they are aligned atomics, and no access of another size races with this one.
        unsafe { AtomicU64::from_ptr(both.as_ptr().cast_mut().cast()) }.swap(0, Acquire)
    }

    /// [Writes](Self::write) the kernargs of a launch.
    ///
    /// # Safety
    ///
    /// Nothing else may be reading or writing these bytes.
    unsafe fn write_kernargs(
        &self,
        offset: usize,
        bytes: &[u8],
        launch: LaunchDetails<'_>,
    ) -> Result<(), Error> {
        let _ = launch;
        self.write(offset, bytes)
    }
}

/// What a launch's packet and kernargs do not say. Only an agent that checks programs needs it.
#[non_exhaustive]
pub struct LaunchDetails<'a> {
    /// The label of its step.
    pub label: Option<&'a str>,
    /// The buffers and [views](Buffer::view) that it was given.
    pub buffers: &'a mut dyn Iterator<Item = &'a Buffer>,
}

impl Debug for LaunchDetails<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LaunchDetails").field("label", &self.label).finish_non_exhaustive()
    }
}

/// A loaded code object. Dropping it unloads it.
pub trait DriverModule: Debug + Send + Sync {
    /// What a dispatch packet calls one of the code object's kernels.
    fn kernel_object(&self, kernel: &KernelInfo) -> Result<KernelObject, Error>;

    /// The address of the global variable with this symbol, for [`Driver::borrow_memory`].
    fn variable_address(&self, symbol: &str) -> Result<DeviceAddress, Error> {
        let _ = symbol;
        Err(Error::Unsupported("global variables".into()))
    }
}

/// Where a driver reports that a queue has failed.
#[derive(Clone)]
pub struct ErrorSink(Arc<dyn Fn(QueueError) + Send + Sync>);

impl ErrorSink {
    /// A sink that calls `report`, for a driver that wraps another.
    pub fn new(report: impl Fn(QueueError) + Send + Sync + 'static) -> Self {
        Self(Arc::new(report))
    }

    /// Ends every wait on the queue with `error`. Only the first report counts.
    ///
    /// It runs no user code on this thread. It may call the driver's signals, and waits for any
    /// submission in progress, so the driver must not hold a lock that those need.
    pub fn report(&self, error: QueueError) {
        (self.0)(error);
    }
}

impl Debug for ErrorSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ErrorSink").finish_non_exhaustive()
    }
}
