//! A queue's life: how it stops, and what is freed when.
//!
//! A queue runs until it stops, once and for good: by an error, or by being inactivated, dropped or
//! shut down with its agent.
//!
//! | Part | Holds | Owned by |
//! |---|---|---|
//! | [`Core`] | the driver's queue; dropping it destroys that | the handle, and a shutdown while it runs |
//! | [`State`] | why the queue stopped, and the batches in flight | the core, the listing, each submission |
//! | [`Listing`] | what a shutdown needs to stop the queue | the agent, until the handle is dropped |
//!
//! Locks are taken in this order: `State::in_flight`, then the agent's list or a signal's lock,
//! then the driver's own. `State::callback` is taken alone.

use std::sync::{Arc, OnceLock, Weak};
use std::{fmt, mem, thread};

use aql_core::HsaQueue;
use parking_lot::Mutex;

use super::in_flight::InFlight;
use super::soft::Server;
use crate::driver::{DriverQueue, ErrorSink};
use crate::{Agent, Error, QueueError, WaitError};

pub(super) type Callback = Box<dyn FnOnce(Arc<QueueError>) + Send>;

/// What the queue shares with its driver's error path and with its submissions. Once the queue is
/// dropped it holds no handle, so whichever thread drops it last destroys nothing.
#[derive(Default)]
pub(super) struct State {
    stopped: OnceLock<WaitError>,
    pub(super) in_flight: Mutex<InFlight>,
    callback: Mutex<Option<Callback>>,
}

impl State {
    pub(super) fn new(callback: Option<Callback>) -> Arc<Self> {
        Arc::new(Self { callback: callback.into(), ..Self::default() })
    }

    #[inline]
    pub(super) fn is_running(&self) -> bool {
        self.stopped.get().is_none()
    }

    #[inline]
    pub(super) fn check(&self) -> Result<(), WaitError> {
        self.stopped.get().map_or(Ok(()), |why| Err(why.clone()))
    }

    /// Lets go of the batches that have finished, up to the first that has not.
    pub(super) fn release_finished(&self) {
        // Each is dropped outside the lock, since dropping a kernel can run a user's code.
        std::iter::from_fn(|| self.in_flight.lock().pop_finished()).for_each(drop);
    }

    /// Ends every wait with `why`. Gives `false` if the queue had already stopped.
    fn stop(&self, why: WaitError) -> bool {
        let in_flight = self.in_flight.lock();
        let is_first = self.stopped.set(why.clone()).is_ok();
        if is_first {
            in_flight.abandon(&why);
        }
        is_first
    }

    pub(super) fn sink(self: &Arc<Self>) -> ErrorSink {
        let state = Arc::downgrade(self);
        ErrorSink::new(move |error| {
            let Some(state) = state.upgrade() else { return };
            let error = Arc::new(error);
            if state.stop(WaitError::Failed(Arc::clone(&error)))
                && let Some(callback) = state.callback.lock().take()
            {
                // Not on the runtime's thread: dropping the queue there would deadlock, and a panic
                // would abort. If no thread can start, the error still ends every wait.
                let _ = thread::Builder::new().name("hsa-error".into()).spawn(|| callback(error));
            }
        })
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").field("stopped", &self.stopped.get()).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ownership {
    Owned,
    Borrowed,
}

/// A queue, whatever its protocol.
#[derive(Debug)]
pub(super) struct Core {
    pub(super) driver: Arc<dyn DriverQueue>,
    pub(super) state: Arc<State>,
    pub(super) server: Option<Server>,
    pub(super) ownership: Ownership,
    pub(super) agent: Agent,
}

impl Core {
    pub(super) fn inactivate(&self) -> Result<(), Error> {
        if let Some(server) = &self.server {
            server.stop();
        }
        let outcome = match self.ownership {
            Ownership::Owned => self.driver.inactivate(),
            Ownership::Borrowed => Ok(()),
        };
        self.state.stop(WaitError::Inactive);
        outcome
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        let is_owned = self.ownership == Ownership::Owned;
        let outcome =
            match Arc::get_mut(&mut self.driver).filter(|_| is_owned && self.server.is_none()) {
                // SAFETY: nobody else has the driver's queue, and it is dropped next.
                Some(driver) => unsafe { driver.destroy() },
                None => self.inactivate(),
            };
        self.state.stop(WaitError::Inactive);
        let is_halted = outcome.is_ok() && is_owned;
        let callback = self.state.callback.lock().take();
        drop(callback);
        self.state.release_finished();
        let retained = self.state.in_flight.lock().close();
        if !is_halted && !retained.is_idle() {
            // The agent may yet follow these addresses.
            mem::forget(retained);
        }
    }
}

/// A queue in its agent's list.
pub(crate) struct Listing {
    pub(crate) descriptor: HsaQueue,
    state: Arc<State>,
    /// Empty for a borrowed queue, whose owner may destroy it as soon as our handle is gone.
    owned: Weak<Core>,
}

impl Listing {
    pub(super) fn new(core: &Arc<Core>) -> Self {
        let owned =
            if core.ownership == Ownership::Owned { Arc::downgrade(core) } else { Weak::new() };
        Self { descriptor: core.driver.descriptor(), state: Arc::clone(&core.state), owned }
    }

    pub(super) fn is_for(&self, core: &Core) -> bool {
        Arc::ptr_eq(&self.state, &core.state)
    }

    /// Takes hold of the queue, and gives what inactivates it.
    pub(crate) fn claim(self) -> impl FnOnce() -> Result<(), Error> {
        let core = self.owned.upgrade();
        move || {
            let outcome = core.map_or(Ok(()), |core| core.inactivate());
            self.state.stop(WaitError::Inactive);
            outcome
        }
    }
}
