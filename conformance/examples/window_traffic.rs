//! Times markers on a window's agent, then floods it from eight threads with checked packets.
//!
//! `window_traffic WINDOW [PACKETS]`

use std::error::Error;
use std::time::{Duration, Instant};
use std::{hint, thread};

use aql_core::{AgentDispatch, BarrierAnd, Packet, PacketId};
use aql_window::{CHECKSUM_FUNCTION, checksum};
use hsa_backend::{Agent, Capabilities, MemoryKind, Queue, Signal};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const TIMEOUT: Duration = Duration::from_secs(30);
const MARKERS: u32 = 20_000;
const THREADS: u64 = 8;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("usage: window_traffic WINDOW [PACKETS]")?;
    let packets = arguments.next().map_or(Ok(10_000_000), |count| count.parse())?;
    let agent = aql_conformance::window::open(path).map_err(|error| error.to_string())?;
    println!("{}", agent.info().name);
    time_markers(&agent)?;
    flood(&agent, packets)
}

/// A marker is a barrier-AND with system fences and a completion signal of its own.
fn time_markers(agent: &Agent) -> Result<()> {
    let queue = agent.queue().build()?;
    let signals = (0..MARKERS).map(|_| Ok(agent.signal(1)?)).collect::<Result<Vec<_>>>()?;
    let submit = |signal: &Signal| {
        let marker = BarrierAnd::new().with_completion_signal(signal.handle()).build();
        // SAFETY: the signal is waited for, and on a failure the agent can reach only the window.
        unsafe { queue.submit_packets(&[marker], TIMEOUT) }.map(drop)
    };

    let round_trip = median_time(&signals, || {
        signals.iter().try_for_each(|signal| {
            submit(signal).map_err(Into::into).and_then(|()| spin_on(signal))
        })
    })?;
    println!("the round trip of one marker takes {round_trip:.2?}");

    let streamed = median_time(&signals, || {
        signals.iter().try_for_each(submit)?;
        signals.iter().rev().try_for_each(spin_on)
    })?;
    println!("a stream of markers takes {streamed:.2?} a packet");
    Ok(())
}

/// The median of five means of the time for each signal.
fn median_time(signals: &[Signal], run: impl Fn() -> Result<()>) -> Result<Duration> {
    let mut means = [Duration::ZERO; 5];
    for mean in &mut means {
        signals.iter().for_each(|signal| signal.store(1));
        let start = Instant::now();
        run()?;
        *mean = start.elapsed() / MARKERS;
    }
    means.sort();
    Ok(means[2])
}

fn spin_on(signal: &Signal) -> Result<()> {
    let start = Instant::now();
    while signal.load() != 0 {
        if start.elapsed() > TIMEOUT {
            return Err("a marker did not complete".into());
        }
        hint::spin_loop();
    }
    Ok(())
}

/// Both sides sum a digest of each packet and its id, so a packet that is lost, repeated, torn or
/// misplaced makes the sums differ. The ids cross 2^32 half way, if the agent allows.
fn flood(agent: &Agent, packets: u64) -> Result<()> {
    let can_preset = agent.info().capabilities.contains(Capabilities::PRESET_PACKET_ID);
    let first =
        PacketId::new(if can_preset { (1u64 << 32).saturating_sub(packets / 2) } else { 0 });
    let result = agent.allocate(MemoryKind::FineGrained, 8)?;
    let done = agent.signal(1)?;
    let queue = &agent.queue().first_id(first).build()?;

    let start = Instant::now();
    let sent = thread::scope(|scope| {
        let share = |thread| (packets + thread) / THREADS;
        let threads: Vec<_> = (0..THREADS)
            .map(|seed| scope.spawn(move || produce(queue, seed, share(seed))))
            .collect();
        threads
            .into_iter()
            .try_fold(0u64, |sum, thread| Result::Ok(sum.wrapping_add(thread.join().unwrap()?)))
    })?;

    let ask = AgentDispatch::new(CHECKSUM_FUNCTION).with_return_address(result.address());
    let ask = ask.with_completion_signal(done.handle()).build();
    // SAFETY: the buffer and the signal outlive the queue.
    let end = unsafe { queue.submit_packets(&[ask], TIMEOUT) }?;
    spin_on(&done)?;
    let expected = sent.wrapping_add(checksum(end, &ask));
    let seen = u64::from_le_bytes(result.read(0)?);
    if seen != expected || end != first.wrapping_add(packets) {
        return Err(format!("at id {end} the agent's sum is {seen:#x}, not {expected:#x}").into());
    }
    println!(
        "{packets} packets from {THREADS} threads, ids {first} to {end}, in {:.1?}: none lost, repeated or torn",
        start.elapsed()
    );
    Ok(())
}

/// Submits random packets in batches of 1 to 8, and gives the sum of their digests.
fn produce(queue: &Queue, seed: u64, mut left: u64) -> Result<u64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut batch = [Packet::INVALID; 8];
    let mut sum = 0u64;
    while left > 0 {
        let batch = &mut batch[..random.u64(1..=8).min(left) as usize];
        batch.fill_with(|| {
            AgentDispatch::new(CHECKSUM_FUNCTION)
                .with_args([(); 4].map(|()| random.u64(..)))
                .build()
        });
        // SAFETY: the packets hold no address.
        let first = unsafe { queue.submit_packets(batch, TIMEOUT) }?;
        for (offset, packet) in (0..).zip(&*batch) {
            sum = sum.wrapping_add(checksum(first.wrapping_add(offset), packet));
        }
        left -= batch.len() as u64;
    }
    Ok(sum)
}
