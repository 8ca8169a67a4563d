//! The mock's race detector, on batches, streams and copies.

use std::thread;
use std::time::Duration;

use aql_core::FenceScope::{self, Agent, System};
use aql_core::kernarg::{ArgKind, ArgSpec};
use aql_core::{DeviceAddress, Geometry};
use aql_queue::Activity;
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::{Interrupt, Mock, Workgroup};
use hsa_backend::race::{Actor, Missing, Use};
use hsa_backend::{Arg, Buffer, Kernel, Launch, MemoryKind, Queue, Stream, Submission};

use crate::support::{LONG, Op, Rig, assert_says, compiled, interpreting, queues};

const NONE: FenceScope = FenceScope::None;

fn missing(mock: &Mock) -> Vec<Missing> {
    assert_eq!(mock.mistakes(), []);
    mock.races().iter().map(|race| race.missing).collect()
}

fn settle(mock: &Mock) {
    while mock.step() == Activity::Progressed {}
}

fn writer() -> Op {
    Op::launch(0..4, [0..0, 0..0])
}

fn reader() -> Op {
    Op::launch(8..9, [2..6, 0..0])
}

#[test]
fn compiled_kernels_race_for_want_of_order_release_or_acquire_on_every_seed() {
    let cases = [
        (true, Agent, Agent, vec![]),
        (false, Agent, Agent, vec![Missing::Order]),
        (true, NONE, Agent, vec![Missing::Release(Agent)]),
        (true, Agent, NONE, vec![Missing::Acquire(Agent)]),
    ];
    for (seed, (is_ordered, release, acquire, expected)) in
        (0..64).map(|it| it / 4).zip(cases.iter().cycle())
    {
        let mock = interpreting().awkward(seed).build().unwrap();
        let agent = mock.agent();
        let copy = compiled(&agent, "copy");
        let [a, b, c] = [(); 3].map(|()| agent.allocate(MemoryKind::Device, 400).unwrap());
        let mut batch = agent.batch();
        for (to, from, count) in [(&b, &a, 100_u32), (&c, &b, 70)] {
            let args = [to.into(), from.into(), Arg::of(&count)];
            let launch = Launch::new(&copy, Geometry::from_workgroups([2], [64]).unwrap(), &args);
            // SAFETY: the kernel stays within its buffers.
            let step =
                unsafe { batch.launch(&launch) }.unwrap().release(*release).acquire(*acquire);
            (!is_ordered).then(|| step.concurrent());
        }
        let queue = agent.queue().build().unwrap();
        queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
        assert_eq!(missing(&mock), *expected, "seed {seed}");
        let side = |packet, verb| {
            format!("\"copy\" (queue {}, packet {packet}) {verb}", queue.descriptor().id.get())
        };
        for race in mock.races() {
            // Either of two unordered kernels may come first. The one that writes does so through argument 0.
            let [first, second] = if race.first.usage == Use::Write { [0, 1] } else { [1, 0] };
            assert_says(&race, &[&format!("argument {first} of the first and argument {second}")]);
            assert_says(
                race,
                &[&side(0, "writes"), &side(1, "reads"), &format!("280 bytes at {}", b.address())],
            );
        }
    }
}

#[test]
fn a_race_that_every_replay_has_is_listed_once() {
    let rig = Rig::new(Mock::builder());
    let mut batch = rig.agent.batch();
    rig.record(&mut batch, &writer());
    rig.record(&mut batch, &reader()).acquire(NONE);
    let queue = rig.agent.queue().build().unwrap();
    for _ in 0..3 {
        queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
    }
    assert_eq!(missing(&rig.mock), [Missing::Acquire(Agent)]);
}

#[test]
fn a_race_has_the_labels_of_a_batch_or_a_stream() {
    let rig = Rig::new(Mock::builder().stepped());
    let mut batch = rig.agent.batch();
    rig.record(&mut batch, &writer()).label("produce");
    let queue = rig.agent.queue().build().unwrap();
    queue.submit(&batch, LONG).unwrap();
    settle(&rig.mock);
    let mut stream = rig.agent.stream().unwrap();
    stream.label("consume");
    for _ in 0..2 {
        // SAFETY: the kernel stays within its views.
        rig.with_launch(&reader(), |it| unsafe { stream.launch(it, LONG) }).unwrap();
    }
    settle(&rig.mock);
    let [labelled, unlabelled] = &rig.mock.races()[..] else { panic!("{:?}", rig.mock.races()) };
    assert_says(labelled, &["\"mix\" in the step \"produce\"", "\"mix\" in the step \"consume\""]);
    assert!(matches!(unlabelled.second.actor, Actor::Dispatch { label: None, .. }));
}

