//! Watches, for futures, the signals whose changes nothing reports.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Wake;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::pause_after;
use super::worker::{TASKS, Timer};
use crate::Signal;
use crate::signal::WeakSignal;

/// The pause between two sweeps grows to this while nothing changes.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// With many signals it grows to this much for each, so that sweeping stays a tiny share of the time.
const PAUSE_PER_SIGNAL: Duration = Duration::from_micros(100);

static POLLED: Mutex<Polled> = Mutex::new(Polled { signals: BTreeMap::new(), timer: None });

struct Polled {
    /// Each by its id, with the value that its waiters last saw.
    signals: BTreeMap<usize, (WeakSignal, i64)>,
    timer: Option<Timer>,
}

/// One look at every signal.
struct Sweep {
    quiet_since: Instant,
}

/// Wakes the waiters of `signal` once its value is no longer `seen`.
pub(super) fn watch(signal: &Signal, seen: i64) {
    let mut polled = POLLED.lock();
    let earlier = polled.signals.insert(signal.id(), (signal.downgrade(), seen));
    // The waiters that saw another value have yet to learn of this one.
    if earlier.is_some_and(|(_, earlier)| earlier != seen) {
        signal.waiters().wake_all();
    }
    polled.schedule(Instant::now());
}

impl Polled {
    fn schedule(&mut self, quiet_since: Instant) {
        let count = u32::try_from(self.signals.len()).unwrap_or(u32::MAX);
        let longest = LONGEST_PAUSE.max(PAUSE_PER_SIGNAL * count);
        let time = Instant::now() + pause_after(quiet_since.elapsed(), longest);
        if self.signals.is_empty() || self.timer.is_some_and(|timer| timer.time() <= time) {
            return;
        }
        let timer = TASKS.wake_at(time, Arc::new(Sweep { quiet_since }).into());
        self.timer.replace(timer).into_iter().for_each(|later| TASKS.cancel(later));
    }
}

impl Wake for Sweep {
    fn wake(self: Arc<Self>) {
        // The last handle of a signal must not be dropped under the lock.
        let mut held = Vec::new();
        let mut polled = POLLED.lock();
        let count = polled.signals.len();
        polled.signals.retain(|_, (signal, seen)| {
            let Some(signal) = signal.upgrade() else { return false };
            let signal = held.push_mut(signal);
            if signal.load() != *seen {
                signal.waiters().wake_all();
                return false;
            }
            !signal.waiters().is_empty()
        });
        let quiet_since =
            if polled.signals.len() == count { self.quiet_since } else { Instant::now() };
        polled.timer.take().into_iter().for_each(|timer| TASKS.cancel(timer));
        polled.schedule(quiet_since);
    }
}
