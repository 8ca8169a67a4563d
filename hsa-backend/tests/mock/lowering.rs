//! What a batch is lowered to, and what is kept of that.

use std::sync::{Arc, Mutex};

use aql_core::kernarg::ArgKind;
use aql_core::{Decoded, Dialect, FenceScope, Geometry, Packet, PacketId};
use hsa_backend::mock::{Mock, Quirks};
use hsa_backend::{Arg, Batch, Launch, LaunchError, MemoryKind, Queue, Step};

use crate::support::*;

fn mock_of(target: &str) -> Mock {
    Mock::builder().stepped().target(target.parse().unwrap()).build().unwrap()
}

/// Submits `batch`, and gives the packets that went into the ring.
fn submitted(queue: &Queue, batch: &Batch) -> Vec<Packet> {
    let first = queue.submit(batch, NOW).unwrap().first_id();
    let ids = (first.get()..queue.write_index().get()).map(PacketId::new);
    ids.map(|id| queue.driver().slots().get(id).snapshot()).collect()
}

fn kernarg_address(packet: Packet) -> u64 {
    match packet.decode(Dialect::Gfx9) {
        Decoded::KernelDispatch(dispatch) => dispatch.kernarg_address().get(),
        other => panic!("{other} is no launch"),
    }
}

#[test]
fn the_order_of_a_steps_adjustments_does_not_matter() {
    let (mock, agent) = stepped(Quirks::empty());
    let kernel = mock.kernel(describe("k", &[]), |_| Ok(()));
    let [a, b] = [1; 2].map(|value| agent.signal(value).unwrap());
    let relax: fn(Step<'_>) -> Step<'_> =
        |step| step.acquire(FenceScope::Agent).release(FenceScope::Agent);
    let mut batches = [(); 3].map(|()| agent.batch());
    relax(record(&mut batches[0], &kernel, &[])).signal(&a).signal(&b);
    relax(record(&mut batches[1], &kernel, &[]).signal(&a)).signal(&b);
    relax(record(&mut batches[2], &kernel, &[]).signal(&a).signal(&b));

    let [first, second, third] = batches.each_ref().map(Batch::packets);
    assert_eq!((&first, &first), (&second, &third));
    let releases: Vec<_> = first.iter().map(|packet| packet.header().release()).collect();
    assert_eq!(releases, [FenceScope::Agent, FenceScope::System, FenceScope::System]);
    assert_eq!(batches[2].len(), 2);
}

#[test]
fn every_signal_of_a_step_gives_the_steps_times() {
    let (mock, agent) = stepped(Quirks::empty());
    let kernel = mock.kernel(describe("k", &[]), |_| Ok(()));
    let queue = agent.queue().profiling().build().unwrap();
    let [a, b] = [2; 2].map(|value| agent.signal(value).unwrap());
    let mut times = Vec::new();
    for [first, second] in [[&a, &b], [&b, &a]] {
        let mut batch = agent.batch();
        record(&mut batch, &kernel, &[]).signal(first).signal(second);
        queue.submit(&batch, NOW).unwrap();
        settle(&mock);
        assert_eq!(a.dispatch_time().unwrap(), b.dispatch_time().unwrap());
        times.push(a.dispatch_time().unwrap());
    }
    assert!(!times[0].end.is_zero() && times[0].end <= times[1].start, "{times:?}");
}

#[test]
fn the_packets_that_can_be_read_are_those_that_are_submitted() {
    let (mock, agent) = stepped(Quirks::empty());
    let kernel = mock.kernel(describe("k", &[WORD]), |_| Ok(()));
    let signal = agent.signal(0).unwrap();
    let mut batch = agent.batch();
    batch.wait_all(&[&signal; 6]);
    record(&mut batch, &kernel, &[Arg::of(&1_u32)]).signal(&signal);

    let mut in_ring = submitted(&agent.queue().build().unwrap(), &batch);
    let mut launch = in_ring[2].into_bytes();
    launch[40..48].fill(0);
    in_ring[2] = Packet::from_bytes(launch);
    in_ring[3] = in_ring[3].with_completion_signal(Default::default());
    assert_eq!(batch.packets(), in_ring);
}

#[test]
fn replays_share_their_kernargs_until_one_is_patched() {
    let (mock, agent) = stepped(Quirks::empty());
    let kernel = mock.kernel(describe("k", &[WORD]), |_| Ok(()));
    let queue = agent.queue().build().unwrap();
    let mut batch = agent.batch();
    let step = record(&mut batch, &kernel, &[Arg::of(&1_u32)]).id();
    let address = |batch: &Batch| kernarg_address(submitted(&queue, batch)[0]);

    let first = address(&batch);
    assert_eq!(address(&batch), first);
    // SAFETY: the kernel touches no memory.
    unsafe { batch.set_arg(step, 0, Arg::of(&2_u32)) }.unwrap();
    assert_ne!(address(&batch), first);
}

#[test]
fn a_replay_on_another_queue_is_told_of_that_queue() {
    let (mock, agent) = stepped(Quirks::empty());
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let kernel = mock.kernel(describe("k", &[(ArgKind::HiddenQueuePtr, 8)]), move |group| {
        log.lock().unwrap().push(u64::from_le_bytes(group.kernargs().try_into().unwrap()));
        Ok(())
    });
    let [a, b] = [(); 2].map(|()| agent.queue().build().unwrap());
    let mut batch = agent.batch();
    record(&mut batch, &kernel, &[]);
    for queue in [&a, &b, &a] {
        queue.submit(&batch, NOW).unwrap();
        settle(&mock);
    }
    assert_eq!(*seen.lock().unwrap(), [&a, &b, &a].map(|queue| queue.address().get()));
}

#[test]
fn a_buffer_that_is_patched_away_is_freed_after_its_last_submission() {
    let (mock, agent) = stepped(Quirks::empty());
    let kernel = mock.kernel(describe("read", &[POINTER]), |group| {
        group.load::<u32>(group.pointer(0)?, 0).map(drop)
    });
    let queue = agent.queue().build().unwrap();
    let buffer = agent.allocate(MemoryKind::Device, 4).unwrap();
    let mut batch = agent.batch();
    let step = record(&mut batch, &kernel, &[Arg::Buffer(&buffer)]).id();
    let earlier = queue.submit(&batch, NOW).unwrap();
    // SAFETY: the mock checks every address.
    unsafe { batch.set_arg(step, 0, Arg::Address(buffer.address())) }.unwrap();
    drop(buffer);
    settle(&mock);
    assert_eq!(earlier.wait(NOW), Ok(()));

    // The same address is now a fault.
    let later = queue.submit(&batch, NOW).unwrap();
    settle(&mock);
    assert!(failure(later.wait(NOW)).address.is_some());
}

#[test]
fn a_clone_takes_only_the_step_ids_from_before_it_was_made() {
    let (mock, agent) = stepped(Quirks::empty());
    let kernel = mock.kernel(describe("k", &[WORD]), |_| Ok(()));
    let args = [Arg::of(&1_u32)];
    let mut original = agent.batch();
    let shared = record(&mut original, &kernel, &args).id();
    let mut clone = original.clone();
    let ids = [
        shared,
        record(&mut original, &kernel, &args).id(),
        record(&mut clone, &kernel, &args).id(),
    ];

    // SAFETY: the kernel touches no memory.
    let patch = |batch: &mut Batch| ids.map(|id| unsafe { batch.set_arg(id, 0, args[0]) });
    assert_eq!(patch(&mut original), [Ok(()), Ok(()), Err(LaunchError::NotALaunch)]);
    assert_eq!(patch(&mut clone), [Ok(()), Err(LaunchError::NotALaunch), Ok(())]);
}

#[test]
fn a_launch_acquires_enough_to_read_its_arguments() {
    use FenceScope::{Agent, None, System};
    for (target, expected) in [("gfx942", [None, Agent, None, Agent]), ("gfx1201", [System; 4])] {
        let mock = mock_of(target);
        let bare = mock.kernel(describe("bare", &[]), |_| Ok(()));
        let kernel = mock.kernel(describe("k", &[WORD]), |_| Ok(()));
        let mut batch = mock.agent().batch();
        record(&mut batch, &bare, &[]).acquire(None);
        for scope in [None, None, Agent] {
            record(&mut batch, &kernel, &[Arg::of(&1_u32)]).acquire(scope);
        }
        let scopes: Vec<_> =
            batch.packets().iter().map(|packet| packet.header().acquire()).collect();
        assert_eq!(scopes, expected, "{target}");
    }
}

#[test]
fn a_kernel_that_was_compiled_for_clusters_runs_in_them() {
    let mock = mock_of("gfx1250");
    let runs = Arc::new(Mutex::new(0));
    let count = Arc::clone(&runs);
    let mut info = describe("k", &[WORD]);
    info.cluster_dims = Some([2, 2, 1]);
    let kernel = mock.kernel(info, move |group| {
        group.arg::<u32>(0).map(|value| *count.lock().unwrap() += value)
    });
    let mut batch = mock.agent().batch();
    let args = [Arg::of(&10_u32)];
    let launch = |workgroups| {
        Launch::new(&kernel, Geometry::from_workgroups(workgroups, [32, 1]).unwrap(), &args)
    };
    // SAFETY: the kernel touches no memory.
    unsafe {
        assert!(matches!(batch.launch(&launch([3, 2])), Err(LaunchError::Geometry(_))));
        batch.launch(&launch([4, 2])).unwrap();
    }
    let queue = mock.agent().queue().build().unwrap();
    let packet = submitted(&queue, &batch)[0].decode(Dialect::Gfx12_5);
    assert!(
        matches!(packet, Decoded::ExtendedDispatch(dispatch) if dispatch.cluster_size() == [2, 2, 1])
    );
    settle(&mock);
    assert_eq!(*runs.lock().unwrap(), 80);
}

#[test]
fn a_batch_is_shown_by_its_steps_names() {
    let (mock, agent) = stepped(Quirks::empty());
    let buffer = agent.allocate(MemoryKind::Device, 4).unwrap();
    let mut batch = agent.batch();
    record(&mut batch, &spinner(&mock), &[Arg::Buffer(&buffer)]);
    batch.marker();
    assert!(
        format!("{batch:?}").ends_with(r#"steps: ["spin", "wait for all"], .. }"#),
        "{batch:?}"
    );
}
