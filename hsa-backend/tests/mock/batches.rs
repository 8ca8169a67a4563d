//! Barriers, signals and replay.

use std::thread;

use aql_core::pm4::{IndirectBuffer, WriteData};
use aql_core::{Condition, Packet, Pm4IndirectBuffer, gem5};
use hsa_backend::mock::{Mock, Quirks};
use hsa_backend::{
    Access, Arg, Error, LaunchError, MemoryKind, Protocol, Queue, Signal, Single, Standard,
    SubmitError, Until, WaitError, WaitMode,
};

use crate::support::*;

#[test]
fn a_wait_for_twelve_signals_needs_each_of_them() {
    for last in 0..12 {
        let (mock, agent) = stepped(Quirks::empty());
        let signals: Vec<_> =
            (0..12).map(|at| agent.signal((at == last).into()).unwrap()).collect();
        let queue = agent.queue().build().unwrap();
        let mut batch = agent.batch();
        batch.wait_all(&signals.iter().collect::<Vec<_>>());
        let submission = queue.submit(&batch, NOW).unwrap();
        settle(&mock);
        assert_eq!(submission.wait(NOW), Err(WaitError::TimedOut { signal: None }));
        signals[last].store(0);
        settle(&mock);
        assert_eq!(submission.wait(NOW), Ok(()));
    }
}

#[test]
fn a_wait_for_any_needs_one_and_a_step_can_complete_several_signals() {
    let (mock, agent) = stepped(Quirks::empty());
    let [a, b, first, second] = [1; 4].map(|value| agent.signal(value).unwrap());
    let queue = agent.queue().build().unwrap();
    let mut batch = agent.batch();
    batch.wait_any([&a, &b]).signal(&first).signal(&second);
    queue.submit(&batch, NOW).unwrap();
    settle(&mock);
    assert_eq!((first.load(), second.load()), (1, 1));
    b.store(0);
    settle(&mock);
    assert_eq!((first.load(), second.load()), (0, 0));
}

#[test]
fn a_submission_ends_only_when_its_concurrent_steps_have() {
    let (mock, agent) = stepped(Quirks::EARLY_RETIREMENT);
    let flag = agent.allocate(MemoryKind::FineGrained, 4).unwrap();
    let queue = agent.queue().build().unwrap();
    let mut batch = agent.batch();
    record(&mut batch, &spinner(&mock), &[(&flag).into()]);
    batch.marker().concurrent();
    let submission = queue.submit(&batch, NOW).unwrap();
    settle(&mock);
    assert_eq!(submission.wait(NOW), Err(WaitError::TimedOut { signal: None }));
    flag.write(0, &1_u32).unwrap();
    settle(&mock);
    assert_eq!(submission.wait(NOW), Ok(()));
}

#[test]
fn replays_in_flight_keep_the_arguments_they_were_submitted_with() {
    let (mock, agent) = stepped(Quirks::all());
    let [zero, out] = [4, 4000].map(|len| agent.allocate(MemoryKind::Device, len).unwrap());
    let queue = agent.queue().build().unwrap();
    let mut batch = agent.batch();
    let step =
        record(&mut batch, &adder(&mock), &[(&zero).into(), (&out).into(), Arg::of(&0_u32)]).id();
    // Enough to outgrow the kernarg ring with work in flight, and then to wrap around the new one.
    for round in 0..5_u32 {
        for index in 0..1000 {
            // SAFETY: the mock checks every address.
            unsafe {
                batch.set_arg(step, 1, Arg::BufferAt(&out, 4 * index as usize)).unwrap();
                batch.set_arg(step, 2, Arg::of(&(index + round))).unwrap();
            }
            queue.submit(&batch, NOW).unwrap();
        }
        settle(&mock);
        assert_eq!(
            out.read::<[u32; 1000]>(0).unwrap(),
            std::array::from_fn(|at| at as u32 + round)
        );
    }
    assert_eq!(mock.mistakes(), []);

    let mut other = agent.batch();
    let args = [(&zero).into(), (&out).into(), Arg::of(&0_u32)];
    let foreign = record(&mut other, &adder(&mock), &args).id();
    batch.clear();
    record(&mut batch, &adder(&mock), &args);
    for wrong in [step, foreign, batch.marker().id()] {
        // SAFETY: it is refused.
        let patched = unsafe { batch.set_arg(wrong, 2, Arg::of(&0_u32)) };
        assert_eq!(patched, Err(LaunchError::NotALaunch));
    }
}

