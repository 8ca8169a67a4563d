//! Recording, reading and submitting plans.

use std::time::Duration;

use aql_core::Geometry;
use aql_core::kernarg::ArgSpec;
use hsa_backend::code_object::KernelInfo;
use hsa_backend::driver::poll;
use hsa_backend::graph::PlanError;
use hsa_backend::mock::Mock;
use hsa_backend::{Arg, Error, ErrorKind, Launch, LaunchError, MemoryKind, SubmitError, WaitError};

use crate::support::{LONG, Op, Rig, assert_says, compiled, queues};

on_each_agent! {
    fn compiled_kernels_and_copies_run_on_any_number_of_queues(open) {
        let agent = open();
        let add = compiled(&agent, "vector_add");
        let arena = agent.allocate(MemoryKind::Device, 5 * 256).unwrap();
        let [one, left, right, sum, total] = [0, 1, 2, 3, 4].map(|row| arena.view(256 * row, 256).unwrap());
        let host = agent.allocate(MemoryKind::FineGrained, 256).unwrap();
        let mut graph = agent.graph();
        graph.fill(&one, &1.0_f32).unwrap();
        let mut last = None;
        for [a, b, to] in [[&one, &one, &left], [&one, &total, &right], [&left, &right, &sum], [&sum, &one, &total]] {
            let args = [a.into(), b.into(), to.into(), Arg::of(&64_u32)];
            let launch = Launch::new(&add, Geometry::from_workgroups([2], [32]).unwrap(), &args);
            // SAFETY: the kernel stays within its views.
            last = Some(unsafe { graph.launch(&launch) }.unwrap().id());
        }
        graph.copy(&host, &total).unwrap();

        for count in 1..=3 {
            total.write(0, &[0.0_f32; 64]).unwrap();
            let (mut plan, queues) = (graph.plan_for(count).unwrap(), queues(&agent, count));
            let queues = Vec::from_iter(&queues);
            // Only the kernel's metadata says that the first two launches merely read `one`.
            assert_eq!(plan.counts().barriers.lower_bound, 2);
            (0..9).for_each(|_| drop(plan.submit(&queues, LONG).unwrap()));
            // SAFETY: the grid is smaller.
            unsafe { plan.set_geometry(last.unwrap(), Geometry::from_workgroups([1], [32]).unwrap()) }.unwrap();
            let replay = plan.submit(&queues, LONG).unwrap();
            futures_lite::future::block_on(replay.finished(LONG)).unwrap();
            assert_eq!(host.read::<[[f32; 32]; 2]>(0).unwrap(), [[40.0; 32], [36.0; 32]]);
        }
    }

    fn a_failure_in_another_queue_ends_the_wait_for_the_replay(open) {
        let agent = open();
        let mut graph = agent.graph();
        for name in ["nop", "trap"] {
            let kernel = compiled(&agent, name);
            // SAFETY: neither kernel touches memory.
            unsafe { graph.launch(&Launch::new(&kernel, Geometry::SINGLE, &[])) }.unwrap().label(name);
        }
        let queues = queues(&agent, 2);
        let replay = graph.plan_for(2).unwrap().submit(&[&queues[0], &queues[1]], LONG).unwrap();
        assert!(matches!(replay.wait(LONG), Err(WaitError::Failed(_))));
    }
}

#[test]
fn an_argument_counts_as_written_unless_it_is_stated_or_declared_to_be_read() {
    let agent = crate::support::mock();
    let copy = compiled(&agent, "copy");
    assert_eq!(copy.info().read_only_args, [1]);
    let [shared, a, b] = [(); 3].map(|()| agent.allocate(MemoryKind::Device, 4).unwrap());
    let barriers = |first: [Arg<'_>; 2], second: [Arg<'_>; 2], retained: &[&_]| {
        let mut graph = agent.graph();
        for [to, from] in [first, second] {
            let args = [to, from, Arg::of(&0_u32)];
            // SAFETY: the graph never runs.
            unsafe {
                graph.launch(&Launch::new(&copy, Geometry::SINGLE, &args).retaining(retained))
            }
            .unwrap();
        }
        graph.plan().unwrap().counts().barriers.planned
    };
    let (plain, [a, b]) = (Arg::Buffer(&shared), [&a, &b].map(Arg::Buffer));
    assert_eq!(barriers([a, plain], [b, plain], &[]), 0);
    assert_eq!(barriers([a, plain], [b, Arg::Writes(&shared)], &[]), 1);
    assert_eq!(barriers([plain, a], [plain, b], &[]), 1);
    assert_eq!(barriers([Arg::Reads(&shared), a], [Arg::Reads(&shared), b], &[]), 0);
    assert_eq!(barriers([a, a], [b, b], &[&shared]), 1);
}

