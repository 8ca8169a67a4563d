//! The sleep path. A lost wake-up leaves the consumer parked, which loom reports as a deadlock.

use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use aql_core::{
    AgentLimits, BarrierAnd, Decoded, FenceScope, Packet, PacketId, SignalHandle, Status,
};
use aql_queue::{
    Activity, Device, LaunchOutcome, LocalRing, Processor, Protocol, StaticRing, Wakeup,
};
use loom::sync::Notify;
use loom::sync::atomic::AtomicI64;
use loom::thread;

use crate::{Bound, explore};

const SIGNAL: SignalHandle = SignalHandle::new(64);
const MARKER: BarrierAnd = BarrierAnd::new().with_completion_signal(SIGNAL);

struct Chip<P> {
    ring: StaticRing<2, P>,
    wakeup: Wakeup,
    interrupt: Notify,
    dependency: AtomicI64,
    completed: Cell<usize>,
}

impl<P> Device for &Chip<P> {
    type Job = Infallible;

    fn launch(&mut self, _: PacketId, _: &Decoded) -> Result<LaunchOutcome<Infallible>, Status> {
        Err(Status::INVALID_PACKET_FORMAT)
    }

    fn poll(&mut self, job: &mut Infallible) -> Result<Poll<()>, Status> {
        match *job {}
    }

    fn load_signal(&mut self, _: SignalHandle) -> Result<i64, Status> {
        Ok(self.dependency.load(Relaxed))
    }

    fn complete(&mut self, _: PacketId, _: SignalHandle) -> Result<(), Status> {
        self.completed.update(|completed| completed + 1);
        Ok(())
    }

    fn acquire(&mut self, _: FenceScope) {}

    fn release(&mut self, _: FenceScope) {}
}

impl<P: Protocol<LocalRing<2>> + 'static> Chip<P> {
    fn submit(&self, packet: Packet) {
        // SAFETY: the device follows no address.
        unsafe { self.ring.producer().try_submit(&[packet]) }.unwrap();
        self.notify();
    }

    fn mark(&self) {
        self.submit(MARKER.build());
    }

    fn notify(&self) {
        self.wakeup.notify(|| self.interrupt.notify());
    }

    /// Runs each of `threads`, and a processor until it has completed `packets` packets.
    fn check(
        bound: Bound,
        ring: fn(PacketId) -> StaticRing<2, P>,
        threads: &'static [fn(&Self)],
        packets: usize,
    ) {
        let slept = explore(bound, move || {
            let chip = Rc::new(Self {
                ring: ring(PacketId::new(0)),
                wakeup: Wakeup::new(),
                interrupt: Notify::new(),
                dependency: AtomicI64::new(1),
                completed: Cell::new(0),
            });
            let mut processor =
                Processor::<_, _, 1>::new(chip.ring.consumer().unwrap(), AgentLimits::DEFAULT);
            for body in threads {
                let chip = Rc::clone(&chip);
                thread::spawn(move || body(&chip));
            }
            let mut slept = false;
            while chip.completed.get() < packets {
                if processor.poll(&mut &*chip).unwrap() <= Activity::Blocked {
                    chip.wakeup.sleep(|| {
                        slept = true;
                        chip.interrupt.wait();
                    });
                }
            }
            slept
        });
        assert!(slept > 0);
    }
}

#[test]
fn one_producer() {
    Chip::check(
        Bound::Exhaustive,
        StaticRing::single,
        &[|chip| (0..2).for_each(|_| chip.mark())],
        2,
    );
}

#[test]
fn two_ordered_producers() {
    Chip::check(Bound::Preemptions(2), StaticRing::ordered, &[Chip::mark, Chip::mark], 2);
}

#[test]
fn two_standard_producers() {
    Chip::check(Bound::Preemptions(3), StaticRing::standard, &[Chip::mark, Chip::mark], 2);
}

#[test]
fn a_barrier_and_the_store_that_opens_it() {
    Chip::check(
        Bound::Exhaustive,
        StaticRing::single,
        &[
            |chip| chip.submit(MARKER.with_dependencies([SIGNAL]).build()),
            |chip| {
                chip.dependency.store(0, Relaxed);
                chip.notify();
            },
        ],
        1,
    );
}
