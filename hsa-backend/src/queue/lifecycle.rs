//! How a queue is stopped, and what is freed when. Its states are in `state`.
//!
//! The [`Core`] is shared by the queue's handle, its agent's list, its submissions and their waits.
//! The handle's drop takes every other handle out of it, so whoever drops it last frees nothing.
//!
//! Locks are taken in this order: `Core::attached` or `Core::callback`, then the state's. The others are taken last.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use aql_core::PacketId;
use parking_lot::Mutex;

use super::cleanup::Cleanup;
use super::drain::Enqueue;
use super::in_flight::{InFlight, Spares};
use super::soft::Server;
use super::state::State;
use crate::deadline::poll;
use crate::driver::{DriverQueue, ErrorSink};
use crate::wait::{CLEANUP, Waiters};
use crate::{Agent, Error, QueueError, WaitError};

pub(super) type Callback = Box<dyn FnOnce(Arc<QueueError>) + Send>;

/// How long work may take to end by itself, where the driver cannot stop it.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

/// A queue, whatever its protocol.
pub(crate) struct Core {
    pub(super) state: State<InFlight>,
    pub(super) spares: Spares,
    pub(super) cleanup: Cleanup,
    /// `None` until the queue has been created, and from when its drop begins.
    pub(super) attached: Mutex<Option<Attached>>,
    /// Every packet before this id is known to have completed.
    pub(super) completed_before: AtomicU64,
    /// Where the write index is, unless something other than a batch has moved it.
    pub(super) batches_end: AtomicU64,
    callback: Mutex<Option<Callback>>,
}

#[derive(Clone)]
pub(super) struct Attached {
    pub agent: Agent,
    pub driver: Arc<dyn DriverQueue>,
    pub ownership: Ownership,
    pub server: Option<Arc<Server>>,
    /// Absent unless other threads may use the queue's producer.
    pub producer: Option<Weak<dyn Enqueue>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ownership {
    Owned,
    Borrowed,
}

impl Core {
    pub(super) fn new(callback: Option<Callback>) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            state: State::new(),
            spares: Spares::new(),
            cleanup: Cleanup::new().map_err(|error| Error::Driver(error.into()))?,
            attached: Mutex::default(),
            completed_before: AtomicU64::default(),
            batches_end: AtomicU64::default(),
            callback: callback.into(),
        }))
    }

    pub(super) fn attach(&self, attached: Attached) {
        let first = attached.driver.write_index().get();
        self.completed_before.store(first, Relaxed);
        self.batches_end.store(first, Relaxed);
        *self.attached.lock() = Some(attached);
    }

    /// Gives the reason if the queue has stopped.
    #[inline]
    pub(crate) fn check(&self) -> Result<(), WaitError> {
        self.state.check()
    }

    pub(crate) fn waiters(&self) -> &Arc<Waiters> {
        self.state.waiters()
    }

    /// Lets go of the batches that have finished, up to the first that has not.
    pub(super) fn release_finished(&self) {
        self.state.release_finished(|mut finished| {
            if !finished.can_overtake {
                self.completed_before.store(finished.ids.end.get(), Relaxed);
            }
            let batch = finished.release();
            self.spares.put(finished);
            drop(batch);
        });
    }

    pub(super) fn is_complete_before(&self, end: PacketId) -> bool {
        self.completed_before.load(Relaxed) == end.get()
    }

    pub(super) fn sink(self: &Arc<Self>) -> ErrorSink {
        let core = Arc::downgrade(self);
        ErrorSink::new(move |error| {
            if let Some(core) = core.upgrade() {
                core.fail(error);
            }
        })
    }

    /// It runs on the runtime's thread, where dropping a queue would deadlock and a panic would
    /// abort. So the callback is neither run nor dropped here.
    fn fail(&self, mut error: QueueError) {
        if let Some((id, _)) = error.packet {
            error.kernel = error.kernel.or_else(|| self.kernel_at(id));
        }
        let error = Arc::new(error);
        // Held until the callback is taken, or a waiter that drops the queue could take it first.
        let mut callback = self.callback.lock();
        if self.state.stop(WaitError::Failed(Arc::clone(&error)))
            && let Some(callback) = callback.take()
        {
            let call = Waker::from(Arc::new(Call(Mutex::new(Some(Box::new(|| callback(error)))))));
            let copy = call.clone();
            if thread::Builder::new().name("hsa-error".into()).spawn(|| copy.wake()).is_err() {
                CLEANUP.wake(call);
            }
        }
    }

    /// Refuses new work and ends every wait.
    pub(crate) fn stop(&self) {
        self.state.stop(WaitError::Inactive);
        let server = self.attached.lock().as_ref().and_then(|attached| attached.server.clone());
        server.iter().for_each(|server| server.request_stop());
    }

    /// Blocks until the agent has stopped running a queue that is [stopped](Self::stop). Work that
    /// the driver cannot stop has until `grace` to end.
    pub(crate) fn halt(&self, grace: Instant) -> Result<(), Error> {
        let is_owned = |attached: &&Attached| attached.ownership == Ownership::Owned;
        let Some(Attached { driver, server, .. }) =
            self.attached.lock().as_ref().filter(is_owned).cloned()
        else {
            // A borrowed queue runs on for its owner, and a queue's drop does its own halting.
            return Ok(());
        };
        let served = server.map_or(Ok(()), |server| server.join());
        let outcome = driver.inactivate();
        drop(driver);
        match outcome {
            Err(Error::StillRunning(_)) => self.drain(grace),
            other => other,
        }
        .and(served)
    }

    /// Stops and destroys the queue. `driver` is the handle's own reference.
    pub(super) fn close(&self, driver: &mut Arc<dyn DriverQueue>) -> Result<(), Error> {
        self.stop();
        let taken = self.attached.lock().take();
        let Some(Attached { agent, driver: shared, ownership, server, .. }) = taken else {
            return Ok(());
        };
        drop(shared);
        let served = server.as_ref().map_or(Ok(()), |server| server.join());
        let destroyed = if ownership == Ownership::Owned { destroy(driver) } else { Ok(()) };

        let callback = self.callback.lock().take();
        drop(callback);
        self.cleanup.close();
        self.release_finished();
        self.spares.close();
        let unfinished = self.state.take_work();
        if (served.is_err() || destroyed.is_err()) && self.state.lock().has_been_raw() {
            agent.free_nothing_more();
        }
        if let Some(server) = server {
            server.keep_until_it_ends(unfinished);
        } else if ownership == Ownership::Borrowed || destroyed.is_err() {
            // The agent may yet follow their addresses.
            unfinished.into_iter().for_each(mem::forget);
        }
        served.and(destroyed)
    }
}

fn destroy(driver: &mut Arc<dyn DriverQueue>) -> Result<(), Error> {
    // A shutdown or a handler may hold the queue too. Stopping it is then enough, if it can be done.
    if Arc::get_mut(driver).is_none() {
        match driver.inactivate() {
            Err(Error::StillRunning(_))
                if poll(GRACE, || Arc::get_mut(driver).map(drop)).is_some() => {}
            other => return other,
        }
    }
    // SAFETY: nobody else has the driver's queue, and the handle only drops it afterwards.
    Arc::get_mut(driver).map_or(Ok(()), |driver| unsafe { driver.destroy() })
}

/// Runs a function when it is woken.
struct Call(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Wake for Call {
    fn wake(self: Arc<Self>) {
        let function = self.0.lock().take();
        function.into_iter().for_each(|function| function());
    }
}

impl fmt::Debug for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Core").field("stopped", &self.check().err()).finish_non_exhaustive()
    }
}