#[test]
fn edges_and_further_buffers_cover_what_arguments_do_not_show() {
    let rig = Rig::new(Mock::builder().stepped());
    let (mut graph, ids) = rig.graph(&[Op::launch(0..1, [0..0, 0..0])]);
    let (_, foreign) = rig.graph(&[Op::launch(0..1, [0..0, 0..0])]);
    let mut add = |word: usize, adjust: &dyn Fn(hsa_backend::graph::Step<'_>)| {
        let op = Op::launch(word..word + 1, [0..0, 0..0]);
        // SAFETY: the graph never runs.
        adjust(rig.with_launch(&op, |launch| unsafe { graph.launch(launch) }).unwrap());
        graph.plan().unwrap().counts().barriers.planned
    };
    assert_eq!(
        add(1, &|step| assert_eq!(step.after(foreign[0]).err(), Some(LaunchError::NoSuchStep))),
        0
    );
    assert_eq!(
        add(2, &|step| assert!({
            let own = step.id();
            step.after(own).is_err()
        })),
        0
    );
    assert_eq!(add(3, &|step| assert!(step.after(ids[0]).is_ok())), 1);
    assert_eq!(add(4, &|step| _ = step.reads(&rig.view(&(3..4))).reads(&rig.view(&(9..10)))), 2);
    assert_eq!(add(5, &|step| _ = step.writes(&rig.view(&(9..10)))), 3);
    assert_says(
        graph.plan().unwrap(),
        &["barrier bit: step 3 \"mix\" is to follow step 0 \"mix\""],
    );
}

#[test]
fn a_plan_says_why_each_barrier_and_wait_is_there() {
    let rig = Rig::new(Mock::builder().stepped());
    let ops = [
        Op::launch(0..2, [0..0, 0..0]),
        Op::launch(2..3, [0..0, 0..0]),
        Op::launch(4..5, [1..2, 0..0]),
    ];
    let (mut graph, _) = rig.graph(&ops);
    graph.copy(&rig.view(&(5..6)), &rig.view(&(4..5))).unwrap().label("a \"b\" \\N &lt;\n");
    let plan = graph.plan().unwrap();
    let [second, fifth] = [1..2, 4..5].map(|words| rig.view(&words).address());
    let copy = r#"step 3 "a \"b\" \\N &lt;\n""#;
    let listing = format!(
        r#"launches 3 (1 overlapping), copies 1, packets 4, waits 1
barriers 1 (at least 1), acquires 2 (at least 2), releases 3 (at least 2)
queue 0
    0 step 0 "mix", system acquire, agent release
        barrier bit: the plan follows earlier work
    1 step 1 "mix"
    2 step 2 "mix", agent acquire, system release, completes signal 1
        barrier bit: step 2 "mix" reads 4 bytes at {second} that step 0 "mix" writes
    3 wait, system release
        barrier bit: the plan ends when all its steps have
        waits for signal 2: the plan ends when all its steps have
copies, one after another
    0 {copy}, completes signal 2
        waits for signal 1: {copy} reads 4 bytes at {fifth} that step 2 "mix" writes
"#
    );
    assert_eq!(plan.to_string(), listing);
    let picture = r#"digraph plan {
  node [shape=box];
  subgraph cluster_0 {
    label="queue 0";
    0 [label="mix", style=bold];
    1 [label="mix", style=solid];
    2 [label="mix", style=bold];
  }
  3 [label="a \"b\" \\\\N &amp;lt;\\n", shape=ellipse];
  0 -> 2;
  2 -> 3;
}
"#;
    assert_eq!(plan.graphviz().to_string(), picture);
}

#[test]
fn a_plan_takes_its_turn_in_a_stream_and_may_be_longer_than_the_ring() {
    let (rig, random) = (Rig::new(Mock::builder().awkward(13)), &mut fastrand::Rng::with_seed(6));
    let ops: Vec<_> = (0..20).flat_map(|_| Op::random_graph(random, 20)).collect();
    let mut plan = rig.graph(&ops).0.plan().unwrap();
    assert!(plan.counts().packets > 100 && plan.counts().copies > 0);
    let mut stream = rig.agent.queue().size(16).build_stream().unwrap();
    let (mut expected, around) = (rig.reset(random), Op::launch(0..12, [6..24, 0..0]));
    for _ in 0..3 {
        // SAFETY: the kernel stays within its views.
        rig.with_launch(&around, |launch| unsafe { stream.launch(launch, LONG) }).unwrap();
        stream.submit_plan(&mut plan, LONG).unwrap();
        [&around].into_iter().chain(&ops).for_each(|op| op.run(&mut expected));
    }
    stream.synchronize(LONG).unwrap();
    assert_eq!((rig.words(), rig.mock.races()), (expected, vec![]));
}

