//! The barrier bit, and packets that wait for signals.

use aql_core::{BarrierAnd, BarrierOr, BarrierValue, Condition, SignalHandle};
use aql_queue::Activity::{Blocked, Idle, Running};
use aql_queue::LaunchOutcome;

use super::rig::Event::{Completed, Launched};
use super::rig::{Rig, signal};
use super::{extended, gates, kernel, plain, with_barrier_bit, work};

const FIVE: [SignalHandle; 5] = [signal(1), signal(2), signal(3), signal(4), signal(5)];

#[test]
fn the_barrier_bit_of_every_type_waits_for_all_earlier_packets() {
    let launches = work().map(|packet| (packet, Launched(2)));
    let completions = gates().map(|packet| (packet, Completed(2)));
    for (packet, effect) in launches.into_iter().chain(completions) {
        let mut rig = Rig::new(&[kernel(), kernel(), with_barrier_bit(packet)]);
        rig.set(1, 0);
        assert_eq!(rig.settle(), (Running, vec![Launched(0), Launched(1)]));
        rig.finish(1);
        assert_eq!(rig.settle(), (Running, vec![Completed(1)]), "{packet}");
        rig.finish(0);
        assert_eq!(rig.settle().1, [Completed(0), effect], "{packet}");
    }
}

#[test]
fn a_barrier_without_the_bit_does_not_wait_for_earlier_kernels() {
    let mut rig = Rig::new(&[kernel(), plain(BarrierAnd::new())]);
    assert_eq!(rig.settle(), (Running, vec![Launched(0), Completed(1)]));
}

#[test]
fn a_waiting_barrier_holds_back_later_packets_until_its_signal_is_exactly_zero() {
    for gate in gates() {
        let mut rig = Rig::new(&[gate, kernel()]);
        for value in [1, 2, -1, 1 << 32] {
            rig.set(1, value);
            assert_eq!(rig.settle(), (Blocked, vec![]), "{gate} at {value}");
        }
        rig.set(1, 0);
        assert_eq!(rig.settle(), (Running, vec![Completed(0), Launched(1)]));
        assert_eq!(rig.device.signals[&signal(1)], 0);
    }
}

#[test]
fn earlier_work_completes_behind_a_waiting_barrier() {
    let mut rig = Rig::new(&[kernel(), gates()[0]]);
    assert_eq!(rig.settle(), (Running, vec![Launched(0)]));
    rig.finish(0);
    assert_eq!(rig.settle(), (Blocked, vec![Completed(0)]));
}

#[test]
fn and_needs_each_of_its_five_dependencies() {
    for last in 1..=5 {
        let mut rig = Rig::new(&[plain(BarrierAnd::new().with_dependencies(FIVE))]);
        (1..=5).for_each(|number| rig.set(number, (number == last).into()));
        assert_eq!(rig.settle(), (Blocked, vec![]));
        rig.set(last, 0);
        assert_eq!(rig.settle(), (Idle, vec![Completed(0)]));
    }
}

#[test]
fn and_remembers_a_dependency_that_was_zero_but_the_next_barrier_does_not() {
    let barrier = plain(BarrierAnd::new().with_dependencies([signal(1), signal(2)]));
    let mut rig = Rig::new(&[barrier, barrier]);
    rig.set(1, 0);
    assert_eq!(rig.settle(), (Blocked, vec![]));
    rig.set(1, 1);
    rig.set(2, 0);
    assert_eq!(rig.settle(), (Blocked, vec![Completed(0)]));
}

#[test]
fn or_needs_any_one_of_its_five_dependencies() {
    for only in 1..=5 {
        let mut rig = Rig::new(&[plain(BarrierOr::new().with_dependencies(FIVE))]);
        assert_eq!(rig.settle(), (Blocked, vec![]));
        rig.set(only, 0);
        assert_eq!(rig.settle(), (Idle, vec![Completed(0)]));
    }
}

#[test]
fn a_null_dependency_is_met_except_in_or() {
    let after_nulls = [SignalHandle::NULL, SignalHandle::NULL, signal(1)];
    for (packet, activity) in [
        (plain(BarrierAnd::new()), Idle),
        (plain(BarrierAnd::new().with_dependencies(after_nulls)), Blocked),
        (plain(BarrierOr::new()), Blocked),
        (plain(BarrierOr::new().with_dependencies(after_nulls)), Blocked),
        (plain(BarrierValue::new(SignalHandle::NULL, Condition::Ne, 0)), Idle),
    ] {
        assert_eq!(Rig::new(&[packet]).settle().0, activity, "{packet}");
    }
}

#[test]
fn barrier_value_compares_the_masked_signal() {
    for (condition, mask, closed, open) in [
        (Condition::Eq, !0, 6, 5),
        (Condition::Ne, !0, 5, 6),
        (Condition::Lt, !0, 5, -1),
        (Condition::Gte, !0, 4, 5),
        (Condition::Eq, 0xF, 0x56, 0x65),
    ] {
        let mut rig =
            Rig::new(&[plain(BarrierValue::new(signal(1), condition, 5).with_mask(mask))]);
        rig.set(1, closed);
        assert_eq!(rig.settle(), (Blocked, vec![]), "{condition}");
        rig.set(1, open);
        assert_eq!(rig.settle(), (Idle, vec![Completed(0)]), "{condition}");
    }
}

#[test]
fn an_extended_dispatch_waits_for_its_dependency_once() {
    let mut rig = Rig::new(&[plain(extended().with_dependency(signal(1)))]);
    assert_eq!(rig.settle(), (Blocked, vec![]));
    rig.set(1, 0);
    rig.device.answers.insert(0, Ok(LaunchOutcome::Busy));
    assert_eq!(rig.settle(), (Running, vec![]));
    rig.set(1, 1);
    assert_eq!(rig.settle(), (Running, vec![Launched(0)]));
}

#[test]
fn a_blocked_queue_does_not_hold_up_the_queue_that_will_release_it() {
    let mut waiting = Rig::new(&[gates()[0]]);
    let mut releasing = Rig::new(&[plain(BarrierAnd::new()).with_completion_signal(signal(1))]);
    assert_eq!(waiting.settle(), (Blocked, vec![]));
    releasing.device = waiting.device;
    assert_eq!(releasing.settle(), (Idle, vec![Completed(0)]));
    waiting.device = releasing.device;
    assert_eq!(waiting.settle(), (Idle, vec![Completed(0)]));
}
