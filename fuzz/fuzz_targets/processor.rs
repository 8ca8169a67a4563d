//! The packet processor, on a ring whose producer writes anything anywhere.
#![no_main]

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::task::Poll;

use aql_core::{AgentLimits, Decoded, Dialect, FenceScope, Packet, PacketId, SignalHandle, Status};
use aql_queue::{
    Activity, Consumer, Device, LaunchOutcome, NoDoorbell, PacketSource, Processor, RawView,
    Retirement, RingPointers, SharedIndex, SharedRing, Slot, WordByWord,
};
use libfuzzer_sys::arbitrary::{self, Unstructured};

const IN_FLIGHT: usize = 3;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = Unstructured::new(bytes);
    let slots: Vec<_> = (0..1 << input.int_in_range(0..=3).unwrap()).map(|_| Slot::new()).collect();
    let (write, read) = (SharedIndex::default(), SharedIndex::default());
    let pointers = RingPointers {
        slots: slots.as_ptr(),
        size: slots.len() as u32,
        write_index: &write,
        read_index: &read,
    };
    let first = PacketId::new(*input.choose(&[0, u32::MAX.into(), u64::MAX - 2]).unwrap());
    // SAFETY: the memory outlives the view, and this is its only consumer.
    let consumer = unsafe {
        let ring = SharedRing::attach(pointers, NoDoorbell).unwrap();
        ring.initialize(first);
        Consumer::new(ring)
    };
    let (raw, indices) = (RawView::new(*consumer.ring()), [&write, &read]);
    if input.arbitrary().unwrap() {
        run(consumer.read_ahead::<_, 3>(WordByWord), &raw, indices, input).unwrap();
    } else {
        run(consumer, &raw, indices, input).unwrap();
    }
});

fn run(
    source: impl PacketSource,
    raw: &RawView<SharedRing>,
    indices: [&SharedIndex; 2],
    mut input: Unstructured<'_>,
) -> arbitrary::Result<()> {
    let mut limits = AgentLimits::DEFAULT;
    limits.dialect =
        *input.choose(&[Dialect::Gfx9, Dialect::Gfx8, Dialect::Gfx12_5, Dialect::Npu])?;
    (limits.agent_dispatch, limits.extended_dispatch) = (true, true);
    let retirement = *input.choose(&[Retirement::AtCompletion, Retirement::AtLaunch])?;
    let first = indices[1].load();
    let oracle = RefCell::new(Oracle { limits, retirement, first, ..Oracle::default() });
    let mut processor =
        Processor::<_, _, IN_FLIGHT>::new(Spy(source, &oracle), limits).with_retirement(retirement);

    let (mut next, mut fault) = (first, None);
    while !input.is_empty() {
        match input.int_in_range(0..=4)? {
            step @ (0 | 1) => {
                let id =
                    if step == 0 { next } else { PacketId::new(input.arbitrary::<u8>()?.into()) };
                let packet = Packet::from_bytes(input.arbitrary()?);
                // SAFETY: the consumer is on this thread, and the device follows no address.
                unsafe {
                    raw.write_body(id, &packet);
                    raw.publish(id, &packet);
                }
                next = id.wrapping_add(1);
            }
            2 => input.choose(&indices)?.store(PacketId::new(input.arbitrary()?)),
            _ => {
                let (answers, calls) = (input.arbitrary()?, 0);
                let mut device = Machine { oracle: &oracle, answers, calls };
                let outcome = processor.poll(&mut device);
                match fault {
                    Some(fault) => assert_eq!((outcome, device.calls), (Err(fault), 0)),
                    None => oracle
                        .borrow()
                        .check_outcome(outcome.map_err(|fault| (fault.id, fault.packet))),
                }
                fault = outcome.err();
            }
        }
    }
    Ok(())
}

/// What the processor has done so far. A position is an id less the first.
#[derive(Default)]
struct Oracle {
    limits: AgentLimits,
    retirement: Retirement,
    first: PacketId,
    fetched: Vec<Decoded>,
    launched: BTreeSet<usize>,
    running: BTreeSet<usize>,
    signalled: BTreeSet<usize>,
    /// The values read since the last fetch.
    loads: BTreeMap<SignalHandle, Vec<i64>>,
}

impl Oracle {
    fn position(&self, id: PacketId) -> usize {
        id.get().wrapping_sub(self.first.get()) as usize
    }

    fn is_barrier(packet: &Decoded) -> bool {
        matches!(packet, Decoded::BarrierAnd(_) | Decoded::BarrierOr(_) | Decoded::BarrierValue(_))
    }

    /// The newest packet is going ahead, so it must be valid and have nothing left to wait for.
    fn check_newest_may_pass(&self) {
        let Some((packet, earlier)) = self.fetched.split_last() else {
            return;
        };
        assert_eq!(packet.fault(&self.limits), None);
        assert!(!packet.header().barrier() || self.running.range(..earlier.len()).next().is_none());
        let values = |signal| self.loads.get(&signal).into_iter().flatten();
        let was_zero = |signal| values(signal).any(|&value| value == 0);
        let is_met = |signal: SignalHandle| signal.is_null() || was_zero(signal);
        assert!(match packet {
            Decoded::BarrierAnd(and) => and.dependencies().into_iter().all(is_met),
            Decoded::BarrierOr(or) => or.dependencies().into_iter().any(was_zero),
            Decoded::BarrierValue(test) =>
                test.signal().is_null() || values(test.signal()).any(|&value| test.is_met_by(value)),
            Decoded::ExtendedDispatch(dispatch) => is_met(dispatch.dependency()),
            _ => true,
        });
    }