#[test]
fn an_empty_graph_finishes() {
    let agent = Mock::new().agent();
    let (mut plan, queues) = (agent.graph().plan_for(2).unwrap(), queues(&agent, 2));
    assert_eq!((plan.counts().packets, plan.verifier().verify()), (1, Ok(())));
    plan.submit(&[&queues[0], &queues[1]], LONG).unwrap().wait(LONG).unwrap();
}

#[test]
fn the_wrong_queues_are_refused() {
    let rig = Rig::new(Mock::builder().stepped());
    let ops: Vec<_> = (0..24).map(|word| Op::launch(word..word + 1, [0..0, 0..0])).collect();
    let graph = rig.graph(&ops).0;
    for count in [0, 9] {
        let error = graph.plan_for(count).unwrap_err();
        assert!(matches!(error, PlanError::QueueCount(given) if given == count));
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
    let mut plan = graph.plan_for(2).unwrap();
    let [large, small] = [256, 8].map(|size| rig.agent.queue().size(size).build().unwrap());
    let foreign = Mock::new().agent().queue().build().unwrap();
    let mut refusal = |queues: &[_]| plan.submit(queues, LONG).unwrap_err();
    assert_says(refusal(&[]), &["is for 2 queues, but was given 0"]);
    assert_says(refusal(&[&large, &large]), &["given 2, of which 1 differ"]);
    assert_says(refusal(&[&large, &small]), &["14 packets", "8 slots"]);
    assert!(matches!(
        refusal(&[&large, &foreign]),
        SubmitError::Resource(Error::ForeignHandle("plan"))
    ));
    assert_eq!([large.write_index().get(), small.write_index().get()], [0, 0]);
}

#[test]
fn a_replay_with_no_room_in_one_queue_leaves_all_as_they_were() {
    let rig = Rig::new(Mock::builder().stepped());
    let mut plan = rig.graph(&independent_pair()).0.plan_for(2).unwrap();
    let [first, second] = [4, 64].map(|size| rig.agent.queue().size(size).build().unwrap());
    let replay = plan.submit(&[&first, &second], Duration::ZERO).unwrap();
    let submitted = second.write_index();
    let error = plan.submit(&[&first, &second], Duration::ZERO).unwrap_err();
    assert!(matches!(error, SubmitError::Wait(WaitError::TimedOut { .. })));
    assert_eq!(second.write_index(), submitted);
    while rig.mock.step() != aql_queue::Activity::Idle {}
    assert_eq!(replay.is_finished(), Ok(true));
}

#[test]
fn a_replay_that_breaks_off_harms_no_earlier_one_and_starts_no_copy() {
    let (rig, random) = (Rig::new(Mock::builder()), &mut fastrand::Rng::with_seed(7));
    let mut ops = vec![Op::launch(0..1, [0..2, 0..0]); 40];
    ops.push(Op::Copy { to: 1..2, from: 0..1 });
    let mut plan = rig.graph(&ops).0.plan().unwrap();
    let mut expected = rig.reset(random);
    ops.iter().for_each(|op| op.run(&mut expected));
    let (gate, mut held) = (rig.agent.signal(1).unwrap(), rig.agent.batch());
    held.wait_all(&[&gate]);

    // This ring is too full for even the first part of the plan.
    let [large, full] = [64, 4].map(|size| rig.agent.queue().size(size).build().unwrap());
    large.submit(&held, LONG).unwrap();
    let healthy = plan.submit(&[&large], LONG).unwrap();
    (0..4).for_each(|_| drop(full.submit(&held, LONG).unwrap()));
    let error = plan.submit(&[&full], Duration::ZERO).unwrap_err();
    assert!(matches!(error, SubmitError::Wait(WaitError::TimedOut { .. })));
    // The queue's timer looks for lost signals several times meanwhile.
    assert!(matches!(healthy.wait(Duration::from_millis(700)), Err(WaitError::TimedOut { .. })));
    gate.store(0);
    healthy.wait(LONG).unwrap();
    assert_eq!(rig.words(), expected);

    gate.store(1);
    let small = rig.agent.queue().size(16).build().unwrap();
    small.submit(&held, LONG).unwrap();
    let error = plan.submit(&[&small], Duration::ZERO).unwrap_err();
    assert!(matches!(error, SubmitError::Incomplete { .. }));
    gate.store(0);
    poll(LONG, || {
        (small.check().is_err() || small.read_index() == small.write_index()).then_some(())
    })
    .unwrap();
    assert_eq!(rig.words()[1], expected[1], "the copy of a broken replay never runs");
}

/// Two launches that a plan for two queues shares out.
fn independent_pair() -> [Op; 2] {
    [Op::launch(0..1, [0..1, 0..0]), Op::launch(1..2, [1..2, 0..0])]
}

#[test]
fn a_failure_stops_the_queues_of_its_own_replay_and_no_others() {
    let rig = Rig::new(Mock::builder().stepped());
    let mut plan = rig.graph(&independent_pair()).0.plan_for(2).unwrap();
    let queues = queues(&rig.agent, 6);
    let mut replays =
        queues.chunks(2).map(|pair| plan.submit(&[&pair[0], &pair[1]], LONG).unwrap());
    let [first, healthy, last] = [(); 3].map(|()| replays.next().unwrap());

    queues[1].inactivate().unwrap();
    assert_eq!(first.wait(LONG), Err(WaitError::Inactive));
    queues[5].inactivate().unwrap();
    assert_eq!(last.wait(LONG), Err(WaitError::Inactive));
    // Each queue's timer looks for failed work several times meanwhile.
    assert!(matches!(healthy.wait(Duration::from_millis(700)), Err(WaitError::TimedOut { .. })));
    while rig.mock.step() == aql_queue::Activity::Progressed {}
    assert_eq!(healthy.is_finished(), Ok(true));
}

#[test]
fn plans_of_two_threads_do_not_wait_for_each_other_in_the_queues_that_they_share() {
    let rig = Rig::new(Mock::builder());
    let wide: Vec<_> = (0..24).map(|word| Op::launch(word..word + 1, [0..0, 0..0])).collect();
    let [mut long, mut short] =
        [&wide[..], &independent_pair()].map(|ops| rig.graph(ops).0.plan_for(2).unwrap());
    let queues = queues(&rig.agent, 2);
    let queues = [&queues[0], &queues[1]];

    // This holds the long plan up between its two queues, and leaves room for the short one.
    let reserved = queues[0].reserve(248, LONG).unwrap();
    let (earlier, later) = std::thread::scope(|scope| {
        let earlier = scope.spawn(|| long.submit(&queues, LONG).unwrap());
        poll(LONG, || (queues[1].write_index().get() > 0).then_some(())).unwrap();
        let overtaking = short.submit(&queues, Duration::from_millis(30));
        drop(reserved);
        (earlier.join().unwrap(), overtaking.or_else(|_| short.submit(&queues, LONG)).unwrap())
    });
    assert_eq!([earlier.wait(LONG), later.wait(LONG)], [Ok(()), Ok(())]);
}

#[test]
fn a_queue_that_a_broken_replay_stops_does_not_report_timeouts_ever_after() {
    let rig = Rig::new(Mock::builder());
    let mut plan = rig.graph(&independent_pair()).0.plan_for(2).unwrap();
    let queues = queues(&rig.agent, 2);
    let _all_slots = queues[0].reserve(256, LONG).unwrap();
    let error = plan.submit(&[&queues[0], &queues[1]], Duration::ZERO).unwrap_err();
    assert!(matches!(error, SubmitError::Wait(WaitError::TimedOut { .. })));
    assert_eq!(poll(LONG, || queues[1].check().err()), Some(WaitError::Inactive));
}

#[test]
fn the_slot_for_buffered_printf_counts_towards_a_plans_length() {
    let mock = Mock::new();
    let mut info = KernelInfo::new("prints");
    info.args.extend(ArgSpec::hidden_block_v5(0));
    (info.kernarg_size, info.printf_formats) = (256, [c"1:0:".into()].into());
    let (agent, kernel) = (mock.agent(), mock.kernel(info, |_| Ok(())));
    let mut graph = agent.graph();
    for _ in 0..10 {
        // SAFETY: the kernel touches no memory.
        unsafe { graph.launch(&Launch::new(&kernel, Geometry::SINGLE, &[])) }.unwrap();
    }
    let mut plan = graph.plan_for(2).unwrap();
    assert_eq!(plan.packets()[1].len(), 8);
    let [first, exact, larger] = [64, 8, 16].map(|size| agent.queue().size(size).build().unwrap());
    let error = plan.submit(&[&first, &exact], Duration::from_secs(1)).unwrap_err();
    assert!(matches!(error, SubmitError::PlanTooLong { .. }), "{error}");
    plan.submit(&[&first, &larger], LONG).unwrap().wait(LONG).unwrap();
}
