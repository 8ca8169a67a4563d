//! Submitting to a queue of ROCr's, against the usual C.

mod textbook;

use std::hint::{self, black_box};
use std::time::{Duration, Instant};

use aql_core::{BarrierAnd, FenceScope, Packet, PacketId};
use hsa_backend::{Access, Agent, Protocol, Queue, QueueHandle, Signal, Until, rocm};

pub(crate) use self::textbook::Peer;
use self::textbook::Textbook;
use crate::measure::{BURST, BURSTS, lap, laps, median};
use crate::{Cache, Error, Method, Outcome, RamRing, TIMEOUT, Timing};

/// An emulated GPU polls its doorbell and so takes the cache line from us, as no register does.
/// Each lap waits this long for it to reach the gate and go back to sleep.
const SETTLE: Duration = Duration::from_millis(2);

pub(crate) fn run<P: Protocol, const BATCH: usize>(
    access: Access,
    peer: Peer,
    method: Method,
) -> Result<Outcome, Error> {
    let agent = match rocm::open(0) {
        Ok(agent) => agent,
        Err(why) => return Ok(Outcome::Skipped(why.to_string())),
    };
    let runtime = agent.info().library.as_deref().ok_or("the runtime's path is unknown")?;
    let textbook = match Textbook::compile(runtime, peer) {
        Ok(textbook) => textbook,
        Err(why) => {
            return Ok(Outcome::Skipped(format!("the C peer did not compile: {why}")));
        }
    };
    let gate = Gate::new(&agent, method.cache)?;

    let mut ours = Vec::new();
    let mut peer = Vec::new();
    for _ in 0..method.rounds {
        // Our producer keeps private counters, so it cannot use a queue after the peer has.
        // Each round therefore gets a new queue.
        let builder = agent.queue().size(RamRing::SLOTS as u32).protocol::<P>();
        let queue = match builder.access(access).build() {
            Err(why @ hsa_backend::Error::Unsupported(_)) => {
                return Ok(Outcome::Skipped(why.to_string()));
            }
            queue => queue?,
        };
        let submit_one = |packet: &Packet| submit_each::<P, 1>(&queue, packet, 1);
        ours.push(
            gate.time(&queue, submit_one, |packet| submit_each::<P, BATCH>(&queue, packet, BURST))?,
        );

        let in_c = |packet: &Packet, count| {
            // SAFETY: we submit no more to this queue, and the gate's signals outlive it.
            unsafe { textbook.submit_each(&queue, packet, count) };
            Ok(())
        };
        peer.push(gate.time(&queue, |packet| in_c(packet, 1), |packet| in_c(packet, BURST))?);
    }
    let [ours, peer] =
        [ours, peer].map(|samples| Timing { ns: median(samples), setting: String::new() });
    Ok(Outcome::Measured { ours, peer })
}

#[inline(never)]
fn submit_each<P: Protocol, const BATCH: usize>(
    queue: &Queue<P>,
    packet: &Packet,
    count: usize,
) -> Result<(), Error> {
    let batch = [*packet; BATCH];
    for _ in 0..count / BATCH {
        // SAFETY: the packets name only the gate's signals, which outlive the queue.
        unsafe { queue.submit_packets(black_box::<&[Packet; BATCH]>(&batch), TIMEOUT) }?;
    }
    Ok(())
}

/// Holds the agent at a barrier during a lap, so that the time is the host's alone.
struct Gate {
    closed: Signal,
    unfinished: Signal,
    cache: Cache,
}

impl Gate {
    fn new(agent: &Agent, cache: Cache) -> Result<Self, Error> {
        Ok(Self { closed: agent.signal(0)?, unfinished: agent.signal(0)?, cache })
    }

    /// The time that `submit_burst` takes for a packet. The agent must then complete every one.
    fn time(
        &self,
        queue: &QueueHandle,
        submit_one: impl Fn(&Packet) -> Result<(), Error>,
        submit_burst: impl Fn(&Packet) -> Result<(), Error>,
    ) -> Result<f64, Error> {
        let barrier =
            BarrierAnd::new().with_acquire(FenceScope::None).with_release(FenceScope::None);
        let gate = barrier.with_dependencies([self.closed.handle()]).build();
        let counted = barrier.with_completion_signal(self.unfinished.handle()).build();
        laps(|| {
            self.closed.store(1);
            self.unfinished.store((BURST * BURSTS) as i64);
            submit_one(&gate)?;
            let closed = Instant::now();
            while closed.elapsed() < SETTLE {
                hint::spin_loop();
            }
            if self.cache == Cache::Warm {
                let slots = queue.driver().slots();
                for id in 0..slots.size().get() {
                    black_box(slots.get(PacketId::new(id.into())).snapshot());
                }
            }
            let ns = lap(|| submit_burst(&counted))?;
            self.closed.store(0);
            queue.wait(&self.unfinished, Until::ZERO, TIMEOUT)?;
            // The read index may trail the signal, and the next lap needs the whole ring.
            let finished = Instant::now();
            while queue.read_index() != queue.write_index() {
                if finished.elapsed() > TIMEOUT {
                    return Err("the agent did not retire its slots".into());
                }
                std::thread::yield_now();
            }
            Ok(ns)
        })
    }
}
