//! Two harts submit to one static ring through `critical-section`, and the first drains it.
//!
//! The ids cross 2^32 on the way. It exits with 0 once every packet has arrived whole and in order.
#![no_std]
#![no_main]

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aql_core::{AgentDispatch, Packet, PacketId};
use aql_queue::StaticRing;
use riscv::register::{mhartid, mstatus};

const PACKETS: u32 = 100_000;
const FIRST: PacketId = PacketId::new((1 << 32) - PACKETS as u64);

static RING: StaticRing<1024> = StaticRing::ordered(FIRST);

/// Writing 1 here raises the software interrupt of hart 1.
const WAKE_HART_1: *mut u32 = 0x0200_0004 as _;

// Hart 0 sets up memory, and hart 1 waits for that interrupt.
core::arch::global_asm!(
    ".section .init.mp_hook, \"ax\"",
    ".global _mp_hook",
    "_mp_hook: beqz a0, 2f",
    "1: csrr t0, mip",
    "andi t0, t0, 8",
    "beqz t0, 1b",
    "2: seqz a0, a0",
    "ret",
);

/// Interrupts off, and a lock against the other hart. A chip's support crate usually has one.
struct Lock;
critical_section::set_impl!(Lock);

/// The hart that is in a critical section.
static OWNER: AtomicUsize = AtomicUsize::new(NOBODY);
const NOBODY: usize = usize::MAX;

/// What a critical section began from: interrupts off, interrupts on, or another critical section.
const MASKED: u8 = 0;
const UNMASKED: u8 = 1;
const NESTED: u8 = 2;

// SAFETY: only the owner runs, with its interrupts off, and the lock acquires and releases.
unsafe impl critical_section::Impl for Lock {
    unsafe fn acquire() -> u8 {
        let before = if mstatus::read().mie() { UNMASKED } else { MASKED };
        riscv::interrupt::disable();
        let hart = mhartid::read();
        if OWNER.load(Relaxed) == hart {
            return NESTED;
        }
        while OWNER.compare_exchange_weak(NOBODY, hart, Acquire, Relaxed).is_err() {}
        before
    }

    unsafe fn release(before: u8) {
        if before != NESTED {
            OWNER.store(NOBODY, Release);
        }
        if before == UNMASKED {
            // SAFETY: they were on, and the critical section has ended.
            unsafe { riscv::interrupt::enable() }
        }
    }
}

/// A hart's `count`th packet. Each argument depends on the count, so that tearing shows.
fn packet(hart: usize, count: u32) -> Packet {
    AgentDispatch::new(hart as u16)
        .with_args([1, 3, 5, 7].map(|factor| u64::from(count) * factor))
        .build()
}

fn submit_next(hart: usize, sent: &mut u32) {
    // SAFETY: the packet holds no address.
    if *sent < PACKETS && unsafe { RING.producer().try_submit(&[packet(hart, *sent)]) }.is_ok() {
        *sent += 1;
    }
}

#[riscv_rt::entry]
fn main(hart: usize) -> ! {
    let mut sent = 0;
    if hart != 0 {
        loop {
            submit_next(hart, &mut sent);
        }
    }
    // SAFETY: the register exists on this board.
    unsafe { WAKE_HART_1.write_volatile(1) };

    let mut consumer = RING.consumer().unwrap();
    let mut seen = [0; 2];
    while seen != [PACKETS; 2] {
        // It keeps pace with the other hart, so that the two contend to the end.
        if sent <= seen[1] {
            submit_next(hart, &mut sent);
        }
        consumer.drain(4, |id, found| {
            assert_eq!(id, FIRST.wrapping_add((seen[0] + seen[1]).into()));
            let from = (0..2).find(|&hart| *found == packet(hart, seen[hart]));
            seen[from.expect("a packet is torn, lost or repeated")] += 1;
        });
    }
    semihosting::println!("checked {PACKETS} packets from each of two harts");
    semihosting::process::exit(0)
}
