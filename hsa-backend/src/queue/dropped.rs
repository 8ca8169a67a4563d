//! The queues of streams that were dropped before their work had finished.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Queue;
use crate::Agent;
use crate::wait::{CLEANUP, calling};

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// No queue is looked at or dropped under this lock.
static DROPPED: Mutex<Vec<Arc<Queue>>> = Mutex::new(Vec::new());

/// Holds `queue` until its work has finished or it has stopped. One that has stopped already is left
/// to the caller, since on ROCm only its drop ends its kernels.
pub(crate) fn drop_when_idle(queue: &Arc<Queue>) {
    if has_work(queue) {
        DROPPED.lock().push(Arc::clone(queue));
        look_after(FIRST_PAUSE, Arc::downgrade(queue));
    }
}

/// Makes room for a new queue of `agent`. A GPU has few, and a program that uses one stream after
/// another can be far ahead of the cleanup thread.
pub(super) fn drop_idle_queues(agent: &Agent) {
    // One is held at a time, so that threads which do this together share the work.
    let all: Vec<_> = DROPPED.lock().iter().map(Arc::downgrade).collect();
    for queue in all.iter().filter_map(Weak::upgrade).filter(|it| it.agent().is_same_device(agent))
    {
        drop_if_idle(queue);
    }
}

fn look_after(pause: Duration, queue: Weak<Queue>) {
    let look = move || {
        if queue.upgrade().is_some_and(|queue| !drop_if_idle(queue)) {
            look_after((2 * pause).min(LONGEST_PAUSE), queue);
        }
    };
    CLEANUP.wake_at(Instant::now() + pause, calling(look));
}

fn has_work(queue: &Queue) -> bool {
    queue.check().is_ok() && !queue.core.is_idle()
}

/// Gives `false` if it still has work to do.
fn drop_if_idle(queue: Arc<Queue>) -> bool {
    let is_idle = !has_work(&queue);
    if is_idle {
        DROPPED.lock().retain(|other| !Arc::ptr_eq(other, &queue));
    }
    is_idle
}
