//! The agent as a resident kernel on an NVIDIA Hopper GPU, with its window in the host's memory.
//!
//! This is test equipment: it puts a real PCIe link between producer and processor.
#![no_std]
#![feature(abi_ptx, asm_experimental_arch)]

mod dma;
mod signal_unit;

use core::arch::{asm, global_asm};
use core::time::Duration;

use aql_core::{DeviceAddress, Packet};
use aql_firmware::{Agent, Board, Segments};
use aql_queue::{Burst, Slot};
use aql_window::{Capabilities, Signal, Window, Word};

/// The polls from one look at the stop flag to the next.
const STOP_INTERVAL: u32 = 4096;

// Each acquire empties the L1 cache, so the agent lives in on-chip shared memory.
global_asm!(".shared .align 64 .b8 agent[{}];", const size_of::<Agent<Hopper>>());

/// Serves a window until `stop` is not 0, or for `limit_s` seconds should the launcher die.
///
/// # Safety
///
/// Launch one block of 33 threads, once. `window` must suit [`Window::new`], and have no other agent.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn serve(window: *mut u8, size: usize, stop: &Word, limit_s: u64) {
    let thread: u32;
    // SAFETY: every thread starts the unit, and then each of the two roles goes to one of them.
    unsafe {
        asm!("mov.u32 {}, %tid.x;", out(reg32) thread);
        signal_unit::start();
    }
    // Threads of one warp would take turns, so the two come from different ones.
    match thread {
        0 => {}
        32 => return signal_unit::run(),
        _ => return,
    }

    static mut SEGMENTS: Segments = Segments::ZEROED;
    let segments = &raw mut SEGMENTS;
    let agent: *mut Agent<Hopper>;
    // SAFETY: the declaration above makes room for an agent, and the caller vouches for the rest.
    let agent = unsafe {
        asm!("cvta.shared.u64 {}, agent;", out(reg64) agent);
        let window = Window::new(window, size, DeviceAddress::new(window.addr() as u64));
        agent.write(Agent::new(window, &mut *segments));
        &mut *agent
    };
    let end = Hopper::now().saturating_add(Duration::from_secs(limit_s));
    while stop.load() == 0 && Hopper::now() < end {
        for _ in 0..STOP_INTERVAL {
            agent.poll();
        }
    }
    signal_unit::stop();
}

#[derive(Default)]
struct Hopper;

impl Board for Hopper {
    const NAME: &str = "aql-firmware on an NVIDIA GPU";
    // Over PCIe, its read-modify-writes are not atomic towards the host.
    const CAPABILITIES: Capabilities = Capabilities::empty();

    type Burst = Self;

    fn now() -> Duration {
        let nanoseconds: u64;
        // SAFETY: it only reads a counter.
        unsafe {
            asm!("mov.u64 {}, %globaltimer;", out(reg64) nanoseconds, options(nomem, nostack))
        };
        Duration::from_nanos(nanoseconds)
    }

    fn read(words: &[Word], bytes: &mut [u8]) {
        // SAFETY: the words lie in the window, and any bytes are a `[u8; 4]`.
        unsafe { dma::copy(words, bytes.as_chunks_mut::<4>().0) }
    }

    fn add(signal: &'static Signal, amount: i64) {
        signal_unit::add(signal, amount);
    }

    fn drain() {
        signal_unit::drain();
    }
}

impl Burst for Hopper {
    #[inline]
    fn copy(&mut self, slots: &[Slot], packets: &mut [Packet]) {
        // SAFETY: the slots lie in the window, and any 64 bytes are a packet.
        unsafe { dma::copy(slots, packets) }
    }
}

/// The compiler calls this, and PTX has no library to take it from.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, length: usize) -> i32 {
    // SAFETY: C asks the caller for `length` readable bytes behind each pointer.
    let difference = |i| unsafe { i32::from(a.add(i).read()) - i32::from(b.add(i).read()) };
    (0..length).map(difference).find(|&difference| difference != 0).unwrap_or(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: it ends the kernel, and the launcher reports the error.
    unsafe { asm!("trap;", options(noreturn)) }
}
