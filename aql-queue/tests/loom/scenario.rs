//! Producers and a consumer on one ring.
//!
//! Nobody spins, since loom cannot bound two spinning threads. A producer that finds the ring full
//! skips that step, and the consumer looks a fixed number of times and once more at the end.

use std::rc::Rc;

use aql_core::{Packet, PacketId};
use aql_queue::{
    Consumer, Mark, Ordered, PacketSource, Producer, Protocol, Reservation, ReserveError, Ring,
    Single, Standard,
};
use loom::sync::atomic::AtomicUsize;
use loom::thread;

use crate::world::{Memory, World, position};
use crate::{Bound, explore};

#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// Reserves, writes and commits this many packets.
    Submit(usize),
    /// Reserves two slots, writes one and drops the reservation.
    Abandon,
    /// Makes two reservations of one slot, and commits the later one first.
    Reverse,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Agent {
    /// Goes by the headers, ahead of the write index and the doorbell.
    Eager,
    /// Fetches only what the doorbell covers.
    Gated,
    /// Fetches what the write index covers, and reads the body before the header, as a command
    /// processor whose 64-byte read is split can.
    SplitFetch,
}

#[derive(Clone, Copy)]
pub(crate) struct Scenario {
    pub(crate) memory: fn() -> Box<dyn Memory>,
    /// How many packets are in the ring at the start.
    pub(crate) backlog: usize,
    /// The steps of each producer's thread.
    pub(crate) producers: &'static [&'static [Step]],
    pub(crate) agent: Agent,
    /// How often the agent looks while producers run.
    pub(crate) looks: usize,
    pub(crate) bound: Bound,
}

impl Scenario {
    pub(crate) fn single(self) {
        assert_eq!(self.producers.len(), 1);
        self.run(single);
    }

    pub(crate) fn ordered(self) {
        self.run(ordered);
    }

    pub(crate) fn standard(self) {
        self.run(standard);
    }

    fn run<P: Protocol<World> + 'static>(self, open: fn(World) -> Producer<World, P>) {
        let complete = explore(self.bound, move || self.execute(open));
        assert!(complete > 0, "some step found the ring full in every execution");
    }

    /// Says whether every step found room.
    fn execute<P: Protocol<World> + 'static>(self, open: fn(World) -> Producer<World, P>) -> bool {
        let doorbell = (self.agent == Agent::Gated).then(|| AtomicUsize::new(0));
        let world = World::new((self.memory)(), doorbell);
        let producer = Rc::new(open(world.clone()));
        // SAFETY: it is the only consumer.
        let mut consumer = unsafe { Consumer::new(world.clone()) };
        assert!(Step::Submit(self.backlog).take(&producer).is_some());

        let produce = |steps: &'static [Step]| {
            let producer = Rc::clone(&producer);
            move || steps.iter().filter(|step| step.take(&producer).is_none()).count()
        };
        // An idle main thread would still multiply the executions, so it takes a producer's part.
        let (ours, theirs) = self.producers.split_at(usize::from(self.looks == 0));
        let threads: Vec<_> = theirs.iter().map(|steps| thread::spawn(produce(steps))).collect();
        let mut skipped: usize = ours.iter().map(|steps| produce(steps)()).sum();
        for _ in 0..self.looks {
            self.agent.look(&mut consumer);
        }
        for thread in threads {
            skipped += thread.join().unwrap();
        }
        self.agent.look(&mut consumer);

        let ends = [consumer.next_id(), world.read_index(), world.write_index()].map(position);
        assert_eq!(ends, [world.0.claimed.get(); 3], "a packet was lost");
        assert_eq!(world.0.rung.get(), world.0.claimed.get(), "a doorbell was lost");
        skipped == 0
    }
}

fn single(world: World) -> Producer<World, Single> {
    // SAFETY: it is the only producer.
    unsafe { Producer::single(world) }
}

