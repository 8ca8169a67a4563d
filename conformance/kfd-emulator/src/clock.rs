//! The clocks that the driver reports.

use rustix::time::{ClockId, clock_gettime};

pub(crate) const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;
pub(crate) const GPU_TICKS_PER_SECOND: u64 = 100_000_000;

/// The system clock, in nanoseconds. ROCr reads the same one itself, and compares the two.
pub(crate) fn system_time() -> u64 {
    let now = clock_gettime(ClockId::Boottime);
    now.tv_sec.cast_unsigned() * NANOSECONDS_PER_SECOND + now.tv_nsec as u64
}

pub(crate) fn gpu_time() -> u64 {
    gpu_time_at(system_time())
}

pub(crate) fn gpu_time_at(system_time: u64) -> u64 {
    system_time / (NANOSECONDS_PER_SECOND / GPU_TICKS_PER_SECOND)
}
