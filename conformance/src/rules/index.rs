//! The read index and the write index.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::{PacketId, PacketType, QueueFeatures};
use hsa_backend::Access;

use crate::bench::{Bench, Checked, Lane, ensure, ensure_eq};

rules! {
    "INDEX-01" Spec Safe adds_atomically ["hsa.h"]
        "Adding to the write index is atomic and returns the old value";
    "INDEX-02" Spec Safe compares_and_swaps ["hsa.h"]
        "Compare-and-swap on the write index returns the value seen, and writes only on a match";
    "INDEX-03" Spec Safe never_tears ["hsa.h"]
        "Loads and stores of the indices are untorn, and keep their memory order";
    "INDEX-04" Spec Waits read_index_only_follows ["HSA System Architecture 2.8.3"]
        "The read index never decreases, and never passes an unpublished slot";
    "INDEX-05" Spec Safe invalidates_before_retiring ["HSA System Architecture 2.8.3"]
        "A slot is visibly INVALID before the read index passes it";
    "INDEX-06" Amd Safe read_index_catches_up ["ROCR-Runtime issue 105"]
        "On an idle queue the read index reaches the write index";
    "INDEX-07" Spec Safe leaves_the_write_index_alone ["HSA Runtime"]
        "The packet processor never changes the write index";
    "INDEX-08" Spec Waits allows_reserving_ahead ["HSA System Architecture 2.8.4"]
        "Producers may reserve more than a whole ring ahead of the read index";
    "INDEX-09" Spec MockOnly counts_past_32_bits ["HSA System Architecture 2.8.3"]
        "Packet ids keep working past 2^32";
}

/// Has threads race to `reserve` half a lap at a time, and checks that their ranges tile it.
///
/// The bodies are written beforehand, since the write index alone can send an agent to a slot.
fn reservations_tile(
    b: &Bench,
    lane: &Lane<'_>,
    reserve: impl Fn(u64) -> Checked<u64> + Sync,
) -> Checked {
    let threads = lane.half().min(4);
    let marker = b.marker()?;
    for _ in b.rounds(16) {
        marker.done.store(lane.half().into());
        let ids = lane.prepare((0..lane.half()).map(|_| &marker))?;
        let ranges = b.threads(threads, |thread| {
            let share = u64::from(lane.half() / threads);
            let count = (1 + u64::from(thread) % 2).min(share);
            let claim = |_| reserve(count).map(|first| first..first + count);
            (0..share / count).map(claim).collect::<Checked<Vec<_>>>()
        })?;
        let mut ranges: Vec<Range<u64>> = ranges.concat();
        ranges.sort_by_key(|range| range.start);
        let mut next = ids.start;
        for range in ranges {
            ensure_eq("the start of the next reservation, in id order,", range.start, next)?;
            next = range.end;
        }
        ensure_eq("the write index", lane.write(), ids.end)?;
        lane.release(ids);
        b.completes([&marker])?;
    }
    Ok(())
}

fn adds_atomically(b: &Bench) -> Checked {
    let lane = b.lane_from(b.queue().size(b.size_near(256)))?;
    reservations_tile(b, &lane, |count| Ok(lane.add_write_index(count)))
}

fn compares_and_swaps(b: &Bench) -> Checked {
    let lane = b.lane_from(b.queue().size(b.size_near(256)))?;
    lane.run_markers(3)?;
    ensure_eq(
        "the result of swapping 2 for 4 in an index of 3",
        lane.compare_exchange_write_index(2, 4),
        Err(3),
    )?;
    ensure_eq("the write index after a mismatch", lane.write(), 3)?;
    reservations_tile(b, &lane, |count| {
        let mut first = lane.write();
        b.until(
            "a swap succeeds",
            || "none has".into(),
            || {
                let swapped = lane.compare_exchange_write_index(first, first + count);
                Ok(swapped.map_err(|seen| first = seen).is_ok())
            },
        )?;
        Ok(first)
    })
}

/// On a soft queue, where no agent follows the indices.
fn never_tears(b: &Bench) -> Checked {
    let request = b.queue().access(Access::Runtime);
    let lane = b.lane_from(request.soft(&b.signal(-1)?, QueueFeatures::AGENT_DISPATCH))?;
    passes_messages(b, "write", |value| lane.announce(value), || lane.write())?;
    let retire = |value| {
        if let Some(ring) = lane.driver().consumer_side() {
            // SAFETY: the queue has no other consumer, and every slot is free.
            unsafe { ring.set_read_index(PacketId::new(value)) };
        }
    };
    passes_messages(b, "read", retire, || lane.read())
}

