//! Sequences of operations, compared with a queue that is too simple to be wrong.

use std::cell::RefCell;
use std::collections::VecDeque;

use aql_core::{Packet, PacketId};
use aql_queue::{
    Consumer, ConsumerRing, PacketSource, Producer, ProducerRing, Protocol, Published, Reservation,
    ReserveError, StaticRing,
};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::fixture::Fixture;
use crate::numbered::{FILLER, numbered};

#[derive(Clone, Debug)]
enum Operation {
    Reserve(usize),
    Push(Index),
    Publish(Index),
    Commit(Index),
    Drop(Index),
    Fetch,
    Retire(usize),
}

fn operations() -> impl Strategy<Value = Vec<Operation>> {
    let operation = prop_oneof![
        3 => (1..=2usize).prop_map(Operation::Reserve),
        1 => (1..=9usize).prop_map(Operation::Reserve),
        3 => any::<Index>().prop_map(Operation::Push),
        1 => any::<Index>().prop_map(Operation::Publish),
        3 => any::<Index>().prop_map(Operation::Commit),
        1 => any::<Index>().prop_map(Operation::Drop),
        6 => Just(Operation::Fetch),
        3 => (0..10usize).prop_map(Operation::Retire),
    ];
    prop::collection::vec(operation, 0..200)
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Single,
    Ordered,
    Standard,
}

/// Counts from 0 and never wraps: a position is an id less the ring's first.
#[derive(Default)]
struct Reference {
    /// Every position ever reserved, and its packet once that is published.
    packets: Vec<Option<Packet>>,
    /// The first position of each reservation that is not committed, oldest first.
    open: VecDeque<usize>,
    write: usize,
    fetched: usize,
    read: usize,
}

impl Reference {
    fn has_room(&self, kind: Kind, size: usize, count: usize) -> bool {
        let oldest = if kind == Kind::Ordered { self.read.min(self.write) } else { self.read };
        self.packets.len() + count <= oldest + size
    }

    fn fill(&mut self, claim: &Claim<impl Sized>) {
        for packet in &mut self.packets[claim.first..claim.end] {
            packet.get_or_insert(FILLER);
        }
    }

    /// Gives the end of what the doorbell announces, if it rings.
    fn commit(&mut self, kind: Kind, claim: &Claim<impl Sized>) -> Option<usize> {
        self.fill(claim);
        self.open.retain(|&first| first != claim.first);
        let prefix = self.open.front().copied().unwrap_or(self.packets.len());
        self.write = match kind {
            Kind::Standard => return Some(claim.end),
            Kind::Ordered if prefix > self.write => prefix,
            Kind::Single if self.open.is_empty() => prefix,
            Kind::Single if claim.first == self.write => claim.end,
            _ => return None,
        };
        Some(self.write)
    }
}

struct Claim<T> {
    first: usize,
    end: usize,
    handle: T,
}

