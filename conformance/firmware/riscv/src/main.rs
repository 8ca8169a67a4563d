//! The agent, with its rings in memory that it shares coherently with the host.
#![no_std]
#![no_main]

use aql_core::DeviceAddress;
use aql_firmware::Mapped;
use aql_firmware_riscv::{WINDOW, serve};
use aql_queue::WordByWord;

#[riscv_rt::entry]
fn main() -> ! {
    // SAFETY: `main` runs once.
    unsafe { serve::<Mapped<WordByWord>>(DeviceAddress::new(WINDOW as u64)) }
}
