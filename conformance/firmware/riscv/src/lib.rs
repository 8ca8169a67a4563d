//! QEMU's `virt` board, for the agents that `qemu.sh` starts.
#![no_std]

use core::time::Duration;

use aql_core::DeviceAddress;
use aql_firmware::{Agent, Board, Runner, Segments};
use aql_queue::{Activity, WordByWord};
use aql_window::{Capabilities, Window};
use semihosting as _;

/// Where the harts see the window.
pub const WINDOW: usize = 0x8100_0000;
const WINDOW_SIZE: usize = 64 << 20;

/// The timer's compare register for hart 0, and the length of a tick.
const MTIMECMP: *mut u64 = 0x0200_4000 as _;
const TICK_NS: u64 = 100;

/// After this many polls with nothing to do, the hart sleeps between polls.
const IDLE_POLLS: u32 = 2000;
const SLEEP_TICKS: u64 = 200;

struct Virt;

impl Board for Virt {
    const NAME: &str =
        if usize::BITS == 32 { "aql-firmware on riscv32" } else { "aql-firmware on riscv64" };
    const CAPABILITIES: Capabilities = Capabilities::HOST_ATOMICS;

    type Burst = WordByWord;

    fn now() -> Duration {
        Duration::from_nanos(riscv::register::time::read64() * TICK_NS)
    }
}

fn sleep() {
    // SAFETY: the register exists on this board. Interrupts stay off as a whole, so the timer only
    // ends the wait.
    unsafe {
        MTIMECMP.write_volatile(riscv::register::time::read64() + SLEEP_TICKS);
        riscv::register::mie::set_mtimer();
    }
    riscv::asm::wfi();
}

/// Serves the window, which the agent knows by the address `base`.
///
/// # Safety
///
/// It must be called only once.
pub unsafe fn serve<R: Runner>(base: DeviceAddress) -> ! {
    static mut SEGMENTS: Segments = Segments::ZEROED;
    let segments = &raw mut SEGMENTS;
    // SAFETY: the board has RAM there that the linker knows nothing of, and this runs once.
    let mut agent = unsafe {
        let window = Window::new(WINDOW as _, WINDOW_SIZE, base);
        Agent::<Virt, R>::new(window, &mut *segments)
    };
    let mut idle_polls = 0;
    loop {
        match agent.poll() {
            Activity::Idle | Activity::Blocked if idle_polls == IDLE_POLLS => sleep(),
            Activity::Idle | Activity::Blocked => idle_polls += 1,
            Activity::Running | Activity::Progressed => idle_polls = 0,
        }
    }
}
