//! The packet processor: launch order, barriers, fences, completion and errors.

use core::ffi::c_void;
use core::ptr;

use aql_core::{PacketId, Status};
use aql_queue::{Activity, Fault, Processor, Retirement, SavedState, Wait};

use crate::device::{Callbacks, Job, aql_device_t};
use crate::packet::aql_packet_t;
use crate::pointer::{output, read};
use crate::source::{Source, aql_source_t};
use crate::status::*;
use crate::storage::{Opaque, Place};
use crate::validate::aql_limits_t;

/// The most jobs that a queue has running. A device that can run fewer says `AQL_BUSY`.
pub const AQL_MAX_JOBS: usize = 8;

/// A slot goes back to the producers once its packet and all earlier ones have completed.
pub const AQL_RETIRE_AT_COMPLETION: u32 = 0;
/// It goes back once its packet has launched.
pub const AQL_RETIRE_AT_LAUNCH: u32 = 1;

/// There is no packet. The greatest activity of all queues says whether their loop may sleep.
pub const AQL_ACTIVITY_IDLE: u32 = 0;
/// The next packet waits for a signal.
pub const AQL_ACTIVITY_BLOCKED: u32 = 1;
/// The device is at work or busy, or a transfer is pending.
pub const AQL_ACTIVITY_RUNNING: u32 = 2;
/// A packet launched or completed.
pub const AQL_ACTIVITY_PROGRESSED: u32 = 3;

/// The next packet waits only for another poll.
pub const AQL_WAIT_NOTHING: u32 = 0;
/// There is no next packet.
pub const AQL_WAIT_DOORBELL: u32 = 1;
/// It waits for a signal to change.
pub const AQL_WAIT_SIGNAL: u32 = 2;
/// It waits for a job to end.
pub const AQL_WAIT_JOBS: u32 = 3;
/// The device said `AQL_BUSY`.
pub const AQL_WAIT_DEVICE: u32 = 4;
/// A callback of the bus, or for a signal or a fence, said `AQL_PENDING`.
pub const AQL_WAIT_TRANSFER: u32 = 5;
/// The queue has stopped.
pub const AQL_WAIT_STOPPED: u32 = 6;

/// Storage for the processor of one queue. One thread at a time may use it.
#[derive(Debug)]
#[repr(C)]
pub struct aql_processor_t {
    opaque: [u64; 176],
}

impl Opaque for aql_processor_t {
    type Value = Processor<Source, Job, AQL_MAX_JOBS>;
    const TAG: usize = 0x7072_6f63;
}

/// Storage for a suspended queue. It points to nothing but its jobs, and may be copied elsewhere.
#[derive(Debug)]
#[repr(C)]
pub struct aql_saved_state_t {
    opaque: [u64; 152],
}

impl Opaque for aql_saved_state_t {
    /// With the read index.
    type Value = (SavedState<Job, AQL_MAX_JOBS>, PacketId);
    const TAG: usize = 0x7361_7665;
}

/// What a poll found.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_poll_t {
    /// An `AQL_ACTIVITY_`.
    pub activity: u32,
    /// An `AQL_WAIT_`: what the next packet waits for.
    pub wait: u32,
    /// With `AQL_WAIT_SIGNAL`, the signals of which one must change. The rest are 0.
    pub signals: [u64; 5],
    /// Why the queue has stopped, or `AQL_STATUS_SUCCESS`.
    pub fault: aql_status_t,
    /// The id of the packet to blame.
    pub fault_id: u64,
    /// That packet. It has the type INVALID if the ring itself failed.
    pub fault_packet: aql_packet_t,
}

/// A packet that has launched and not completed.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_job_t {
    /// Its id.
    pub id: u64,
    /// What its launch gave.
    pub job: *mut c_void,
}

/// Makes a processor that starts at the ring's read index. A packet that breaks `limits` stops the
/// queue. `retirement` is an `AQL_RETIRE_`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_processor_init(
    processor: *mut aql_processor_t,
    source: *const aql_source_t,
    limits: *const aql_limits_t,
    retirement: u32,
) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers, and that of a source.
        let (place, source, limits) = unsafe {
            (Place::new(processor)?, Source::open(source, None)?, read(limits)?.to_rust()?)
        };
        let retirement = match retirement {
            AQL_RETIRE_AT_COMPLETION => Retirement::AtCompletion,
            AQL_RETIRE_AT_LAUNCH => Retirement::AtLaunch,
            _ => return Err(AQL_STATUS_INVALID_ARGUMENT),
        };
        place.put(Processor::new(source, limits).with_retirement(retirement));
        Ok(())
    })
}

