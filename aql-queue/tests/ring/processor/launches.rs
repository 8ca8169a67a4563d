//! Launch, fences, completion and retirement.

use aql_core::FenceScope::{Agent, System};
use aql_core::{AgentLimits, BarrierAnd, Pm4Slot, SignalHandle};
use aql_queue::Activity::{Blocked, Idle, Progressed, Running};
use aql_queue::{LaunchOutcome, Retirement};

use super::rig::Event::{Acquired, Completed, Launched, Released};
use super::rig::{IN_FLIGHT, Rig, signal};
use super::{fenced, gates, kernel, plain, pm4_buffer, work};

#[test]
fn every_kind_of_work_reaches_the_device_between_its_fences() {
    for (acquire, release) in [(Agent, System), (System, Agent)] {
        for packet in work() {
            let packet =
                packet.with_header(packet.header().with_acquire(acquire).with_release(release));
            let mut rig = Rig::new(&[packet]);
            assert_eq!(rig.settle(), (Running, vec![Acquired(acquire), Launched(0)]));
            assert_eq!(rig.device.launched, [packet]);
            rig.finish(0);
            assert_eq!(rig.settle(), (Idle, vec![Released(release), Completed(0)]));
            assert_eq!(rig.device.signals[&signal(0)], 0);
        }
    }
}

#[test]
fn a_barrier_acquires_after_its_wait() {
    for gate in gates() {
        let mut rig =
            Rig::new(&[gate.with_header(gate.header().with_acquire(System).with_release(Agent))]);
        assert_eq!(rig.settle(), (Blocked, vec![]));
        rig.set(1, 0);
        assert_eq!(rig.settle(), (Idle, vec![Acquired(System), Released(Agent), Completed(0)]));
    }
}

#[test]
fn a_null_completion_signal_is_left_alone() {
    let mut rig = Rig::new(&[kernel().with_completion_signal(SignalHandle::NULL)]);
    rig.device.answers.insert(0, Ok(LaunchOutcome::Done));
    assert_eq!(rig.settle(), (Idle, vec![Launched(0)]));
    assert_eq!(rig.read_index(), 1);
}

#[test]
fn the_commands_of_bare_pm4_are_not_taken_for_a_header_or_a_signal() {
    let limits = AgentLimits::for_target("gfx803".parse().unwrap());
    let pm4 = Pm4Slot::new(pm4_buffer()).build().with_completion_signal(signal(0));
    let mut rig = Rig::with(limits, Retirement::AtCompletion, &[pm4]);
    rig.finish(0);
    assert_eq!(rig.settle(), (Idle, vec![Launched(0)]));
}

#[test]
fn jobs_complete_in_any_order_and_slots_retire_in_order() {
    let mut rig = Rig::new(&[kernel(); 3]);
    assert_eq!(rig.settle().1, [Launched(0), Launched(1), Launched(2)]);
    for (job, read_index) in [(1, 0), (0, 2), (2, 3)] {
        rig.finish(job);
        assert_eq!(rig.settle().1, [Completed(job)]);
        assert_eq!(rig.read_index(), read_index);
    }
}

#[test]
fn the_read_index_is_no_sign_of_completion() {
    let mut rig = Rig::retiring(Retirement::AtLaunch, &[kernel(), kernel(), gates()[0]]);
    assert_eq!(rig.settle(), (Running, vec![Launched(0), Launched(1)]));
    assert_eq!((rig.read_index(), rig.device.signals[&signal(0)]), (2, 1));
}

#[test]
fn a_full_job_table_holds_back_work_but_not_barriers() {
    let mut rig = Rig::new(&[kernel(); IN_FLIGHT]);
    rig.settle();
    rig.submit(&[plain(BarrierAnd::new()), kernel()]);
    assert_eq!(rig.settle(), (Running, vec![Completed(3)]));
    rig.finish(1);
    assert_eq!(rig.settle(), (Running, vec![Completed(1), Launched(4)]));
}

#[test]
fn a_busy_device_is_offered_the_same_packet_again() {
    let mut rig = Rig::new(&[kernel(), kernel()]);
    rig.device.answers.insert(0, Ok(LaunchOutcome::Busy));
    assert_eq!(rig.settle(), (Running, vec![]));
    assert_eq!(rig.settle(), (Running, vec![Launched(0), Launched(1)]));
}

#[test]
fn a_packet_acquires_once_however_often_the_device_is_busy() {
    let mut rig = Rig::new(&[fenced(kernel(), System, Agent); 2]);
    for events in [vec![Acquired(System)], vec![], vec![]] {
        rig.device.answers.insert(0, Ok(LaunchOutcome::Busy));
        assert_eq!(rig.settle(), (Running, events));
    }
    assert_eq!(rig.settle().1, [Launched(0), Acquired(System), Launched(1)]);
}

#[test]
fn one_poll_leaves_time_for_other_queues() {
    let mut rig = Rig::new(&[plain(BarrierAnd::new()); 100]);
    assert_eq!((rig.poll(), rig.read_index()), (Ok(Progressed), 64));
    assert_eq!((rig.poll(), rig.read_index()), (Ok(Progressed), 100));
    assert_eq!(rig.poll(), Ok(Idle));
}
