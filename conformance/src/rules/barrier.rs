//! Barrier-AND and barrier-OR packets.

use std::fmt::Display;

use hsa_backend::{Capabilities, Signal};

use crate::fixture::{BarrierKind, Checked, Field, Fixture, ManualQueue, Step, ensure_eq, in_case};

rules! {
    "BAR-01" Spec Waits and_waits_for_all ["HSA Runtime"]
        "A barrier-AND completes only when every dependency is 0";
    "BAR-02" Spec Waits and_takes_null_as_met ["hsa.h"]
        "A barrier-AND treats a null handle as met, in any position";
    "BAR-03" Spec Waits or_waits_for_any ["HSA Runtime"]
        "A barrier-OR completes when any one dependency is 0";
    "BAR-04" Spec Waits or_takes_null_as_unmet ["hsa.h"]
        "A barrier-OR treats a null handle as unmet";
    "BAR-05" Spec Waits holds_back_later_packets ["HSA Runtime"]
        "A waiting barrier holds back later packets, even without the barrier bit";
    "BAR-06" Spec Waits only_zero_is_met ["HSA Runtime"]
        "Only the value 0 meets a dependency";
    "BAR-07" Spec Waits leaves_dependencies_alone ["HSA Runtime, by implication"]
        "A barrier leaves its dependencies unchanged";
    "BAR-08" Spec Waits open_one_at_a_time ["HSA Runtime"]
        "Successive barriers open one at a time, in order";
    "BAR-09" Spec Waits depends_on_other_queues ["HSA Runtime"]
        "A completion signal from another queue works as a dependency";
    "BAR-10" Spec Waits looks_only_once_launched ["HSA Runtime"]
        "A dependency that was 0 only before its barrier could launch is not met";
    "BAR-11" Spec Waits takes_a_signal_twice ["HSA Runtime"]
        "One signal can be every dependency of a barrier, and its completion signal too";
}

/// Checks that `barrier` waits until `gate` opens, and no longer.
fn opens_with(
    f: &Fixture,
    queue: &ManualQueue<'_>,
    barrier: &Step,
    gate: &Signal,
    why: impl Display,
) -> Checked {
    queue.submit([barrier])?;
    f.pending([barrier], why)?;
    gate.store(0);
    f.completes([barrier])
}

/// Five handles, of which only the one at `position` is `signal`.
pub(super) fn among<'a>(
    others: Option<&'a Signal>,
    position: usize,
    signal: &'a Signal,
) -> [Option<&'a Signal>; 5] {
    std::array::from_fn(|index| if index == position { Some(signal) } else { others })
}

pub(super) fn and_waits_for_all(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    (0..5).try_for_each(|last| {
        let gates = f.gates(5)?;
        let barrier = f.all_of(gates.iter().map(Some))?;
        queue.submit([&barrier])?;
        (0..5).filter(|&index| index != last).for_each(|index| gates[index].store(0));
        f.pending([&barrier], format_args!("while dependency {last} is 1"))?;
        gates[last].store(0);
        f.completes([&barrier])
    })
}

fn and_takes_null_as_met(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    queue.run(&f.all_of([None; 5])?)?;
    (0..5).try_for_each(|position| {
        let gate = f.gate()?;
        let barrier = f.all_of(among(None, position, &gate))?;
        opens_with(
            f,
            &queue,
            &barrier,
            &gate,
            format_args!("while dependency {position} is 1 and the others are null"),
        )
    })
}

fn or_waits_for_any(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let closed = f.gate()?;
    (0..5).try_for_each(|position| {
        let gate = f.gate()?;
        let barrier = f.any_of(among(Some(&closed), position, &gate))?;
        opens_with(f, &queue, &barrier, &gate, "while every dependency is 1")
    })
}

fn or_takes_null_as_unmet(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    for position in [0, 2, 4] {
        let gate = f.gate()?;
        let barrier = f.any_of(among(None, position, &gate))?;
        opens_with(
            f,
            &queue,
            &barrier,
            &gate,
            format_args!("while dependency {position} is 1 and the others are null"),
        )?;
    }
    if !f.has(Capabilities::FAULT_PROOF) {
        f.note("five null handles, which nothing can release, need a fault-proof agent");
        return Ok(());
    }
    let endless = f.any_of([None; 5])?;
    queue.submit([&endless])?;
    let checked = f.pending([&endless], "when all its dependencies are null");
    queue.inactivate()?;
    checked
}

fn holds_back_later_packets(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let gates = f.gates(2)?;
    for (barrier, gate) in [f.after(&gates[0])?, f.any_of([Some(&gates[1])])?].iter().zip(&gates) {
        let marker = f.marker()?;
        queue.submit([barrier, &marker])?;
        f.pending([&marker], "behind a waiting barrier")?;
        gate.store(0);
        f.completes([barrier, &marker])?;
    }
    Ok(())
}

