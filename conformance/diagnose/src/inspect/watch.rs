//! Tells stuck queues from slow ones, by sampling them for a while.

use std::thread;
use std::time::{Duration, Instant};

use aql_core::PacketId;

use super::address_space::AddressSpace;
use super::head::Head;
use super::kernel_names::KernelNames;
use super::ring::{Position, Ring};
use super::{Queue, QueueState};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(50);
/// The most pending packets that are read. The queues that have work get equal shares.
const MAX_PACKETS: u32 = 1 << 20;

/// A queue at the end of the watch.
pub(super) struct Observation {
    pub(super) queue: Queue,
    /// The packet that it is stuck at, if it is stuck and its ring can be read.
    pub(super) head: Option<Head>,
}

/// All that counts as progress. The write index does not: producers go on filling a stuck queue.
#[derive(PartialEq)]
struct Sample {
    read_index: PacketId,
    has_work: bool,
    head: Option<Head>,
}

impl Sample {
    fn take(space: &AddressSpace<'_>, names: &mut KernelNames<'_>, ring: &Ring) -> Option<Self> {
        let position = ring.position(space)?;
        Some(Self {
            read_index: position.read,
            has_work: position.pending > 0,
            head: Head::read(space, names, ring, position),
        })
    }
}

struct Watched<'a> {
    ring: &'a Ring,
    first: Sample,
    state: QueueState,
}

impl<'a> Watched<'a> {
    fn new(space: &AddressSpace<'_>, names: &mut KernelNames<'_>, ring: &'a Ring) -> Option<Self> {
        let first = Sample::take(space, names, ring)?;
        let state = if first.has_work { QueueState::Stuck } else { QueueState::Idle };
        Some(Self { ring, first, state })
    }

    fn update(&mut self, space: &AddressSpace<'_>, names: &mut KernelNames<'_>) {
        if self.state != QueueState::Moving
            && Sample::take(space, names, self.ring).as_ref() != Some(&self.first)
        {
            self.state = QueueState::Moving;
        }
    }

    /// Returns `None` if the queue has been destroyed.
    fn read_queue(
        &self,
        space: &AddressSpace<'_>,
        names: &mut KernelNames<'_>,
        max_packets: u32,
    ) -> Option<Queue> {
        let Position { read, write, pending } = self.ring.position(space)?;
        let slots = self.ring.packets(space, read, pending.min(max_packets));
        let packets: Vec<_> = slots.map(|slot| names.label(slot)).collect();
        Some(Queue {
            address: self.ring.descriptor,
            size: self.ring.size,
            read_index: read,
            write_index: write,
            state: self.state,
            unread_packets: pending - packets.len() as u32,
            packets,
        })
    }
}

/// Watches for as long as `duration`, or until no queue is stuck.
pub(super) fn observe(
    space: &AddressSpace<'_>,
    names: &mut KernelNames<'_>,
    rings: &[Ring],
    duration: Duration,
) -> Vec<Observation> {
    let mut watched: Vec<_> =
        rings.iter().filter_map(|ring| Watched::new(space, names, ring)).collect();
    let start = Instant::now();
    while let Some(left) = duration.checked_sub(start.elapsed()) {
        thread::sleep(left.min(SAMPLE_INTERVAL));
        watched.iter_mut().for_each(|queue| queue.update(space, names));
        if watched.iter().all(|queue| queue.state != QueueState::Stuck) {
            break;
        }
    }

    let with_work = watched.iter().filter(|queue| queue.state != QueueState::Idle).count();
    let share = MAX_PACKETS / with_work.max(1) as u32;
    let queues: Vec<_> =
        watched.iter().map(|queue| queue.read_queue(space, names, share)).collect();

    // A packet may have completed a signal and left its ring just before that was read. This last
    // sample sees the signal change, so its waiter is not taken for an orphan.
    watched.iter_mut().for_each(|queue| queue.update(space, names));
    let observation = |(Watched { first, state, .. }, queue): (Watched<'_>, Option<Queue>)| {
        let head = first.head.filter(|_| state == QueueState::Stuck);
        Some(Observation { queue: Queue { state, ..queue? }, head })
    };
    watched.into_iter().zip(queues).filter_map(observation).collect()
}
