//! Follows waits from queue to queue, to their root causes.
//!
//! A stuck queue either is a cause itself, or waits for pending packets. Those are held up by the
//! heads of their own queues. So the queues form a graph, in which only the ends and the cycles count.

use std::collections::{HashMap, HashSet};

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

struct WaitGraph<'a> {
    stuck: Vec<Stuck<'a>>,
    /// For each address that a stuck queue waits on, the first packet of each queue that changes it.
    completers: HashMap<DeviceAddress, Vec<Completer<'a>>>,
}

impl<'a> WaitGraph<'a> {
    fn new(space: &AddressSpace<'_>, observations: &'a [Observation]) -> Self {
        let stuck: Vec<_> = (observations.iter())
            .filter_map(|Observation { queue, head }| Some(Stuck { queue, head: head.as_ref()? }))
            .collect();
        let waits = stuck.iter().flat_map(|stuck| &stuck.head.waits);
        let addresses = waits.flat_map(|wait| &wait.any_of).filter_map(Dependency::address);
        let mut completers: HashMap<_, Vec<Completer<'_>>> =
            addresses.map(|address| (address, Vec::new())).collect();

        for Observation { queue, head } in observations {
            let is_finished = |pending: &&PendingPacket| {
                head.as_ref().is_some_and(|head| head.pending.id.is_after(pending.id))
            };
            for pending in queue.packets.iter().skip_while(is_finished) {
                for address in dependency::changed_addresses(space, pending) {
                    if let Some(found) = completers.get_mut(&address)
                        && found.last().is_none_or(|last| last.queue.address != queue.address)
                    {
                        found.push(Completer { queue, pending });
                    }
                }
            }
        }
        Self { stuck, completers }
    }

    /// Every way in which a pending packet could end `wait`.
    fn edges(&self, waiter: Stuck<'a>, wait: &'a Wait) -> impl Iterator<Item = Edge<'a>> {
        wait.any_of.iter().flat_map(move |dependency| {
            let completers = dependency.address().and_then(|address| self.completers.get(&address));
            let completers = completers.into_iter().flatten();
            completers.map(move |&completer| Edge { waiter, dependency, completer })
        })
    }

    fn orphans(&self) -> impl Iterator<Item = Cause<'a>> {
        let mut orphans: Vec<(Vec<Stuck<'a>>, &Wait)> = Vec::new();
        for &waiter in &self.stuck {
            for (index, wait) in waiter.head.waits.iter().enumerate() {
                let is_repeated = waiter.head.waits[..index].contains(wait);
                if is_repeated || self.edges(waiter, wait).next().is_some() {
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
        let mut remaining: HashSet<_> = self.stuck.iter().map(|it| it.queue.address).collect();
        loop {
            let is_held = |edge: Edge<'_>| remaining.contains(&edge.completer.queue.address);
            let holding_edge = |waiter: Stuck<'a>| {
                let waits = waiter.head.waits.iter();
                let mut held = waits.filter(|wait| self.edges(waiter, wait).all(is_held));
                held.find_map(|wait| self.edges(waiter, wait).next())
            };
            let edges: HashMap<_, _> = (self.stuck.iter())
                .filter(|waiter| remaining.contains(&waiter.queue.address))
                .filter_map(|&waiter| Some((waiter.queue.address, holding_edge(waiter)?)))
                .collect();
            if edges.len() == remaining.len() {
                return edges;
            }
            remaining = edges.into_keys().collect();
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