#[test]
fn each_copy_in_a_race_has_its_own_label() {
    let rig = Rig::new(Mock::builder());
    let (mut stream, view) = (rig.agent.stream().unwrap(), rig.view(&(0..4)));
    stream.label("clear").fill(&view, &0_u32, LONG).unwrap();
    rig.agent.fill(&view, &1_u32, &[]).unwrap().wait(LONG).unwrap();
    stream.synchronize(LONG).unwrap();
    assert_says(&rig.mock.races()[0], &["the copy \"clear\" writes", "a copy writes"]);
}

#[test]
fn work_that_merely_happens_to_be_over_is_in_no_order() {
    for is_awaited in [false, true] {
        let rig = Rig::new(Mock::builder().stepped());
        let queues = queues(&rig.agent, 2);
        let [mut first, mut second] = [(); 2].map(|()| rig.agent.batch());
        rig.record(&mut first, &writer());
        rig.record(&mut second, &reader());
        let written = queues[0].submit(&first, LONG).unwrap();
        settle(&rig.mock);
        // This frees the first batch, so the library has seen it end.
        queues[0].submit(&rig.agent.batch(), LONG).unwrap();
        is_awaited.then(|| written.wait(LONG).unwrap());
        queues[1].submit(&second, LONG).unwrap();
        // A wait comes too late for what has been submitted, even if that has not yet run.
        written.wait(LONG).unwrap();
        settle(&rig.mock);
        assert_eq!(missing(&rig.mock), Vec::from_iter((!is_awaited).then_some(Missing::Order)));
    }
}

#[test]
fn one_streams_wait_for_a_past_event_does_nothing_for_another() {
    let rig = Rig::new(Mock::builder().stepped());
    let mut streams = [(); 3].map(|()| rig.agent.stream().unwrap());
    let launch = |stream: &mut Stream, op| {
        // SAFETY: the kernel stays within its views.
        rig.with_launch(&op, |it| unsafe { stream.launch(it, LONG) }).unwrap();
    };
    launch(&mut streams[0], writer());
    let event = streams[0].record(LONG).unwrap();
    settle(&rig.mock);
    streams[1].wait_for(&event, LONG).unwrap();
    launch(&mut streams[1], reader());
    settle(&rig.mock);
    assert_eq!(missing(&rig.mock), []);
    launch(&mut streams[2], Op::launch(9..10, [0..1, 0..0]));
    settle(&rig.mock);
    assert_eq!(missing(&rig.mock), [Missing::Order]);
}

#[test]
fn dropping_a_stream_is_no_wait_for_its_work() {
    for (is_recorded, is_awaited) in [(false, false), (true, false), (true, true)] {
        let rig = Rig::new(Mock::builder().stepped());
        for op in [writer(), reader()] {
            let mut stream = rig.agent.stream().unwrap();
            // SAFETY: the kernel stays within its views.
            rig.with_launch(&op, |it| unsafe { stream.launch(it, LONG) }).unwrap();
            let end = is_recorded.then(|| stream.record(LONG).unwrap());
            settle(&rig.mock);
            end.filter(|_| is_awaited).iter().for_each(|end| end.wait(LONG).unwrap());
            drop(stream);
            settle(&rig.mock);
        }
        assert_eq!(missing(&rig.mock), Vec::from_iter((!is_awaited).then_some(Missing::Order)));
    }
}

