//! The read index and the write index.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::{PacketId, PacketType, QueueFeatures};
use hsa_backend::Access;

use crate::fixture::{Checked, Fixture, ManualQueue, Stall, ensure, ensure_eq};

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
    "INDEX-10" Spec Waits retired_slots_are_free on early_retirement ["HSA System Architecture 2.8.3"]
        "A packet that still waits or runs keeps its meaning when its retired slot is used again";
}

/// Has threads race to `reserve` half a lap at a time, and checks for gaps and overlaps.
///
/// The bodies are written beforehand, since the write index alone can send an agent to a slot.
fn reservations_tile(
    f: &Fixture,
    queue: &ManualQueue<'_>,
    reserve: impl Fn(u64) -> Checked<u64> + Sync,
) -> Checked {
    let threads = queue.half().min(4);
    let marker = f.marker()?;
    for _ in f.rounds(16) {
        marker.done.store(queue.half().into());
        let ids = queue.prepare((0..queue.half()).map(|_| &marker))?;
        let ranges = f.threads(threads, |thread| {
            let share = u64::from(queue.half() / threads);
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
        ensure_eq("the write index", queue.write(), ids.end)?;
        queue.release(ids);
        f.completes([&marker])?;
    }
    Ok(())
}

fn adds_atomically(f: &Fixture) -> Checked {
    let queue = f.queue_from(f.queue_builder().size(f.size_near(256)))?;
    reservations_tile(f, &queue, |count| Ok(queue.add_write_index(count)))
}

fn compares_and_swaps(f: &Fixture) -> Checked {
    let queue = f.queue_from(f.queue_builder().size(f.size_near(256)))?;
    queue.run_markers(3)?;
    ensure_eq(
        "the result of swapping 2 for 4 in an index of 3",
        queue.compare_exchange_write_index(2, 4),
        Err(3),
    )?;
    ensure_eq("the write index after a mismatch", queue.write(), 3)?;
    reservations_tile(f, &queue, |count| {
        let mut first = queue.write();
        f.until(
            "a swap succeeds",
            || "none has".into(),
            || {
                let swapped = queue.compare_exchange_write_index(first, first + count);
                Ok(swapped.map_err(|seen| first = seen).is_ok())
            },
        )?;
        Ok(first)
    })
}

/// Uses a soft queue, so that no agent acts on the made-up indices.
fn never_tears(f: &Fixture) -> Checked {
    let request = f.queue_builder().access(Access::Runtime);
    let queue = f.queue_from(request.soft(&f.signal(-1)?, QueueFeatures::AGENT_DISPATCH))?;
    f.note_host_only();
    passes_messages(f, "write", |value| queue.announce(value), || queue.write())?;
    let retire = |value| {
        if let Some(ring) = queue.driver().consumer_side() {
            // SAFETY: the queue has no other consumer, and every slot is free.
            unsafe { ring.set_read_index(PacketId::new(value)) };
        }
    };
    passes_messages(f, "read", retire, || queue.read())
}

fn passes_messages(
    f: &Fixture,
    name: &str,
    store: impl Fn(u64) + Sync,
    load: impl Fn() -> u64 + Sync,
) -> Checked {
    /// A multiple of this has equal 32-bit halves, so a torn access shows.
    const BOTH_HALVES: u64 = (1 << 32) + 1;
    const BURST: u64 = 64;
    let message = AtomicU64::new(0);
    let received = AtomicU64::new(0);
    let write = |end: u64| {
        for number in end + 1 - BURST..=end {
            message.store(number, Relaxed);
            store(number * BOTH_HALVES);
        }
        f.until(
            "the reader sees the index",
            || "it has not".into(),
            || Ok(received.load(Relaxed) == end),
        )
    };
    let read = |end: u64| {
        f.until(
            format_args!("the {name} index takes each value stored"),
            || format!("it is {:#x}", load()),
            || {
                let index = load();
                let number = index >> 32;
                let sent = message.load(Relaxed);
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
        let mut ends = f.rounds(32).map(|round| u64::from(round + 1) * BURST);
        ends.try_for_each(|end| if thread == 0 { write(end) } else { read(end) })
    };
    f.threads(2, side).map(drop)
}

fn read_index_only_follows(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let markers = f.markers(3)?;
    queue.stage(&markers)?;
    queue.publish(0);
    queue.publish(2);
    queue.ring(2);
    f.completes(&markers[..1])?;
    f.wait_quiet_period()?;
    let mut last = queue.read();
    ensure(
        last <= 1,
        "the read index stops at unpublished packet 1",
        format_args!("it is {last}"),
    )?;
    queue.fill_gap(1)?;
    f.completes(&markers)?;

    for _ in f.rounds(queue.slots()) {
        markers.iter().for_each(|marker| marker.done.store(1));
        let end = queue.submit(&markers)?.end;
        f.until(
            "the packets complete",
            || "they have not".into(),
            || {
                let is_done = markers.iter().all(|marker| marker.is_done());
                let read = queue.read();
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

fn invalidates_before_retiring(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let marker = f.marker()?;
    let mut checked = 0;
    let mut check_retired = || {
        let retired = checked..queue.read().min(queue.next());
        for id in retired {
            ensure_eq(
                format_args!("the type in the slot of retired packet {id}"),
                queue.type_at(id),
                PacketType::Invalid,
            )?;
            checked = id + 1;
        }
        Ok(())
    };
    for _ in 0..queue.slots() * f.rounds(3).end {
        // Waiting for room first means that each slot is checked before it is used again.
        queue.await_room(1)?;
        check_retired()?;
        marker.done.store(1);
        queue.submit([&marker])?;
        f.until(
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

fn read_index_catches_up(f: &Fixture) -> Checked {
    f.need_amd_semantics()?;
    let queue = f.queue()?;
    for count in [1, 2, queue.slots() * 4 + 1] {
        queue.run_markers(count)?;
        let end = queue.next();
        f.until(
            format_args!("the read index of the idle queue reaches {end}"),
            || format!("it is {}", queue.read()),
            || Ok(queue.read() == end),
        )?;
    }
    Ok(())
}

fn leaves_the_write_index_alone(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let mut reserved = 0;
    for count in [3, queue.slots() * 2] {
        queue.run_markers(count)?;
        reserved += u64::from(count);
        f.wait_quiet_period()?;
        ensure_eq("the write index of the idle queue", queue.write(), reserved)?;
    }
    Ok(())
}

fn allows_reserving_ahead(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let gate = f.gate()?;
    let total = queue.slots() * 3;
    // Once the gate is open all bodies do the same, so a torn fetch would do no harm.
    let barrier = f.after(&gate)?.counting(total);
    let first_lap = queue.prepare((0..queue.slots()).map(|_| &barrier))?;
    queue.announce(total.into());
    queue.release(first_lap);
    f.wait_quiet_period()?;
    ensure_eq(
        "the completion signal, while the gate is closed,",
        barrier.done.load(),
        total.into(),
    )?;
    gate.store(0);
    for _ in queue.slots()..total {
        queue.submit([&barrier])?;
    }
    f.completes([&barrier])?;
    ensure_eq("the write index", queue.write(), total.into())
}

fn counts_past_32_bits(f: &Fixture) -> Checked {
    const FIRST: u64 = (1 << 32) - 3;
    let queue = f.queue_from(f.queue_builder().first_id(PacketId::new(FIRST)))?;
    ensure_eq("(read index, write index)", (queue.read(), queue.write()), (FIRST, FIRST))?;
    queue.run_markers(queue.slots() * 3)?;
    let read = queue.read();
    let end = queue.next();
    ensure((1 << 32..=end).contains(&read), format_args!("a read index from 2^32 to {end}"), read)
}

fn retired_slots_are_free(f: &Fixture) -> Checked {
    f.for_each_stall(|stall| {
        let queue = f.queue()?;
        let stalled = f.stall(&queue, stall)?;
        if stall == Stall::Gap {
            return stalled.ends(f, &queue);
        }
        // These go as far as the read index allows, which is into the first slot once that has retired.
        let mut left = i64::from(queue.slots());
        let marker = f.marker()?.counting(left);
        let lap = queue.next() + u64::from(queue.slots());
        for _ in 0..2 {
            while queue.next() < lap.min(queue.read() + u64::from(queue.slots())) {
                queue.submit([&marker])?;
                left -= 1;
            }
            f.wait_briefly()?;
        }
        stalled.ends(f, &queue)?;
        queue.finish()?;
        f.falls_to(&marker.done, left)
    })
}