fn only_zero_is_met(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let wide = f.has_wide_signals().then_some(1 << 32);
    // What AMD's hardware makes of a negative value is unconfirmed, so there it is only reported.
    let negative = f.info().emulated.then_some(-1);
    for value in [Some(2), wide, negative].into_iter().flatten() {
        let for_and = f.gate_between(value, 0)?;
        let for_or = f.gate_between(value, 0)?;
        let why = format_args!("while its dependency is {value}");
        opens_with(f, &queue, &f.after(&for_and)?, &for_and, why)?;
        opens_with(f, &queue, &f.any_of([Some(&for_or)])?, &for_or, why)?;
    }
    if negative.is_none() {
        let gate = f.gate_between(-1, 0)?;
        let barrier = f.after(&gate)?;
        queue.submit([&barrier])?;
        f.wait_quiet_period()?;
        f.note(if barrier.is_done() {
            "-1 met a dependency"
        } else {
            "-1 did not meet a dependency"
        });
        gate.store(0);
        f.completes([&barrier])?;
    }
    Ok(())
}

fn leaves_dependencies_alone(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let shared = f.gate()?;
    let unmet = f.gate()?;
    let barriers = [f.after(&shared)?, f.any_of([Some(&unmet), Some(&shared)])?, f.after(&shared)?];
    queue.submit(&barriers)?;
    shared.store(0);
    barriers.iter().try_for_each(|barrier| {
        f.completes([barrier])?;
        ensure_eq("(met dependency, unmet dependency)", (shared.load(), unmet.load()), (0, 1))
    })
}

fn open_one_at_a_time(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let gates = f.gates(3)?;
    let markers = f.markers(3)?;
    let barriers = gates.iter().map(|gate| f.after(gate)).collect::<Checked<Vec<_>>>()?;
    queue.submit(barriers.iter().zip(&markers).flat_map(|(barrier, marker)| [barrier, marker]))?;
    gates[2].store(0);
    for stage in 0..2 {
        let waiting = barriers[stage..].iter().chain(&markers[stage..]);
        f.pending(waiting, format_args!("while gate {stage} of 0, 1 and 2 is closed"))?;
        gates[stage].store(0);
        f.completes([&barriers[stage], &markers[stage]])?;
    }
    f.completes([&barriers[2], &markers[2]])
}

fn depends_on_other_queues(f: &Fixture) -> Checked {
    f.need_queues(2)?;
    let queues = (0..f.info().max_queues.min(3)).map(|_| f.queue()).collect::<Checked<Vec<_>>>()?;
    let gate = f.gate()?;
    let mut chain = vec![f.after(&gate)?];
    for previous in 0..queues.len() - 1 {
        chain.push(f.after(&chain[previous].done)?);
    }
    // Each doorbell rings before its dependency is met, and never again.
    for (queue, link) in queues.iter().zip(&chain).rev() {
        queue.submit([link])?;
    }
    f.pending(&chain, "until the queue before it has finished")?;
    gate.store(0);
    f.completes(&chain)
}

fn looks_only_once_launched(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    f.for_each_stall(|stall| {
        f.barrier_kinds().into_iter().try_for_each(|kind| {
            let stalled = f.stall(&queue, stall)?;
            let gate = f.gate_between(0, 0)?;
            let barrier = f.barrier_on(kind, &gate)?.barrier();
            queue.submit([&barrier])?;
            f.wait_briefly()?;
            gate.store(1);
            stalled.ends(f, &queue)?;
            in_case(kind, f.briefly_pending([&barrier], "if its dependency was 0 only earlier"))?;
            gate.store(0);
            f.completes([&barrier])
        })
    })
}

fn takes_a_signal_twice(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    f.barrier_kinds().into_iter().try_for_each(|kind| {
        let gate = f.gate()?;
        let barrier = match kind {
            BarrierKind::And => f.all_of([Some(&gate); 5]),
            BarrierKind::Or => f.any_of([Some(&gate); 5]),
            BarrierKind::Value => f.barrier_on(kind, &gate),
        }?;
        // SAFETY: the fixture keeps the gate.
        let barrier = unsafe { barrier.with(Field::COMPLETION_SIGNAL, gate.handle().get()) };
        let behind = f.marker()?.barrier();
        let check = || {
            queue.submit([&barrier, &behind])?;
            f.briefly_pending([&behind], "behind a barrier whose dependencies are all 1")?;
            gate.store(0);
            f.completes([&behind])?;
            f.falls_to(&gate, -1)
        };
        in_case(format_args!("{kind} that completes its own dependency"), check())
    })
}