/// Polls each job, and launches up to `budget` packets. With a budget of 0 the queue only drains.
///
/// If callbacks can give `AQL_PENDING`, use that budget from an `AQL_WAIT_DOORBELL` or an
/// `AQL_WAIT_SIGNAL` until the queue is woken. Otherwise each poll starts another transfer.
///
/// After a fault nothing more launches or completes, and every poll gives `AQL_STOPPED` and the fault.
/// No callback may initialise this processor, or resume into it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_processor_poll(
    processor: *mut aql_processor_t,
    device: *const aql_device_t,
    budget: usize,
    found: *mut aql_poll_t,
) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers, and that of a device.
        let (place, mut device, found) =
            unsafe { (Place::new(processor)?, Callbacks::new(device)?, output(found)?) };
        place.with(|processor| {
            let outcome = processor.poll_with_budget(&mut device, budget);
            let mut signals = [0; 5];
            for (entry, signal) in signals.iter_mut().zip(processor.awaited_signals()) {
                *entry = signal.get();
            }
            let fault = outcome.err().unwrap_or(Fault::of_ring(PacketId::new(0), Status::SUCCESS));
            found.write(aql_poll_t {
                activity: activity_code(outcome.unwrap_or(Activity::Idle)),
                wait: wait_code(processor.waiting_for()),
                signals,
                fault: fault.status.get(),
                fault_id: fault.id.get(),
                fault_packet: fault.packet.into(),
            });
            outcome.map(drop).or(Err(AQL_STOPPED))
        })?
    })
}

/// Lists the jobs, oldest first, in an array of `AQL_MAX_JOBS`. To abort a queue, stop their work and
/// poll no more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_processor_jobs(
    processor: *mut aql_processor_t,
    jobs: *mut aql_job_t,
    count: *mut usize,
) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers, and the array has that length.
        let (place, jobs, count) = unsafe {
            (Place::new(processor)?, output(jobs.cast::<[_; AQL_MAX_JOBS]>())?, output(count)?)
        };
        place.with(|processor| {
            let jobs = jobs.write([aql_job_t { id: 0, job: ptr::null_mut() }; AQL_MAX_JOBS]);
            for (entry, (id, job)) in jobs.iter_mut().zip(processor.jobs()) {
                *entry = aql_job_t { id: id.get(), job: *job };
            }
            count.write(processor.jobs().count());
        })
    })
}

/// Moves a queue's state to `saved`, which frees the processor's storage. While a transfer is
/// pending it gives `AQL_PENDING` instead; polls with a budget of 0 end that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_processor_suspend(
    processor: *mut aql_processor_t,
    saved: *mut aql_saved_state_t,
) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers.
        let (mut place, saved) = unsafe { (Place::new(processor)?, Place::new(saved)?) };
        match place.take()?.suspend() {
            Ok((source, state)) => {
                saved.put((state, source.read_index()));
                Ok(())
            }
            Err(unchanged) => {
                place.put(unchanged);
                Err(AQL_PENDING)
            }
        }
    })
}

/// Makes a processor that goes on where `saved` stopped, on the same ring. That empties `saved`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_processor_resume(
    processor: *mut aql_processor_t,
    source: *const aql_source_t,
    saved: *mut aql_saved_state_t,
) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers.
        let (place, mut saved) = unsafe { (Place::new(processor)?, Place::new(saved)?) };
        let &(_, read_index) = saved.shared()?;
        // SAFETY: as above, and that of a source.
        let source = unsafe { Source::open(source, Some(read_index)) }?;
        place.put(Processor::resume(source, saved.take()?.0));
        Ok(())
    })
}

fn activity_code(activity: Activity) -> u32 {
    match activity {
        Activity::Idle => AQL_ACTIVITY_IDLE,
        Activity::Blocked => AQL_ACTIVITY_BLOCKED,
        Activity::Running => AQL_ACTIVITY_RUNNING,
        Activity::Progressed => AQL_ACTIVITY_PROGRESSED,
    }
}

fn wait_code(wait: Wait) -> u32 {
    match wait {
        Wait::Doorbell => AQL_WAIT_DOORBELL,
        Wait::Signal => AQL_WAIT_SIGNAL,
        Wait::Jobs => AQL_WAIT_JOBS,
        Wait::Device => AQL_WAIT_DEVICE,
        Wait::Transfer => AQL_WAIT_TRANSFER,
        Wait::Stopped => AQL_WAIT_STOPPED,
        _ => AQL_WAIT_NOTHING,
    }
}
