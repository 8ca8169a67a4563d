//! The verifier, on batches that were written by hand.

use aql_core::FenceScope::{self, Agent, System};
use hsa_backend::graph::{Verifier, VerifyError};
use hsa_backend::mock::Mock;
use hsa_backend::race::{Actor, Missing};
use hsa_backend::{Batch, Buffer};

use crate::support::{Op, Rig, assert_says};

const NONE: FenceScope = FenceScope::None;

fn missing(batches: &[&Batch]) -> Vec<Missing> {
    match Verifier::new(batches).verify() {
        Ok(()) => Vec::new(),
        Err(VerifyError::Races(races)) => races.iter().map(|race| race.missing).collect(),
        Err(other) => panic!("{other}"),
    }
}

fn writer() -> Op {
    Op::launch(0..4, [0..0, 0..0])
}

fn reader() -> Op {
    Op::launch(8..9, [2..6, 0..0])
}

#[test]
fn it_names_both_sides_the_bytes_and_what_is_missing() {
    let rig = Rig::new(Mock::builder().stepped());
    let mut batch = rig.agent.batch();
    rig.record(&mut batch, &writer()).label("produce").release(NONE);
    rig.record(&mut batch, &reader());
    let shared = rig.view(&(2..4)).address();
    assert_eq!(
        Verifier::new(&[&batch]).verify().unwrap_err().to_string(),
        format!(
            "\"mix\" in the step \"produce\" (queue 0, packet 0) writes and \"mix\" (queue 0, packet 1) \
             reads 8 bytes at {shared}, with no agent-scope release after the first"
        )
    );
}

#[test]
fn a_release_does_not_cover_a_launch_that_runs_beside_it() {
    let rig = Rig::new(Mock::builder().stepped());
    for (is_beside, expected) in [(true, vec![Missing::Release(Agent)]), (false, vec![])] {
        let mut batch = rig.agent.batch();
        rig.record(&mut batch, &writer()).release(NONE);
        let other = rig.record(&mut batch, &Op::launch(20..21, [0..0, 0..0])).release(Agent);
        is_beside.then(|| other.concurrent());
        rig.record(&mut batch, &reader()).acquire(Agent);
        assert_eq!(missing(&[&batch]), expected);
    }
}

#[test]
fn the_hosts_data_needs_a_system_acquire() {
    let rig = Rig::new(Mock::builder().stepped());
    let mut batch = rig.agent.batch();
    rig.record(&mut batch, &reader()).acquire(Agent);
    let Err(VerifyError::Races(races)) = Verifier::new(&[&batch]).verify() else { panic!() };
    assert_eq!((&races[0].first.actor, races[0].missing), (&Actor::Host, Missing::Acquire(System)));
}

#[test]
fn only_a_wait_for_all_orders_two_queues() {
    let rig = Rig::new(Mock::builder().stepped());
    let [done, other] = [(); 2].map(|()| rig.agent.signal(1).unwrap());
    let mut first = rig.agent.batch();
    rig.record(&mut first, &writer()).signal(&done);
    let after = |wait: &dyn Fn(&mut Batch)| {
        let mut second = rig.agent.batch();
        wait(&mut second);
        rig.record(&mut second, &reader());
        // The order in which the batches are given means nothing.
        missing(&[&second, &first])
    };
    assert_eq!(after(&|batch| _ = batch.wait_all(&[&other, &done])), []);
    assert_eq!(after(&|batch| _ = batch.wait_any([&done])), []);
    assert_eq!(after(&|batch| _ = batch.wait_any([&other, &done])), [Missing::Order]);
    assert_eq!(after(&|batch| _ = batch.wait_all(&[&other])), [Missing::Order]);
}

#[test]
fn two_gpus_need_system_scope() {
    let rig = Rig::new(Mock::builder().stepped());
    let peer = Mock::builder().stepped().peer_of(&rig.mock).build().unwrap().agent();
    let (done, shared): (_, Buffer) = (rig.agent.signal(1).unwrap(), rig.view(&(0..1)));
    let with = |release, acquire| {
        let [mut first, mut second] = [rig.agent.batch(), peer.batch()];
        rig.record(&mut first, &writer()).release(release).signal(&done);
        second.marker();
        second.wait_all(&[&done]).acquire(acquire).reads(&shared);
        missing(&[&first, &second])
    };
    assert_eq!(with(System, System), []);
    assert_eq!(with(Agent, System), [Missing::Release(System)]);
    assert_eq!(with(System, Agent), [Missing::Acquire(System)]);
}

#[test]
fn waits_in_a_circle_are_a_deadlock() {
    let agent = Mock::new().agent();
    let signals = [(); 2].map(|()| agent.signal(1).unwrap());
    let [one, other] = [0, 1].map(|index| {
        let mut batch = agent.batch();
        batch.wait_all(&[&signals[index]]).signal(&signals[1 - index]);
        batch
    });
    let error = Verifier::new(&[&one, &other]).verify().unwrap_err();
    assert_eq!(error, VerifyError::Deadlock { queue: 0, packet: 0 });
    assert_says(error, &["packet 0 of queue 0"]);
}
