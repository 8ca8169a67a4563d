//! The fields of packets, at their full width and at their edges.

mod grid;

use std::time::Instant;

use aql_core::Condition::{self, Eq, Gte, Lt, Ne};
use aql_core::kernarg::LaunchArgs;
use aql_core::{Geometry, PacketId};
use hsa_backend::{Capabilities, MemoryKind};

use self::grid::{grids_are_wide, long_grids_do_not_end_early, workgroups_keep_their_shape};
use crate::fixture::{Checked, Fixture, ManualQueue, ensure_eq, in_case, need};

rules! {
    "FIELD-01" Spec Safe grids_are_wide ["hsa.h"]
        "A grid's size has 32 bits on each axis, as far as the agent's speed lets that be tried";
    "FIELD-02" Spec Safe workgroups_keep_their_shape ["hsa.h"]
        "A workgroup has the packet's size on each axis, from 1 to the limit and in any shape";
    "FIELD-03" Amd Waits barrier_value_is_wide ["hsa_ext_amd.h"]
        "Every bit of a barrier-value's signal, mask and operand counts, and each condition holds at its edges";
    "FIELD-04" Spec Waits dependencies_are_wide ["HSA Runtime"]
        "Any one bit of a dependency's value keeps a barrier waiting, in any position";
    "FIELD-05" Spec Safe completion_is_wide ["HSA Runtime"]
        "Every type of packet subtracts 1 from any value of its signal: from 0, from below it, and across each carry";
    "FIELD-06" Spec Safe kernargs_need_16_bytes ["hsa.h"]
        "Kernargs may begin on any multiple of 16 bytes, and cross a page";
    "FIELD-07" Spec Safe ids_are_wide ["HSA System Architecture 2.8.3"]
        "Packet ids have 64 bits, for every type of packet";
    "FIELD-08" Spec MockOnly long_grids_do_not_end_early ["hsa.h"]
        "A grid that is too long to wait for does not complete before its last work-item has run";
}

/// A barrier-value's mask, condition and operand, a value that fails those, and one that meets them.
type Comparison = (i64, Condition, i64, i64, i64);

fn comparisons() -> impl Iterator<Item = Comparison> {
    const MIN: i64 = i64::MIN;
    const MAX: i64 = i64::MAX;
    let each_bit = (0..64)
        .map(|bit| 1_i64 << bit)
        .flat_map(|bit| [(!0, Eq, bit, 0, bit), (bit, Ne, 0, !bit, bit), (!bit, Eq, !bit, 0, !0)]);
    let edges = [MIN + 1, -1 << 32, -1 << 31, -1, 0, 1, 1 << 31, 1 << 32, MAX];
    let beside = edges.into_iter().flat_map(|edge| {
        [
            (!0, Lt, edge, edge, edge - 1),
            (!0, Gte, edge, edge - 1, edge),
            (!0, Ne, edge, edge, !edge),
        ]
    });
    let others = [
        // An agent that compares by subtracting overflows on these.
        (!0, Lt, 1, MAX, MIN),
        (!0, Gte, -1, MIN, MAX),
        // Here the low 32 bits compare the other way round from all 64.
        (!0, Lt, 5, 1 << 32, (-1 << 32) + 7),
        (!0, Gte, 5, (-1 << 32) + 7, 1 << 32),
        // The mask is for the signal alone, and for every condition.
        (0xF, Lt, 8, 0x09 - 0x100, 0x101),
        (0xF, Gte, 8, 0x101, 0x09 - 0x100),
    ];
    each_bit.chain(beside).chain(others)
}

fn barrier_value_is_wide(f: &Fixture) -> Checked {
    need(f.info().limits.barrier_value, "the barrier-value packet")?;
    let queue = f.queue()?;
    let case = |mask: i64, condition: Condition, operand: i64, signal: i64| {
        format!("({signal:#x} & {mask:#x}) {condition} {operand:#x}")
    };
    for (mask, condition, operand, closed, open) in comparisons() {
        let gate = f.gate_between(closed, open)?;
        let barrier = f.barrier_value(Some(&gate), mask, condition, operand)?;
        queue.submit([&barrier])?;
        let held = f.briefly_pending([&barrier], "while its comparison is false");
        in_case(case(mask, condition, operand, closed), held)?;
        gate.store(open);
        in_case(case(mask, condition, operand, open), f.completes([&barrier]))?;
    }
    // These hold for every value of the signal. If an agent waits anyway, the gate opens at the end.
    for (mask, condition, operand) in [(0xF, Ne, 0x13), (0xF, Lt, 0x13), (0, Eq, 0)] {
        let signal = f.gate_between(3, 0)?;
        let barrier = f.barrier_value(Some(&signal), mask, condition, operand)?;
        in_case(case(mask, condition, operand, 3), queue.run(&barrier))?;
    }
    Ok(())
}

