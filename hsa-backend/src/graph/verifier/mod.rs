//! Proves, from packets and accesses alone, that conflicting steps are ordered and fenced.

mod order;

use aql_core::{BarrierAnd, Dialect, Packet, PacketId, SignalHandle};

use self::order::{Device, Frontier, Lane, Order, Place};
use super::plan::Plan;
use super::planner::Work;
use super::span::{Footprints, Span};
use crate::Batch;
use crate::race::{Actor, Missing, Race, Side, Use};

/// The packets of some batches or of a [plan](Plan::verifier), and the memory that each touches.
///
/// It [checks](Self::verify) them against HSA's [rules](crate::race) without running them, and so for
/// every order in which they could run.
#[derive(Clone, Debug)]
pub struct Verifier {
    queues: Vec<QueuePackets>,
    steps: Vec<Step>,
    /// What only a plan has.
    plan: Option<PlanParts>,
}

#[derive(Clone, Debug)]
struct QueuePackets {
    device: Device,
    dialect: Dialect,
    packets: Vec<Packet>,
}

#[derive(Clone, Debug)]
struct Step {
    place: Place,
    actor: Actor,
    spans: Vec<Span>,
}

#[derive(Clone, Debug)]
struct PlanParts {
    /// Barrier packets that wait and complete as its copies do.
    copies: Vec<Packet>,
}

/// What a [`Verifier`] objects to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// These lack an order or a fence. There is at least one.
    #[error("{}", list(.0))]
    Races(Vec<Race>),
    /// A packet waits for a signal that is completed only after it.
    #[error("packet {packet} of queue {queue} waits for a signal that is completed only after it")]
    Deadlock {
        /// The position of its batch.
        queue: usize,
        /// Its position in that.
        packet: usize,
    },
}

fn list(races: &[Race]) -> String {
    let more = races.len().saturating_sub(1);
    let first = races.first().map(Race::to_string).unwrap_or_default();
    if more == 0 { first } else { format!("{first}; and {more} more races") }
}

/// No signal has this handle, and no plan has so many.
const PLAN_END: SignalHandle = SignalHandle::new(u64::MAX);

impl Verifier {
    /// Takes batches that run together, each on a queue of its own, after the host has written
    /// all their buffers.
    ///
    /// A step's accesses are as for [`Graph::launch`](crate::Graph::launch). A wait for a signal
    /// counts as a wait for every step here that completes it, so it must start at their number.
    /// A wait for any of several signals orders nothing.
    pub fn new(batches: &[&Batch]) -> Self {
        let (mut queues, mut steps) = (Vec::new(), Vec::new());
        for (lane, batch) in batches.iter().enumerate() {
            let first_of_gpu =
                batches.iter().position(|it| it.agent().is_same_device(batch.agent()));
            queues.push(QueuePackets {
                device: Device::Gpu(first_of_gpu.unwrap_or(lane)),
                dialect: batch.agent().limits().dialect,
                packets: batch.packets(),
            });
            steps.extend((0..batch.step_count()).map(|step| {
                let place = Place { lane, packet: batch.first_packet_at(step) };
                let spans = batch.buffers_at(step).filter_map(Span::of_buffer).collect();
                Step { place, actor: dispatch(place, batch, step), spans }
            }));
        }
        Self { queues, steps, plan: None }
    }

    /// The packets of each queue, which can be changed to learn what a fence or a wait is for.
    pub fn packets_mut(&mut self) -> impl Iterator<Item = &mut [Packet]> {
        self.queues.iter_mut().map(|queue| queue.packets.as_mut_slice())
    }

    /// Proves an order, a release and an acquire for each pair of steps that conflict, and a
    /// system-scope acquire before each launch that has a buffer.
    ///
    /// Of a plan it also proves that such pairs run as they were recorded, that each step follows
    /// the first queue's earlier work, and that all are over and released when that queue's batch is.
    pub fn verify(&self) -> Result<(), VerifyError> {
        let lanes = self.lanes();
        let order = Order::new(&lanes)
            .map_err(|stuck| VerifyError::Deadlock { queue: stuck.lane, packet: stuck.packet })?;
        let steps = self.in_intended_order(&order);
        let footprints = Footprints::new(steps.iter().map(|step| step.spans.iter().copied()));

        let mut races: Vec<_> = steps
            .iter()
            .flat_map(|step| self.races_with_outside(&order, lanes.len(), step))
            .collect();
        for (first, second) in conflicting_neighbours(&footprints) {
            if let Some(missing) = order.missing_between(steps[first].place, steps[second].place)
                && let Some((earlier, later)) = footprints.conflict(first, second)
            {
                races.push(Race {
                    first: Side {
                        actor: steps[first].actor.clone(),
                        usage: earlier.usage,
                        argument: None,
                    },
                    second: Side {
                        actor: steps[second].actor.clone(),
                        usage: later.usage,
                        argument: None,
                    },
                    bytes: later.shared_with(&earlier),
                    missing,
                });
            }
        }
        if races.is_empty() { Ok(()) } else { Err(VerifyError::Races(races)) }
    }

    /// The queues. A plan adds its copies, and then the host that waits for it.
    fn lanes(&self) -> Vec<Lane> {
        let lane = |device, packets: &[Packet], dialect| Lane {
            device,
            packets: packets.iter().map(|packet| packet.decode(dialect)).collect(),
        };
        let mut queues = self.queues.clone();
        if let Some(PlanParts { copies }) = &self.plan {
            let first = &mut queues[0];
            let dialect = first.dialect;
            if let Some(last) = first.packets.last_mut() {
                *last = last.with_completion_signal(PLAN_END);
            }
            let waiting = vec![BarrierAnd::new().with_dependencies([PLAN_END]).build()];
            let on_host = |packets| QueuePackets { device: Device::Host, dialect, packets };
            queues.extend([copies.clone(), waiting].map(on_host));
        }
        queues.iter().map(|queue| lane(queue.device, &queue.packets, queue.dialect)).collect()
    }

