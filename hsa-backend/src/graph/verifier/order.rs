//! What HSA promises of the order of packets, and of the reach of their fences.
//!
//! - A queue starts its packets in order. A packet acquires as it starts, and releases as it ends.
//! - One with the barrier bit starts after all earlier packets of its queue have ended.
//! - A barrier packet starts after the packets that complete its signals have ended, and it ends
//!   before the next packet starts.
//! - A release covers its own packet, and each of its device that ended before that started.
//! - An acquire covers its own packet, and each of its device that starts later.
//!
//! Since a queue starts its packets in order, what follows a moment is one position in each queue.

use std::collections::HashMap;

use aql_core::{Decoded, FenceScope, SignalHandle};

use crate::race::Missing;

/// Packets that start in order: those of a queue, or ones that stand for copies or for the host.
#[derive(Debug)]
pub(super) struct Lane {
    pub device: Device,
    pub packets: Vec<Decoded>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Device {
    /// It goes by the first of its lanes.
    Gpu(usize),
    /// The host and the copy engines, which have no caches to fence.
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub lane: usize,
    pub packet: usize,
}

/// For each lane, the first packet that is sure to start no sooner than some moment.
#[derive(Clone, Debug)]
pub(super) struct Frontier(Box<[usize]>);

impl Frontier {
    fn never(lanes: usize) -> Self {
        Self(vec![usize::MAX; lanes].into())
    }

    pub(super) fn beginning(lanes: usize) -> Self {
        Self(vec![0; lanes].into())
    }

    /// Adds what follows `other`.
    fn include(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = (*own).min(*other));
    }

    fn precedes(&self, place: Place) -> bool {
        self.0[place.lane] <= place.packet
    }
}

/// How far a fence must reach. It indexes arrays that have an element for each.
#[derive(Clone, Copy)]
enum Reach {
    Agent,
    System,
}

impl Reach {
    fn scope(self) -> FenceScope {
        match self {
            Self::Agent => FenceScope::Agent,
            Self::System => FenceScope::System,
        }
    }

    fn is_met_by(self, fence: FenceScope) -> bool {
        fence == self.scope() || fence == FenceScope::System
    }
}

/// What follows from one packet on. Each array has an element for each [`Reach`].
#[derive(Clone)]
struct Consequences {
    after_start: Frontier,
    after_end: Frontier,
    /// What follows the end of any packet that releases, from this one on.
    after_release: [Frontier; 2],
    /// The first packet that acquires, and the first with the barrier bit, from this one on. Each is
    /// the lane's length if there is none.
    next_acquire: [usize; 2],
    next_barrier: usize,
}

pub(super) struct Order<'a> {
    lanes: &'a [Lane],
    /// Each lane has one more than it has packets, from which nothing follows.
    consequences: Vec<Vec<Consequences>>,
    /// All packets, in an order in which they can start.
    pub sequence: Vec<Place>,
}

/// The signals that must all have been completed before a packet starts.
fn dependencies(packet: &Decoded) -> Vec<SignalHandle> {
    let mut signals = match packet {
        Decoded::BarrierAnd(barrier) => barrier.dependencies().into(),
        Decoded::BarrierOr(barrier) => barrier.dependencies().into(),
        Decoded::ExtendedDispatch(dispatch) => vec![dispatch.dependency()],
        _ => Vec::new(),
    };
    signals.retain(|signal| !signal.is_null());
    // A wait for any of several promises none of them.
    if matches!(packet, Decoded::BarrierOr(_)) && signals.len() > 1 { Vec::new() } else { signals }
}

/// An order in which the packets can start, or else one that never can.
fn sequence(lanes: &[Lane]) -> Result<Vec<Place>, Place> {
    let mut completions_left = HashMap::<_, usize>::new();
    for packet in lanes.iter().flat_map(|lane| &lane.packets) {
        *completions_left.entry(packet.completion_signal()).or_default() += 1;
    }
    let (mut sequence, mut next) = (Vec::new(), vec![0; lanes.len()]);
    loop {
        let started = sequence.len();
        for (lane, next) in next.iter_mut().enumerate() {
            while let Some(packet) = lanes[lane].packets.get(*next)
                && dependencies(packet)
                    .iter()
                    .all(|it| completions_left.get(it).is_none_or(|&left| left == 0))
            {
                completions_left.entry(packet.completion_signal()).and_modify(|left| *left -= 1);
                sequence.push(Place { lane, packet: *next });
                *next += 1;
            }
        }
        if sequence.len() == started {
            let stuck = (0..lanes.len()).find(|&lane| next[lane] < lanes[lane].packets.len());
            return stuck.map_or(Ok(sequence), |lane| Err(Place { lane, packet: next[lane] }));
        }
    }
}