enum Handle<'a, R: ProducerRing, P: Protocol<R>> {
    Reserved(Reservation<'a, R, P>),
    Published(Published<'a, R, P>),
}

fn compare<R: ProducerRing, P: Protocol<R>>(
    kind: Kind,
    producer: &Producer<R, P>,
    mut consumer: Consumer<impl ConsumerRing>,
    doorbells: impl Fn() -> Vec<u64>,
    operations: &[Operation],
) {
    let ring = producer.ring();
    let size = ring.slots().size();
    let start = ring.read_index();
    let id = |position: usize| start.wrapping_add(position as u64);
    let mut model = Reference::default();
    let mut claims = Vec::new();

    for operation in operations {
        let mut rung = None;
        match *operation {
            Operation::Reserve(count) => match producer.try_reserve(count) {
                Ok(slots) => {
                    assert!(model.has_room(kind, size.get() as usize, count));
                    let first = model.packets.len();
                    let end = model.packets.len() + count;
                    assert_eq!(slots.next_id(), id(first));
                    model.packets.resize(end, None);
                    model.open.push_back(first);
                    if kind == Kind::Standard {
                        model.write = end;
                    }
                    claims.push(Claim { first, end, handle: Handle::Reserved(slots) });
                }
                Err(error) if count > size.get() as usize => {
                    assert_eq!(error, ReserveError::NeverFits { requested: count, size });
                }
                Err(error) => {
                    assert_eq!(error, ReserveError::Full);
                    assert!(!model.has_room(kind, size.get() as usize, count));
                }
            },
            Operation::Fetch => {
                let expected = model.packets.get(model.fetched).copied().flatten();
                assert_eq!(consumer.fetch(), expected.map(|packet| (id(model.fetched), packet)));
                model.fetched += usize::from(expected.is_some());
            }
            Operation::Retire(count) => {
                consumer.retire(id(model.read + count));
                model.read = model.fetched.min(model.read + count);
            }
            _ if claims.is_empty() => {}
            Operation::Push(which) => {
                let claim = which.get_mut(&mut claims);
                if let Handle::Reserved(slots) = &mut claim.handle {
                    let next = (claim.first..claim.end).find(|&at| model.packets[at].is_none());
                    let packet = numbered(next.unwrap_or(0) as u32);
                    // SAFETY: the consumer follows no address.
                    assert_eq!(unsafe { slots.push(&packet) }.is_ok(), next.is_some());
                    if let Some(next) = next {
                        model.packets[next] = Some(packet);
                    }
                }
            }
            Operation::Publish(which) => {
                let mut claim = claims.swap_remove(which.index(claims.len()));
                model.fill(&claim);
                if let Handle::Reserved(slots) = claim.handle {
                    claim.handle = Handle::Published(slots.publish());
                }
                claims.push(claim);
            }
            Operation::Commit(which) | Operation::Drop(which) => {
                let claim = claims.swap_remove(which.index(claims.len()));
                rung = model.commit(kind, &claim);
                match (operation, claim.handle) {
                    (Operation::Drop(_), handle) => drop(handle),
                    (_, Handle::Reserved(slots)) => slots.commit(),
                    (_, Handle::Published(published)) => published.ring(),
                }
            }
        }
        assert_eq!(doorbells(), Vec::from_iter(rung.map(|end| id(end - 1).get())));
        assert_eq!((ring.write_index(), ring.read_index()), (id(model.write), id(model.read)));
    }
}

thread_local!(static RUNG: RefCell<Vec<u64>> = RefCell::default());

fn compare_static<const N: usize>(first: u64, operations: &[Operation]) {
    macro_rules! run {
        ($kind:ident, $constructor:ident) => {
            let ring = StaticRing::<N, _>::$constructor(PacketId::new(first))
                .with_doorbell(|last| RUNG.with_borrow_mut(|rung| rung.push(last.get())));
            RUNG.take();
            compare(
                Kind::$kind,
                ring.producer(),
                ring.consumer().unwrap(),
                || RUNG.take(),
                operations,
            );
        };
    }
    run!(Single, single);
    run!(Ordered, ordered);
    run!(Standard, standard);
}

fn compare_shared(size: u32, first: u64, operations: &[Operation]) {
    macro_rules! run {
        ($kind:ident, $constructor:ident) => {
            let fixture = Fixture::new(size, first);
            compare(
                Kind::$kind,
                &fixture.$constructor(),
                fixture.consumer(),
                || fixture.doorbells(),
                operations,
            );
        };
    }
    run!(Single, single);
    run!(Ordered, ordered);
    run!(Standard, standard);
}

fn compare_all(first: u64, operations: &[Operation]) {
    compare_static::<1>(first, operations);
    compare_static::<2>(first, operations);
    compare_static::<4>(first, operations);
    compare_static::<8>(first, operations);
    for size in [1, 2, 4, 8] {
        compare_shared(size, first, operations);
    }
}

/// `PROPTEST_RNG_SEED` and `PROPTEST_CASES` override these.
fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(0xA91),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn from_zero(operations in operations()) {
        compare_all(0, &operations);
    }

    #[test]
    fn from_just_below_2_to_the_32(below in 1..10u64, operations in operations()) {
        compare_all((1 << 32) - below, &operations);
    }

    #[test]
    fn from_just_below_2_to_the_64(below in 1..10u64, operations in operations()) {
        compare_all(below.wrapping_neg(), &operations);
    }
}
