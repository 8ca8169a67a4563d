//! Agent dispatches, served on the host.

use std::sync::{Arc, Mutex};

use aql_core::{AgentDispatch, QueueFeatures, Status};
use hsa_backend::mock::Mock;
use hsa_backend::{Handlers, MemoryKind, Queue, Submission, Until, WaitError, WaitMode};

use crate::support::*;

fn call(queue: &Queue, function: u16) -> Submission {
    let mut batch = queue.agent().batch();
    // SAFETY: the packet holds no address.
    unsafe { batch.packet(AgentDispatch::new(function)) }.unwrap();
    queue.submit(&batch, LONG).unwrap()
}

#[test]
fn a_handler_runs_after_its_dependency_and_its_result_is_stored() {
    let agent = Mock::new().agent();
    let queue = agent
        .queue()
        .size(4)
        .serve(Handlers::new().on(0x1234, |args| Ok(args.iter().sum())))
        .build()
        .unwrap();
    let result = agent.allocate(MemoryKind::FineGrained, 8).unwrap();
    let open = agent.signal(1).unwrap();
    for round in 1..20 {
        open.store(1);
        let mut batch = agent.batch();
        batch.wait_all(&[&open]);
        let sum = AgentDispatch::new(0x1234)
            .with_args([round, 20, 300, 4000])
            .with_return_address(result.address());
        // SAFETY: the result's buffer is retained.
        unsafe { batch.packet(sum) }.unwrap().retain(&result);
        let submission = queue.submit(&batch, LONG).unwrap();
        assert_eq!(submission.wait(NOW), Err(WaitError::TimedOut { signal: None }));
        open.store(0);
        submission.wait(LONG).unwrap();
        assert_eq!(result.read::<u64>(0).unwrap(), 4320 + round);
    }
}

#[test]
fn a_missing_failing_or_panicking_handler_fails_the_queue() {
    let agent = Mock::new().agent();
    let cases = [
        (0, Status::INVALID_PACKET_FORMAT, "no handler is registered for function 0"),
        (1, Status::RESOURCE_BUSY, "RESOURCE_BUSY"),
        (2, Status::EXCEPTION, "panicked: on purpose"),
    ];
    for (function, status, words) in cases {
        let handlers =
            Handlers::new().on(1, |_| Err(Status::RESOURCE_BUSY)).on(2, |_| panic!("on purpose"));
        let queue = agent.queue().serve(handlers).build().unwrap();
        let error = failure(call(&queue, function).wait(LONG));
        assert!(error.status == status && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_handler_may_drop_its_own_queue() {
    let slot = Arc::new(Mutex::new(None::<Queue>));
    let held = Arc::clone(&slot);
    let handlers = Handlers::new().on(0, move |_| Ok(held.lock().unwrap().take().map_or(0, |_| 1)));
    let queue = Mock::new().agent().queue().serve(handlers).build().unwrap();
    let submission = call(slot.lock().unwrap().insert(queue), 0);
    assert_eq!(submission.wait(LONG), Err(WaitError::Inactive));
}

#[test]
fn the_application_alone_consumes_a_bare_soft_queue() {
    let agent = Mock::new().agent();
    let [doorbell, done] = [-1, 1].map(|value| agent.signal(value).unwrap());
    let queue = agent.queue().soft(&doorbell, QueueFeatures::AGENT_DISPATCH).build().unwrap();
    // SAFETY: the signal outlives the queue, which has no other consumer.
    let mut consumer = unsafe {
        queue.submit_packets(&[marker(&done); 3], NOW).unwrap();
        queue.consumer().unwrap()
    };
    assert_eq!(doorbell.load(), 2);
    assert_eq!(consumer.drain(8, |_, packet| assert_eq!(*packet, marker(&done))), 3);
    assert_eq!(queue.read_index().get(), 3);
    assert_eq!(done.wait(Until::ZERO, NOW), Err(WaitError::TimedOut { signal: Some(1) }));
}

#[test]
fn no_packet_id_is_taken_for_silence() {
    let agent = Mock::new().agent();
    for first in [u64::MAX - 1, (1 << 63) - 1] {
        let builder = agent.queue().first_id(aql_core::PacketId::new(first));
        let queue = builder.serve(Handlers::new().on(0, |_| Ok(0))).build().unwrap();
        (0..4).for_each(|_| call(&queue, 0).wait(LONG).unwrap());
    }
}

/// Each served queue has a thread that sleeps on its doorbell, so waking them all is quadratic.
#[test]
#[cfg(target_os = "linux")]
fn a_signal_wakes_only_its_own_waiters() {
    use std::time::Duration;
    use std::{fs, thread};

    const STORES: u32 = 200;
    let times_slept = || -> u32 {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap();
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse().unwrap()
    };
    let agent = Mock::new().agent();
    let [awaited, other] = [1, 1].map(|value| agent.signal(value).unwrap());
    let sleeps = thread::scope(|scope| {
        let sleeper = scope.spawn(|| {
            let before = times_slept();
            assert_eq!(awaited.driver().wait(Until::ZERO, LONG, WaitMode::Sleep), 0);
            times_slept() - before
        });
        for _ in 0..STORES {
            other.add(1);
            thread::sleep(Duration::from_micros(200));
        }
        awaited.store(0);
        sleeper.join().unwrap()
    });
    assert!(sleeps < STORES / 10, "it slept {sleeps} times");
}
