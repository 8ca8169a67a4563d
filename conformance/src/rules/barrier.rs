//! Barrier-AND and barrier-OR packets.

use std::fmt::Display;

use hsa_backend::{Capabilities, MachineModel, Signal};

use crate::bench::{Bench, Checked, Lane, Step, ensure_eq};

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
}

/// Checks that `barrier` waits until `gate` opens, and no longer.
fn opens_with(
    b: &Bench,
    lane: &Lane<'_>,
    barrier: &Step,
    gate: &Signal,
    why: impl Display,
) -> Checked {
    lane.submit([barrier])?;
    b.pending([barrier], why)?;
    gate.store(0);
    b.completes([barrier])
}

/// Five handles, of which only the one at `position` is `signal`.
fn among<'a>(
    others: Option<&'a Signal>,
    position: usize,
    signal: &'a Signal,
) -> [Option<&'a Signal>; 5] {
    std::array::from_fn(|index| if index == position { Some(signal) } else { others })
}

pub(super) fn and_waits_for_all(b: &Bench) -> Checked {
    let lane = b.lane()?;
    (0..5).try_for_each(|last| {
        let gates = b.gates(5)?;
        let barrier = b.all_of(gates.iter().map(Some))?;
        lane.submit([&barrier])?;
        (0..5).filter(|&index| index != last).for_each(|index| gates[index].store(0));
        b.pending([&barrier], format_args!("while dependency {last} is 1"))?;
        gates[last].store(0);
        b.completes([&barrier])
    })
}

fn and_takes_null_as_met(b: &Bench) -> Checked {
    let lane = b.lane()?;
    lane.run(&b.all_of([None; 5])?)?;
    (0..5).try_for_each(|position| {
        let gate = b.gate()?;
        let barrier = b.all_of(among(None, position, &gate))?;
        opens_with(
            b,
            &lane,
            &barrier,
            &gate,
            format_args!("while dependency {position} is 1 and the others are null"),
        )
    })
}

fn or_waits_for_any(b: &Bench) -> Checked {
    let (lane, closed) = (b.lane()?, b.gate()?);
    (0..5).try_for_each(|position| {
        let gate = b.gate()?;
        let barrier = b.any_of(among(Some(&closed), position, &gate))?;
        opens_with(b, &lane, &barrier, &gate, "while every dependency is 1")
    })
}

fn or_takes_null_as_unmet(b: &Bench) -> Checked {
    let lane = b.lane()?;
    for position in [0, 2, 4] {
        let gate = b.gate()?;
        let barrier = b.any_of(among(None, position, &gate))?;
        opens_with(
            b,
            &lane,
            &barrier,
            &gate,
            format_args!("while dependency {position} is 1 and the others are null"),
        )?;
    }
    if !b.has(Capabilities::FAULT_PROOF) {
        b.note("five null handles, which nothing can release, need a fault-proof agent");
        return Ok(());
    }
    let endless = b.any_of([None; 5])?;
    lane.submit([&endless])?;
    let checked = b.pending([&endless], "when all its dependencies are null");
    lane.inactivate()?;
    checked
}

fn holds_back_later_packets(b: &Bench) -> Checked {
    let (lane, gates) = (b.lane()?, b.gates(2)?);
    for (barrier, gate) in [b.after(&gates[0])?, b.any_of([Some(&gates[1])])?].iter().zip(&gates) {
        let marker = b.marker()?;
        lane.submit([barrier, &marker])?;
        b.pending([&marker], "behind a waiting barrier")?;
        gate.store(0);
        b.completes([barrier, &marker])?;
    }
    Ok(())
}

fn only_zero_is_met(b: &Bench) -> Checked {
    let lane = b.lane()?;
    let wide = (b.info().machine_model == MachineModel::Large).then_some(1 << 32);
    // What AMD's hardware makes of a negative value is unconfirmed, so there it is only reported.
    let negative = b.info().emulated.then_some(-1);
    for value in [Some(2), wide, negative].into_iter().flatten() {
        let (for_and, for_or) = (b.gate_between(value, 0)?, b.gate_between(value, 0)?);
        let why = format_args!("while its dependency is {value}");
        opens_with(b, &lane, &b.after(&for_and)?, &for_and, why)?;
        opens_with(b, &lane, &b.any_of([Some(&for_or)])?, &for_or, why)?;
    }
    if negative.is_none() {
        let gate = b.gate_between(-1, 0)?;
        let barrier = b.after(&gate)?;
        lane.submit([&barrier])?;
        b.quiet()?;
        b.note(if barrier.is_done() {
            "-1 met a dependency"
        } else {
            "-1 did not meet a dependency"
        });
        gate.store(0);
        b.completes([&barrier])?;
    }
    Ok(())
}

fn leaves_dependencies_alone(b: &Bench) -> Checked {
    let (lane, shared, unmet) = (b.lane()?, b.gate()?, b.gate()?);
    let barriers = [b.after(&shared)?, b.any_of([Some(&unmet), Some(&shared)])?, b.after(&shared)?];
    lane.submit(&barriers)?;
    shared.store(0);
    barriers.iter().try_for_each(|barrier| {
        b.completes([barrier])?;
        ensure_eq("(met dependency, unmet dependency)", (shared.load(), unmet.load()), (0, 1))
    })
}

fn open_one_at_a_time(b: &Bench) -> Checked {
    let (lane, gates, markers) = (b.lane()?, b.gates(3)?, b.markers(3)?);
    let barriers = gates.iter().map(|gate| b.after(gate)).collect::<Checked<Vec<_>>>()?;
    lane.submit(barriers.iter().zip(&markers).flat_map(|(barrier, marker)| [barrier, marker]))?;
    gates[2].store(0);
    for stage in 0..2 {
        let waiting = barriers[stage..].iter().chain(&markers[stage..]);
        b.pending(waiting, format_args!("while gate {stage} of 0, 1 and 2 is closed"))?;
        gates[stage].store(0);
        b.completes([&barriers[stage], &markers[stage]])?;
    }
    b.completes([&barriers[2], &markers[2]])
}

fn depends_on_other_queues(b: &Bench) -> Checked {
    b.need_queues(2)?;
    let lanes = (0..b.info().max_queues.min(3)).map(|_| b.lane()).collect::<Checked<Vec<_>>>()?;
    let gate = b.gate()?;
    let mut chain = vec![b.after(&gate)?];
    for previous in 0..lanes.len() - 1 {
        chain.push(b.after(&chain[previous].done)?);
    }
    // Each doorbell rings before its dependency is met, and never again.
    for (lane, link) in lanes.iter().zip(&chain).rev() {
        lane.submit([link])?;
    }
    b.pending(&chain, "until the queue before it has finished")?;
    gate.store(0);
    b.completes(&chain)
}