#[test]
fn a_batch_that_cannot_go_in_claims_nothing() {
    let (mock, agent) = stepped(Quirks::empty());
    let queue = agent.queue().size(4).build().unwrap();
    let mut batch = agent.batch();
    for _ in 0..3 {
        batch.marker();
    }
    queue.submit(&batch, NOW).unwrap();
    assert!(matches!(
        queue.submit(&batch, NOW),
        Err(SubmitError::Wait(WaitError::TimedOut { signal: None }))
    ));
    for _ in 0..2 {
        batch.marker();
    }
    assert!(matches!(
        queue.submit(&batch, LONG),
        Err(SubmitError::BatchTooLong { packets: 5, slots: 5, .. })
    ));
    // SAFETY: it is refused.
    assert!(unsafe { batch.packet(Packet::INVALID) }.is_err());
    settle(&mock);
    assert_eq!((queue.read_index().get(), queue.write_index().get()), (3, 3));
}

#[test]
fn another_agents_handles_are_refused() {
    let (mock, agent) = stepped(Quirks::empty());
    let (other_mock, other) = stepped(Quirks::empty());
    let queue = agent.queue().build().unwrap();
    let refusal = |batch: &_| match queue.submit(batch, NOW) {
        Err(SubmitError::Resource(Error::ForeignHandle(what))) => what,
        other => panic!("{other:?}"),
    };
    let [ours, theirs] =
        [&agent, &other].map(|agent| agent.allocate(MemoryKind::Device, 4).unwrap());
    let mut batches = [other.batch(), agent.batch(), agent.batch(), agent.batch()];
    batches[1].marker().signal(&other.signal(1).unwrap());
    record(&mut batches[2], &spinner(&mock), &[(&theirs).into()]);
    record(&mut batches[3], &spinner(&other_mock), &[(&ours).into()]);
    assert_eq!(batches.each_ref().map(refusal), ["batch", "signal", "buffer", "kernel"]);
    assert_eq!(queue.write_index().get(), 0);
}

#[test]
fn pm4_brackets_a_launch_in_either_form() {
    for (target, slots) in [("gfx90a", 4), ("gfx803", 7)] {
        let mock = Mock::builder().stepped().target(target.parse().unwrap()).build().unwrap();
        let agent = mock.agent();
        let [cell, seen] = [4; 2].map(|len| agent.allocate(MemoryKind::FineGrained, len).unwrap());
        let queue = agent.queue().size(8).build().unwrap();
        let mut batch = agent.batch();
        for value in [10, 20] {
            let commands = agent.allocate(MemoryKind::Executable, 20).unwrap();
            commands.write(0, &WriteData::encode(cell.address(), value).unwrap()).unwrap();
            let buffer = IndirectBuffer::new(commands.address(), 5).unwrap();
            // SAFETY: the commands are valid and retained.
            unsafe { batch.pm4(Pm4IndirectBuffer::new(buffer)) }.retain(&commands);
            if value == 10 {
                record(
                    &mut batch,
                    &adder(&mock),
                    &[(&cell).into(), (&seen).into(), Arg::of(&1_u32)],
                );
            }
        }
        for lap in 1..4 {
            let submission = queue.submit(&batch, NOW).unwrap();
            settle(&mock);
            submission.wait(NOW).unwrap();
            assert_eq!([&seen, &cell].map(|buffer| buffer.read::<u32>(0).unwrap()), [11, 20]);
            assert_eq!(queue.write_index().get(), lap * slots, "{target}");
        }
        assert_eq!(mock.mistakes(), []);
    }
}

