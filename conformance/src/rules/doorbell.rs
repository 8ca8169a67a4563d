//! Doorbells.

use aql_core::{QueueType, SignalKind};
use hsa_backend::{Access, Handlers, QueueBuilder};

use crate::fixture::{Checked, Fixture, Stop, ensure, ensure_eq, need};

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

fn first_rings(f: &Fixture, builder: impl Fn() -> QueueBuilder) -> Checked {
    f.rounds(4).try_for_each(|_| {
        let queue = f.queue_from(builder())?;
        // Let the agent fall asleep, so that only the ring can start the packet.
        f.wait_quiet_period()?;
        queue.run(&f.marker()?)?;
        // The next queue's first ring is then the same as this one's last.
        queue.close();
        Ok(())
    })
}

fn batches(f: &Fixture, builder: QueueBuilder) -> Checked {
    let queue = f.queue_from(builder)?;
    for count in [2, 5, 16] {
        let markers = f.markers(queue.half().max(2).min(count))?;
        queue.submit(&markers)?;
        f.completes(&markers)?;
    }
    Ok(())
}

fn rings_for_id_0(f: &Fixture) -> Checked {
    first_rings(f, || f.queue_builder())
}

pub(super) fn one_ring_covers_a_batch(f: &Fixture) -> Checked {
    batches(f, f.queue_builder())
}

fn rings_come_in_any_order(f: &Fixture) -> Checked {
    need(f.info().queue_type != QueueType::SINGLE, "multi-producer queues")?;
    let queue = f.queue()?;
    let gate = f.gate()?;

    // The gate keeps the agent from acting on the first ring before the second arrives.
    queue.submit([&f.after(&gate)?])?;
    let pair = f.markers(2)?;
    let k = queue.stage(&pair)?.start;
    queue.publish(k);
    queue.publish(k + 1);
    queue.ring(k + 1);
    queue.ring(k);
    f.wait_quiet_period()?;
    gate.store(0);
    f.completes(&pair)?;

    let pair = f.markers(2)?;
    let k = queue.stage(&pair)?.start;
    queue.release(k + 1..k + 2);
    f.wait_quiet_period()?;
    queue.release(k..k + 1);
    f.completes(&pair)
}

fn stale_rings_do_nothing(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let markers: Vec<_> = f.markers(3)?.into_iter().map(|marker| marker.counting(2)).collect();
    queue.submit(&markers)?;
    markers.iter().try_for_each(|marker| f.falls_to(&marker.done, 1))?;
    for id in [2, 1, 0] {
        queue.ring(id);
        f.pending(&markers, format_args!("on its second count after a stale ring with id {id}"))?;
    }
    queue.run(&f.marker()?)?;
    markers.iter().try_for_each(|marker| ensure_eq("an old packet's signal", marker.done.load(), 1))
}

fn loses_no_wake_up(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let marker = f.marker()?;
    f.rounds(2000).try_for_each(|_| {
        marker.done.store(1);
        f.pause_randomly();
        queue.run(&marker)
    })
}

fn may_run_before_the_ring(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let marker = f.marker()?;
    let id = queue.stage([&marker])?.start;
    queue.publish(id);
    f.wait_quiet_period()?;
    f.note(if marker.is_done() { "it ran before its ring" } else { "it waited for its ring" });
    queue.ring(id);
    f.completes([&marker])
}

fn register_takes_the_id(f: &Fixture) -> Checked {
    let kind = f.queue_from(f.queue_builder().access(Access::Runtime))?.driver().doorbell_kind();
    need(kind == SignalKind::DOORBELL, "a doorbell of kind -1")?;
    let direct = || f.queue_builder().access(Access::Direct);
    first_rings(f, direct)?;
    batches(f, direct())
}

fn legacy_doorbell_only_rises(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    need(
        queue.driver().doorbell_kind() == SignalKind::LEGACY_DOORBELL,
        "a doorbell of kind -2, as gfx7 and gfx8 have",
    )?;
    let check = |when: &str, highest: u64| {
        let amd = queue.driver().amd_queue().ok_or_else(|| Stop::needs("an amd_queue_t"))?;
        ensure_eq(
            format_args!("offset 80 {when}"),
            amd.max_legacy_doorbell_dispatch_id_plus_1.get(),
            highest + 1,
        )?;
        ensure_eq(format_args!("the lock {when}"), amd.legacy_doorbell_lock.get(), 0)
    };
    queue.run_markers(3)?;
    check("after a ring", 2)?;
    queue.ring(0);
    check("after a backward ring", 2)?;
    queue.run(&f.marker()?)?;
    check("after the next ring", 3)
}

fn user_signal_is_a_doorbell(f: &Fixture) -> Checked {
    // The agent's own doorbells are of this kind under a profiler, and a soft queue's always is.
    let is_native = f.queue()?.driver().doorbell_kind() == SignalKind::USER;
    let builder = || {
        if is_native { f.queue_builder() } else { f.queue_builder().serve(Handlers::new()) }
    };
    if !is_native {
        f.note("on a soft queue");
    }
    ensure_eq(
        "the doorbell's kind",
        f.queue_from(builder())?.driver().doorbell_kind(),
        SignalKind::USER,
    )?;
    let direct = builder().access(Access::Direct).build_raw();
    ensure(direct.is_err(), "direct access to a doorbell of kind 1 is refused", "it was granted")?;
    first_rings(f, builder)?;
    batches(f, builder())
}
