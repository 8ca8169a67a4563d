//! Random graphs give what running their steps in order gives.

use fastrand::Rng;
use hsa_backend::mock::Mock;

use crate::support::{LONG, Op, Rig, queues};

const GRAPHS_PER_MOCK: usize = 32;

/// Runs 512 graphs, on mocks with every combination of quirks.
fn check(queue_count: usize) {
    let (mut waits, mut copies) = (0, 0);
    for seed in 0..16 {
        let rig = Rig::new(Mock::builder().awkward(seed));
        let queues = queues(&rig.agent, queue_count);
        let queues = Vec::from_iter(&queues);
        let random = &mut Rng::with_seed(seed * 8 + queue_count as u64);
        for _ in 0..GRAPHS_PER_MOCK {
            let mut ops = Op::random_graph(random, 24);
            let step = random.usize(..ops.len());
            if let Op::Mix { after, .. } = &mut ops[step] {
                *after = random.choice(0..step);
            }
            let mut plan = rig.graph(&ops).0.plan_for(queue_count).unwrap();
            assert_eq!(plan.verifier().verify(), Ok(()), "{plan}");

            // The second replay is submitted while the first is in flight.
            let mut expected = rig.reset(random);
            ops.iter().chain(&ops).for_each(|op| op.run(&mut expected));
            plan.submit(&queues, LONG).unwrap();
            plan.submit(&queues, LONG).unwrap().wait(LONG).unwrap();
            assert_eq!(rig.words(), expected, "{plan}");
            assert_eq!(rig.mock.races(), [], "{plan}");
            waits += plan.counts().waits;
            copies += plan.counts().copies;
        }
        assert_eq!(rig.mock.mistakes(), []);
    }
    assert!(waits > 400 && copies > 500, "only {waits} waits and {copies} copies");
}

#[test]
fn on_one_queue() {
    check(1);
}

#[test]
fn on_two_queues() {
    check(2);
}

#[test]
fn on_three_queues() {
    check(3);
}

#[test]
fn on_four_queues() {
    check(4);
}

#[test]
fn the_verifier_accepts_longer_plans_for_any_number_of_queues() {
    let (rig, random) = (Rig::new(Mock::builder().stepped()), &mut Rng::with_seed(1));
    for _ in 0..40 {
        let graph = rig.graph(&Op::random_graph(random, 150)).0;
        for queues in 1..=hsa_backend::Plan::MAX_QUEUES {
            let plan = graph.plan_for(queues).unwrap();
            assert_eq!(plan.verifier().verify(), Ok(()), "{plan}");
        }
    }
}
