//! The buffers of buffered `printf`, and the thread that empties them.
//!
//! A batch that has such a kernel ends with a barrier, which the thread opens once it has printed.
//! So the batch finishes after its output, and a queue needs only one buffer for each code object.

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use aql_core::{BarrierAnd, DeviceAddress, Packet};
use zerocopy::little_endian::U32;

use super::error::ServiceError;
use super::records::Formats;
use super::{Output, ServiceThread};
use crate::driver::ErrorSink;
use crate::{Agent, Buffer, Capabilities, Error, MemoryKind, Signal, Until, WaitMode};

/// A buffer starts with the bytes of records that it holds, and its whole size.
type Header = [U32; 2];
const HEADER_BYTES: usize = size_of::<Header>();
/// A kernel drops a record that does not fit, and leaves no trace of it. So a buffer counts as full
/// if it lacks room for this much, or for any larger record that is known.
const HEADROOM: usize = 4 << 10;
/// How often the thread looks whether a batch that it waits for has been abandoned.
const RECHECK: Duration = Duration::from_millis(20);

/// Where the kernels of one code object leave their records.
#[derive(Debug)]
pub(crate) struct PrintfBuffer {
    formats: Arc<[CString]>,
    memory: Buffer,
}

impl PrintfBuffer {
    pub(super) fn new(agent: &Agent, formats: &Arc<[CString]>) -> Result<Self, Error> {
        // With no atomics on the link, a kernel's own work only in its cache. A trap then loses the records.
        let has_atomics = agent.info().capabilities.contains(Capabilities::HOST_ATOMICS);
        let kind = if has_atomics { MemoryKind::FineGrained } else { MemoryKind::CoarseGrained };
        let len = HEADER_BYTES + agent.services().printf_capacity as usize;
        let this = Self { formats: Arc::clone(formats), memory: agent.allocate(kind, len)? };
        this.reset().map(|()| this)
    }

    pub(crate) fn address(&self) -> DeviceAddress {
        self.memory.address()
    }

    pub(crate) fn is_for(&self, formats: &Arc<[CString]>) -> bool {
        Arc::ptr_eq(&self.formats, formats)
    }

    /// Whether its code object has gone.
    pub(super) fn is_orphan(&self) -> bool {
        Arc::strong_count(&self.formats) == 1
    }

    fn reset(&self) -> Result<(), Error> {
        self.memory.write::<Header>(0, &[U32::ZERO, U32::new(self.memory.len() as u32)])
    }

    fn print(&self) -> Result<(), ServiceError> {
        let [used, _] = self.memory.read::<Header>(0).map_err(failure)?;
        let (used, capacity) = (used.get() as usize, self.memory.len() - HEADER_BYTES);
        if used == 0 {
            return Ok(());
        } else if used > capacity {
            return Err(ServiceError::Overrun { used, capacity });
        }
        let mut records = vec![0_u8; used];
        self.memory.read_into(HEADER_BYTES, &mut records[..]).map_err(failure)?;
        let services = self.memory.agent().services();
        let largest = Formats::parse(&self.formats)?.print(&records, |text| services.emit(text))?;
        if capacity - used < largest.max(HEADROOM) {
            services.emit(Output::Warning(&format!(
                "the printf buffer of {capacity} bytes is full, so output has probably been lost; \
                 raise Services::printf_capacity"
            )))?;
        }
        // A kernel that traps between taking room and writing to it must not repeat an old record.
        records.fill(0);
        self.memory.write(HEADER_BYTES, &records[..]).and_then(|()| self.reset()).map_err(failure)
    }
}

impl PartialEq for PrintfBuffer {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

fn failure(error: Error) -> ServiceError {
    ServiceError::Unreadable(error.to_string())
}

/// The printing that follows one submission.
pub(crate) struct PrintJob {
    buffers: Vec<Arc<PrintfBuffer>>,
    /// For the batch's own last packet to complete.
    pub(crate) finished: Signal,
    printed: Signal,
}

impl PrintJob {
    pub(crate) fn new(agent: &Agent, buffers: &[Arc<PrintfBuffer>]) -> Result<Self, Error> {
        Ok(Self { buffers: buffers.into(), finished: agent.signal(1)?, printed: agent.signal(1)? })
    }

    /// The packet that follows the batch. Its acquire lets later kernels see the buffers empty.
    pub(crate) fn barrier(&self) -> Packet {
        BarrierAnd::new().with_barrier(true).with_dependencies([self.printed.handle()]).build()
    }
}

pub(super) struct Printer {
    /// Dropping it ends the thread, so it comes first.
    jobs: Sender<Arc<PrintJob>>,
    _thread: ServiceThread,
}

impl Printer {
    /// Once `is_abandoned` is set, it prints what an unfinished batch has left so far, and ends.
    pub(super) fn start(errors: ErrorSink, is_abandoned: Arc<AtomicBool>) -> Result<Self, Error> {
        let (jobs, received) = mpsc::channel();
        let thread = ServiceThread::spawn("hsa-printf", move || {
            if let Err(error) = run(&received, &is_abandoned) {
                errors.report(error.into());
            }
        })?;
        Ok(Self { jobs, _thread: thread })
    }

    /// Jobs must come in the order of their packets.
    pub(super) fn push(&self, job: Arc<PrintJob>) {
        // The thread ends early only if the queue has failed.
        let _ = self.jobs.send(job);
    }
}

fn run(jobs: &Receiver<Arc<PrintJob>>, is_abandoned: &AtomicBool) -> Result<(), ServiceError> {
    for job in jobs {
        let has_finished =
            || job.finished.driver().wait(Until::ZERO, RECHECK, WaitMode::Sleep) == 0;
        while !has_finished() && !is_abandoned.load(Relaxed) {}
        job.buffers.iter().try_for_each(|buffer| buffer.print())?;
        if is_abandoned.load(Relaxed) {
            break;
        }
        job.printed.store(0);
    }
    Ok(())
}
