//! Has ROCr's event thread report that a signal has changed.
//!
//! A request cannot be withdrawn, so it carries a number and no pointer, and one that is answered
//! late finds nothing. Each asks for any value but one. Whatever the signal does next answers all
//! of its requests but one, so waits that give up leave no growing trail.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::task::Waker;

use aql_core::Condition;
use parking_lot::Mutex;

use super::sys;

static OPEN: Mutex<Open> = Mutex::new(Open { wakers: BTreeMap::new(), made: 0 });

struct Open {
    wakers: BTreeMap<RequestId, Waker>,
    made: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RequestId(usize);

/// One signal's requests, each with the value that leaves it unanswered.
#[derive(Debug, Default)]
pub(super) struct Requests(Mutex<Vec<(RequestId, i64)>>);

impl Requests {
    /// Gives `false` if the runtime refuses.
    ///
    /// # Safety
    ///
    /// `signal` must be live.
    pub(super) unsafe fn add(
        &self,
        api: &sys::Api,
        signal: sys::Signal,
        seen: i64,
        waker: &Waker,
    ) -> bool {
        let mut own = self.0.lock();
        let mut open = OPEN.lock();
        own.retain(|(id, _)| open.wakers.contains_key(id));
        if own.iter().any(|&(_, value)| value == seen) {
            return true;
        }
        open.made += 1;
        let id = RequestId(open.made);
        open.wakers.insert(id, waker.clone());
        drop(open);

        let condition = Condition::Ne.into_bits();
        // SAFETY: the signal is live, and the handler takes its data for a number.
        let code = unsafe {
            (api.hsa_amd_signal_async_handler)(
                signal,
                condition,
                seen,
                on_change,
                ptr::without_provenance_mut(id.0),
            )
        };
        let is_accepted = code == sys::HSA_STATUS_SUCCESS;
        if is_accepted {
            own.push((id, seen));
        } else {
            OPEN.lock().wakers.remove(&id);
        }
        is_accepted
    }

    /// Forgets them all. If any was open, it gives a value that would answer those.
    pub(super) fn abandon(&mut self) -> Option<i64> {
        let own = self.0.get_mut();
        own.retain(|(id, _)| OPEN.lock().wakers.remove(id).is_some());
        let is_new = |value: &i64| own.iter().all(|(_, seen)| seen != value);
        (!own.is_empty()).then(|| (0..).find(is_new)).flatten()
    }
}

/// Gives `false`, which ends the request.
extern "C" fn on_change(_: i64, data: *mut c_void) -> bool {
    let waker = OPEN.lock().wakers.remove(&RequestId(data.addr()));
    waker.into_iter().for_each(Waker::wake);
    false
}