#[test]
fn a_copy_and_a_dispatch_need_an_event_and_system_scope() {
    let check = |is_ordered: bool, acquire, expected: &[Missing]| {
        let rig = Rig::new(Mock::builder());
        let filled = rig.agent.fill(&rig.view(&(0..4)), &1_u32, &[]).unwrap();
        // The fill is all but sure to be over, which must not matter.
        thread::sleep(Duration::from_millis(20));
        let mut batch = rig.agent.batch();
        is_ordered.then(|| batch.wait_for(&filled).unwrap().acquire(NONE));
        rig.record(&mut batch, &reader()).acquire(acquire);
        let queue = rig.agent.queue().build().unwrap();
        queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
        filled.wait(LONG).unwrap();
        assert_eq!(missing(&rig.mock), expected);
    };
    check(true, System, &[]);
    check(false, System, &[Missing::Order]);
    check(true, Agent, &[Missing::Acquire(System)]);

    for (release, expected) in [(System, None), (Agent, Some(Missing::Release(System)))] {
        let rig = Rig::new(Mock::builder());
        let (mut batch, done) = (rig.agent.batch(), rig.agent.signal(1).unwrap());
        rig.record(&mut batch, &writer()).release(release).signal(&done);
        let copied = rig.agent.copy(&rig.view(&(8..9)), &rig.view(&(0..1)), &[(&done).into()]);
        let queue = rig.agent.queue().build().unwrap();
        queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
        copied.unwrap().wait(LONG).unwrap();
        assert_eq!(missing(&rig.mock), Vec::from_iter(expected));
        assert!(rig.mock.races().iter().all(|it| matches!(it.second.actor, Actor::Copy { .. })));
    }
}

#[test]
fn the_host_must_wait_before_it_reads_unless_it_steps_the_mock() {
    let rig = Rig::new(Mock::builder().stepped());
    let (mut batch, queue) = (rig.agent.batch(), rig.agent.queue().build().unwrap());
    rig.record(&mut batch, &writer());
    queue.submit(&batch, LONG).unwrap();
    settle(&rig.mock);
    rig.words();
    assert_eq!(missing(&rig.mock), []);

    let rig = Rig::new(Mock::builder());
    let (mut batch, queue) = (rig.agent.batch(), rig.agent.queue().build().unwrap());
    rig.record(&mut batch, &writer());
    let written = queue.submit(&batch, LONG).unwrap();
    rig.words();
    written.wait(LONG).unwrap();
    assert_eq!(missing(&rig.mock), [Missing::Order]);
}

