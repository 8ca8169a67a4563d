//! Patches of a plan.

use fastrand::Rng;
use hsa_backend::graph::Patched;
use hsa_backend::mock::Mock;
use hsa_backend::{Arg, CopyError, Error, LaunchError, MemoryKind, SubmitError};

use crate::support::{LONG, Op, Rig, queues, random_words};

#[test]
fn random_patches_between_replays_in_flight_give_the_result_of_the_steps_in_order() {
    let mut outcomes = Vec::new();
    for seed in 0..160 {
        let (rig, random) = (Rig::new(Mock::builder().awkward(seed)), &mut Rng::with_seed(seed));
        let queues = queues(&rig.agent, random.usize(1..=3));
        let queues = Vec::from_iter(&queues);
        let mut ops = Op::random_graph(random, 10);
        let (graph, ids) = rig.graph(&ops);
        let mut plan = graph.plan_for(queues.len()).unwrap();
        let (mut expected, mut latest) = (rig.reset(random), None);
        for _ in 0..12 {
            let step = random.usize(..ops.len());
            outcomes.push(match &mut ops[step] {
                Op::Mix { to, from: [a, b], .. } => {
                    let index = random.usize(..3);
                    let words = [to, a, b].into_iter().nth(index).unwrap();
                    *words = random_words(random, words.len()..words.len() + 1);
                    let view = rig.view(words);
                    let arg = if index == 0 { Arg::Writes(&view) } else { Arg::Reads(&view) };
                    // SAFETY: the new view is as long as the old one.
                    unsafe { plan.set_arg(ids[step], index, arg) }.unwrap()
                }
                transfer => {
                    let (to, from) = (random.usize(..12), random.usize(12..24));
                    let (to, from) = (to..to + 1, from..from + 1);
                    let patched = plan.set_copy(ids[step], &rig.view(&to), &rig.view(&from));
                    *transfer = Op::Copy { to, from };
                    patched.unwrap()
                }
            });
            if random.bool() {
                assert_eq!(plan.verifier().verify(), Ok(()), "{plan}");
                latest = Some(plan.submit(&queues, LONG).unwrap());
                ops.iter().for_each(|op| op.run(&mut expected));
            }
        }
        latest.iter().for_each(|latest| latest.wait(LONG).unwrap());
        assert_eq!(rig.words(), expected, "seed {seed}");
        assert_eq!(rig.mock.races(), [], "seed {seed}");
    }
    let in_place = outcomes.iter().filter(|&&it| it == Patched::InPlace).count();
    assert!((400..outcomes.len() - 400).contains(&in_place), "{in_place} of {}", outcomes.len());
}

#[test]
fn only_a_new_dependency_needs_planning() {
    let rig = Rig::new(Mock::builder().stepped());
    let ops = [
        Op::launch(0..1, [8..9, 0..0]),
        Op::launch(1..2, [0..1, 0..0]),
        Op::launch(2..3, [8..9, 0..0]),
    ];
    let (graph, ids) = rig.graph(&ops);
    let mut plan = graph.plan().unwrap();
    // SAFETY: the plan never runs.
    let mut set = |step: usize, index, arg| unsafe { plan.set_arg(ids[step], index, arg) }.unwrap();
    let [unused, shared, second] = [5..6, 8..9, 1..2].map(|words| rig.view(&words));
    // A pair moves to other bytes, one side at a time.
    assert_eq!(set(0, 0, Arg::Writes(&unused)), Patched::InPlace);
    assert_eq!(set(1, 1, Arg::Reads(&unused)), Patched::InPlace);
    assert_eq!(set(1, 2, Arg::Reads(&shared)), Patched::InPlace);
    assert_eq!(set(2, 3, Arg::of(&[1_u32, 1, 0, 9])), Patched::InPlace);
    assert_eq!(set(2, 1, Arg::Reads(&second)), Patched::NeedsPlanning);
    assert_eq!(plan.counts().barriers.planned, 2);
    assert_eq!(graph.plan().unwrap().counts().barriers.planned, 1);
}

#[test]
fn a_refused_patch_changes_nothing() {
    let rig = Rig::new(Mock::builder().stepped());
    let ops = [Op::launch(0..1, [1..2, 0..0]), Op::Copy { to: 2..3, from: 0..1 }];
    let ((graph, ids), (_, foreign)) = (rig.graph(&ops), rig.graph(&ops));
    let mut plan = graph.plan().unwrap();
    let (before, view) = (plan.to_string(), rig.view(&(2..3)));
    // SAFETY: the plan never runs.
    unsafe {
        assert_eq!(plan.set_arg(ids[1], 0, Arg::Writes(&view)), Err(LaunchError::NotALaunch));
        assert_eq!(plan.set_arg(foreign[0], 0, Arg::Writes(&view)), Err(LaunchError::NotALaunch));
        assert!(matches!(
            plan.set_arg(ids[0], 3, Arg::Writes(&view)),
            Err(LaunchError::Arguments(_))
        ));
    }
    assert!(matches!(plan.set_copy(ids[0], &view, &view), Err(Error::Copy(CopyError::NotACopy))));
    assert!(matches!(
        plan.set_copy(ids[1], &view, &view),
        Err(Error::Copy(CopyError::Overlap { .. }))
    ));
    assert_eq!(plan.to_string(), before);
}

#[test]
fn another_agents_buffer_is_refused_before_any_queue_has_work() {
    let rig = Rig::new(Mock::builder());
    let (graph, ids) = rig.graph(&[Op::launch(0..1, [0..0, 0..0]), Op::launch(1..2, [0..0, 0..0])]);
    let (mut plan, queues) = (graph.plan_for(2).unwrap(), queues(&rig.agent, 2));
    let foreign = Mock::new().agent().allocate(MemoryKind::FineGrained, 4).unwrap();
    // SAFETY: it is as long as the old view.
    unsafe { plan.set_arg(ids[0], 0, Arg::Writes(&foreign)) }.unwrap();
    let error = plan.submit(&[&queues[0], &queues[1]], LONG).unwrap_err();
    assert!(matches!(error, SubmitError::Resource(Error::ForeignHandle("buffer"))));
    assert!(queues.iter().all(|queue| queue.write_index().get() == 0));
}