    /// A plan's steps are meant to run as they were recorded. For batches any order will do in which
    /// they can start.
    fn in_intended_order(&self, order: &Order<'_>) -> Vec<&Step> {
        if self.plan.is_some() {
            return self.steps.iter().collect();
        }
        let key = |place: Place| (place.lane, place.packet);
        let find = |&place| self.steps.binary_search_by_key(&key(place), |it| key(it.place)).ok();
        order.sequence.iter().filter_map(find).map(|index| &self.steps[index]).collect()
    }

    /// What came before, and what comes after, may write all that a step touches.
    fn races_with_outside(&self, order: &Order<'_>, lanes: usize, step: &Step) -> Vec<Race> {
        let Some(span) = step.spans.first() else { return Vec::new() };
        let own = || Side { actor: step.actor.clone(), usage: span.usage, argument: None };
        let outside = |actor| Side { actor, usage: Use::Write, argument: None };
        let race =
            |first, second, missing| Race { first, second, bytes: span.shared_with(span), missing };

        let beginning = Frontier::beginning(lanes);
        let start = if self.plan.is_some() { order.after_earlier_work(0) } else { &beginning };
        let before = order.missing_after_host(start, step.place).map(|missing| {
            let actor = if missing == Missing::Order { Actor::EarlierWork } else { Actor::Host };
            race(outside(actor), own(), missing)
        });
        // A batch gets a closing marker if it needs one.
        let host = self.plan.as_ref().map(|_| Place { lane: lanes - 1, packet: 0 });
        let after = host.and_then(|host| order.missing_between(step.place, host));
        before
            .into_iter()
            .chain(after.map(|missing| race(own(), outside(Actor::Host), missing)))
            .collect()
    }
}

impl Plan {
    /// A verifier of its packets as they are now. It is told nothing of why they are so.
    pub fn verifier(&self) -> Verifier {
        let (graph, schedule) = (&self.graph, &self.planned().schedule);
        let step =
            |step, place, actor| (step, Step { place, actor, spans: graph.spans(step).collect() });
        let mut steps = Vec::new();
        for (lane, commands) in schedule.queues.iter().enumerate() {
            for (packet, command) in commands.iter().enumerate() {
                let (Work::Launch(launch), place) = (&command.work, Place { lane, packet }) else {
                    continue;
                };
                steps.push(step(*launch, place, dispatch(place, &graph.steps, *launch)));
            }
        }
        let mut copies = Vec::new();
        for transfer in &schedule.transfers {
            let waits = transfer.waits.iter().map(|wait| wait.signal.handle());
            copies
                .extend(waits.map(|signal| BarrierAnd::new().with_dependencies([signal]).build()));
            let place = Place { lane: self.queue_count, packet: copies.len() };
            let label = graph.steps.label_at(transfer.step).map(Into::into);
            steps.push(step(transfer.step, place, Actor::Copy { label }));
            let signal = transfer.signal.map_or(SignalHandle::NULL, |signal| signal.handle());
            copies.push(BarrierAnd::new().with_completion_signal(signal).build());
        }
        steps.sort_unstable_by_key(|(recorded, _)| *recorded);
        assert!(
            steps.iter().map(|(recorded, _)| *recorded).eq(0..graph.len()),
            "each step is planned once"
        );

        let dialect = graph.steps.agent().limits().dialect;
        let queue = |packets| QueuePackets { device: Device::Gpu(0), dialect, packets };
        Verifier {
            queues: self.packets().into_iter().map(queue).collect(),
            steps: steps.into_iter().map(|(_, step)| step).collect(),
            plan: Some(PlanParts { copies }),
        }
    }
}

fn dispatch(place: Place, batch: &Batch, step: usize) -> Actor {
    let (queue, packet) = (place.lane as u64, PacketId::new(place.packet as u64));
    let label = batch.label_at(step).map(Into::into);
    Actor::Dispatch { queue, packet, name: batch.name_at(step).into(), label }
}

/// Pairs each access with the write of its bytes before it, and each read also with the write after
/// it. Every other conflicting pair is joined by a chain of these, and order and fences carry along a chain.
pub(super) fn conflicting_neighbours(footprints: &Footprints) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    let steps = 0..footprints.step_count();
    for_each_nearest_writer(footprints, steps.clone(), |writer, step, _| {
        pairs.push((writer, step));
    });
    for_each_nearest_writer(footprints, steps.rev(), |writer, step, usage| {
        pairs.extend((usage == Use::Read).then_some((step, writer)));
    });
    pairs.sort_unstable_by_key(|&(first, second)| (second, first));
    pairs.dedup();
    pairs
}

/// Goes through `steps`, and gives `found` the latest of them to have written each part of a span,
/// with that span's step and its use.
fn for_each_nearest_writer(
    footprints: &Footprints,
    steps: impl Iterator<Item = usize>,
    mut found: impl FnMut(usize, usize, Use),
) {
    let mut writers = vec![None; footprints.cell_count()];
    for step in steps {
        for (span, cells) in footprints.of(step) {
            let runs = writers[cells.clone()].chunk_by(|one, other| one == other);
            runs.filter_map(|run| run[0]).for_each(|writer| found(writer, step, span.usage));
        }
        for (_, cells) in footprints.of(step).iter().filter(|(span, _)| span.usage == Use::Write) {
            writers[cells.clone()].fill(Some(step));
        }
    }
}