/// A kernel with one pointer.
fn kernel(
    mock: &Mock,
    body: impl Fn(&Workgroup<'_>, DeviceAddress) -> Result<(), Interrupt> + Send + Sync + 'static,
) -> Kernel {
    let mut info = KernelInfo::new("test");
    (info.args, info.kernarg_size) = (vec![ArgSpec::new(0, 8, ArgKind::GlobalBuffer)], 8);
    mock.kernel(info, move |group| body(group, group.pointer(0)?))
}

/// Submits launches that may all overlap.
fn submit(queue: &Queue, kernels: &[&Kernel], buffer: &Buffer, acquire: FenceScope) -> Submission {
    let mut batch = queue.agent().batch();
    for kernel in kernels {
        // SAFETY: each kernel stays within the buffer.
        let step =
            unsafe { batch.launch(&Launch::new(kernel, Geometry::SINGLE, &[buffer.into()])) };
        step.unwrap().concurrent().acquire(acquire);
    }
    queue.submit(&batch, LONG).unwrap()
}

#[test]
fn host_data_needs_a_system_acquire_in_every_kind_of_memory() {
    for kind in [MemoryKind::Device, MemoryKind::CoarseGrained, MemoryKind::FineGrained] {
        let mock = Mock::new();
        let (queue, data) =
            (mock.agent().queue().build().unwrap(), mock.agent().allocate(kind, 4).unwrap());
        let read = kernel(&mock, |group, data| group.load::<u32>(data, 0).map(drop));
        data.write(0, &1_u32).unwrap();
        // One acquire serves until the host writes again.
        [System, Agent]
            .into_iter()
            .for_each(|it| submit(&queue, &[&read], &data, it).wait(LONG).unwrap());
        assert_eq!(missing(&mock), []);
        data.write(0, &2_u32).unwrap();
        submit(&queue, &[&read], &data, Agent).wait(LONG).unwrap();
        assert_says(&mock.races()[0], &["the host writes", "no system-scope acquire"]);
    }
}

#[test]
fn the_host_may_share_only_fine_grained_memory_with_a_running_kernel() {
    for (kind, races) in [(MemoryKind::FineGrained, 0), (MemoryKind::CoarseGrained, 1)] {
        let mock = Mock::builder().stepped().build().unwrap();
        let (queue, data) =
            (mock.agent().queue().build().unwrap(), mock.agent().allocate(kind, 4).unwrap());
        let increment =
            kernel(&mock, |group, data| group.store(data, 0, group.load::<u32>(data, 0)? + 1));
        submit(&queue, &[&increment], &data, System);
        data.write(0, &1_u32).unwrap();
        settle(&mock);
        assert_eq!(missing(&mock), vec![Missing::Order; races]);
    }
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    let mock = Mock::builder().awkward(4).build().unwrap();
    let (queue, data) = (
        mock.agent().queue().build().unwrap(),
        mock.agent().allocate(MemoryKind::Device, 4).unwrap(),
    );
    let count = kernel(&mock, |group, data| group.update_u32(data, |old| old + 1).map(drop));
    submit(&queue, &[&count; 5], &data, System).wait(LONG).unwrap();
    assert_eq!((data.read::<u32>(0).unwrap(), missing(&mock)), (5, vec![]));
    let read = kernel(&mock, |group, data| group.load::<u32>(data, 0).map(drop));
    submit(&queue, &[&count, &read], &data, System).wait(LONG).unwrap();
    assert_eq!(missing(&mock), [Missing::Order]);
}

#[test]
fn kernels_that_run_together_may_hand_data_over_with_a_flag_and_fences() {
    for (has_fences, races) in [(true, 0), (false, 1)] {
        let mock = Mock::new();
        let data = mock.agent().allocate(MemoryKind::Device, 8).unwrap();
        let receive = kernel(&mock, move |group, flag| {
            if group.update_u32(flag, |old| old)? == 0 {
                return Err(Interrupt::Yield);
            }
            has_fences.then(|| group.fence());
            group.load::<u32>(flag, 1).map(drop)
        });
        let send = kernel(&mock, move |group, flag| {
            group.store(flag, 1, 7_u32)?;
            has_fences.then(|| group.fence());
            group.update_u32(flag, |_| 1).map(drop)
        });
        let queue = mock.agent().queue().build().unwrap();
        submit(&queue, &[&receive, &send], &data, System).wait(LONG).unwrap();
        assert_eq!(missing(&mock), vec![Missing::Order; races]);
    }
}

#[test]
fn compiled_atomics_are_no_race() {
    for target in ["gfx906", "gfx90a", "gfx942"] {
        let mock = interpreting().target(target.parse().unwrap()).build().unwrap();
        let agent = mock.agent();
        let spin = compiled(&agent, "spin");
        let [flag, status] = [(); 2].map(|()| agent.allocate(MemoryKind::FineGrained, 4).unwrap());
        let args = [(&flag).into(), (&status).into(), Arg::of(&60_000_u32)];
        let queues = queues(&agent, 2);
        // SAFETY: the kernel touches one word of each buffer.
        let launch = |queue: &Queue| unsafe {
            queue.launch(&Launch::new(&spin, Geometry::SINGLE, &args), LONG)
        };
        let both: Vec<_> = queues.iter().map(|queue| launch(queue).unwrap()).collect();
        hsa_backend::driver::poll(LONG, || (status.read::<u32>(0).unwrap() != 0).then_some(()))
            .unwrap();
        flag.write(0, &1_u32).unwrap();
        both.iter().for_each(|it| it.wait(LONG).unwrap());
        assert_eq!(missing(&mock), [], "{target}");
    }
}

#[test]
fn two_gpus_need_system_scope() {
    for (acquire, expected) in [(System, None), (Agent, Some(Missing::Acquire(System)))] {
        let first = Mock::new();
        let second = Mock::builder().peer_of(&first).build().unwrap();
        let data = first.agent().allocate(MemoryKind::Device, 4).unwrap();
        data.share_with(&second.agent()).unwrap();
        for mock in [&first, &second] {
            let write = kernel(mock, |group, data| group.store(data, 0, 1_u32));
            let queue = mock.agent().queue().build().unwrap();
            submit(&queue, &[&write], &data, acquire).wait(LONG).unwrap();
        }
        assert_eq!(missing(&second), Vec::from_iter(expected));
    }
}
