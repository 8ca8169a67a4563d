//! A graph's schedule, as batches.

use std::fmt;
use std::sync::OnceLock;

use aql_core::{Decoded, Packet, SignalHandle};

use super::Graph;
use super::planner::{self, Command, Schedule, SignalNumber, Work};
use super::replay::SignalPool;
use super::span::Footprints;
use super::span_index::SpanIndex;
use crate::{Batch, Error, ErrorKind, Event, Signal, StepId};

/// A [`Graph`] with its order and fences chosen, to be [submitted](Self::submit) any number of times.
///
/// `{}` prints its [counts](Self::counts), and each packet with the reason for its barrier or wait.
pub struct Plan {
    /// It follows the patches.
    pub(super) graph: Graph,
    pub(super) queue_count: usize,
    /// Empty from a patch that changes the dependencies until the next use.
    pub(super) planned: OnceLock<Planned>,
    pub(super) signals: SignalPool,
    pub(super) latest_transfer: Option<Event>,
    /// Whether a patch has put in a buffer that the agent could not use then.
    pub(super) may_be_unusable: bool,
    /// Stands for every signal in the batches, until a replay puts its own there.
    pub(super) placeholder: Signal,
}

pub(super) struct Planned {
    pub schedule: Schedule,
    /// One for each queue, with a step for each command.
    pub batches: Vec<Batch>,
    /// The queue and the step of each of the graph's steps that is a launch.
    pub launches: Vec<Option<(usize, StepId)>>,
    /// The queue and the position of each command that waits for a signal or completes one.
    pub with_signals: Vec<(usize, usize)>,
    /// The spans as they were planned. Any two steps that conflict here are ordered and fenced.
    pub footprints: Footprints,
    /// The spans as they are now, once a patch has moved one.
    pub index: Option<SpanIndex>,
}

/// Why a graph could not be planned.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// There are too few or too many queues.
    #[error("a plan is for 1 to {max} queues, not {0}", max = Plan::MAX_QUEUES)]
    QueueCount(usize),
    /// A kernel or a buffer is another agent's, or a signal could not be made.
    #[error(transparent)]
    Resource(#[from] Error),
}

impl PlanError {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::QueueCount(_) => ErrorKind::InvalidInput,
            Self::Resource(error) => error.kind(),
        }
    }
}

impl Plan {
    /// The most queues that a plan can be for.
    pub const MAX_QUEUES: usize = planner::MAX_QUEUES;

    pub(super) fn new(graph: &Graph, queue_count: usize) -> Result<Self, PlanError> {
        if !(1..=Self::MAX_QUEUES).contains(&queue_count) {
            return Err(PlanError::QueueCount(queue_count));
        }
        graph.steps.check_usable()?;
        let plan = Self {
            placeholder: graph.steps.agent().signal(1)?,
            graph: graph.clone(),
            queue_count,
            planned: OnceLock::new(),
            signals: SignalPool::default(),
            latest_transfer: None,
            may_be_unusable: false,
        };
        plan.planned();
        Ok(plan)
    }

    /// The packets that each queue gets, as [`Batch::packets`] gives them.
    ///
    /// Each replay has signals of its own, so here their handles are the numbers from 1.
    pub fn packets(&self) -> Vec<Vec<Packet>> {
        let Planned { schedule, batches, .. } = self.planned();
        let dialect = self.graph.steps.agent().limits().dialect;
        let numbered = |(batch, commands): (&Batch, &Vec<Command>)| {
            let mut packets = batch.packets();
            for (packet, command) in packets.iter_mut().zip(commands) {
                if let Decoded::BarrierAnd(barrier) = packet.decode(dialect) {
                    let waits = command.waits();
                    let handles: [_; 5] = std::array::from_fn(|index| {
                        waits.get(index).map_or(SignalHandle::NULL, |wait| wait.signal.handle())
                    });
                    *packet = barrier.with_dependencies(handles).build();
                }
                if let Some(signal) = command.signal {
                    *packet = packet.with_completion_signal(signal.handle());
                }
            }
            packets
        };
        batches.iter().zip(&schedule.queues).map(numbered).collect()
    }

    pub(super) fn planned(&self) -> &Planned {
        self.planned.get_or_init(|| Planned::new(&self.graph, self.queue_count, &self.placeholder))
    }
}

impl SignalNumber {
    /// What listings call the signal.
    pub(super) fn handle(self) -> SignalHandle {
        SignalHandle::new(self.0 as u64 + 1)
    }
}

impl Planned {
    fn new(graph: &Graph, queue_count: usize, placeholder: &Signal) -> Self {
        let footprints = graph.footprints();
        let is_transfer = |step| graph.transfers.contains_key(&step);
        let schedule = planner::schedule(&footprints, is_transfer, queue_count);
        let mut batches = vec![graph.steps.agent().batch(); queue_count];
        let (mut launches, mut with_signals) = (vec![None; graph.len()], Vec::new());
        for (queue, (batch, commands)) in batches.iter_mut().zip(&schedule.queues).enumerate() {
            for (index, command) in commands.iter().enumerate() {
                if command.signal.is_some() || !command.waits().is_empty() {
                    with_signals.push((queue, index));
                }
                let mut step = match &command.work {
                    Work::Launch(launch) => {
                        let step = batch.append(&graph.steps, *launch);
                        launches[*launch] = Some((queue, step.id()));
                        step
                    }
                    Work::Wait(waits) => batch.wait_all(&vec![placeholder; waits.len()]),
                };
                step = step.acquire(command.acquire).release(command.release);
                if command.barrier.is_none() {
                    step = step.concurrent();
                }
                if command.signal.is_some() {
                    step.signal(placeholder);
                }
            }
        }
        Self { schedule, batches, launches, with_signals, footprints, index: None }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("graph", &self.graph)
            .field("queues", &self.queue_count)
            .finish_non_exhaustive()
    }
}
