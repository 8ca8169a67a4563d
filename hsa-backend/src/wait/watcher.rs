//! Sleeps in the driver on a waiter's behalf, since no failure can wake a thread that is in there.
//!
//! ROCr's own ways to wait for many signals cannot be used. In ROCr 7, `hsa_amd_signal_wait_any`
//! goes out of bounds, and a pending `hsa_amd_signal_async_handler` keeps a core busy.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use aql_core::Condition;
use parking_lot::Mutex;

use crate::{Signal, Until, WaitMode};

const MAX_THREADS: usize = 8;
/// How often a thread checks that someone still waits. It then also sees a write with no interrupt.
const PERIOD: Duration = Duration::from_millis(500);

/// The id of each thread's signal, and the value that it waits to see change.
static WATCHED: Mutex<BTreeSet<(usize, i64)>> = Mutex::new(BTreeSet::new());

/// Has a thread wake the waiters of `signal` once its value is no longer `seen`. Gives `false` if
/// there is none to spare.
pub(super) fn watch(signal: &Signal, seen: i64) -> bool {
    let key = (signal.id(), seen);
    let mut watched = WATCHED.lock();
    if watched.contains(&key) {
        return true;
    }
    if watched.len() == MAX_THREADS {
        return false;
    }
    let signal = signal.clone();
    let thread = thread::Builder::new().name("hsa-watch".into()).spawn(move || {
        let changed = Until(Condition::Ne, seen);
        while signal.driver().wait(changed, PERIOD, WaitMode::Sleep) == seen
            && !signal.waiters().is_empty()
        {}
        // A waiter that still found the entry is woken after it has gone, and asks again.
        WATCHED.lock().remove(&key);
        signal.waiters().wake_all();
    });
    thread.is_ok() && watched.insert(key)
}
