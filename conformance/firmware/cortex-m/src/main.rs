//! Thread code and a timer interrupt both submit to one static ring, and the thread drains it.
//!
//! The ids cross 2^32 on the way. It exits with 0 once every packet has arrived whole and in order.
#![no_std]
#![no_main]

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use aql_core::{AgentDispatch, Packet, PacketId};
use aql_queue::StaticRing;
use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::{entry, exception};

const PACKETS: u32 = 100_000;
const FIRST: PacketId = PacketId::new((1 << 32) - PACKETS as u64 / 2);

static RING: StaticRing<16> = StaticRing::ordered(FIRST);

/// Whether the thread holds a reservation, and how often the interrupt submitted behind one.
static RESERVED: AtomicBool = AtomicBool::new(false);
static OVERTAKES: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
enum Source {
    Thread,
    Interrupt,
}

/// A source's `count`th packet. Each argument depends on the count, so that tearing shows.
fn packet(source: Source, count: u32) -> Packet {
    let value = u64::from(count) * 0x1_0000_0001;
    AgentDispatch::new(source as u16).with_args([value, !value, value << 1, value << 2]).build()
}

#[exception]
fn SysTick() {
    static mut SENT: u32 = 0;
    // A handler must not wait for room: the code that would make it is what it interrupted.
    // SAFETY: the packet holds no address.
    if unsafe { RING.producer().try_submit(&[packet(Source::Interrupt, *SENT)]) }.is_ok() {
        *SENT += 1;
        OVERTAKES.fetch_add(RESERVED.load(Relaxed).into(), Relaxed);
    }
}

#[entry]
fn main() -> ! {
    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(307);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();

    let mut consumer = RING.consumer().unwrap();
    let mut sent = 0;
    let mut from_thread = 0;
    let mut from_interrupt = 0;
    while from_thread + from_interrupt < PACKETS {
        if let Ok(mut reservation) = RING.producer().try_reserve(2) {
            RESERVED.store(true, Relaxed);
            for _ in 0..2 {
                // SAFETY: the packet holds no address.
                unsafe { reservation.push(&packet(Source::Thread, sent)) }.unwrap();
                sent += 1;
            }
            RESERVED.store(false, Relaxed);
            reservation.commit();
        }

        let left = PACKETS - from_thread - from_interrupt;
        consumer.drain(left.min(16) as usize, |id, seen| {
            assert_eq!(id, FIRST.wrapping_add((from_thread + from_interrupt).into()));
            if *seen == packet(Source::Thread, from_thread) {
                from_thread += 1;
            } else {
                assert_eq!(*seen, packet(Source::Interrupt, from_interrupt));
                from_interrupt += 1;
            }
        });
    }

    let overtakes = OVERTAKES.load(Relaxed);
    semihosting::println!(
        "checked {PACKETS} packets: {from_thread} from the thread and {from_interrupt} from the \
         interrupt, which submitted behind an open reservation {overtakes} times"
    );
    assert!(from_thread > 0 && overtakes > 0, "the two producers never met");
    semihosting::process::exit(0)
}
