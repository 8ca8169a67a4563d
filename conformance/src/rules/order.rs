//! The order in which packets launch.

use hsa_backend::{Capabilities, Ordered, Protocol, Queue};

use crate::fixture::{Checked, Fixture, ProducerQueue, Step, ensure, ensure_eq};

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

pub(super) fn waits_at_a_gap(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let markers = f.markers(3)?;
    queue.stage(&markers)?;
    queue.release(0..1);
    queue.release(2..3);
    f.completes(&markers[..1])?;
    f.pending(&markers[1..], "while packet 1 is unpublished")?;
    queue.fill_gap(1)?;
    f.completes(&markers)
}

fn launches_in_id_order(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let markers = f.markers(queue.half().min(16))?;
    for _ in f.rounds(16) {
        markers.iter().for_each(|marker| marker.done.store(1));
        queue.submit(&markers)?;
        f.completes_in_order(&markers)?;
    }

    // Each of these waits for the one before, so launching them in any other order stalls the queue.
    let mut chain = vec![f.marker()?];
    for previous in 0..markers.len() - 1 {
        chain.push(f.after(&chain[previous].done)?);
    }
    queue.submit(&chain)?;
    f.completes_in_order(&chain)
}

fn barrier_bit_waits_for_all(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    for follower in [f.marker()?.barrier(), f.nop()?.barrier()] {
        let flag = f.flag()?;
        let slow = f.spin(&flag)?;
        let quick = f.nop()?;
        queue.submit([&slow.step, &quick, &follower])?;
        slow.starts(f)?;
        f.pending([&follower], "while a kernel two packets earlier runs")?;
        flag.write(0, &1_u32)?;
        f.completes([&follower, &quick])?;
        slow.ends(f)?;
    }
    Ok(())
}

fn may_overlap(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let flag = f.flag()?;
    // These kernels say when they start, since an agent may overlap them and still complete in order.
    let first = f.spin(&flag)?;
    let second = f.spin(&flag)?;
    queue.submit([&first.step, &second.step])?;
    first.starts(f)?;
    if f.has(Capabilities::CONCURRENT_KERNELS) {
        let expected = "the second kernel starts while the first runs, as the agent claims";
        f.until(expected, || "it has not started".into(), || second.has_started())?;
    } else {
        f.wait_quiet_period()?;
    }
    f.note(if second.has_started()? {
        "the kernels overlapped"
    } else {
        "the kernels ran in turn"
    });
    flag.write(0, &1_u32)?;
    first.ends(f)?;
    second.ends(f)
}

pub(super) fn serves_many_producers(f: &Fixture) -> Checked {
    submit_from_threads(f, &f.producer_queue::<Ordered>()?)
}

/// Has four threads put many laps through `queue`, and checks each packet's count and order.
pub(super) fn submit_from_threads<P: Protocol>(f: &Fixture, queue: &ProducerQueue<'_, P>) -> Checked
where
    Queue<P>: Send + Sync + 'static,
{
    const THREADS: u32 = 4;
    const EACH: u32 = 8;
    queue.show_in_timeouts();
    let rounds = f.rounds(16).end.max(queue.slots() * 2 / (THREADS * EACH));
    // The signals are never set again, so a packet that runs twice shows whenever it does.
    let markers = f.threads(THREADS, |_| {
        let markers: Vec<Step> =
            f.markers(EACH)?.into_iter().map(|marker| marker.counting(rounds)).collect();
        for left in (0..i64::from(rounds)).rev() {
            markers.iter().try_for_each(|marker| queue.submit([marker]))?;
            for pair in markers.windows(2) {
                let later = pair[1].done.load();
                let earlier = pair[0].done.load();
                ensure(
                    earlier <= later,
                    "a producer's packets run in its order",
                    "one overtook the one before it",
                )?;
            }
            markers.iter().try_for_each(|marker| f.falls_to(&marker.done, left))?;
        }
        Ok(markers)
    })?;
    let last = f.marker()?.barrier();
    queue.submit([&last])?;
    f.completes([&last])?;
    markers.iter().flatten().try_for_each(|marker| {
        ensure_eq("a signal that every packet has counted down", marker.done.load(), 0)
    })
}

fn never_runs_a_stale_body(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    // After one lap every stale body is a marker with a live signal, so running one does no harm.
    queue.run_markers(queue.slots())?;
    let markers = f.markers(2)?;
    for lap in f.rounds(8) {
        let marker = &markers[lap as usize % 2];
        marker.done.store(queue.slots().into());
        // Packets go in pairs, so that the ring that follows them differs from the early one.
        for slot in (0..queue.slots()).step_by(2) {
            queue.await_room(2)?;
            let id = queue.next();
            queue.announce(id + 1);
            queue.ring(id);
            if slot == 0 {
                f.settle()?;
            }
            f.pause_randomly();
            queue.submit([marker, marker])?;
        }
        f.completes([marker])?;
    }
    f.completes(&markers)
}

fn barrier_bit_is_local(f: &Fixture) -> Checked {
    f.need_queues(2)?;
    let busy = f.queue()?;
    let other = f.queue()?;
    let flag = f.flag()?;
    let slow = f.spin(&flag)?;
    busy.submit([&slow.step])?;
    slow.starts(f)?;
    other.run(&f.marker()?.barrier())?;
    flag.write(0, &1_u32)?;
    slow.ends(f)
}
