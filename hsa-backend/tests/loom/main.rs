//! A queue's state machine and its waiters, as they ship, in every interleaving.
//!
//! The two files are compiled here over loom's primitives. `.ci/loom/4-queue.sh` weakens them in
//! turn, and requires a model to fail each time.

#[allow(dead_code, reason = "the models need only a part")]
#[path = "../../src/queue/state.rs"]
mod state;
#[allow(dead_code, reason = "the models need only a part")]
#[path = "../../src/wait/waiters.rs"]
mod wait;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::task::{Wake, Waker};

use loom::sync::Notify;
use loom::thread;

use crate::state::{State, Work};
use crate::sync::{AtomicBool, Ordering::*};
use crate::wait::Waiters;

mod sync {
    pub(crate) use loom::sync::MutexGuard;
    pub(crate) use loom::sync::atomic::{AtomicBool, Ordering};

    /// loom's mutex, with the interface of `parking_lot`'s.
    #[derive(Debug, Default)]
    pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }
    }
}

/// A batch with its private signal, which counts what the queue does to it.
#[derive(Default)]
struct Batch {
    is_done: AtomicBool,
    waiters: Arc<Waiters>,
    stops: AtomicUsize,
    releases: AtomicUsize,
}

impl Batch {
    fn complete(&self) {
        self.is_done.store(true, Release);
        self.waiters.wake_all();
    }
}

impl Work for Arc<Batch> {
    type Reason = &'static str;

    fn is_finished(&self) -> bool {
        self.is_done.load(Acquire)
    }

    fn on_stop(&mut self, _: &&str) {
        self.stops.fetch_add(1, Relaxed);
    }
}

type Queue = State<Arc<Batch>>;

/// loom's `Notify` may also wake for no reason, as a parked thread may.
#[derive(Default)]
struct Sleeper(Notify);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

/// The steps of a sleeping wait. One that is never woken is a deadlock, which loom reports.
fn wait(queue: &Queue, batch: &Batch) -> Result<(), &'static str> {
    let sleeper = Arc::<Sleeper>::default();
    let waker = Waker::from(Arc::clone(&sleeper));
    let _subscriptions = [queue.waiters(), &batch.waiters].map(|waiters| waiters.subscribe(&waker));
    loop {
        let health = queue.check();
        if batch.is_done.load(Acquire) {
            return Ok(());
        }
        health?;
        sleeper.0.wait();
    }
}

fn submit(queue: &Queue, batch: &Arc<Batch>) -> Result<state::Number, &'static str> {
    let mut state = queue.lock();
    state.check().map(|()| state.push(Arc::clone(batch)))
}

/// Runs `other` on a second thread beside `main`, and then gives `check` both results.
fn model<A: 'static, B: 'static>(
    other: fn(&Queue, &Arc<Batch>) -> A,
    main: fn(&Queue, &Arc<Batch>) -> B,
    check: fn(&Queue, &Batch, A, B),
) {
    loom::model(move || {
        let shared = Arc::new((Queue::new(), Arc::<Batch>::default()));
        let copy = Arc::clone(&shared);
        let thread = thread::spawn(move || other(&copy.0, &copy.1));
        let (queue, batch) = &*shared;
        let ours = main(queue, batch);
        check(queue, batch, thread.join().unwrap(), ours);
    });
}

#[test]
fn a_stop_ends_a_wait() {
    model(
        |queue, _| queue.stop("failed"),
        |queue, batch| wait(queue, batch),
        |_, _, _, waited| assert_eq!(waited, Err("failed")),
    );
}

#[test]
fn work_that_finished_before_a_stop_ends_its_wait_well() {
    model(
        |queue, batch| {
            batch.complete();
            queue.stop("failed")
        },
        |queue, batch| wait(queue, batch),
        |_, _, _, waited| assert_eq!(waited, Ok(())),
    );
}

#[test]
fn a_batch_is_either_refused_or_told_of_the_stop() {
    model(
        |queue, _| queue.stop("inactive"),
        submit,
        |_, batch, _, submitted| {
            assert_eq!(batch.stops.load(Relaxed), usize::from(submitted.is_ok()));
        },
    );
}

#[test]
fn of_two_stops_one_counts_for_everyone() {
    model(
        |queue, _| (queue.stop("failed"), queue.check()),
        |queue, _| (queue.stop("inactive"), queue.check()),
        |_, _, (did_fail, seen), (did_inactivate, also_seen)| {
            let expected = Err(if did_fail { "failed" } else { "inactive" });
            assert_eq!((did_inactivate, seen, also_seen), (!did_fail, expected, expected));
        },
    );
}

#[test]
fn no_producer_rings_a_doorbell_that_the_driver_may_have_been_given_back() {
    model(
        |queue, _| queue.stop("inactive") && !queue.lock().has_been_raw(),
        |queue, _| {
            let _ = queue.enter_raw();
            !queue.is_doorbell_off()
        },
        |queue, _, is_given_back, rings| {
            assert!(!(is_given_back && rings) && queue.enter_raw().is_err());
        },
    );
}

#[test]
fn work_is_released_once_outside_the_lock_and_never_forgotten() {
    fn release(queue: &Queue) {
        queue.release_finished(|batch| {
            assert!(batch.is_finished());
            // A user's drop may call the queue.
            drop(queue.lock());
            batch.releases.fetch_add(1, Relaxed);
        });
    }
    model(
        |queue, batch| {
            batch.complete();
            release(queue);
        },
        |queue, batch| {
            let number = submit(queue, batch).unwrap();
            queue.stop("dropped");
            release(queue);
            let had_finished = batch.is_finished();
            let given_up = queue.take_work().len();
            let is_lost = queue.lock().find(number).is_err();
            // Work is reported as finished if it was before it was given up, and never unless it is.
            assert!(if is_lost { given_up == 1 && !had_finished } else { batch.is_finished() });
            given_up
        },
        |_, batch, (), given_up| assert_eq!(batch.releases.load(Relaxed) + given_up, 1),
    );
}