fn passes_messages(
    b: &Bench,
    name: &str,
    store: impl Fn(u64) + Sync,
    load: impl Fn() -> u64 + Sync,
) -> Checked {
    /// Its multiples have equal halves.
    const BOTH_HALVES: u64 = (1 << 32) + 1;
    const BURST: u64 = 64;
    let (message, received) = (AtomicU64::new(0), AtomicU64::new(0));
    let write = |end: u64| {
        for number in end + 1 - BURST..=end {
            message.store(number, Relaxed);
            store(number * BOTH_HALVES);
        }
        b.until(
            "the reader sees the index",
            || "it has not".into(),
            || Ok(received.load(Relaxed) == end),
        )
    };
    let read = |end: u64| {
        b.until(
            format_args!("the {name} index takes each value stored"),
            || format!("it is {:#x}", load()),
            || {
                let index = load();
                let (number, sent) = (index >> 32, message.load(Relaxed));
                ensure(
                    index == number * BOTH_HALVES,
                    "an index with equal halves",
                    format_args!("the {name} index is {index:#x}"),
                )?;
                ensure(
                    sent >= number,
                    format_args!("message {number} arrives with its index"),
                    format_args!("message {sent}"),
                )?;
                received.store(number, Relaxed);
                Ok(number >= end)
            },
        )
    };
    let side = |thread| {
        let mut ends = b.rounds(32).map(|round| u64::from(round + 1) * BURST);
        ends.try_for_each(|end| if thread == 0 { write(end) } else { read(end) })
    };
    b.threads(2, side).map(drop)
}

fn read_index_only_follows(b: &Bench) -> Checked {
    let (lane, markers) = (b.lane()?, b.markers(3)?);
    lane.stage(&markers)?;
    lane.publish(0);
    lane.publish(2);
    lane.ring(2);
    b.completes(&markers[..1])?;
    b.quiet()?;
    let mut last = lane.read();
    ensure(
        last <= 1,
        "the read index stops at unpublished packet 1",
        format_args!("it is {last}"),
    )?;
    lane.release(1..3);
    b.completes(&markers)?;

    for _ in b.rounds(lane.slots()) {
        markers.iter().for_each(|marker| marker.done.store(1));
        let end = lane.submit(&markers)?.end;
        b.until(
            "the packets complete",
            || "they have not".into(),
            || {
                let (is_done, read) = (markers.iter().all(|marker| marker.is_done()), lane.read());
                ensure(
                    (last..=end).contains(&read),
                    format_args!("a read index from {last} to {end}"),
                    read,
                )?;
                last = read;
                Ok(is_done)
            },
        )?;
    }
    Ok(())
}

fn invalidates_before_retiring(b: &Bench) -> Checked {
    let (lane, marker) = (b.lane()?, b.marker()?);
    let mut checked = 0;
    let mut check_retired = || {
        let retired = checked..lane.read().min(lane.next());
        for id in retired {
            ensure_eq(
                format_args!("the type in the slot of retired packet {id}"),
                lane.type_at(id),
                PacketType::Invalid,
            )?;
            checked = id + 1;
        }
        Ok(())
    };
    for _ in 0..lane.slots() * b.rounds(3).end {
        // So each slot is checked before it is used again.
        lane.await_room(1)?;
        check_retired()?;
        marker.done.store(1);
        lane.submit([&marker])?;
        b.until(
            "the packet completes",
            || "it has not".into(),
            || {
                let is_done = marker.is_done();
                check_retired().map(|()| is_done)
            },
        )?;
    }
    Ok(())
}

fn read_index_catches_up(b: &Bench) -> Checked {
    b.need_amd_semantics()?;
    let lane = b.lane()?;
    for count in [1, 2, lane.slots() * 4 + 1] {
        lane.run_markers(count)?;
        let end = lane.next();
        b.until(
            format_args!("the read index of the idle queue reaches {end}"),
            || format!("it is {}", lane.read()),
            || Ok(lane.read() == end),
        )?;
    }
    Ok(())
}

fn leaves_the_write_index_alone(b: &Bench) -> Checked {
    let (lane, mut reserved) = (b.lane()?, 0);
    for count in [3, lane.slots() * 2] {
        lane.run_markers(count)?;
        reserved += u64::from(count);
        b.quiet()?;
        ensure_eq("the write index of the idle queue", lane.write(), reserved)?;
    }
    Ok(())
}

fn allows_reserving_ahead(b: &Bench) -> Checked {
    let (lane, gate) = (b.lane()?, b.gate()?);
    let total = lane.slots() * 3;
    // Once the gate is open all bodies do the same, so a torn fetch would do no harm.
    let barrier = b.after(&gate)?.counting(total);
    let first_lap = lane.prepare((0..lane.slots()).map(|_| &barrier))?;
    lane.announce(total.into());
    lane.release(first_lap);
    b.quiet()?;
    ensure_eq(
        "the completion signal, while the gate is closed,",
        barrier.done.load(),
        total.into(),
    )?;
    gate.store(0);
    for _ in lane.slots()..total {
        lane.submit([&barrier])?;
    }
    b.completes([&barrier])?;
    ensure_eq("the write index", lane.write(), total.into())
}

fn counts_past_32_bits(b: &Bench) -> Checked {
    const FIRST: u64 = (1 << 32) - 3;
    let lane = b.lane_from(b.queue().first_id(PacketId::new(FIRST)))?;
    ensure_eq("(read index, write index)", (lane.read(), lane.write()), (FIRST, FIRST))?;
    lane.run_markers(lane.slots() * 3)?;
    let (read, end) = (lane.read(), lane.next());
    ensure((1 << 32..=end).contains(&read), format_args!("a read index from 2^32 to {end}"), read)
}
