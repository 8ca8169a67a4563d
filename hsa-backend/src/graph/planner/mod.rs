//! Turns the spans of a graph's steps into a schedule.
//!
//! 1. `ranks` puts each step as early as its dependencies allow. Launches of one rank are independent.
//! 2. `stages` shares each rank out among the queues, and finds what each share must wait for.
//! 3. `fences` writes each queue's shares as packets.
//!
//! Every kind of conflict gets both fences. A write after a read may need none on today's GPUs, but
//! HSA's memory model makes no such exception.

mod conflicts;
mod fences;
mod ranks;
mod stages;

use aql_core::FenceScope;

use super::span::Footprints;

pub(super) const MAX_QUEUES: usize = 8;

#[derive(Debug)]
pub(super) struct Schedule {
    /// The packets of each queue. The first queue's last packet ends the whole plan.
    pub queues: Vec<Vec<Command>>,
    /// They run one after another.
    pub transfers: Vec<ScheduledTransfer>,
    /// The signals, each of which one packet or one transfer completes.
    pub signal_count: usize,
    /// The most launches on a path of dependencies.
    pub depth: usize,
}

/// Counts the signals of a replay from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SignalNumber(pub usize);

/// One packet.
#[derive(Debug)]
pub(super) struct Command {
    pub work: Work,
    /// Why it has the barrier bit, if it has.
    pub barrier: Option<Reason>,
    pub acquire: FenceScope,
    pub release: FenceScope,
    pub signal: Option<SignalNumber>,
}

impl Command {
    pub(super) fn waits(&self) -> &[Wait] {
        match &self.work {
            Work::Launch(_) => &[],
            Work::Wait(waits) => waits,
        }
    }
}

#[derive(Debug)]
pub(super) enum Work {
    /// A step of the graph.
    Launch(usize),
    /// A barrier-AND, which is a marker if it waits for nothing.
    Wait(Vec<Wait>),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    pub signal: SignalNumber,
    pub reason: Reason,
}

#[derive(Debug)]
pub(super) struct ScheduledTransfer {
    pub step: usize,
    pub waits: Vec<Wait>,
    pub signal: Option<SignalNumber>,
}

/// Why there is a barrier bit or a wait.
#[derive(Clone, Copy, Debug)]
pub(super) enum Reason {
    /// The plan follows what was in its first queue before.
    Start,
    /// These two steps conflict.
    Conflict { first: usize, second: usize },
    /// The plan's end is that of all its steps.
    End,
}

pub(super) fn schedule(
    footprints: &Footprints,
    is_transfer: impl Fn(usize) -> bool,
    queues: usize,
) -> Schedule {
    let steps = ranks::rank(footprints, is_transfer);
    let mut stages = stages::divide(footprints, &steps, queues);
    let transfers = stages.lanes.pop().expect("the last lane is that of the transfers");
    let transfers = transfers.into_iter().map(|stage| ScheduledTransfer {
        step: stage.steps[0],
        waits: stage.waits,
        signal: stage.awaited.map(|it| it.signal),
    });
    let commands = |(lane, own): (usize, &Vec<_>)| fences::commands(own, lane, queues, &steps);
    Schedule {
        queues: stages.lanes.iter().enumerate().map(commands).collect(),
        transfers: transfers.collect(),
        signal_count: stages.signal_count,
        depth: steps.iter().map(|step| step.rank.launches_up_to_here()).max().unwrap_or(0),
    }
}