impl<'a> Order<'a> {
    /// The error is a packet that waits for ever.
    pub(super) fn new(lanes: &'a [Lane]) -> Result<Self, Place> {
        let sequence = sequence(lanes)?;
        let never = Frontier::never(lanes.len());
        let nothing = |end: usize| Consequences {
            after_start: never.clone(),
            after_end: never.clone(),
            after_release: [never.clone(), never.clone()],
            next_acquire: [end; 2],
            next_barrier: end,
        };
        let lengths = lanes.iter().map(|lane| lane.packets.len());
        let mut consequences: Vec<_> = lengths.map(|len| vec![nothing(len); len + 1]).collect();
        let mut after_signal = HashMap::new();
        for &Place { lane, packet: index } in sequence.iter().rev() {
            let packet = &lanes[lane].packets[index];
            let (header, lane_so_far) = (packet.header(), &consequences[lane]);
            let mut own = lane_so_far[index + 1].clone();
            let is_barrier_packet = matches!(
                packet,
                Decoded::BarrierAnd(_) | Decoded::BarrierOr(_) | Decoded::BarrierValue(_)
            );
            let held_back = if is_barrier_packet { index + 1 } else { own.next_barrier };
            own.after_end.clone_from(&lane_so_far[held_back].after_start);
            own.after_end.include(after_signal.get(&packet.completion_signal()).unwrap_or(&never));
            own.after_start.include(&own.after_end);
            own.after_start.0[lane] = index;
            for reach in [Reach::Agent, Reach::System] {
                if reach.is_met_by(header.release()) {
                    own.after_release[reach as usize].include(&own.after_end);
                }
                if reach.is_met_by(header.acquire()) {
                    own.next_acquire[reach as usize] = index;
                }
            }
            if header.barrier() {
                own.next_barrier = index;
            }
            for signal in dependencies(packet) {
                after_signal
                    .entry(signal)
                    .or_insert_with(|| never.clone())
                    .include(&own.after_start);
            }
            consequences[lane][index] = own;
        }
        Ok(Self { lanes, consequences, sequence })
    }

    /// What follows the end of the work that was in a lane before its packets.
    pub(super) fn after_earlier_work(&self, lane: usize) -> &Frontier {
        let packets = &self.consequences[lane];
        &packets[packets[0].next_barrier].after_start
    }

    /// What keeps `second` from seeing what `first` has done.
    pub(super) fn missing_between(&self, first: Place, second: Place) -> Option<Missing> {
        let after_end = &self.consequences[first.lane][first.packet].after_end;
        if !after_end.precedes(second) {
            return Some(Missing::Order);
        }
        let device = self.lanes[first.lane].device;
        if device == Device::Host {
            return self.missing_after_host(after_end, second);
        }
        let reach =
            if device == self.lanes[second.lane].device { Reach::Agent } else { Reach::System };
        let mut released = Frontier::never(self.lanes.len());
        if reach.is_met_by(self.lanes[first.lane].packets[first.packet].header().release()) {
            released.include(after_end);
        }
        for (_, later) in self.first_packets(after_end, device) {
            released.include(&later.after_release[reach as usize]);
        }
        if !released.precedes(second) {
            return Some(Missing::Release(reach.scope()));
        }
        self.missing_acquire(&released, reach, second)
    }

    /// What keeps `second` from seeing all that is in memory at some `moment`.
    pub(super) fn missing_after_host(&self, moment: &Frontier, second: Place) -> Option<Missing> {
        if moment.precedes(second) {
            self.missing_acquire(moment, Reach::System, second)
        } else {
            Some(Missing::Order)
        }
    }

    fn missing_acquire(&self, released: &Frontier, reach: Reach, second: Place) -> Option<Missing> {
        let device = self.lanes[second.lane].device;
        let is_acquired = device == Device::Host
            || self.first_packets(released, device).any(|(lane, later)| {
                self.consequences[lane][later.next_acquire[reach as usize]]
                    .after_start
                    .precedes(second)
            });
        (!is_acquired).then_some(Missing::Acquire(reach.scope()))
    }

    /// The first packet after a `moment` in each lane of `device` that has one.
    fn first_packets(
        &self,
        moment: &Frontier,
        device: Device,
    ) -> impl Iterator<Item = (usize, &Consequences)> {
        let lanes = (0..self.lanes.len()).filter(move |&lane| self.lanes[lane].device == device);
        lanes.filter_map(|lane| Some((lane, self.consequences[lane].get(moment.0[lane])?)))
    }
}
