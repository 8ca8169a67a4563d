//! The agent, with its rings behind a bus and a cache that the host does not snoop. It suspends and
//! resumes its queues at random.
#![no_std]
#![no_main]

mod cache;
mod runner;

use aql_core::DeviceAddress;

/// The host's addresses are out of a 32-bit pointer's reach.
const BASE: DeviceAddress = DeviceAddress::new(0x7f12_0000_0000);

/// A word of RAM beyond the image. QEMU's loader device can set it to the number of an [`Omission`].
const OMISSION: *const u32 = 0x8030_0000_usize as _;

/// A step to leave out, which shows that the suite would notice.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Omission {
    InvalidateHeader = 1,
    InvalidateSlot = 2,
    CleanHeader = 3,
    CleanReadIndex = 4,
    /// A suspended queue starts afresh from its read index.
    SavedState = 5,
}

impl Omission {
    fn is_chosen(self) -> bool {
        // SAFETY: the board has RAM there, which nothing writes once it runs.
        unsafe { OMISSION.read() == self as u32 }
    }
}

#[riscv_rt::entry]
fn main() -> ! {
    // SAFETY: `main` runs once.
    unsafe { aql_firmware_riscv::serve::<runner::Preempted>(BASE) }
}
