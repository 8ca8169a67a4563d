//! Several GPUs, and one GPU opened twice.

use aql_core::Geometry;
use hsa_backend::MemoryKind::{CoarseGrained, Device};
use hsa_backend::mock::Mock;
use hsa_backend::{Agent, Arg, Error, Launch, SubmitError, rocm};

use crate::support::*;

fn two_mocks(seed: u64) -> [Agent; 2] {
    let first = build(Mock::builder().awkward(seed));
    let second =
        build(Mock::builder().awkward(seed / 4).target("gfx1201".parse().unwrap()).peer_of(&first));
    [first.agent(), second.agent()]
}

fn take_turns([first, second]: [Agent; 2]) {
    for kind in [Device, CoarseGrained] {
        let shared = floats(&first, kind, &[1.0]);
        let own = floats(&second, Device, &[0.0]);
        shared.view(0, 0).unwrap().share_with(&second).unwrap();
        let mut sides = [&first, &second].map(|agent| (Adder::new(agent), agent.stream().unwrap()));
        for _ in 0..10 {
            let [(adder, stream), (_, other)] = &mut sides;
            adder.launch(stream, [&shared; 3]);
            other.wait_for(stream.record(LONG).unwrap(), LONG).unwrap();
            sides.reverse();
        }
        // Here only the host puts the two in order, and the second has the old value in its cache.
        let [(adder, stream), (other_adder, other)] = &mut sides;
        for expected in [2048.0, 4096.0] {
            stream.synchronize(LONG).unwrap();
            adder.launch(stream, [&shared; 3]);
            stream.synchronize(LONG).unwrap();
            other_adder.launch(other, [&shared, &shared, &own]);
            other.synchronize(LONG).unwrap();
            assert_eq!(read_floats(&own), [2.0 * expected]);
        }

        let there = second.copy(&shared, &own, &[]).unwrap();
        let back =
            second.copy(&own.view(0, 2).unwrap(), &shared.view(2, 2).unwrap(), &[there]).unwrap();
        back.wait(LONG).unwrap();
        assert_eq!((read_floats(&shared), own.read::<u16>(0).unwrap()), (vec![8192.0], 0x4600));
    }
}

fn refuse_what_is_not_shared([first, second]: [Agent; 2]) {
    let (theirs, ours) = (floats(&first, Device, &[1.0]), floats(&second, Device, &[2.0]));
    let (adder, signal) = (Adder::new(&second), first.signal(0).unwrap());
    let mut stream = second.stream().unwrap();
    let nodes = [&first, &second].map(|agent| format!("node {}", agent.info().node));
    let buffer = format!("buffer at {}", theirs.address());
    let about_buffer = [buffer.as_str(), &nodes[0], &nodes[1]];
    assert_says(
        adder.try_launch(&mut stream, [&theirs, &ours, &ours], LONG).unwrap_err(),
        &about_buffer,
    );
    assert_says(stream.copy(&ours, &theirs, LONG).unwrap_err(), &about_buffer);
    assert_says(second.fill(&theirs, &0_u8, &[]).unwrap_err(), &about_buffer);
    assert_says(stream.wait_for(&signal, LONG).unwrap_err(), &["signal at", &nodes[0]]);
    assert_says(
        Adder::new(&first).try_launch(&mut stream, [&ours; 3], LONG).unwrap_err(),
        &["kernel"],
    );
    assert_eq!(stream.write_index().get(), 0);

    let (mut batch, queue) = (second.batch(), second.queue().build().unwrap());
    batch.wait_all(&[&signal]);
    adder.record(&mut batch, [&theirs, &ours, &ours]);
    let refused = || match queue.submit(&batch, LONG) {
        Err(SubmitError::Resource(Error::ForeignHandle(what))) => Some(what),
        other => other.unwrap().wait(LONG).map(|()| None).unwrap(),
    };
    assert_eq!(refused(), Some("signal"));
    signal.share_with(&second).unwrap();
    assert_eq!(refused(), Some("buffer"));
    // A blocking copy needs no sharing.
    ours.copy_from(0, &theirs).unwrap();
    theirs.share_with(&second).unwrap();
    assert_eq!((refused(), read_floats(&ours)), (None, vec![2.0]));
}

#[test]
fn mocks_take_turns_on_a_shared_buffer() {
    (0..32).for_each(|seed| take_turns(two_mocks(seed)));
}

#[test]
fn mocks_refuse_what_is_not_shared() {
    refuse_what_is_not_shared(two_mocks(0));
}

#[test]
#[ignore = "needs ROCr and the driver emulator"]
fn rocm_gpus_do_both() {
    let open = || [0, 1].map(|index| rocm::open(index).unwrap());
    take_turns(open());
    refuse_what_is_not_shared(open());
}

#[test]
fn a_mock_faults_on_an_address_that_is_not_shared() {
    let [first, second] = two_mocks(0);
    let (theirs, add) = (floats(&first, Device, &[1.0]), kernel(&second, "vector_add"));
    let pointer = Arg::Address(theirs.address());
    let args = [pointer, pointer, pointer, Arg::of(&1_u32)];
    let queue = second.queue().build().unwrap();
    // SAFETY: the mock checks every address.
    let launched = unsafe { queue.launch(&Launch::new(&add, Geometry::SINGLE, &args), LONG) };
    assert_says(launched.unwrap().wait(LONG).unwrap_err(), &["has not been shared"]);
}

#[test]
fn nothing_is_shared_with_another_system() {
    let (first, second) = (mock(), mock());
    let shared = floats(&first, Device, &[1.0]).share_with(&second);
    assert!(matches!(shared, Err(Error::ForeignHandle("buffer"))));
    assert!(matches!(
        first.signal(0).unwrap().share_with(&second),
        Err(Error::ForeignHandle("signal"))
    ));
}

#[test]
#[ignore = "needs ROCr and the driver emulator"]
fn one_gpu_opened_twice_is_one_gpu_with_two_lives() {
    let (first, second) = (gpu(), gpu());
    let (adder, buffer, done) =
        (Adder::new(&first), floats(&first, Device, &[1.0]), first.signal(1).unwrap());
    let mut batch = first.batch();
    adder.record(&mut batch, [&buffer; 3]).signal(&done);
    let mut stream = second.stream().unwrap();
    stream.submit(&batch, LONG).unwrap();
    first.shut_down().unwrap();
    stream.wait_for(&done, LONG).unwrap();
    adder.launch(&mut stream, [&buffer; 3]);
    stream.synchronize(LONG).unwrap();
    assert_eq!(read_floats(&buffer), [4.0]);
}