    /// Whether the packet has run and been signalled, as far as the device can tell.
    fn is_complete(&self, position: usize) -> bool {
        let packet = &self.fetched[position];
        (Self::is_barrier(packet) || self.launched.contains(&position))
            && !self.running.contains(&position)
            && (packet.completion_signal().is_null() || self.signalled.contains(&position))
    }

    fn check_outcome(&self, outcome: Result<Activity, (PacketId, Packet)>) {
        match outcome {
            Ok(Activity::Idle) => assert!((0..self.fetched.len()).all(|at| self.is_complete(at))),
            Ok(Activity::Blocked) => assert!(self.running.is_empty()),
            Ok(_) => {}
            Err((id, packet)) => assert_eq!(self.fetched[self.position(id)].encode(), packet),
        }
    }
}

struct Spy<'a, S>(S, &'a RefCell<Oracle>);

impl<S: PacketSource> PacketSource for Spy<'_, S> {
    fn fetch(&mut self) -> Option<(PacketId, Packet)> {
        let mut oracle = self.1.borrow_mut();
        oracle.check_newest_may_pass();
        let (id, packet) = self.0.fetch()?;
        assert_eq!(oracle.position(id), oracle.fetched.len());
        let decoded = packet.decode(oracle.limits.dialect);
        assert!(!matches!(decoded, Decoded::Invalid(_)));
        oracle.fetched.push(decoded);
        oracle.loads.clear();
        Some((id, packet))
    }

    fn retire(&mut self, end: PacketId) {
        let oracle = self.1.borrow();
        assert!((0..oracle.position(end)).all(|at| {
            oracle.is_complete(at)
                || oracle.retirement == Retirement::AtLaunch && oracle.launched.contains(&at)
        }));
        self.0.retire(end);
    }
}

/// A device that takes its answers for one poll from the input.
struct Machine<'a> {
    oracle: &'a RefCell<Oracle>,
    answers: [u8; 4],
    calls: usize,
}

impl Machine<'_> {
    /// A number below 3, or rarely an error.
    fn answer(&mut self) -> Result<u8, Status> {
        self.calls += 1;
        assert!(self.calls <= 100, "a poll of 8 slots must be short");
        self.answers.rotate_left(1);
        match self.answers[0] {
            u8::MAX => Err(Status::MEMORY_FAULT),
            answer => Ok(answer % 3),
        }
    }

    fn fence(&mut self, scope: FenceScope) {
        self.calls += 1;
        assert!(matches!(scope, FenceScope::Agent | FenceScope::System));
    }
}

impl Device for Machine<'_> {
    type Job = usize;

    fn launch(&mut self, id: PacketId, packet: &Decoded) -> Result<LaunchOutcome<usize>, Status> {
        let mut oracle = self.oracle.borrow_mut();
        let position = oracle.position(id);
        oracle.check_newest_may_pass();
        assert_eq!(oracle.fetched[position..], [*packet]);
        assert!(!Oracle::is_barrier(packet) && oracle.running.len() < IN_FLIGHT);
        let launch = [LaunchOutcome::Done, LaunchOutcome::Running(position), LaunchOutcome::Busy]
            [usize::from(self.answer()?)];
        assert!(launch == LaunchOutcome::Busy || oracle.launched.insert(position));
        oracle.running.extend((launch == LaunchOutcome::Running(position)).then_some(position));
        Ok(launch)
    }

    fn poll(&mut self, job: &mut usize) -> Result<Poll<()>, Status> {
        assert!(self.oracle.borrow().running.contains(job));
        if self.answer()? != 0 {
            return Ok(Poll::Pending);
        }
        self.oracle.borrow_mut().running.remove(job);
        Ok(Poll::Ready(()))
    }

    fn load_signal(&mut self, signal: SignalHandle) -> Result<i64, Status> {
        assert!(!signal.is_null());
        let value = [0, 1, -1][usize::from(self.answer()?)];
        self.oracle.borrow_mut().loads.entry(signal).or_default().push(value);
        Ok(value)
    }

    fn complete(&mut self, id: PacketId, signal: SignalHandle) -> Result<(), Status> {
        self.answer()?;
        let mut oracle = self.oracle.borrow_mut();
        let position = oracle.position(id);
        assert!(!signal.is_null() && signal == oracle.fetched[position].completion_signal());
        assert!(oracle.signalled.insert(position) && oracle.is_complete(position));
        Ok(())
    }

    fn acquire(&mut self, scope: FenceScope) {
        self.oracle.borrow().check_newest_may_pass();
        self.fence(scope);
    }

    fn release(&mut self, scope: FenceScope) {
        self.fence(scope);
    }
}
