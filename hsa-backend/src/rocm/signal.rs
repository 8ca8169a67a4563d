//! Signals.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use aql_core::{AmdSignal, SignalHandle, Status};
use parking_lot::RwLock;

use super::device::{Device, Ownership};
use super::permit::{Limit, Permit};
use super::sys::{self, check};
use crate::driver::{DriverSignal, poll_any};
use crate::{Error, Until, WaitMode};

/// ROCr's add reads the signal again after changing its value. By then the signal's owner may have
/// seen the new value and dropped it. So an add to a borrowed signal holds this lock for reading,
/// and destroying a signal waits for it.
static COMPLETIONS: RwLock<()> = RwLock::new(());

/// The kernel driver gives a process 4,096 events. Each signal that can wake a thread takes one,
/// which ROCr never gives back, and with none left no queue can be made. So signals past this
/// number get no event, and are polled.
static EVENTS: Limit = Limit::new(3072);

/// If another thread is waiting as a wait begins, ROCr 5 spins for the whole of it, even once that
/// thread has gone. So such a wait returns after this long, and its caller begins a new one.
const LONGEST_SHARED_WAIT: Duration = Duration::from_millis(20);

/// Copies a structure that the GPU may be changing.
///
/// # Safety
///
/// `address` must be that of `N` live, aligned words.
pub(super) unsafe fn snapshot<const N: usize>(address: u64) -> [u64; N] {
    let words = ptr::with_exposed_provenance::<[AtomicU64; N]>(address as usize);
    // SAFETY: as the caller promises.
    unsafe { &*words }.each_ref().map(|word| word.load(Acquire))
}

/// A signal that is live for as long as this value is.
#[derive(Debug)]
pub(super) struct RocmSignal {
    device: &'static Device,
    raw: sys::Signal,
    ownership: Ownership,
    /// The threads that are in the runtime's wait.
    waiting: AtomicUsize,
    _permit: Option<Permit>,
}

impl RocmSignal {
    pub(super) fn new(device: &'static Device, initial: i64) -> Result<Self, Error> {
        let mut raw = sys::Signal::default();
        let permit = EVENTS.take();
        // Despite its name, the host can still load and store a signal with this attribute.
        let attributes = if permit.is_some() { 0 } else { sys::HSA_AMD_SIGNAL_AMD_GPU_ONLY };
        // SAFETY: an empty list of consumers, which lets any agent wait, needs no array.
        let code = unsafe {
            (device.api.hsa_amd_signal_create)(initial, 0, ptr::null(), attributes.into(), &mut raw)
        };
        check(code, || "creating a signal")?;
        Ok(Self { device, raw, ownership: Ownership::Owned, waiting: 0.into(), _permit: permit })
    }

    /// # Safety
    ///
    /// `signal` must be null, or a signal of the runtime that outlives the result.
    pub(super) unsafe fn borrow(
        device: &'static Device,
        signal: SignalHandle,
    ) -> Result<Self, Error> {
        if signal.is_null() {
            return Err(Error::Runtime {
                operation: "borrowing a null signal".into(),
                status: Status::INVALID_SIGNAL,
            });
        }
        let raw = sys::Signal(signal.get());
        Ok(Self { device, raw, ownership: Ownership::Borrowed, waiting: 0.into(), _permit: None })
    }

    pub(super) fn raw(&self) -> sys::Signal {
        self.raw
    }

    fn has_event(&self) -> bool {
        self.contents().event_mailbox_ptr.get() != 0
    }

    fn contents(&self) -> AmdSignal {
        // SAFETY: a handle is the address of its `amd_signal_t`.
        zerocopy::transmute!(unsafe { snapshot::<8>(self.raw.0) })
    }
}

/// A wait's timeout and state, as the runtime takes them.
fn hints(device: &Device, timeout: Duration, mode: WaitMode) -> (u64, u32) {
    match mode {
        WaitMode::Spin => (device.ticks(timeout), sys::HSA_WAIT_STATE_ACTIVE),
        WaitMode::Sleep => (device.ticks(timeout), sys::HSA_WAIT_STATE_BLOCKED),
    }
}

impl DriverSignal for RocmSignal {
    fn handle(&self) -> SignalHandle {
        SignalHandle::new(self.raw.0)
    }

    fn load(&self) -> i64 {
        // SAFETY: the signal is live.
        unsafe { (self.device.api.hsa_signal_load_scacquire)(self.raw) }
    }

    fn store(&self, value: i64) {
        // SAFETY: the signal is live.
        unsafe { (self.device.api.hsa_signal_store_screlease)(self.raw, value) }
    }

    fn add(&self, delta: i64) {
        let _completing = (self.ownership == Ownership::Borrowed).then(|| COMPLETIONS.read());
        // SAFETY: the signal is live.
        unsafe { (self.device.api.hsa_signal_add_scacq_screl)(self.raw, delta) }
    }

    fn compare_exchange(&self, current: i64, new: i64) -> i64 {
        // SAFETY: the signal is live.
        unsafe { (self.device.api.hsa_signal_cas_scacq_screl)(self.raw, current, new) }
    }

    fn wait(&self, until: Until, timeout: Duration, mode: WaitMode) -> i64 {
        // ROCr would spin for the whole time.
        if mode == WaitMode::Sleep && !self.has_event() {
            poll_any(&[(self, until)], timeout, mode);
            return self.load();
        }
        let Until(condition, operand) = until;
        let is_shared = self.waiting.fetch_add(1, Relaxed) > 0;
        let timeout = if is_shared { timeout.min(LONGEST_SHARED_WAIT) } else { timeout };
        let (ticks, state) = hints(self.device, timeout, mode);
        // SAFETY: the signal is live.
        let value = unsafe {
            (self.device.api.hsa_signal_wait_scacquire)(
                self.raw,
                condition.into_bits(),
                operand,
                ticks,
                state,
            )
        };
        self.waiting.fetch_sub(1, Relaxed);
        value
    }

    fn is_interrupt_driven(&self) -> bool {
        // A borrowed signal may be destroyed as soon as its handles have gone.
        self.ownership == Ownership::Owned && self.has_event()
    }

    fn dispatch_time(&self) -> Result<Range<Duration>, Error> {
        // The runtime would translate the zeros into a plausible time.
        if self.contents().end_ts.get() == 0 {
            return Err(Error::NotTimed);
        }
        let device = self.device;
        let mut time = sys::DispatchTime::default();
        // SAFETY: the agent and the signal are live.
        let code = unsafe {
            (device.api.hsa_amd_profiling_get_dispatch_time)(device.handle, self.raw, &mut time)
        };
        check(code, || "reading a dispatch's timestamps")?;
        Ok(device.duration(time.start)..device.duration(time.end))
    }

    fn amd_signal(&self) -> Option<AmdSignal> {
        Some(self.contents())
    }
}

impl Drop for RocmSignal {
    fn drop(&mut self) {
        if self.ownership == Ownership::Owned {
            drop(COMPLETIONS.write());
            // SAFETY: the signal is ours, and this is its last use.
            unsafe { (self.device.api.hsa_signal_destroy)(self.raw) };
        }
    }
}
