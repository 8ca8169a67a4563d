//! What the public interface costs, against the standard protocol written out by hand.

use std::hint::black_box;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use aql_core::Packet;
use aql_queue::{Consumer, ConsumerRing, SharedIndex, Slot};

use crate::measure::{BURST, BURSTS, Candidate, compare_best, lap, laps};
use crate::{Error, Method, Outcome, RamRing, dispatch};

pub(crate) fn run(method: Method) -> Result<Outcome, Error> {
    let rings = [RamRing::new(), RamRing::new()];
    // SAFETY: the rings outlive their ends, and the second one's producer is dropped unused.
    let [(producer, mut ours), (_, mut theirs)] =
        rings.each_ref().map(|ring| unsafe { ring.standard() });
    let by_hand = ByHand::new(&rings[1]);

    // SAFETY: the consumer follows no address.
    let submit =
        |packet: &Packet| unsafe { producer.try_submit(std::slice::from_ref(packet)) }.is_ok();
    compare_best(
        method,
        vec![Candidate::new("", || laps(|| fill(&mut ours, submit)))],
        vec![Candidate::new("", || laps(|| fill(&mut theirs, |packet| by_hand.submit(packet))))],
    )
}

/// Times one lap of the ring, and then checks and empties it.
#[inline(never)]
fn fill(
    consumer: &mut Consumer<impl ConsumerRing>,
    submit: impl Fn(&Packet) -> bool,
) -> Result<f64, Error> {
    let packet = dispatch();
    let ns = lap(|| {
        let fitted = (0..BURST).all(|_| submit(black_box(&packet)));
        if fitted { Ok(()) } else { Err("the ring was full".into()) }
    })?;

    let mut intact = 0;
    consumer.drain(usize::MAX, |_, seen| intact += usize::from(*seen == packet));
    if intact != BURST * BURSTS {
        return Err(format!("{intact} of {} packets arrived", BURST * BURSTS).into());
    }
    Ok(ns)
}

struct ByHand<'a> {
    slots: &'a [Slot],
    write: &'a AtomicU64,
    read: &'a AtomicU64,
    doorbell: &'a AtomicU64,
    limit: AtomicU64,
}

impl<'a> ByHand<'a> {
    fn new(ring: &'a RamRing) -> Self {
        // SAFETY: a `SharedIndex` is an aligned 64-bit atomic.
        let word = |index: &'a SharedIndex| unsafe { &*(&raw const *index).cast() };
        Self {
            slots: &ring.slots,
            write: word(&ring.write.0),
            read: word(&ring.read.0),
            doorbell: word(&ring.doorbell.0),
            limit: AtomicU64::new(0),
        }
    }

    #[inline(always)]
    fn submit(&self, packet: &Packet) -> bool {
        let size = self.slots.len() as u64;
        let mut id = self.write.load(Relaxed);
        loop {
            if id >= self.limit.load(Acquire) {
                let limit = self.read.load(Acquire) + size;
                if id >= limit {
                    return false;
                }
                self.limit.store(limit, Release);
            }
            match self.write.compare_exchange(id, id + 1, Relaxed, Relaxed) {
                Ok(_) => break,
                Err(seen) => id = seen,
            }
        }
        let (header, body) = packet.as_bytes().split_first_chunk().expect("it has 64 bytes");
        // SAFETY: the slot is in the ring and is ours. The consumer runs on this thread.
        unsafe {
            let slot = self.slots.as_ptr().add((id & (size - 1)) as usize).cast_mut().cast::<u32>();
            slot.add(1).cast::<u8>().copy_from_nonoverlapping(body.as_ptr(), body.len());
            AtomicU32::from_ptr(slot).store(u32::from_ne_bytes(*header), Release);
        }
        self.doorbell.store(id, Release);
        true
    }
}
