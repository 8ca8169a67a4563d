//! What a processor asks of the machine behind it.

use core::ffi::c_void;
use core::ptr;
use core::task::Poll;

use aql_core::{Decoded, FenceScope, Packet, PacketId, SignalHandle, Status, UnknownVendor};
use aql_queue::{Device, LaunchOutcome};

use crate::packet::aql_packet_t;
use crate::pointer::read;
use crate::status::{self, AQL_BUSY, AQL_ERROR_NULL, AQL_STATUS_SUCCESS, aql_status_t, progress};

/// The machine that runs a queue's work. `launch`, `poll`, `load_signal` and `complete` are
/// required, and the other callbacks may be null. None may block.
///
/// A callback gives `AQL_STATUS_SUCCESS`, or an error that stops the queue. Those for signals and
/// fences may give `AQL_PENDING`: the processor then repeats that call, and starts nothing else.
/// A pending job holds up no other call. Addresses and handles come straight from the ring, so check
/// them. A packet's pointer lasts only for the call.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_device_t {
    /// What each callback gets.
    pub context: *mut c_void,
    /// Starts a packet that is no barrier, is within the limits and has had its acquire fence.
    /// Success means that it has finished, `AQL_PENDING` that it runs on as `*job`, and `AQL_BUSY`
    /// that it is to be offered again.
    pub launch: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            id: u64,
            packet: *const aql_packet_t,
            job: *mut *mut c_void,
        ) -> aql_status_t,
    >,
    /// Continues a job, and gives `AQL_PENDING` until that has finished.
    pub poll: Option<unsafe extern "C" fn(context: *mut c_void, job: *mut c_void) -> aql_status_t>,
    /// Loads a signal that is not null.
    pub load_signal: Option<
        unsafe extern "C" fn(context: *mut c_void, signal: u64, value: *mut i64) -> aql_status_t,
    >,
    /// Atomically subtracts 1 from a completion signal that is not null, and wakes its waiters.
    pub complete:
        Option<unsafe extern "C" fn(context: *mut c_void, id: u64, signal: u64) -> aql_status_t>,
    /// Makes what others have released within an `AQL_SCOPE_` visible to the queue's work.
    pub acquire: Option<unsafe extern "C" fn(context: *mut c_void, scope: u32) -> aql_status_t>,
    /// Makes the writes of finished or failed work visible within an `AQL_SCOPE_`.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void, scope: u32) -> aql_status_t>,
    /// Claims a vendor packet as the device's own, ahead of AMD's formats, and gives its completion
    /// signal. It may be asked more than once. Zeroed memory looks like format 0.
    pub recognize: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            packet: *const aql_packet_t,
            signal: *mut u64,
        ) -> bool,
    >,
    /// Puts the result of finished work into its packet, and says whether there is one. Bytes 4 to
    /// 63 then go back to the slot, which needs `AQL_RETIRE_AT_COMPLETION`. `job` may be null.
    pub write_result: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            id: u64,
            job: *mut c_void,
            packet: *mut aql_packet_t,
        ) -> bool,
    >,
}

pub(crate) type Job = *mut c_void;

/// The program has vouched for these callbacks and their context.
pub(crate) struct Callbacks(aql_device_t);

/// The error for a required callback that is null. `new` rules that out, but unwrapping could panic.
const MISSING: Status = Status::new(AQL_ERROR_NULL);

impl Callbacks {
    /// # Safety
    ///
    /// The header's rule for pointers, and that of [`aql_device_t`].
    pub(crate) unsafe fn new(device: *const aql_device_t) -> status::Result<Self> {
        // SAFETY: the caller's promise.
        match unsafe { read(device) }? {
            device @ aql_device_t {
                launch: Some(_),
                poll: Some(_),
                load_signal: Some(_),
                complete: Some(_),
                ..
            } => Ok(Self(device)),
            _ => Err(AQL_ERROR_NULL),
        }
    }

    fn fence(
        &self,
        callback: Option<unsafe extern "C" fn(*mut c_void, u32) -> aql_status_t>,
        scope: FenceScope,
    ) -> Result<Poll<()>, Status> {
        // SAFETY: it gets its own context.
        let status =
            callback.map(|fence| unsafe { fence(self.0.context, scope.into_bits().into()) });
        progress(status.unwrap_or(AQL_STATUS_SUCCESS))
    }
}

impl Device for Callbacks {
    type Job = Job;

    fn launch(&mut self, id: PacketId, packet: &Decoded) -> Result<LaunchOutcome<Job>, Status> {
        let launch = self.0.launch.ok_or(MISSING)?;
        let mut job = ptr::null_mut();
        // SAFETY: both pointers outlast the call.
        match unsafe { launch(self.0.context, id.get(), &packet.encode().into(), &raw mut job) } {
            AQL_BUSY => Ok(LaunchOutcome::Busy),
            status if progress(status)?.is_ready() => Ok(LaunchOutcome::Done),
            _ => Ok(LaunchOutcome::Running(job)),
        }
    }

    fn recognize(&self, packet: &UnknownVendor) -> Option<SignalHandle> {
        let mut signal = 0;
        // SAFETY: both pointers outlast the call.
        let claimed =
            unsafe { self.0.recognize?(self.0.context, &packet.build().into(), &raw mut signal) };
        claimed.then_some(SignalHandle::new(signal))
    }

    fn own_formats_first(&self) -> bool {
        true
    }

    fn poll(&mut self, job: &mut Job) -> Result<Poll<()>, Status> {
        // SAFETY: it gets its own context and job.
        progress(unsafe { self.0.poll.ok_or(MISSING)?(self.0.context, *job) })
    }

    fn write_result(&mut self, id: PacketId, job: Option<&mut Job>, packet: &mut Packet) -> bool {
        let job = job.map_or(ptr::null_mut(), |job| *job);
        let packet = ptr::from_mut(packet).cast();
        // SAFETY: the packet outlasts the call, and any 64 bytes are one.
        self.0
            .write_result
            .is_some_and(|write| unsafe { write(self.0.context, id.get(), job, packet) })
    }

    fn poll_load_signal(&mut self, signal: SignalHandle) -> Result<Poll<i64>, Status> {
        let load = self.0.load_signal.ok_or(MISSING)?;
        let mut value = 0;
        // SAFETY: the pointer outlasts the call.
        let status = unsafe { load(self.0.context, signal.get(), &raw mut value) };
        Ok(progress(status)?.map(|()| value))
    }

    fn poll_complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<Poll<()>, Status> {
        // SAFETY: it gets its own context.
        progress(unsafe { self.0.complete.ok_or(MISSING)?(self.0.context, id.get(), signal.get()) })
    }

    fn poll_acquire(&mut self, scope: FenceScope) -> Result<Poll<()>, Status> {
        self.fence(self.0.acquire, scope)
    }

    fn poll_release(&mut self, scope: FenceScope) -> Result<Poll<()>, Status> {
        self.fence(self.0.release, scope)
    }

    // The processor reaches signals and fences only through the four methods above.
    fn load_signal(&mut self, _: SignalHandle) -> Result<i64, Status> {
        Err(Status::NOT_SUPPORTED)
    }

    fn complete(&mut self, _: PacketId, _: SignalHandle) -> Result<(), Status> {
        Err(Status::NOT_SUPPORTED)
    }

    fn acquire(&mut self, _: FenceScope) {}

    fn release(&mut self, _: FenceScope) {}
}
