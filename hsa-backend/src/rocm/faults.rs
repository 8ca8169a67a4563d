//! Turns ROCr's two error callbacks, without which it aborts, into reports to the queues.
//!
//! The callbacks carry no pointer of ours, so one that comes late finds nothing and does nothing.

use std::ffi::c_void;
use std::sync::OnceLock;

use aql_core::{DeviceAddress, Dialect, Status};
use aql_queue::SharedRing;
use parking_lot::Mutex;

use super::sys;
use crate::driver::ErrorSink;
use crate::{Error, QueueError};

/// The fault after which the process can use no GPU.
static FATAL: OnceLock<QueueError> = OnceLock::new();
/// The GPUs on which a memory fault or a reset has stopped every queue.
static FAULTED: Mutex<Vec<sys::Agent>> = Mutex::new(Vec::new());
/// The addresses of queues that have reported an error, until a new queue gets one of them.
static FAILED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());

struct Watched {
    /// Tells apart several views of one queue.
    key: u64,
    queue: usize,
    ring: SharedRing,
    dialect: Dialect,
    errors: ErrorSink,
}

/// While this lives, a queue hears of its errors.
#[derive(Debug)]
pub(super) struct Watch(u64);

impl Watch {
    /// # Safety
    ///
    /// `ring` must stay valid until the result is dropped.
    pub(super) unsafe fn new(
        queue: *const sys::Queue,
        ring: SharedRing,
        dialect: Dialect,
        errors: ErrorSink,
    ) -> Result<Self, Error> {
        let mut watched = WATCHED.lock();
        // Under the lock, so that a fault is either seen here or reported to the queue.
        check("using a queue")?;
        let key = watched.last().map_or(0, |last| last.key + 1);
        watched.push(Watched { key, queue: queue.addr(), ring, dialect, errors });
        Ok(Self(key))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // The sink is dropped outside the lock.
        let _entry = WATCHED.lock().extract_if(.., |watched| watched.key == self.0).next();
    }
}

pub(super) fn has_faulted(gpu: sys::Agent) -> bool {
    FAULTED.lock().contains(&gpu)
}

/// Refuses an `operation` that would wait for ever on a GPU that has stopped.
pub(super) fn check(operation: &str) -> Result<(), Error> {
    FATAL.get().map_or(Ok(()), |fault| {
        Err(Error::Runtime {
            operation: format!("{operation} after a GPU fault").into(),
            status: fault.status,
        })
    })
}

/// Whether the queue at this address has reported an error.
pub(super) fn has_failed(queue: usize) -> bool {
    FAILED.lock().contains(&queue)
}

pub(super) fn has_any_queue_failed() -> bool {
    FATAL.get().is_some() || !FAILED.lock().is_empty()
}

/// Notes that a new queue has this address.
pub(super) fn forget(queue: usize) {
    FAILED.lock().retain(|&failed| failed != queue);
}

fn report(error: &QueueError, concerns: impl Fn(&Watched) -> bool) {
    let snapshot = |watched: &Watched| {
        let error = QueueError { dialect: watched.dialect, ..error.clone() };
        (watched.errors.clone(), error.with_snapshot(&watched.ring))
    };
    // A ring is read under the lock, and a sink must be called outside it.
    let reports: Vec<_> =
        WATCHED.lock().iter().filter(|watched| concerns(watched)).map(snapshot).collect();
    for (errors, error) in reports {
        errors.report(error);
    }
}

pub(super) extern "C" fn on_queue_error(code: sys::Code, queue: *mut sys::Queue, _: *mut c_void) {
    FAILED.lock().push(queue.addr());
    report(&QueueError::new(Status::new(code)), |watched| watched.queue == queue.addr());
}

/// # Safety
///
/// `event` must be an event from the runtime.
pub(super) unsafe extern "C" fn on_system_event(
    event: *const sys::Event,
    _: *mut c_void,
) -> sys::Code {
    // SAFETY: every event starts with its kind.
    let error = match unsafe { (*event).kind } {
        sys::HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
            // SAFETY: an event of this kind has these fields.
            let sys::Event { address, reasons, .. } = unsafe { event.read() };
            QueueError {
                address: Some(DeviceAddress::new(address)),
                detail: Some(describe(reasons)),
                ..QueueError::new(Status::MEMORY_FAULT)
            }
        }
        sys::HSA_AMD_GPU_HW_EXCEPTION_EVENT => QueueError {
            detail: Some("a GPU was reset after a hang or an ECC error".into()),
            ..QueueError::new(Status::FATAL)
        },
        // Other events belong to a call, which then returns an error of its own.
        _ => return sys::HSA_STATUS_SUCCESS,
    };
    // SAFETY: both kinds of event start with their agent.
    FAULTED.lock().push(unsafe { (*event).agent });
    report(FATAL.get_or_init(|| error), |_| true);
    sys::HSA_STATUS_SUCCESS
}

fn describe(reasons: u32) -> String {
    let known = [
        (sys::HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT, "the page is not mapped to the GPU"),
        (sys::HSA_AMD_MEMORY_FAULT_READ_ONLY, "the page is read-only"),
        (sys::HSA_AMD_MEMORY_FAULT_NX, "the page is not executable"),
    ];
    let cause = (known.into_iter().find(|(bit, _)| reasons & bit != 0))
        .map_or_else(|| format!("the reason mask is {reasons:#x}"), |(_, cause)| cause.into());
    cause + ", and any queue of the process may have caused it"
}
