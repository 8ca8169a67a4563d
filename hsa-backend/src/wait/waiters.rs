//! Those who wait for one thing to change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::sync::Mutex;

/// A waiter subscribes before it looks, and whoever changes the thing wakes afterwards. So the
/// waiter either sees the change or is woken.
///
/// The wakers are this crate's own, which only unpark a thread. They may be called under any lock
/// and on a runtime's threads.
#[derive(Debug, Default)]
pub(crate) struct Waiters(Mutex<BTreeMap<u64, Waker>>);

/// Dropping it ends the subscription.
#[derive(Debug)]
pub(crate) struct Subscription {
    waiters: Arc<Waiters>,
    key: u64,
}

impl Waiters {
    pub(crate) fn subscribe(self: &Arc<Self>, waker: &Waker) -> Subscription {
        let mut wakers = self.0.lock();
        let key = wakers.last_key_value().map_or(0, |(last, _)| last + 1);
        wakers.insert(key, waker.clone());
        Subscription { waiters: Arc::clone(self), key }
    }

    pub(crate) fn wake_all(&self) {
        self.0.lock().values().for_each(Waker::wake_by_ref);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }
}

impl Wake for Waiters {
    fn wake(self: Arc<Self>) {
        self.wake_all();
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.waiters.0.lock().remove(&self.key);
    }
}
