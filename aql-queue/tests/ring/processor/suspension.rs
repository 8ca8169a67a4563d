//! Random programs on a processor that is suspended and resumed after every poll.

use std::task::Poll;

use aql_core::{
    AgentDispatch, AgentLimits, BarrierAnd, BarrierOr, BarrierValue, Condition, Decoded,
    FenceScope, Packet, PacketId, SignalHandle, Status,
};
use aql_queue::{
    Activity, Device, LaunchOutcome, PacketSource, Processor, Retirement, Ring, Wait, WordByWord,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::rig::signal;
use crate::fixture::{Fixture, submit};
use crate::link::{Link, Transfer};

/// Ids cross 2^64 on the way.
const FIRST: u64 = u64::MAX - 4;
const RESULT: u32 = 0x600d;

#[derive(Clone, Debug)]
enum Kind {
    /// Busy for so many offers, and then running for so many polls.
    Work {
        busy: u64,
        polls: u64,
        has_result: bool,
    },
    /// Barriers, which wait for earlier packets.
    And([Index; 2]),
    Or([Index; 2]),
    Value(Index),
}

#[derive(Clone, Debug)]
struct Step {
    kind: Kind,
    barrier: bool,
    fences: [FenceScope; 2],
}

#[derive(Clone, Debug)]
struct Program {
    steps: Vec<Step>,
    slots: u32,
    retirement: Retirement,
    /// For each poll in turn: its budget, and whether the source is replaced after it.
    polls: Vec<(usize, bool)>,
    delays: Vec<bool>,
}

fn programs() -> impl Strategy<Value = Program> {
    let kind = prop_oneof![
        4 => (0..3u64, 0..6u64, any::<bool>())
            .prop_map(|(busy, polls, has_result)| Kind::Work { busy, polls, has_result }),
        1 => any::<[Index; 2]>().prop_map(Kind::And),
        1 => any::<[Index; 2]>().prop_map(Kind::Or),
        1 => any::<Index>().prop_map(Kind::Value),
    ];
    let scope = || select(&[FenceScope::None, FenceScope::Agent, FenceScope::System][..]);
    let step = (kind, prop::bool::weighted(0.2), [scope(), scope()])
        .prop_map(|(kind, barrier, fences)| Step { kind, barrier, fences });
    let retirement = select(&[Retirement::AtLaunch, Retirement::AtCompletion][..]);
    let polls = vec((0..4usize, any::<bool>()), 0..8);
    (vec(step, 1..24), 0..4u32, retirement, polls, vec(prop::bool::weighted(0.3), 0..400)).prop_map(
        |(steps, order, retirement, mut polls, delays)| {
            polls.push((1, true));
            Program { steps, slots: 1 << order, retirement, polls, delays }
        },
    )
}

impl Step {
    /// Packet `number` completes signal `number + 1`. Signal 0 is 0 from the start.
    fn packet(&self, number: usize) -> Packet {
        let earlier = |index: Index| signal(index.index(number + 1) as u64);
        let packet = match self.kind {
            Kind::Work { .. } => AgentDispatch::new(1).build(),
            Kind::And(on) => BarrierAnd::new().with_dependencies(on.map(earlier)).build(),
            Kind::Or(on) => BarrierOr::new().with_dependencies(on.map(earlier)).build(),
            Kind::Value(on) => BarrierValue::new(earlier(on), Condition::Eq, 0).build(),
        };
        let [acquire, release] = self.fences;
        let header = packet.header().with_barrier(self.barrier);
        let header = header.with_acquire(acquire).with_release(release);
        packet.with_header(header).with_completion_signal(signal(number as u64 + 1))
    }
}

/// What has happened to one packet.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Counts {
    offers: u64,
    polls: u64,
    results: u64,
    completions: u64,
}

struct Machine<'a> {
    program: &'a Program,
    fixture: &'a Fixture,
    link: Link,
    counts: Vec<Counts>,
    launches: Vec<usize>,
}

fn number(id: PacketId) -> usize {
    id.get().wrapping_sub(FIRST) as usize
}

impl Machine<'_> {
    fn has_result(&self, number: usize) -> bool {
        matches!(self.program.steps[number].kind, Kind::Work { has_result: true, .. })
            && self.program.retirement == Retirement::AtCompletion
    }

    fn value(&self, signal: SignalHandle) -> i64 {
        let packet = (signal.get() as usize / 64).checked_sub(2);
        packet.map_or(0, |number| 1 - self.counts[number].completions as i64)
    }

    /// Checks what must have come before packet `number` goes ahead.
    fn check_order(&self, number: usize) {
        let step = &self.program.steps[number];
        assert!(!step.barrier || self.counts[..number].iter().all(|seen| seen.completions == 1));
        let is_met = |index: Index| self.value(signal(index.index(number + 1) as u64)) == 0;
        assert!(match step.kind {
            Kind::Work { .. } => true,
            Kind::And(on) => on.into_iter().all(is_met),
            Kind::Or(on) => on.into_iter().any(is_met),
            Kind::Value(on) => is_met(on),
        });
    }
}