fn dependencies_are_wide(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let (met, unmet) = (f.signal(0)?, f.gate()?);
    let sign = if f.has_wide_signals() { 63 } else { 31 };
    // What AMD's hardware makes of a negative value is unconfirmed.
    let negative = f.info().emulated.then_some(-1_i64 << sign);
    if negative.is_none() {
        f.note("the sign bit was not tried");
    }
    for (number, value) in (0..sign).map(|bit| 1 << bit).chain(negative).enumerate() {
        let position = number % 5;
        let gates = [f.gate_between(value, 0)?, f.gate_between(value, 0)?];
        let and = f.all_of(super::barrier::among(Some(&met), position, &gates[0]))?;
        let or = f.any_of(super::barrier::among(Some(&unmet), position, &gates[1]))?;
        for (barrier, gate) in [and, or].iter().zip(&gates) {
            queue.submit([barrier])?;
            f.briefly_pending(
                [barrier],
                format_args!("while dependency {position} is {value:#x}"),
            )?;
            gate.store(0);
            f.completes([barrier])?;
        }
    }
    Ok(())
}

fn completion_is_wide(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let mut starts = vec![2, 0, -1, 1 << 8, 1 << 16, i32::MAX.into()];
    if f.has_wide_signals() {
        starts.extend([1 << 31, 1 << 32, (1 << 32) + 1, -1 << 32, 1 << 48, i64::MAX, i64::MIN + 1]);
    }
    f.for_each_kind(|kind| {
        let step = f.packet_of(kind)?;
        starts.iter().try_for_each(|&start| {
            step.done.store(start);
            queue.submit([&step])?;
            queue.finish()?;
            let expected = format_args!("completion takes a signal of {start} to {}", start - 1);
            let seen = || format!("it is {}", step.done.load());
            f.until(expected, seen, || Ok(step.done.load() == start - 1))
        })
    })
}

fn kernargs_need_16_bytes(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    // Whatever the alignment of their block, some of these lie across a page.
    let across_pages = (1..=16).map(|step| step * 256 - 16);
    (0..64).step_by(16).chain(across_pages).try_for_each(|offset| {
        let echo = f.echo(LaunchArgs::new(Geometry::SINGLE))?;
        let block = f.buffer_like(MemoryKind::Kernarg, offset + echo.step.kernargs()?.len())?;
        let check = || {
            queue.run(&f.move_kernargs(echo.step.clone(), &block, offset)?)?;
            echo.result().map(drop)
        };
        in_case(format_args!("kernargs {offset} bytes into their block"), check())
    })
}

fn ids_are_wide(f: &Fixture) -> Checked {
    if !f.has(Capabilities::PRESET_PACKET_ID) {
        return counts_up(f);
    }
    for bit in [8, 16, 24, 31, 32, 33, 48, 62, 63] {
        let first = (1 << bit) - 2;
        let queue = f.queue_from(f.queue_builder().first_id(PacketId::new(first)))?;
        in_case(format_args!("ids from 2^{bit} - 2"), runs_every_type(f, &queue))?;
    }
    Ok(())
}

/// An agent that starts every queue at 0 has to be taken past 2^16 a packet at a time.
fn counts_up(f: &Fixture) -> Checked {
    let size = f.size_near(f.rounds(1024).end.clamp(16, 1024).next_power_of_two());
    let queue = f.queue_from(f.queue_builder().size(size))?;
    let end = Instant::now() + f.time_budget(1000);
    while queue.next() < 1 << 16 && Instant::now() < end {
        queue.run_markers(size / 4)?;
    }
    f.note(format_args!("its queues start at 0, so ids were tried up to {}", queue.next()));
    runs_every_type(f, &queue)
}

fn runs_every_type(f: &Fixture, queue: &ManualQueue<'_>) -> Checked {
    // A batch that crosses the power of two, and then a lap beyond it.
    queue.run_markers(queue.slots() + 4)?;
    f.for_each_kind(|kind| queue.run(&f.packet_of(kind)?))?;
    let read = queue.read();
    let is_close = queue.next().wrapping_sub(read) <= queue.slots().into();
    ensure_eq(
        format_args!("whether read index {read} is within a ring of the ids"),
        is_close,
        true,
    )?;
    if f.has(Capabilities::AMD_SEMANTICS) && f.has_kernels()? {
        let echoed = f.echo(LaunchArgs::new(Geometry::SINGLE))?.run(queue)?;
        ensure_eq("the dispatch id", echoed.packet_id.get(), queue.next() - 1)?;
    }
    Ok(())
}
