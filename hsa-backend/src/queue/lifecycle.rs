//! How a queue is stopped, and what is freed when. Its states are in `state`.
//!
//! The [`Core`] is shared by the queue's handle, its agent's list, its submissions and their waits.
//! The handle's drop takes every other handle out of it, so whoever drops it last frees nothing.
//!
//! Locks are taken in this order: `Core::attached` or `Core::callback`, then the state's,
//! then those of the spares and the cleanup timer. A timeline's is taken under none.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use aql_core::PacketId;
use parking_lot::Mutex;

use super::cleanup::Cleanup;
use super::drain::Enqueue;
use super::in_flight::{InFlight, Spares};
use super::soft::Server;
use super::state::{State, Work};
use crate::deadline::poll;
use crate::driver::{DriverQueue, ErrorSink};
use crate::services::QueueServices;
use crate::timeline::Track;
use crate::wait::{CLEANUP, Waiters, calling};
use crate::{Agent, Error, QueueError, StillRunning, WaitError};

pub(super) type Callback = Box<dyn FnOnce(Arc<QueueError>) + Send>;

/// How long work may take to end by itself, where the driver cannot stop it.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

/// A queue, whatever its protocol.
pub(crate) struct Core {
    pub(super) state: State<InFlight>,
    pub(super) spares: Spares,
    pub(super) cleanup: Cleanup,
    pub(super) services: QueueServices,
    /// Held while a plan for several queues is submitted. It is only ever tried, until a deadline.
    pub(crate) plan_turn: Mutex<()>,
    /// Its row of a timeline.
    pub(crate) track: Option<Arc<Track>>,
    /// `None` until the queue has been created, and from when its drop begins.
    pub(super) attached: Mutex<Option<Attached>>,
    /// Whether the drop stopped the agent, once it has tried.
    drop_succeeded: OnceLock<bool>,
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
    pub(super) fn new(
        callback: Option<Callback>,
        track: Option<Arc<Track>>,
    ) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            state: State::new(),
            spares: Spares::new(),
            cleanup: Cleanup::new().map_err(Error::no_thread)?,
            services: QueueServices::default(),
            plan_turn: Mutex::default(),
            track,
            attached: Mutex::default(),
            drop_succeeded: OnceLock::new(),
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
    pub(crate) fn release_finished(&self) {
        self.state.release_finished(|mut finished| {
            if !finished.can_overtake {
                // Another thread may already have released a later batch.
                let end = finished.ids.end.get();
                let later = |known: u64| (end.wrapping_sub(known).cast_signed() > 0).then_some(end);
                let _ = self.completed_before.try_update(Relaxed, Relaxed, later);
            }
            if let Some(track) = &self.track {
                track.add_launches(finished.spans.drain(..));
            }
            let batch = finished.release();
            finished.segment.iter_mut().for_each(|segment| segment.clear());
            self.spares.put(finished);
            drop(batch);
        });
    }

    /// Adds to the timeline every launch that has finished, also those of unfinished work.
    pub(crate) fn update_timeline(&self) {
        let Some(track) = &self.track else { return };
        let mut spans = Vec::new();
        for work in self.state.lock().work_mut() {
            let is_over = work.is_finished();
            spans.extend(work.spans.extract_if(.., |span| is_over || span.has_ended()));
        }
        track.add_launches(spans.into_iter());
    }

    /// Whether it holds no work that is unfinished.
    pub(crate) fn is_idle(&self) -> bool {
        self.state.lock().work().iter().all(Work::is_finished)
    }

    /// Adds to `batches_end`. The state's lock must be held, so no exchange is needed.
    #[inline]
    pub(super) fn count_packets(&self, count: usize) {
        self.batches_end.store(self.batches_end.load(Relaxed).wrapping_add(count as u64), Relaxed);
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
        self.explain(&mut error);
        self.services.explain(&mut error);
        let error = Arc::new(error);
        // Held until the callback is taken, or a waiter that drops the queue could take it first.
        let mut callback = self.callback.lock();
        let is_first = self.state.stop(WaitError::Failed(Arc::clone(&error)));
        self.services.abandon();
        if is_first && let Some(callback) = callback.take() {
            // With no thread to be had, the cleanup thread runs it. That thread takes wakers.
            let call = calling(|| callback(error));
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

    /// Blocks until the handlers of a [stopped](Self::stop) queue have returned, if it is served.
    pub(crate) fn join_server(&self) -> Result<(), Error> {
        let server = self.attached.lock().as_ref().and_then(|attached| attached.server.clone());
        server.map_or(Ok(()), |server| server.join())
    }

    /// Blocks until the agent has stopped running a queue whose [server](Self::join_server) has
    /// ended. Work that the driver cannot stop has until `grace` to end.
    pub(crate) fn halt(&self, grace: Instant) -> Result<(), Error> {
        let attached =
            self.attached.lock().as_ref().map(|it| (it.ownership, Arc::clone(&it.driver)));
        let outcome = match attached {
            Some((Ownership::Owned, driver)) => driver.inactivate(),
            // It runs on for its owner.
            Some((Ownership::Borrowed, _)) => Ok(()),
            None => Err(StillRunning::Work.into()),
        };
        match outcome {
            Err(Error::StillRunning(_)) => self.drain(grace),
            other => other,
        }
    }

    /// Whether a drop, which stops the queue by destroying it, has done so. `None` while it is at work.
    pub(super) fn drop_outcome(&self) -> Option<Result<(), Error>> {
        let succeeded = *self.drop_succeeded.get()?;
        Some(if succeeded { Ok(()) } else { Err(StillRunning::Work.into()) })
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
        self.drop_succeeded.get_or_init(|| served.is_ok() && destroyed.is_ok());

        let callback = self.callback.lock().take();
        drop(callback);
        self.cleanup.close();
        self.release_finished();
        self.spares.close();
        self.update_timeline();
        self.track.iter().for_each(|track| track.close());
        let unfinished = self.state.take_work();
        if (served.is_err() || destroyed.is_err()) && self.state.lock().has_been_raw() {
            agent.free_nothing_more();
        }
        let services = self.services.take();
        if !unfinished.is_empty() && (ownership == Ownership::Borrowed || destroyed.is_err()) {
            // A kernel may yet call them.
            mem::forget(services);
        } else {
            self.services.abandon();
            drop(services);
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
        let outcome = driver.inactivate();
        let is_running = matches!(outcome, Err(Error::StillRunning(_)));
        // Otherwise it must be destroyed, once the other holder has let go.
        if !is_running || poll(GRACE, || Arc::get_mut(driver).map(drop)).is_none() {
            return outcome;
        }
    }
    // SAFETY: nobody else has the driver's queue, and the handle only drops it afterwards.
    Arc::get_mut(driver).map_or(Ok(()), |driver| unsafe { driver.destroy() })
}

impl fmt::Debug for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Core").field("stopped", &self.check().err()).finish_non_exhaustive()
    }
}