#[test]
fn a_stolen_signal_is_the_kernels_own() {
    let (mock, agent) = stepped(Quirks::empty());
    let [flag, stolen] = [8; 2].map(|len| agent.allocate(MemoryKind::FineGrained, len).unwrap());
    let [kernel_done, theft_done] = [1; 2].map(|value| agent.signal(value).unwrap());
    let queue = agent.queue().build().unwrap();
    let mut batch = agent.batch();
    batch.marker();
    record(&mut batch, &spinner(&mock), &[(&flag).into()]).signal(&kernel_done);
    let steal = gem5::Function::StealKernelSignal { kernel_id: 0, destination: stolen.address() };
    // SAFETY: the buffer and the signal outlive the queue.
    unsafe { batch.packet(steal.dispatch(theft_done.handle())) }.unwrap();
    queue.submit(&batch, NOW).unwrap();
    settle(&mock);
    assert_eq!((theft_done.load(), kernel_done.load()), (0, 1));
    assert_eq!(stolen.read::<u64>(0).unwrap(), kernel_done.handle().get());
}

/// Mixes typed and raw submissions, each of which takes 1 from `left`.
fn produce<P: Protocol>(queue: &Queue<P>, left: &Signal, count: i64) {
    let mut batch = queue.agent().batch();
    batch.marker().signal(left);
    for _ in 0..count / 4 {
        queue.submit(&batch, LONG).unwrap();
        // SAFETY: the signal outlives the queue.
        unsafe { queue.submit_packets(&[marker(left); 3], LONG) }.unwrap();
    }
}

#[test]
fn every_protocol_and_route_delivers_each_packet_once_under_every_quirk() {
    for seed in 0..32 {
        let mock = Mock::builder().awkward(seed).build().unwrap();
        let agent = mock.agent();
        let access = [Access::Runtime, Access::Direct][seed as usize / 16];
        let left = agent.signal(6 * 200).unwrap();
        let builder = || agent.queue().size(8).access(access);
        let ordered = builder().build().unwrap();
        let standard = builder().protocol::<Standard>().build().unwrap();
        let single = builder().protocol::<Single>().build().unwrap();
        // SAFETY: the queue outlives the view, and follows the standard protocol.
        let borrowed = unsafe { agent.borrow_queue(standard.address()) }.unwrap();
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| produce(&ordered, &left, 200));
            }
            scope.spawn(|| produce(&standard, &left, 200));
            scope.spawn(|| produce(&borrowed, &left, 200));
            produce(&single, &left, 200);
        });
        assert_eq!(left.wait(Until(Condition::Lt, 1), LONG), Ok(0));
        agent.shut_down().unwrap();
        assert_eq!((left.load(), mock.mistakes()), (0, vec![]), "seed {seed}");
    }
}

#[test]
fn a_wait_for_any_signal_names_the_one_that_ended_it() {
    let agent = Mock::new().agent();
    let other = Mock::new().agent();
    for (mode, second) in
        [(WaitMode::Sleep, &agent), (WaitMode::Spin, &agent), (WaitMode::Sleep, &other)]
    {
        let a = agent.signal(1).unwrap();
        let b = second.signal(1).unwrap();
        let wanted = [(&a, Until::ZERO), (&b, Until(Condition::Lt, 0))];
        assert_eq!(Signal::wait_any(mode, &wanted, NOW), Err(WaitError::TimedOut { signal: None }));
        thread::scope(|scope| {
            scope.spawn(|| b.add(-4));
            assert_eq!(Signal::wait_any(mode, &wanted, LONG), Ok((1, -3)));
        });
    }
}
