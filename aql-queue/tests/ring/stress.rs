//! Real threads. `AQL_STRESS_PACKETS` sets how many packets each test moves.

use std::cell::UnsafeCell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Thread};

use aql_core::PacketId;
use aql_queue::{Consumer, LocalRing, Producer, Protocol, Ring, StaticRing, Wakeup};

use crate::numbered::{number_of, numbered};

const SLOTS: usize = 1024;
const PRODUCERS: u32 = 8;
/// Every run crosses 2^32.
const FIRST: PacketId = PacketId::new((1 << 32) - 5000);

/// Producer `p` of `n` sends the numbers `p`, `p + n` and so on.
struct Traffic {
    producers: u32,
    each: u32,
    /// Plain memory that belongs to a slot's owner, as kernargs do, for a race detector to watch.
    payloads: [UnsafeCell<u32>; SLOTS],
    failed: AtomicBool,
}

// SAFETY: a payload is accessed only by its slot's owner, if the ring works.
unsafe impl Sync for Traffic {}

/// Lets the other threads stop when one fails.
struct Tripwire<'a>(&'a AtomicBool);

impl Drop for Tripwire<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(thread::panicking(), Relaxed);
    }
}

impl Traffic {
    fn new(producers: u32) -> Self {
        let total = std::env::var("AQL_STRESS_PACKETS").map_or(200_000, |text| {
            text.parse().expect("AQL_STRESS_PACKETS must be a 32-bit number")
        });
        Self {
            producers,
            each: u32::div_ceil(total, producers),
            payloads: [const { UnsafeCell::new(0) }; SLOTS],
            failed: AtomicBool::new(false),
        }
    }

    fn payload(&self, id: PacketId) -> *mut u32 {
        self.payloads[id.get() as usize % SLOTS].get()
    }

    fn pause(&self) -> ControlFlow<()> {
        thread::yield_now();
        if self.failed.load(Relaxed) { Break(()) } else { Continue(()) }
    }

    fn produce(
        &self,
        producer: &Producer<LocalRing<SLOTS>, impl Protocol<LocalRing<SLOTS>>>,
        lane: u32,
    ) {
        let _tripwire = Tripwire(&self.failed);
        let mut numbers = (0..self.each).map(|count| count * self.producers + lane);
        for batch in [1, 1, 2, 1, 7, 1, 3].into_iter().cycle() {
            let batch = numbers.len().min(batch);
            if batch == 0 {
                return;
            }
            let mut slots = producer.reserve(batch, || self.pause()).unwrap();
            for number in numbers.by_ref().take(batch) {
                // SAFETY: the slot is ours, and the consumer follows no address.
                unsafe {
                    self.payload(slots.next_id()).write(number);
                    slots.push(&numbered(number)).unwrap();
                }
            }
            slots.commit();
        }
    }

    fn consume(
        &self,
        mut consumer: Consumer<&LocalRing<SLOTS>>,
        idle: impl Fn() -> ControlFlow<()>,
    ) {
        let _tripwire = Tripwire(&self.failed);
        let total = self.each * self.producers;
        let mut expected = Vec::from_iter(0..self.producers);
        let mut seen = 0;
        while seen < total {
            let count = consumer.drain(100, |id, packet| {
                assert_eq!(id, FIRST.wrapping_add(seen.into()));
                let number = number_of(packet).expect("a torn packet");
                let next = &mut expected[(number % self.producers) as usize];
                assert_eq!(number, *next, "a lost or repeated packet");
                // SAFETY: the slot is ours until it is retired.
                assert_eq!(unsafe { self.payload(id).read() }, number);
                *next += self.producers;
                seen += 1;
            });
            assert!(count > 0 || idle().is_continue(), "a producer failed");
        }
    }

    fn run_shared<P>(&self, ring: &StaticRing<SLOTS, P>, idle: impl Fn() -> ControlFlow<()>)
    where
        P: Protocol<LocalRing<SLOTS>> + Sync,
    {
        thread::scope(|scope| {
            for lane in 0..self.producers {
                scope.spawn(move || self.produce(ring.producer(), lane));
            }
            self.consume(ring.consumer().unwrap(), idle);
        });
        self.check_end(ring.producer().ring());
    }

    fn check_end(&self, ring: &LocalRing<SLOTS>) {
        let total = self.each * self.producers;
        assert_eq!([ring.write_index(), ring.read_index()], [FIRST.wrapping_add(total.into()); 2]);
        println!("{total} packets from {} producers, none lost, repeated or torn", self.producers);
    }
}

#[test]
fn eight_ordered_producers() {
    let traffic = Traffic::new(PRODUCERS);
    traffic.run_shared(&StaticRing::ordered(FIRST), || traffic.pause());
}

#[test]
fn eight_standard_producers() {
    let traffic = Traffic::new(PRODUCERS);
    traffic.run_shared(&StaticRing::standard(FIRST), || traffic.pause());
}

#[test]
fn a_single_producer() {
    let traffic = Traffic::new(1);
    let ring = StaticRing::single(FIRST);
    let consumer = ring.consumer().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| traffic.consume(consumer, || traffic.pause()));
        traffic.produce(ring.producer(), 0);
    });
    traffic.check_end(ring.producer().ring());
}

#[test]
fn a_consumer_that_sleeps_until_the_doorbell() {
    static WAKEUP: Wakeup = Wakeup::new();
    static CONSUMER: OnceLock<Thread> = OnceLock::new();
    CONSUMER.set(thread::current()).unwrap();
    let ring =
        StaticRing::ordered(FIRST).with_doorbell(|_| WAKEUP.notify(|| CONSUMER.wait().unpark()));
    Traffic::new(PRODUCERS).run_shared(&ring, || {
        WAKEUP.sleep(thread::park);
        Continue(())
    });
}
