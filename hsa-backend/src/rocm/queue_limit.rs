//! Keeps a process within the number of queues that the kernel driver allows it on one GPU.
//!
//! When the driver refuses a queue, ROCr 7 frees scratch memory that the queue never had, and crashes.
//! It does so for its own queues too, which it creates when a copy first needs them.

use aql_core::GfxTarget;

use super::permit::Limit;
use super::sys;

/// The interface version of ROCm 6.3, the last that is known to survive a refusal.
const LAST_TO_SURVIVE: u16 = 6;
/// Left for the queues of ROCr, of its copy engines and of HIP, which cannot be counted from here.
const HEADROOM: u32 = 31;

pub(super) fn new(api: &sys::Api, isa: &str) -> Limit {
    let interface = api.get(sys::System, sys::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR);
    let version = isa.parse().map(|it: GfxTarget| (it.major(), it.minor()));
    // The driver's numbers are in `pqm_create_queue`.
    Limit::new(match version {
        _ if interface <= Some(LAST_TO_SURVIVE) => u32::MAX,
        Ok((9, 4 | 5)) => 255 - HEADROOM,
        _ => 127 - HEADROOM,
    })
}
