//! Frees what finished batches held when the program makes no further call.
//!
//! `Queue::submit` and `Submission::wait` release finished batches as they go. So a timer is enough
//! for the rest, and a busy program pays no interrupt and no wake-up for it. The timer also adds
//! the checkpoint of a stream that has been left alone, and stops a queue that waits for failed work.

use std::io;
use std::sync::Arc;
use std::task::Wake;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::lifecycle::Core;
use super::state::{Number, Work};
use crate::Signal;
use crate::wait::{CLEANUP, Lease, Timer};

/// A finished batch is released within two of these.
const PERIOD: Duration = Duration::from_millis(250);

/// `None` once the queue is dropped.
pub(super) struct Cleanup(Mutex<Option<Schedule>>);

struct Schedule {
    timer: Option<Timer>,
    /// The oldest batch when the timer was set.
    oldest: Number,
    _lease: Lease,
}

impl Cleanup {
    pub(super) fn new() -> io::Result<Self> {
        let schedule =
            Schedule { timer: None, oldest: Number::default(), _lease: CLEANUP.lease()? };
        Ok(Self(Mutex::new(Some(schedule))))
    }

    pub(super) fn close(&self) {
        let schedule = self.0.lock().take();
        schedule
            .iter()
            .filter_map(|schedule| schedule.timer)
            .for_each(|timer| CLEANUP.cancel(timer));
    }
}

impl Core {
    /// Sets the timer, unless it is set. `oldest` is the oldest batch that the queue holds.
    pub(super) fn schedule_cleanup(self: &Arc<Self>, oldest: Number) {
        if let Some(schedule @ Schedule { timer: None, .. }) = &mut *self.cleanup.0.lock() {
            schedule.timer =
                Some(CLEANUP.wake_at(Instant::now() + PERIOD, Arc::clone(self).into()));
            schedule.oldest = oldest;
        }
    }

    /// Releases the batches that have finished ahead of an earlier one.
    fn release_overtakers(&self) {
        let mut state = self.state.lock();
        let finished = state.work_mut().filter(|work| work.can_overtake && work.is_finished());
        let batches: Vec<_> = finished.filter_map(|work| work.release()).collect();
        drop(state);
        drop(batches);
    }

    /// Closes a stream's open segment, so that its steps can be released once they have finished.
    fn checkpoint_open_steps(&self) {
        let attached = self.attached.lock();
        let mut state = self.state.lock();
        if let Some(attached) = attached.as_ref().filter(|_| state.check().is_ok()) {
            self.close_segment(attached, &mut state);
        }
    }

    /// Stops the queue if its oldest unfinished work waits for an event that will never happen.
    fn stop_if_a_dependency_failed(&self) {
        let state = self.state.lock();
        let oldest = state.work().iter().find(|work| !work.is_finished());
        let failure = oldest.and_then(|work| work.dependencies.iter().find_map(Signal::lost));
        drop(state);
        if let Some(why) = failure {
            self.state.stop(why);
        }
    }
}

/// The timer has fired.
impl Wake for Core {
    fn wake(self: Arc<Self>) {
        let Some(oldest_then) = self.cleanup.0.lock().as_ref().map(|schedule| schedule.oldest)
        else {
            return;
        };
        // If the program has released any batch meanwhile, it is left to go on doing so.
        let oldest_now = self.state.lock().oldest();
        if oldest_now == oldest_then {
            self.release_finished();
            self.release_overtakers();
        }
        self.checkpoint_open_steps();
        self.stop_if_a_dependency_failed();
        // The timer is cleared before the look, so a batch that comes after it sets a new one.
        self.cleanup.0.lock().iter_mut().for_each(|schedule| schedule.timer = None);
        let state = self.state.lock();
        if !state.work().is_empty() {
            self.schedule_cleanup(state.oldest());
        }
    }
}
