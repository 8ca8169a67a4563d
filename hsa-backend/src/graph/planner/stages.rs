//! Which queue runs each launch, and what waits for what.
//!
//! A *lane* is a queue, or the one sequence of all transfers. A *stage* is a lane's launches of one
//! rank, or one transfer. A stage's signal says that its lane has finished and released everything up
//! to there. Each stage has a vector clock of what it knows in that way, and waits for nothing that
//! it already knows.

use aql_core::FenceScope;

use super::conflicts::Conflicts;
use super::ranks::{Rank, RankedStep};
use super::{MAX_QUEUES, Reason, SignalNumber, Wait};
use crate::graph::span::Footprints;

const MAX_LANES: usize = MAX_QUEUES + 1;

#[derive(Debug)]
pub(super) struct Stage {
    pub rank: Rank,
    /// The first queue's first and last stages have none. They are the plan's start and end.
    pub steps: Vec<usize>,
    /// What it depends on in each lane.
    pub needs: [Need; MAX_LANES],
    pub waits: Vec<Wait>,
    /// How many stages of each lane are known to have finished, once its waits are over.
    pub clock: [usize; MAX_LANES],
    pub awaited: Option<Awaited>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    /// How many of the lane's stages must have finished.
    pub stages: usize,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Awaited {
    pub signal: SignalNumber,
    /// The release that its waiters need.
    pub scope: FenceScope,
    /// That of its first waiter.
    pub reason: Reason,
}

pub(super) struct Stages {
    /// The queues, and then the transfers.
    pub lanes: Vec<Vec<Stage>>,
    pub signal_count: usize,
}

pub(super) fn divide(footprints: &Footprints, steps: &[RankedStep], queues: usize) -> Stages {
    const NOTHING: [Need; MAX_LANES] = [Need { stages: 0, reason: Reason::Start }; _];
    let mut stages = Stages { lanes: (0..=queues).map(|_| Vec::new()).collect(), signal_count: 0 };
    stages.add(0, Rank::default(), Vec::new(), NOTHING);

    // For each lane, its steps so far, each with how many stages end with its own.
    let mut placed: Vec<_> = (0..=queues).map(|_| Conflicts::new(footprints)).collect();
    for (lane, members) in share_out(steps, queues) {
        let mut needs = NOTHING;
        needs[0].stages = 1;
        for (need, placed) in needs.iter_mut().zip(&placed) {
            for &second in &members {
                let (stages, first) = placed.greatest(second);
                if stages > need.stages {
                    *need = Need { stages, reason: Reason::Conflict { first, second } };
                }
            }
        }
        let number = stages.lanes[lane].len() + 1;
        members.iter().for_each(|&step| placed[lane].insert(step, (number, step)));
        stages.add(lane, steps[members[0]].rank, members, needs);
    }

    let mut everything = NOTHING;
    for (need, lane) in everything.iter_mut().zip(&stages.lanes) {
        *need = Need { stages: lane.len(), reason: Reason::End };
    }
    stages.add(0, Rank::LAST, Vec::new(), everything);
    stages
}

/// The lane and the steps of each stage, in the order of their ranks.
fn share_out(steps: &[RankedStep], queues: usize) -> Vec<(usize, Vec<usize>)> {
    let mut order: Vec<_> = (0..steps.len()).collect();
    order.sort_by_key(|&step| steps[step].rank);
    // The queue of each launch, until a launch that depends on it has taken that over.
    let mut free_queue_of: Vec<Option<usize>> = vec![None; steps.len()];
    let mut stages = Vec::new();
    for peers in order.chunk_by(|&one, &other| steps[one].rank == steps[other].rank) {
        if steps[peers[0]].rank.is_of_transfers() {
            stages.extend(peers.iter().map(|&step| (queues, vec![step])));
            continue;
        }
        // A chain stays in its queue, where it needs no signal. The rest go where there is least to do.
        let mut shares = vec![Vec::new(); queues];
        let mut rest = Vec::new();
        for &step in peers {
            match steps[step].predecessor.and_then(|earlier| free_queue_of[earlier].take()) {
                Some(queue) => shares[queue].push(step),
                None => rest.push(step),
            }
        }
        for step in rest {
            shares.iter_mut().min_by_key(|share| share.len()).expect("there is a queue").push(step);
        }
        for (queue, share) in shares.into_iter().enumerate().filter(|(_, it)| !it.is_empty()) {
            share.iter().for_each(|&step| free_queue_of[step] = Some(queue));
            stages.push((queue, share));
        }
    }
    stages
}

impl Stages {
    fn add(&mut self, lane: usize, rank: Rank, steps: Vec<usize>, needs: [Need; MAX_LANES]) {
        let mut clock = self.lanes[lane].last().map_or([0; MAX_LANES], |previous| previous.clock);
        let mut waits = Vec::new();
        // The latest stage comes first, since a wait for it may imply the others.
        while let Some(other) = (0..self.lanes.len())
            .filter(|&other| other != lane && needs[other].stages > clock[other])
            .max_by_key(|&other| self.lanes[other][needs[other].stages - 1].rank)
        {
            let Need { stages, reason } = needs[other];
            let scope = if rank.is_of_transfers() { FenceScope::System } else { FenceScope::Agent };
            let stage = &mut self.lanes[other][stages - 1];
            let awaited = stage.awaited.get_or_insert_with(|| {
                self.signal_count += 1;
                Awaited { signal: SignalNumber(self.signal_count - 1), scope, reason }
            });
            awaited.scope = awaited.scope.max(scope);
            waits.push(Wait { signal: awaited.signal, reason });
            clock = std::array::from_fn(|lane| clock[lane].max(stage.clock[lane]));
            clock[other] = stages;
        }
        self.lanes[lane].push(Stage { rank, steps, needs, waits, clock, awaited: None });
    }
}
