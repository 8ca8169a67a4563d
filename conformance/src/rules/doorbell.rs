//! Doorbells.

use aql_core::{QueueType, SignalKind};
use hsa_backend::{Access, Handlers, QueueBuilder};

use crate::bench::{Bench, Checked, Stop, ensure, ensure_eq, need};

rules! {
    "BELL-01" Spec Safe rings_for_id_0 ["HSA Runtime; rocm-systems issue 8818"]
        "Ringing with a packet's id gets it processed, also id 0 on a new or re-created queue";
    "BELL-02" Spec Safe one_ring_covers_a_batch ["HSA Runtime"]
        "One ring with the last id covers the whole batch";
    "BELL-03" Spec Waits rings_come_in_any_order ["hsa.h"]
        "On a multi-producer queue, rings may arrive in any order";
    "BELL-04" Spec Safe stale_rings_do_nothing ["hsa.h; HSA System Architecture 2.8.3"]
        "A repeated or stale ring runs nothing again";
    "BELL-05" Spec Safe loses_no_wake_up ["HSA Runtime"]
        "No wake-up is lost";
    "BELL-06" Optional Safe may_run_before_the_ring ["HSA Runtime"]
        "A valid packet may run before its ring";
    "BELL-07" Amd Safe register_takes_the_id ["ROCr, amd_aql_queue.cpp"]
        "With a doorbell of kind -1, a 64-bit store of the id to its register does what the API call does";
    "BELL-08" Amd Safe legacy_doorbell_only_rises on gfx803 ["ROCr 6.2, amd_aql_queue.cpp"]
        "With a doorbell of kind -2, queue offset 80 holds the highest id + 1, the lock ends up free, and backward rings are dropped";
    "BELL-09" Amd Safe user_signal_is_a_doorbell on user_doorbell ["ROCr, intercept_queue.cpp and host_queue.cpp"]
        "A doorbell of kind 1 works through the signal API, and is never taken for a register";
}

fn first_rings(b: &Bench, queue: impl Fn() -> QueueBuilder) -> Checked {
    b.rounds(4).try_for_each(|round| {
        let lane = b.lane_from(queue())?;
        if round == 0 {
            // Let the agent fall asleep, so that only the ring can start the packet.
            b.quiet()?;
        }
        lane.run(&b.marker()?)
    })
}

fn batches(b: &Bench, queue: QueueBuilder) -> Checked {
    let lane = b.lane_from(queue)?;
    for count in [2, 5, 16] {
        let markers = b.markers(lane.half().max(2).min(count))?;
        lane.submit(&markers)?;
        b.completes(&markers)?;
    }
    Ok(())
}

fn rings_for_id_0(b: &Bench) -> Checked {
    first_rings(b, || b.queue())
}

pub(super) fn one_ring_covers_a_batch(b: &Bench) -> Checked {
    batches(b, b.queue())
}

fn rings_come_in_any_order(b: &Bench) -> Checked {
    need(b.info().queue_type != QueueType::SINGLE, "multi-producer queues")?;
    let (lane, gate) = (b.lane()?, b.gate()?);

    // The gate keeps the agent from acting on the first ring before the second arrives.
    lane.submit([&b.after(&gate)?])?;
    let pair = b.markers(2)?;
    let k = lane.stage(&pair)?.start;
    lane.publish(k);
    lane.publish(k + 1);
    lane.ring(k + 1);
    lane.ring(k);
    b.quiet()?;
    gate.store(0);
    b.completes(&pair)?;

    let pair = b.markers(2)?;
    let k = lane.stage(&pair)?.start;
    lane.release(k + 1..k + 2);
    b.quiet()?;
    lane.release(k..k + 1);
    b.completes(&pair)
}

fn stale_rings_do_nothing(b: &Bench) -> Checked {
    let lane = b.lane()?;
    let markers: Vec<_> = b.markers(3)?.into_iter().map(|marker| marker.counting(2)).collect();
    lane.submit(&markers)?;
    markers.iter().try_for_each(|marker| b.falls_to(&marker.done, 1))?;
    for id in [2, 1, 0] {
        lane.ring(id);
        b.pending(&markers, format_args!("on its second count after a stale ring with id {id}"))?;
    }
    lane.run(&b.marker()?)?;
    markers.iter().try_for_each(|marker| ensure_eq("an old packet's signal", marker.done.load(), 1))
}

fn loses_no_wake_up(b: &Bench) -> Checked {
    let (lane, marker) = (b.lane()?, b.marker()?);
    b.rounds(2000).try_for_each(|_| {
        marker.done.store(1);
        b.dawdle();
        lane.run(&marker)
    })
}

fn may_run_before_the_ring(b: &Bench) -> Checked {
    let (lane, marker) = (b.lane()?, b.marker()?);
    let id = lane.stage([&marker])?.start;
    lane.publish(id);
    b.quiet()?;
    b.note(if marker.is_done() { "it ran before its ring" } else { "it waited for its ring" });
    lane.ring(id);
    b.completes([&marker])
}

fn register_takes_the_id(b: &Bench) -> Checked {
    let kind = b.lane_from(b.queue().access(Access::Runtime))?.driver().doorbell_kind();
    need(kind == SignalKind::DOORBELL, "a doorbell of kind -1")?;
    let direct = || b.queue().access(Access::Direct);
    first_rings(b, direct)?;
    batches(b, direct())
}

fn legacy_doorbell_only_rises(b: &Bench) -> Checked {
    let lane = b.lane()?;
    need(
        lane.driver().doorbell_kind() == SignalKind::LEGACY_DOORBELL,
        "a doorbell of kind -2, as gfx7 and gfx8 have",
    )?;
    let check = |when: &str, highest: u64| {
        let queue = lane.driver().amd_queue().ok_or_else(|| Stop::needs("an amd_queue_t"))?;
        ensure_eq(
            format_args!("offset 80 {when}"),
            queue.max_legacy_doorbell_dispatch_id_plus_1.get(),
            highest + 1,
        )?;
        ensure_eq(format_args!("the lock {when}"), queue.legacy_doorbell_lock.get(), 0)
    };
    lane.run_markers(3)?;
    check("after a ring", 2)?;
    lane.ring(0);
    check("after a backward ring", 2)?;
    lane.run(&b.marker()?)?;
    check("after the next ring", 3)
}

fn user_signal_is_a_doorbell(b: &Bench) -> Checked {
    // The agent's own doorbells are of this kind under a profiler, and a soft queue's always is.
    let is_native = b.lane()?.driver().doorbell_kind() == SignalKind::USER;
    let queue = || {
        if is_native { b.queue() } else { b.queue().serve(Handlers::new()) }
    };
    if !is_native {
        b.note("on a soft queue");
    }
    ensure_eq(
        "the doorbell's kind",
        b.lane_from(queue())?.driver().doorbell_kind(),
        SignalKind::USER,
    )?;
    let direct = queue().access(Access::Direct).build_raw();
    ensure(direct.is_err(), "direct access to a doorbell of kind 1 is refused", "it was granted")?;
    first_rings(b, queue)?;
    batches(b, queue())
}
