//! The order in which packets launch.

use hsa_backend::{Capabilities, Ordered, Protocol};

use crate::bench::{Bench, Checked, Feed, Step, ensure, ensure_eq};

rules! {
    "ORDER-01" Spec Waits waits_at_a_gap ["hsa.h; HSA System Architecture 2.8.3"]
        "An INVALID slot is not run, raises no error, and holds back later slots until it is published";
    "ORDER-02" Spec Safe launches_in_id_order ["HSA Runtime"]
        "Packets launch in id order";
    "ORDER-03" Spec Waits barrier_bit_waits_for_all ["hsa.h"]
        "A packet with the barrier bit waits for all earlier packets to complete";
    "ORDER-04" Optional Waits may_overlap ["HSA Runtime"]
        "Without the barrier bit, a packet may start before earlier ones finish";
    "ORDER-05" Spec Safe serves_many_producers ["HSA Runtime; HSA System Architecture 2.8.4"]
        "With many producers, each packet runs exactly once, and each producer's packets launch in its own order";
    "ORDER-06" Spec Hazardous never_runs_a_stale_body ["HSA System Architecture 2.8.3; rocm-systems PR 10377"]
        "The body that runs is the one written before the header, even if the doorbell came first";
    "ORDER-07" Spec Waits barrier_bit_is_local ["hsa.h"]
        "The barrier bit concerns its own queue only";
}

pub(super) fn waits_at_a_gap(b: &Bench) -> Checked {
    let (lane, markers) = (b.lane()?, b.markers(3)?);
    lane.stage(&markers)?;
    lane.release(0..1);
    lane.release(2..3);
    b.completes(&markers[..1])?;
    b.pending(&markers[1..], "while packet 1 is unpublished")?;
    lane.publish(1);
    // The highest id, since what a backward ring does is another rule's business.
    lane.ring(2);
    b.completes(&markers)
}

fn launches_in_id_order(b: &Bench) -> Checked {
    let lane = b.lane()?;
    let markers = b.markers(lane.half().min(16))?;
    for _ in b.rounds(16) {
        markers.iter().for_each(|marker| marker.done.store(1));
        lane.submit(&markers)?;
        b.completes_in_order(&markers)?;
    }

    // Each of these waits for the one before, so any other order stalls, however briefly it shows.
    let mut chain = vec![b.marker()?];
    for previous in 0..markers.len() - 1 {
        chain.push(b.after(&chain[previous].done)?);
    }
    lane.submit(&chain)?;
    b.completes_in_order(&chain)
}

fn barrier_bit_waits_for_all(b: &Bench) -> Checked {
    let lane = b.lane()?;
    for follower in [b.marker()?.barrier(), b.nop()?.barrier()] {
        let flag = b.flag()?;
        let (slow, quick) = (b.spin(&flag)?, b.nop()?);
        lane.submit([&slow.step, &quick, &follower])?;
        slow.starts(b)?;
        b.pending([&follower], "while a kernel two packets earlier runs")?;
        flag.write(0, &1_u32)?;
        b.completes([&follower, &quick])?;
        slow.ends(b)?;
    }
    Ok(())
}

fn may_overlap(b: &Bench) -> Checked {
    let (lane, flag) = (b.lane()?, b.flag()?);
    // A kernel that says when it starts, since an agent may overlap and still complete in order.
    let (first, second) = (b.spin(&flag)?, b.spin(&flag)?);
    lane.submit([&first.step, &second.step])?;
    first.starts(b)?;
    if b.has(Capabilities::CONCURRENT_KERNELS) {
        let expected = "the second kernel starts while the first runs, as the agent claims";
        b.until(expected, || "it has not started".into(), || second.has_started())?;
    } else {
        b.quiet()?;
    }
    b.note(if second.has_started()? {
        "the kernels overlapped"
    } else {
        "the kernels ran in turn"
    });
    flag.write(0, &1_u32)?;
    first.ends(b)?;
    second.ends(b)
}

pub(super) fn serves_many_producers(b: &Bench) -> Checked {
    contend(b, &b.feed::<Ordered>()?)
}

/// Has four threads put many laps through `feed`, and checks each packet's count and order.
pub(super) fn contend<P: Protocol>(b: &Bench, feed: &Feed<'_, P>) -> Checked
where
    for<'a> Feed<'a, P>: Sync,
{
    const THREADS: u32 = 4;
    const EACH: u32 = 8;
    let rounds = b.rounds(16).end.max(feed.slots() * 2 / (THREADS * EACH));
    // The signals are never set again, so a packet that runs twice shows whenever it does.
    let markers = b.threads(THREADS, |_| {
        let markers: Vec<Step> =
            b.markers(EACH)?.into_iter().map(|marker| marker.counting(rounds)).collect();
        for left in (0..i64::from(rounds)).rev() {
            markers.iter().try_for_each(|marker| feed.submit([marker]))?;
            for pair in markers.windows(2) {
                let (later, earlier) = (pair[1].done.load(), pair[0].done.load());
                ensure(
                    earlier <= later,
                    "a producer's packets run in its order",
                    "one overtook the one before it",
                )?;
            }
            markers.iter().try_for_each(|marker| b.falls_to(&marker.done, left))?;
        }
        Ok(markers)
    })?;
    let last = b.marker()?.barrier();
    feed.submit([&last])?;
    b.completes([&last])?;
    markers.iter().flatten().try_for_each(|marker| {
        ensure_eq("a signal that every packet has counted down", marker.done.load(), 0)
    })
}

fn never_runs_a_stale_body(b: &Bench) -> Checked {
    let lane = b.lane()?;
    // From here on, a stale body is a marker whose signal is alive.
    lane.run_markers(lane.slots())?;
    let markers = b.markers(2)?;
    for lap in b.rounds(8) {
        let marker = &markers[lap as usize % 2];
        marker.done.store(lane.slots().into());
        for slot in 0..lane.slots() {
            lane.await_room(1)?;
            let id = lane.next();
            lane.announce(id + 1);
            lane.ring(id);
            if slot == 0 {
                b.settle()?;
            }
            b.dawdle();
            lane.submit([marker])?;
        }
        b.completes([marker])?;
    }
    b.completes(&markers)
}

fn barrier_bit_is_local(b: &Bench) -> Checked {
    b.need_queues(2)?;
    let (busy, other, flag) = (b.lane()?, b.lane()?, b.flag()?);
    let slow = b.spin(&flag)?;
    busy.submit([&slow.step])?;
    slow.starts(b)?;
    other.run(&b.marker()?.barrier())?;
    flag.write(0, &1_u32)?;
    slow.ends(b)
}
