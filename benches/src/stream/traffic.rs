//! Threads that stream numbered packets through any queue, and check them on arrival.

use std::sync::Barrier;
use std::time::Instant;
use std::{fmt, hint, thread};

use aql_core::Packet;

use crate::Error;
use crate::measure::per_packet;

/// What a thread does when the queue is full or empty, before it looks again.
#[derive(Clone, Copy, Debug)]
pub(super) struct Backoff {
    /// The spin hints in one pause.
    spins: u32,
    /// The pauses before it starts to yield instead.
    pauses: u32,
}

impl Backoff {
    /// Both sides of every case try all of these.
    pub(super) const ALL: [Self; 4] = [
        Self { spins: 0, pauses: 0 },
        Self { spins: 1, pauses: 64 },
        Self { spins: 32, pauses: 8 },
        Self { spins: 256, pauses: 2 },
    ];

    #[inline]
    fn retry(self, mut attempt: impl FnMut() -> bool) {
        let mut failures = 0;
        while !attempt() {
            if failures < self.pauses {
                failures += 1;
                (0..self.spins).for_each(|_| hint::spin_loop());
            } else {
                thread::yield_now();
            }
        }
    }
}

impl fmt::Display for Backoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pauses {
            0 => write!(f, "yield"),
            pauses => write!(f, "{pauses} x {} spins, then yield", self.spins),
        }
    }
}

const MOST_PRODUCERS: usize = 8;

/// A packet in which every 64-bit word but the first is `number`.
#[inline]
fn numbered(number: u64) -> Packet {
    let mut bytes = [0; 64];
    let (words, _) = bytes.as_chunks_mut();
    words.fill(number.to_ne_bytes());
    words[0] = 0x1402u64.to_le_bytes();
    Packet::from_bytes(bytes)
}

/// Producer `p` sends the numbers `p`, `p + MOST_PRODUCERS` and so on.
pub(super) struct Tally {
    expected: [u64; MOST_PRODUCERS],
    arrived: usize,
    wrong: usize,
}

impl Tally {
    fn new() -> Self {
        Self { expected: std::array::from_fn(|lane| lane as u64), arrived: 0, wrong: 0 }
    }

    #[inline]
    pub(super) fn note(&mut self, packet: &Packet) {
        let (words, _) = packet.as_bytes().as_chunks();
        let word = |index: usize| u64::from_ne_bytes(words[index]);
        let expected = &mut self.expected[word(1) as usize % MOST_PRODUCERS];
        let difference = (1..8).fold(0, |difference, index| difference | (word(index) ^ *expected));
        *expected += MOST_PRODUCERS as u64;
        self.wrong += usize::from(difference != 0);
        self.arrived += 1;
    }
}

/// One sample of a stream.
#[derive(Clone, Copy)]
pub(super) struct Traffic {
    pub(super) packets: u32,
    pub(super) backoff: Backoff,
}

impl Traffic {
    /// Gives the time for a packet. Each of `senders` tries to send one, and `receive` takes what is
    /// there. The threads are pinned to the cores in turn, the consumer to the first.
    pub(super) fn run(
        self,
        senders: Vec<impl FnMut(&Packet) -> bool + Send>,
        mut receive: impl FnMut(&mut Tally) + Send,
    ) -> Result<f64, Error> {
        let each = self.packets as usize / senders.len();
        let total = each * senders.len();
        let cores = core_affinity::get_core_ids().unwrap_or_default();
        let ready = Barrier::new(senders.len() + 1);
        let start_on = |turn: usize| {
            if let Some(&core) = cores.iter().cycle().nth(turn) {
                core_affinity::set_for_current(core);
            }
            ready.wait();
            Instant::now()
        };

        thread::scope(|scope| {
            let spawn = |(lane, send)| {
                scope.spawn(move || (start_on(lane + 1), self.produce(lane, each, send)).0)
            };
            let producers: Vec<_> = senders.into_iter().enumerate().map(spawn).collect();
            let consumer = scope.spawn(move || {
                start_on(0);
                let mut tally = Tally::new();
                while tally.arrived < total {
                    let before = tally.arrived;
                    self.backoff.retry(|| {
                        receive(&mut tally);
                        tally.arrived != before
                    });
                }
                (Instant::now(), tally)
            });

            let starts =
                producers.into_iter().map(|thread| thread.join().expect("a producer panicked"));
            let start = starts.min().ok_or("a stream needs a producer")?;
            let (end, tally) = consumer.join().expect("the consumer panicked");
            match tally.wrong {
                0 => Ok(per_packet(end - start, total)),
                wrong => {
                    Err(format!("{wrong} of {total} packets were torn or out of order").into())
                }
            }
        })
    }

    #[inline(never)]
    fn produce(self, lane: usize, count: usize, mut send: impl FnMut(&Packet) -> bool) {
        for sequence in 0..count {
            let packet = numbered((sequence * MOST_PRODUCERS + lane) as u64);
            self.backoff.retry(|| send(&packet));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_a_missing_and_a_torn_packet_are_noticed() {
        let wrong = |packets: &[Packet]| {
            let mut tally = Tally::new();
            packets.iter().for_each(|packet| tally.note(packet));
            tally.wrong
        };
        let torn = numbered(0).with_completion_signal(aql_core::SignalHandle::new(8));
        assert_eq!(wrong(&[0, 1, 8, 9].map(numbered)), 0);
        assert_eq!([wrong(&[0, 0].map(numbered)), wrong(&[numbered(8)]), wrong(&[torn])], [1; 3]);
    }
}