impl Device for Machine<'_> {
    /// The packet's number, and the polls left.
    type Job = (usize, u64);

    fn launch(&mut self, id: PacketId, _: &Decoded) -> Result<LaunchOutcome<Self::Job>, Status> {
        assert_eq!(self.link.0.borrow().pending, None);
        let number = number(id);
        let Kind::Work { busy, polls, .. } = self.program.steps[number].kind else {
            panic!("a barrier was launched");
        };
        self.check_order(number);
        self.counts[number].offers += 1;
        if self.counts[number].offers <= busy {
            return Ok(LaunchOutcome::Busy);
        }
        self.launches.push(number);
        Ok(if polls == 0 { LaunchOutcome::Done } else { LaunchOutcome::Running((number, polls)) })
    }

    fn poll(&mut self, (number, left): &mut Self::Job) -> Result<Poll<()>, Status> {
        assert_eq!(self.link.0.borrow().pending, None);
        self.counts[*number].polls += 1;
        *left -= 1;
        Ok(if *left == 0 { Poll::Ready(()) } else { Poll::Pending })
    }

    fn write_result(
        &mut self,
        id: PacketId,
        _: Option<&mut Self::Job>,
        packet: &mut Packet,
    ) -> bool {
        self.counts[number(id)].results += 1;
        self.has_result(number(id)).then(|| *packet = Packet::from_dwords([RESULT; 16])).is_some()
    }

    fn poll_load_signal(&mut self, signal: SignalHandle) -> Result<Poll<i64>, Status> {
        self.link.carry(Transfer::Load(signal.get()), || self.value(signal))
    }

    fn poll_complete(&mut self, id: PacketId, handle: SignalHandle) -> Result<Poll<()>, Status> {
        let number = number(id);
        assert_eq!(handle, signal(number as u64 + 1));
        self.check_order(number);
        if self.has_result(number) {
            assert_eq!(self.fixture.slots().get(id).snapshot().dwords()[1..], [RESULT; 15]);
        }
        self.link.carry(Transfer::Complete(handle.get()), || self.counts[number].completions += 1)
    }

    fn poll_acquire(&mut self, _: FenceScope) -> Result<Poll<()>, Status> {
        self.link.carry(Transfer::Acquire, || ())
    }

    fn poll_release(&mut self, _: FenceScope) -> Result<Poll<()>, Status> {
        self.link.carry(Transfer::Release, || ())
    }

    fn load_signal(&mut self, _: SignalHandle) -> Result<i64, Status> {
        unreachable!()
    }

    fn complete(&mut self, _: PacketId, _: SignalHandle) -> Result<(), Status> {
        unreachable!()
    }

    fn acquire(&mut self, _: FenceScope) {
        unreachable!()
    }

    fn release(&mut self, _: FenceScope) {
        unreachable!()
    }
}

/// Runs `program` to its end. `open` makes a source that starts at the ring's read index.
fn run<S: PacketSource>(program: &Program, fixture: &Fixture, open: impl Fn(&Link) -> S) {
    let (link, total) = (Link::default(), program.steps.len());
    link.0.borrow_mut().delays.clone_from(&program.delays);
    let counts = vec![Counts::default(); total];
    let mut machine = Machine { program, fixture, link: link.clone(), counts, launches: vec![] };
    let mut limits = AgentLimits::DEFAULT;
    limits.agent_dispatch = true;
    let mut processor =
        Processor::<_, _, 3>::new(open(&link), limits).with_retirement(program.retirement);
    let producer = fixture.single();
    let mut unsent = program.steps.iter().enumerate().map(|(n, step)| step.packet(n)).peekable();

    for (turn, &(budget, replace)) in program.polls.iter().cycle().enumerate() {
        assert!(turn < 10_000, "the program does not end");
        while unsent.next_if(|packet| submit(&producer, &[*packet]).is_ok()).is_some() {}
        let launched = machine.launches.len();
        let activity = processor.poll_with_budget(&mut machine, budget).unwrap();
        assert!(machine.launches.len() - launched <= budget);
        let is_pending = link.0.borrow().pending.is_some();
        assert_eq!(processor.waiting_for() == Wait::Transfer, is_pending);
        if activity == Activity::Idle && number(fixture.read_index()) == total {
            break;
        }
        processor = match processor.suspend() {
            Ok((source, saved)) => {
                assert!(!is_pending);
                Processor::resume(if replace { open(&link) } else { source }, saved)
            }
            Err(unchanged) => {
                assert!(is_pending);
                unchanged
            }
        };
    }

    assert!(machine.launches.is_sorted());
    for (step, counts) in program.steps.iter().zip(&machine.counts) {
        let expected = match step.kind {
            Kind::Work { busy, polls, .. } => {
                Counts { offers: busy + 1, polls, results: 1, completions: 1 }
            }
            _ => Counts { completions: 1, ..Counts::default() },
        };
        assert_eq!(*counts, expected);
    }
    for (side, fence) in [Transfer::Acquire, Transfer::Release].into_iter().enumerate() {
        let asked = program.steps.iter().filter(|step| step.fences[side] != FenceScope::None);
        assert_eq!(
            link.0.borrow().done.iter().filter(|&&done| done == fence).count(),
            asked.count()
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_packet_runs_and_completes_exactly_once(program in programs()) {
        let [mapped, ahead, remote] = [(); 3].map(|()| Fixture::new(program.slots, FIRST));
        run(&program, &mapped, |_| mapped.consumer());
        run(&program, &ahead, |_| ahead.consumer().read_ahead::<_, 4>(WordByWord));
        run(&program, &remote, |link| link.consumer(&remote));
    }
}