pub(crate) fn ordered(world: World) -> Producer<World, Ordered<Vec<Mark>>> {
    let marks = (0..world.slots().size().get()).map(|_| Mark::new()).collect();
    // SAFETY: it is the only producer.
    unsafe { Producer::ordered(world, marks) }.unwrap()
}

fn standard(world: World) -> Producer<World, Standard> {
    // SAFETY: it is the only producer.
    unsafe { Producer::standard(world) }
}

/// A reservation that the world knows of.
pub(crate) struct Claim<'a, P: Protocol<World>> {
    world: &'a World,
    pub(crate) first: PacketId,
    count: usize,
    slots: Reservation<'a, World, P>,
}

impl<'a, P: Protocol<World>> Claim<'a, P> {
    pub(crate) fn new(producer: &'a Producer<World, P>, count: usize) -> Option<Self> {
        let slots = match producer.try_reserve(count) {
            Err(ReserveError::Full) => return None,
            outcome => outcome.unwrap(),
        };
        let (world, first) = (producer.ring(), slots.next_id());
        world.claim(first, count);
        Some(Self { world, first, count, slots })
    }

    /// Writes the first `count` packets.
    fn write(mut self, count: usize) -> Reservation<'a, World, P> {
        let packet = |offset| self.world.packet(self.first.wrapping_add(offset));
        let packets: Vec<_> = (0..count as u64).map(packet).collect();
        // SAFETY: the agent follows no address.
        unsafe { self.slots.extend(&packets) }.unwrap();
        self.world.close(self.first, self.count);
        self.slots
    }

    pub(crate) fn commit(self) {
        let count = self.count;
        self.write(count).commit();
    }
}

impl Step {
    pub(crate) fn take<P: Protocol<World>>(self, producer: &Producer<World, P>) -> Option<()> {
        match self {
            Self::Submit(count) => Claim::new(producer, count)?.commit(),
            Self::Abandon => drop(Claim::new(producer, 2)?.write(1)),
            Self::Reverse => {
                let earlier = Claim::new(producer, 1)?;
                let later = Claim::new(producer, 1).map(Claim::commit);
                earlier.commit();
                later?;
            }
        }
        Some(())
    }
}

impl Agent {
    fn look(self, consumer: &mut Consumer<World>) {
        let world = consumer.ring().clone();
        let next = position(consumer.next_id());
        match self {
            Self::Eager => _ = consumer.drain(usize::MAX, |id, packet| world.check(id, packet)),
            Self::Gated => {
                let covered = world.doorbell() - next;
                let count = consumer.drain(covered, |id, packet| world.check(id, packet));
                assert!(
                    count == covered || !world.0.in_order.get(),
                    "the doorbell covers an unpublished slot"
                );
            }
            Self::SplitFetch => {
                for _ in next..position(world.write_index()) {
                    let mut dwords = world.slots().get(consumer.next_id()).snapshot().dwords();
                    let Some((id, later)) = consumer.fetch() else {
                        break;
                    };
                    dwords[0] = later.dwords()[0];
                    world.check(id, &Packet::from_dwords(dwords));
                    consumer.retire(consumer.next_id());
                }
            }
        }
    }
}

/// Makes a test of each line: `name: memory, backlog, producers, agent, looks, bound;`.
macro_rules! models {
    ($protocol:ident; $($(#[$meta:meta])* $name:ident:
        $memory:expr, $backlog:expr, $producers:tt, $agent:expr, $looks:expr, $bound:expr;)*) => {$(
        #[test]
        $(#[$meta])*
        fn $name() {
            #[allow(unused_imports, reason = "each model uses a few")]
            use $crate::{Bound::*, scenario::{Agent::*, Step::*}, world::{local, shared}};
            $crate::scenario::Scenario {
                memory: $memory,
                backlog: $backlog,
                producers: models!(@slices $producers),
                agent: $agent,
                looks: $looks,
                bound: $bound,
            }
            .$protocol();
        }
    )*};
    (@slices [$($steps:tt),*]) => { &[$(&$steps),*] };
}
