//! With one barrier, wait or fence taken out of a plan, the mock and the verifier agree.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::{Decoded, Dialect, FenceScope, Packet, PacketId, SignalHandle};
use aql_queue::PacketSource;
use fastrand::Rng;
use hsa_backend::driver::poll;
use hsa_backend::mock::{Mock, Wiring};

use crate::support::{ARENA, LONG, Op, Rig, queues};

const MEMORY: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Removal {
    BarrierBit,
    /// The first of a barrier packet's signals.
    Wait,
    Release,
    Acquire,
}

impl Removal {
    const ALL: [Self; 4] = [Self::BarrierBit, Self::Wait, Self::Release, Self::Acquire];

    fn apply(self, packet: Packet) -> Packet {
        let header = packet.header();
        match (self, packet.decode(Dialect::Gfx9)) {
            (Self::BarrierBit, _) => packet.with_header(header.with_barrier(false)),
            (Self::Release, _) => packet.with_header(header.with_release(FenceScope::None)),
            (Self::Acquire, _) => packet.with_header(header.with_acquire(FenceScope::None)),
            (Self::Wait, Decoded::BarrierAnd(barrier)) => {
                let mut signals = barrier.dependencies();
                signals[0] = SignalHandle::NULL;
                barrier.with_dependencies(signals).build()
            }
            (Self::Wait, _) => packet,
        }
    }
}

struct Weakened {
    source: Box<dyn PacketSource + Send>,
    id: u64,
    removal: Removal,
}

impl PacketSource for Weakened {
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        let (id, packet) = self.source.fetch()?;
        Some((id, if id.get() == self.id { self.removal.apply(packet) } else { packet }))
    }

    fn retire(&mut self, end: PacketId) {
        self.source.retire(end);
    }
}

/// Runs the plan once, between other accesses to all of its memory, as the verifier takes it to be.
fn mock_finds_a_race(
    ops: &[Op],
    queue_count: usize,
    (queue, index, removal): (usize, usize, Removal),
    seed: u64,
) -> bool {
    let made = AtomicUsize::new(0);
    let rig = Rig::new(Mock::builder().awkward(seed).device_memory(MEMORY).intercept(
        move |mut wiring: Wiring| {
            if made.fetch_add(1, Relaxed) == queue {
                // The first queue has one packet before the plan's.
                let id = index as u64 + u64::from(queue == 0);
                wiring.source = Box::new(Weakened { source: wiring.source, id, removal });
            }
            wiring
        },
    ));
    let queues = queues(&rig.agent, queue_count);
    let mut earlier = rig.agent.batch();
    rig.record(&mut earlier, &Op::launch(0..ARENA, [0..0, 0..0]));
    let mut plan = rig.graph(ops).0.plan_for(queue_count).unwrap();

    queues[0].submit(&earlier, LONG).unwrap();
    plan.submit(&Vec::from_iter(&queues), LONG).unwrap().wait(LONG).unwrap();
    rig.reset(&mut Rng::with_seed(seed));
    // Work that the plan's end no longer waits for is checked when it has ended.
    for queue in &queues {
        queue.submit(&rig.agent.batch(), LONG).unwrap().wait(LONG).unwrap();
    }
    // Copies let go of the arena as they end.
    let Rig { mock, arena, .. } = rig;
    drop((plan, earlier, arena));
    poll(LONG, || (mock.agent().available_memory().unwrap() == MEMORY).then_some(())).unwrap();
    !mock.races().is_empty()
}

#[test]
fn the_mock_reports_a_race_exactly_when_the_verifier_objects() {
    let (planner, random) = (Rig::new(Mock::builder().stepped()), &mut Rng::with_seed(5));
    let mut outcomes = BTreeMap::<_, usize>::new();
    for seed in 0..1200 {
        let (ops, queue_count) = (Op::random_graph(random, 12), random.usize(1..=4));
        let plan = planner.graph(&ops).0.plan_for(queue_count).unwrap();
        let removal = Removal::ALL[seed as usize / 16 % 4];
        let mut places = Vec::new();
        for (queue, packets) in plan.packets().into_iter().enumerate() {
            let changed =
                (0..packets.len()).filter(|&it| removal.apply(packets[it]) != packets[it]);
            places.extend(changed.map(|index| (queue, index)));
        }
        let Some((queue, index)) = random.choice(places) else { continue };

        let mut verifier = plan.verifier();
        let packet = &mut verifier.packets_mut().nth(queue).unwrap()[index];
        *packet = removal.apply(*packet);
        let verdict = verifier.verify();
        assert_eq!(
            mock_finds_a_race(&ops, queue_count, (queue, index, removal), seed),
            verdict.is_err(),
            "seed {seed}: {removal:?} of packet {index} in queue {queue} gives {verdict:?} for\n{plan}"
        );
        *outcomes.entry((removal, verdict.is_err())).or_default() += 1;
    }
    println!("removals, by whether they made a race: {outcomes:?}");
    assert!(Removal::ALL.iter().all(|&removal| outcomes[&(removal, true)] > 100));
    assert!(
        outcomes.iter().filter(|((_, is_race), _)| !is_race).map(|(_, count)| count).sum::<usize>()
            > 50
    );
}
