//! Budgets, waits and aborts.

use std::task::Poll;

use aql_core::{BarrierAnd, BarrierOr, FenceScope, Packet, SignalHandle, Status};
use aql_queue::Activity::{Idle, Progressed, Running};
use aql_queue::{LaunchOutcome, Processor, Wait};

use super::rig::Event::{Completed, Launched};
use super::rig::{IN_FLIGHT, Rig, signal};
use super::{extended, gates, kernel, plain, with_barrier_bit};
use crate::fixture::Fixture;

#[test]
fn a_poll_keeps_to_its_budget() {
    let mut rig = Rig::new(&[plain(BarrierAnd::new()); 100]);
    for (budget, read_index, wait) in
        [(1, 1, Wait::Nothing), (70, 71, Wait::Nothing), (usize::MAX, 100, Wait::Doorbell)]
    {
        assert_eq!(rig.processor.poll_with_budget(&mut rig.device, budget), Ok(Progressed));
        assert_eq!((rig.read_index(), rig.processor.waiting_for()), (read_index, wait));
    }
}

#[test]
fn a_budget_of_zero_drains_the_jobs_and_launches_nothing() {
    let mut rig = Rig::new(&[kernel()]);
    rig.settle();
    rig.submit(&[kernel()]);
    assert_eq!(rig.processor.poll_with_budget(&mut rig.device, 0), Ok(Running));
    rig.finish(0);
    for activity in [Progressed, Idle] {
        assert_eq!(rig.processor.poll_with_budget(&mut rig.device, 0), Ok(activity));
    }
    assert_eq!(rig.settle().1, [Completed(0), Launched(1)]);
}

fn wait_of(rig: &mut Rig) -> (Wait, Vec<SignalHandle>) {
    let _ = rig.poll();
    (rig.processor.waiting_for(), rig.processor.awaited_signals().collect())
}

#[test]
fn a_blocked_packet_names_its_signals_even_behind_a_job() {
    let three = [signal(2), SignalHandle::NULL, signal(3), signal(4)];
    let cases = [
        (plain(BarrierAnd::new().with_dependencies(three)), vec![signal(2)]),
        (plain(BarrierAnd::new().with_dependencies([signal(5), signal(3)])), vec![signal(3)]),
        (plain(BarrierOr::new().with_dependencies(three)), vec![signal(2), signal(3), signal(4)]),
        (gates()[2], vec![signal(1)]),
        (plain(extended().with_dependency(signal(6))), vec![signal(6)]),
    ];
    for (packet, signals) in cases {
        let mut rig = Rig::new(&[kernel(), packet]);
        rig.set(5, 0);
        assert_eq!(wait_of(&mut rig), (Wait::Signal, signals));
    }
}

#[test]
fn a_budget_of_zero_keeps_a_wait_that_only_a_wake_up_can_end() {
    let cases: [(&[Packet], Wait, &[SignalHandle]); 3] = [
        (&[kernel()], Wait::Doorbell, &[]),
        (&[kernel(), gates()[0]], Wait::Signal, &[signal(1)]),
        // This one waited for the job, which has ended.
        (&[kernel(), with_barrier_bit(kernel())], Wait::Nothing, &[]),
    ];
    for (packets, wait, signals) in cases {
        let mut rig = Rig::new(packets);
        rig.settle();
        rig.finish(0);
        for activity in [Progressed, Idle] {
            assert_eq!(rig.processor.poll_with_budget(&mut rig.device, 0), Ok(activity));
            assert_eq!(rig.processor.waiting_for(), wait);
            assert_eq!(Vec::from_iter(rig.processor.awaited_signals()), signals);
        }
    }
}

#[test]
fn a_poll_that_a_transfer_cut_short_leaves_no_stale_wait() {
    let header = kernel().header().with_release(FenceScope::System);
    let mut rig = Rig::new(&[kernel().with_header(header)]);
    rig.settle();
    assert_eq!(rig.processor.waiting_for(), Wait::Doorbell);
    rig.submit(&[kernel()]);
    rig.finish(0);
    rig.device.releases.push(Ok(Poll::Pending));
    for (budget, wait) in [(1, Wait::Transfer), (0, Wait::Nothing)] {
        rig.processor.poll_with_budget(&mut rig.device, budget).unwrap();
        assert_eq!(rig.processor.waiting_for(), wait);
    }
}

#[test]
fn every_other_wait_has_its_name() {
    let cases: [(&[Packet], Wait); 4] = [
        (&[kernel()], Wait::Doorbell),
        (&[kernel(), with_barrier_bit(gates()[0])], Wait::Jobs),
        (&[kernel(); IN_FLIGHT + 1], Wait::Jobs),
        (&[Packet::from_bytes([0; 64])], Wait::Stopped),
    ];
    for (packets, wait) in cases {
        assert_eq!(wait_of(&mut Rig::new(packets)), (wait, vec![]));
    }
    let mut rig = Rig::new(&[kernel()]);
    rig.device.answers.insert(0, Ok(LaunchOutcome::Busy));
    assert_eq!(wait_of(&mut rig), (Wait::Device, vec![]));
}

#[test]
fn the_jobs_of_a_stopped_queue_are_handed_over() {
    let mut rig = Rig::new(&[kernel(); 3]);
    rig.settle();
    rig.finish(0);
    rig.device.ended.insert(1, Err(Status::EXCEPTION));
    rig.poll().unwrap_err();
    rig.processor.jobs().for_each(|(_, job)| *job += 10);
    let jobs: Vec<_> = rig.processor.abort().1.map(|(id, job)| (id.get(), job)).collect();
    assert_eq!(jobs, [(1, 11), (2, 12)]);
}

#[test]
fn resuming_on_the_wrong_ring_stops_the_queue_and_keeps_its_jobs() {
    let mut rig = Rig::new(&[kernel(); 2]);
    rig.settle();
    let (_, saved) = rig.processor.suspend().unwrap();
    let other = Fixture::new(4, 0);
    let mut processor = Processor::resume(other.consumer(), saved);
    let fault = processor.poll(&mut rig.device).unwrap_err();
    assert_eq!((fault.id.get(), fault.status), (2, Status::INVALID_INDEX));
    assert_eq!(processor.jobs().count(), 2);
}
