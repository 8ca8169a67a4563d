//! How close plans come to the fewest barriers and fences.

use std::collections::{HashSet, VecDeque};

use aql_core::PacketType;
use fastrand::Rng;
use hsa_backend::Plan;
use hsa_backend::mock::Mock;

use crate::support::{Op, Rig, depends};

/// The most launches on a path of dependencies.
fn depth(ops: &[Op]) -> usize {
    let mut depths = Vec::new();
    for (second, op) in ops.iter().enumerate() {
        let before = (0..second).filter(|&first| depends(ops, first, second)).map(|it| depths[it]);
        depths.push(before.max().unwrap_or(0) + usize::from(matches!(op, Op::Mix { .. })));
    }
    depths.into_iter().max().unwrap_or(0)
}

#[test]
fn on_one_queue_the_barriers_equal_the_lower_bound() {
    let (rig, random) = (Rig::new(Mock::builder().stepped()), &mut Rng::with_seed(2));
    for _ in 0..1000 {
        let ops = Op::random_graph(random, 30);
        let plan = rig.graph(&ops).0.plan().unwrap();
        let (counts, least) = (plan.counts(), depth(&ops).saturating_sub(1));
        assert_eq!([counts.barriers.planned, counts.barriers.lower_bound], [least; 2], "{plan}");
        assert_eq!(counts.acquires.planned, counts.acquires.lower_bound, "{plan}");

        // The same from the packets: the barrier bits after the first launch, up to the last.
        let headers: Vec<_> = plan.packets()[0].iter().map(|packet| packet.header()).collect();
        let is_launch = |index: &usize| headers[*index].packet_type() == PacketType::KernelDispatch;
        let launches: Vec<_> = (0..headers.len()).filter(is_launch).collect();
        let Some((first, last)) = launches.first().zip(launches.last()) else { continue };
        let bits = headers[first + 1..=*last].iter().filter(|header| header.barrier()).count();
        // A wait for a copy can do the work of one.
        assert!(bits == least || (bits < least && counts.copies > 0), "{plan}");
    }
}

/// The queue and the position of each barrier bit that the verifier does not miss.
fn needless_barrier_bits(plan: &Plan) -> Vec<(usize, usize)> {
    let mut needless = Vec::new();
    for (queue, packets) in plan.packets().into_iter().enumerate() {
        for (index, packet) in packets.iter().enumerate().filter(|(_, it)| it.header().barrier()) {
            let mut verifier = plan.verifier();
            let cleared = packet.with_header(packet.header().with_barrier(false));
            verifier.packets_mut().nth(queue).unwrap()[index] = cleared;
            needless.extend(verifier.verify().is_ok().then_some((queue, index)));
        }
    }
    needless
}

#[test]
fn clearing_any_barrier_bit_makes_the_verifier_object() {
    let (rig, random) = (Rig::new(Mock::builder().stepped()), &mut Rng::with_seed(3));
    for round in 0..400 {
        let plan = rig.graph(&Op::random_graph(random, 16)).0.plan_for(1 + round % 4).unwrap();
        let packets = plan.packets();
        // Each batch ends with the bit, by which its queue knows that it can free what that held.
        // If there are signals, they may say the same.
        let has_signals = plan.counts().waits > 0 || packets.len() > 1;
        let closes =
            |&(queue, index): &(usize, usize)| has_signals && index + 1 == packets[queue].len();
        let needless = needless_barrier_bits(&plan);
        assert!(needless.iter().all(closes), "{needless:?} in\n{plan}");
    }
}

/// Some of the launches, as bits.
type Set = u8;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Progress {
    started: Set,
    released: Set,
    acquired: Set,
}

/// The fewest fences with which one queue can run `ops` and release them all, in any order and
/// with any number of barriers and markers. It searches through all ways, the cheapest first.
fn fewest_fences(ops: &[Op]) -> usize {
    let needs = |second| (0..second).filter(|&it| depends(ops, it, second)).map(|it| 1 << it).sum();
    let needs: Vec<Set> = (0..ops.len()).map(needs).collect();
    let all = Set::MAX >> (Set::BITS as usize - ops.len());
    // The first acquire is for the host's data. Barriers are free, so a release covers all so far.
    let (mut open, mut seen) = (VecDeque::from([(Progress::default(), 1)]), HashSet::new());
    loop {
        let (now, fences) = open.pop_front().expect("fences around each launch always do");
        if now.released == all {
            return fences;
        }
        if !seen.insert(now) {
            continue;
        }
        for step in (0..ops.len()).filter(|&step| needs[step] & !now.acquired == 0) {
            open.push_front((Progress { started: now.started | 1 << step, ..now }, fences));
        }
        open.push_back((Progress { released: now.started, ..now }, fences + 1));
        open.push_back((Progress { acquired: now.released, ..now }, fences + 1));
    }
}

#[test]
fn on_one_queue_the_fences_are_at_most_twice_the_fewest() {
    let (rig, random) = (Rig::new(Mock::builder().stepped()), &mut Rng::with_seed(4));
    let (mut all_planned, mut all_fewest, mut worst) = (0, 0, 0.0_f64);
    for _ in 0..1000 {
        let longest = random.usize(1..5);
        let ops: Vec<_> =
            (0..random.usize(1..=8)).map(|_| Op::random_launch(random, longest)).collect();
        let counts = rig.graph(&ops).0.plan().unwrap().counts();
        let (planned, fewest) =
            (counts.acquires.planned + counts.releases.planned, fewest_fences(&ops));
        assert_eq!(counts.acquires.lower_bound + counts.releases.lower_bound, fewest, "{ops:?}");
        (all_planned, all_fewest) = (all_planned + planned, all_fewest + fewest);
        worst = worst.max(planned as f64 / fewest as f64);
    }
    let overall = all_planned as f64 / all_fewest as f64;
    println!("fences, as a multiple of the fewest: {overall:.2} in all, and {worst:.2} at worst");
    assert!(worst <= 2.0 && overall <= 1.15);
}

#[test]
fn a_marker_releases_for_many_launches_at_once() {
    let rig = Rig::new(Mock::builder().stepped());
    for (writers, packets, releases) in [(3, 4, 4), (4, 7, 2), (20, 23, 2)] {
        let mut ops: Vec<_> =
            (0..writers).map(|word| Op::launch(word..word + 1, [0..0, 0..0])).collect();
        ops.push(Op::launch(23..24, [0..writers, 0..0]));
        let counts = rig.graph(&ops).0.plan().unwrap().counts();
        assert_eq!((counts.packets, counts.releases.planned), (packets, releases));
    }
}

#[test]
fn independent_chains_on_queues_of_their_own_wait_only_at_the_ends() {
    let rig = Rig::new(Mock::builder().stepped());
    let chain = |word| vec![Op::launch(word..word + 1, [word..word + 1, 0..0]); 5];
    let ops: Vec<_> = (0..3).flat_map(chain).collect();
    let graph = rig.graph(&ops).0;
    assert_eq!(graph.plan().unwrap().counts().barriers.planned, 4);
    let plan = graph.plan_for(3).unwrap();
    assert_eq!(plan.counts().waits, 4, "{plan}");
}
