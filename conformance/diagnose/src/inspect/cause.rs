//! Follows waits from queue to queue, to their root causes.
//!
//! A stuck queue either is a cause itself, or waits for pending packets. Those are held up by the
//! heads of their own queues. So the queues form a graph, in which only the ends and the cycles count.

use std::collections::HashMap;

use aql_core::{Decoded, DeviceAddress};

use super::address_space::AddressSpace;
use super::dependency::{self, Dependency, Wait};
use super::head::Head;
use super::watch::Observation;
use super::{PendingPacket, Queue, QueueState};

/// A stuck queue, and the packet that it is at.
#[derive(Clone, Copy)]
pub(super) struct Stuck<'a> {
    pub(super) queue: &'a Queue,
    pub(super) head: &'a Head,
}

/// A pending packet that would end a wait.
#[derive(Clone, Copy)]
pub(super) struct Completer<'a> {
    pub(super) queue: &'a Queue,
    pub(super) pending: &'a PendingPacket,
}

/// A wait of one queue for another.
#[derive(Clone, Copy)]
pub(super) struct Edge<'a> {
    pub(super) waiter: Stuck<'a>,
    pub(super) dependency: &'a Dependency,
    pub(super) completer: Completer<'a>,
}

pub(super) enum Cause<'a> {
    /// Each edge leads to the next, and the last to the first.
    Cycle(Vec<Edge<'a>>),
    /// No pending packet ends this wait, which one or more queues have.
    Orphan(Vec<Stuck<'a>>, &'a Wait),
    UnpublishedSlot(Stuck<'a>),
    RunningKernel(Stuck<'a>),
    Stalled(Stuck<'a>),
    UnreadableRing(&'a Queue),
}

pub(super) fn root_causes<'a>(
    space: &AddressSpace<'_>,
    observations: &'a [Observation],
) -> Vec<Cause<'a>> {
    let graph = WaitGraph::new(space, observations);
    let mut causes: Vec<_> = observations.iter().filter_map(own_cause).collect();
    causes.extend(graph.orphans());
    causes.extend(graph.cycles());
    causes
}

/// The cause, if the queue is stuck and waits for nothing.
fn own_cause(Observation { queue, head }: &Observation) -> Option<Cause<'_>> {
    let Some(head) = head else {
        return (queue.state == QueueState::Stuck).then_some(Cause::UnreadableRing(queue));
    };
    let stuck = Stuck { queue, head };
    match head.pending.packet {
        _ if !head.waits.is_empty() => None,
        _ if head.is_dispatch() => Some(Cause::RunningKernel(stuck)),
        Decoded::Invalid(_) => Some(Cause::UnpublishedSlot(stuck)),
        _ => Some(Cause::Stalled(stuck)),
    }
}

/// What a queue would change if it went on.
struct Effects<'a> {
    queue: &'a Queue,
    /// The first packet that changes each address.
    changes: HashMap<DeviceAddress, &'a PendingPacket>,
}

impl<'a> Effects<'a> {
    fn new(space: &AddressSpace<'_>, Observation { queue, head }: &'a Observation) -> Self {
        let is_finished = |pending: &&PendingPacket| {
            head.as_ref().is_some_and(|head| head.pending.id.is_after(pending.id))
        };
        let mut changes = HashMap::new();
        for pending in queue.packets.iter().skip_while(is_finished) {
            for address in dependency::changed_addresses(space, pending) {
                changes.entry(address).or_insert(pending);
            }
        }
        Self { queue, changes }
    }

    /// The edge from `waiter` to this queue, if one of its packets would end `wait`.
    fn edge(&self, waiter: Stuck<'a>, wait: &'a Wait) -> Option<Edge<'a>> {
        wait.any_of.iter().find_map(|dependency| {
            let pending = self.changes.get(&dependency.address()?)?;
            Some(Edge { waiter, dependency, completer: Completer { queue: self.queue, pending } })
        })
    }
}

struct WaitGraph<'a> {
    stuck: Vec<Stuck<'a>>,
    effects: Vec<Effects<'a>>,
}

impl<'a> WaitGraph<'a> {
    fn new(space: &AddressSpace<'_>, observations: &'a [Observation]) -> Self {
        let stuck = (observations.iter())
            .filter_map(|Observation { queue, head }| Some(Stuck { queue, head: head.as_ref()? }))
            .collect();
        let effects = observations.iter().map(|it| Effects::new(space, it)).collect();
        Self { stuck, effects }
    }

    /// An edge to any queue that would end `wait`.
    fn edge(&self, waiter: Stuck<'a>, wait: &'a Wait) -> Option<Edge<'a>> {
        self.effects.iter().find_map(|effects| effects.edge(waiter, wait))
    }

    fn orphans(&self) -> impl Iterator<Item = Cause<'a>> {
        let mut orphans: Vec<(Vec<Stuck<'a>>, &Wait)> = Vec::new();
        for &waiter in &self.stuck {
            for (index, wait) in waiter.head.waits.iter().enumerate() {
                let is_repeated = waiter.head.waits[..index].contains(wait);
                if is_repeated || self.edge(waiter, wait).is_some() {
                    continue;
                }
                match orphans.iter_mut().find(|(_, known)| *known == wait) {
                    Some((waiters, _)) => waiters.push(waiter),
                    None => orphans.push((vec![waiter], wait)),
                }
            }
        }
        orphans.into_iter().map(|(waiters, wait)| Cause::Orphan(waiters, wait))
    }

    /// The queues that would stay stuck if every other cause were mended, each with an edge to
    /// another such queue.
    fn deadlocked(&self) -> HashMap<DeviceAddress, Edge<'a>> {
        let mut waits: Vec<(Edge<'a>, &Wait)> = Vec::new();
        for &waiter in &self.stuck {
            let edges = waiter.head.waits.iter().map(|wait| Some((self.edge(waiter, wait)?, wait)));
            waits.extend(edges.flatten());
        }
        // A queue that waits for no other would go on, and end every wait for its packets.
        let mut remaining: Vec<_> = self.effects.iter().collect();
        loop {
            let waiting: HashMap<_, _> =
                waits.iter().map(|&(edge, _)| (edge.waiter.queue.address, edge)).collect();
            let released: Vec<_> =
                remaining.extract_if(.., |it| !waiting.contains_key(&it.queue.address)).collect();
            if released.is_empty() {
                return waiting;
            }
            for effects in released {
                waits.retain(|(edge, wait)| effects.edge(edge.waiter, wait).is_none());
            }
        }
    }

    fn cycles(&self) -> Vec<Cause<'a>> {
        let mut unvisited = self.deadlocked();
        let mut cycles = Vec::new();
        for start in &self.stuck {
            let mut path = Vec::new();
            let mut address = start.queue.address;
            while let Some(edge) = unvisited.remove(&address) {
                path.push(edge);
                address = edge.completer.queue.address;
            }
            // The path ends where it meets itself, or one that was followed before.
            if let Some(entry) = path.iter().position(|edge| edge.waiter.queue.address == address) {
                cycles.push(Cause::Cycle(path.split_off(entry)));
            }
        }
        cycles
    }
}
