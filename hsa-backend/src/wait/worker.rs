//! The two threads that all queues and futures share. Each calls wakers, at once or at a set time.
//!
//! A thread starts with the first lease, sleeps while it has nothing to do, and ends soon after the
//! last lease. It holds no lock while a waker runs.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Wakes tasks, so that no executor's code runs on a runtime's thread or under a lock.
pub(crate) static TASKS: Worker = Worker::new("hsa-wake");
/// Frees what finished work held. That can be slow, so it must not hold up [`TASKS`].
pub(crate) static CLEANUP: Worker = Worker::new("hsa-cleanup");

/// Spares a program that awaits one thing after another a new thread for each.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Worker {
    name: &'static str,
    agenda: Mutex<Agenda>,
    changed: Condvar,
}

#[derive(Debug)]
struct Agenda {
    ready: Vec<Waker>,
    timers: BTreeMap<Timer, Waker>,
    timers_made: u64,
    leases: usize,
    is_running: bool,
}

/// Names a waker that is set for later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timer(Instant, u64);

impl Timer {
    pub(crate) fn time(self) -> Instant {
        self.0
    }
}

/// Keeps a worker's thread running.
#[derive(Debug)]
pub(crate) struct Lease(&'static Worker);

impl Worker {
    const fn new(name: &'static str) -> Self {
        let agenda = Agenda {
            ready: Vec::new(),
            timers: BTreeMap::new(),
            timers_made: 0,
            leases: 0,
            is_running: false,
        };
        Self { name, agenda: Mutex::new(agenda), changed: Condvar::new() }
    }

    pub(crate) fn lease(&'static self) -> io::Result<Lease> {
        let mut agenda = self.agenda.lock();
        if !agenda.is_running {
            thread::Builder::new().name(self.name.into()).spawn(|| self.run())?;
            agenda.is_running = true;
        }
        agenda.leases += 1;
        Ok(Lease(self))
    }

    pub(crate) fn wake(&self, waker: Waker) {
        self.agenda.lock().ready.push(waker);
        self.changed.notify_one();
    }

    pub(crate) fn run_soon(&self, function: impl FnOnce() + Send + 'static) {
        self.wake(calling(function));
    }

    pub(crate) fn wake_at(&self, time: Instant, waker: Waker) -> Timer {
        let mut agenda = self.agenda.lock();
        agenda.timers_made += 1;
        let timer = Timer(time, agenda.timers_made);
        if agenda.timers.first_key_value().is_none_or(|(first, _)| timer < *first) {
            self.changed.notify_one();
        }
        agenda.timers.insert(timer, waker);
        timer
    }

    pub(crate) fn cancel(&self, timer: Timer) {
        let _dropped_after_the_lock = self.agenda.lock().timers.remove(&timer);
    }

    fn run(&self) {
        let mut agenda = self.agenda.lock();
        let mut due = Vec::new();
        loop {
            due.append(&mut agenda.ready);
            let now = Instant::now();
            while let Some(first) = agenda.timers.first_entry().filter(|first| first.key().0 <= now)
            {
                due.push(first.remove());
            }
            if !due.is_empty() {
                MutexGuard::unlocked(&mut agenda, || due.drain(..).for_each(call));
            } else if let Some((&Timer(next, _), _)) = agenda.timers.first_key_value() {
                self.changed.wait_until(&mut agenda, next);
            } else if agenda.leases > 0 {
                self.changed.wait(&mut agenda);
            } else if self.changed.wait_for(&mut agenda, LINGER).timed_out() && agenda.is_unused() {
                agenda.is_running = false;
                return;
            }
        }
    }
}

/// A waker that runs `function` when it is first woken.
pub(crate) fn calling(function: impl FnOnce() + Send + 'static) -> Waker {
    struct Call<F>(Mutex<Option<F>>);

    impl<F: FnOnce()> Wake for Call<F> {
        fn wake(self: Arc<Self>) {
            let function = self.0.lock().take();
            function.into_iter().for_each(|function| function());
        }
    }
    Arc::new(Call(Mutex::new(Some(function)))).into()
}

/// A waker can be a user's code. The panic hook has reported its panic, and the others must go on.
fn call(waker: Waker) {
    let _ = panic::catch_unwind(AssertUnwindSafe(|| waker.wake()));
}

impl Agenda {
    fn is_unused(&self) -> bool {
        self.leases == 0 && self.ready.is_empty() && self.timers.is_empty()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut agenda = self.0.agenda.lock();
        agenda.leases -= 1;
        if agenda.leases == 0 {
            self.0.changed.notify_one();
        }
    }
}
