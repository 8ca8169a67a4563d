//! Keeps a process within the number of queues that the kernel driver allows it on one GPU.
//!
//! When the driver refuses a queue, ROCr 7 frees scratch memory that the queue never had, and crashes.
//! It does so for its own queues too, which it creates when a copy first needs them.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::{GfxTarget, Status};

use super::sys;
use crate::Error;

/// The interface version of ROCm 6.3, the last that is known to survive a refusal.
const LAST_TO_SURVIVE: u16 = 6;
/// Left for the queues of ROCr, of its copy engines and of HIP, which cannot be counted from here.
const HEADROOM: u32 = 31;

#[derive(Debug)]
pub(super) struct QueueLimit {
    pub(super) most: u32,
    live: AtomicU32,
}

/// One of a GPU's queues, until it is dropped.
#[derive(Debug)]
pub(super) struct QueuePermit(&'static QueueLimit);

impl QueueLimit {
    pub(super) fn new(api: &sys::Api, isa: &str) -> Self {
        let interface = api.get(sys::System, sys::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR);
        let version = isa.parse().map(|it: GfxTarget| (it.major(), it.minor()));
        // The driver's numbers are in `pqm_create_queue`.
        let most = match version {
            _ if interface <= Some(LAST_TO_SURVIVE) => u32::MAX,
            Ok((9, 4 | 5)) => 255 - HEADROOM,
            _ => 127 - HEADROOM,
        };
        Self { most, live: AtomicU32::new(0) }
    }

    pub(super) fn take(&'static self) -> Result<QueuePermit, Error> {
        let one_more = |live| (live < self.most).then(|| live + 1);
        let refusal = |_| Error::Runtime {
            operation: format!("creating a queue beyond the limit of {}", self.most).into(),
            status: Status::OUT_OF_RESOURCES,
        };
        self.live.try_update(Relaxed, Relaxed, one_more).map(|_| QueuePermit(self)).map_err(refusal)
    }
}

impl Drop for QueuePermit {
    fn drop(&mut self) {
        self.0.live.fetch_sub(1, Relaxed);
    }
}
