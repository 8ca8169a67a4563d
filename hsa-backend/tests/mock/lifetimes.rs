//! Handles can be dropped at any time.

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::thread;

use aql_core::Condition;
use hsa_backend::mock::{Interrupt, Mock, Quirks};
use hsa_backend::{Arg, MemoryKind, Queue, Until, WaitError};

use crate::support::*;

#[test]
fn the_queue_keeps_what_is_in_flight_whatever_the_read_index_and_the_users_signal_say() {
    let (mock, agent) = stepped(Quirks::EARLY_RETIREMENT);
    let queue = agent.queue().build().unwrap();
    let flag = agent.allocate(MemoryKind::FineGrained, 4).unwrap();
    let out = agent.allocate(MemoryKind::Device, 4).unwrap();
    let (submission, input) = {
        let input = agent.allocate(MemoryKind::Device, 4).unwrap();
        let done = agent.signal(1).unwrap();
        let mut batch = agent.batch();
        input.write(0, &5_u32).unwrap();
        record(&mut batch, &spinner(&mock), &[(&flag).into()]).signal(&done);
        record(&mut batch, &adder(&mock), &[(&input).into(), (&out).into(), Arg::of(&1_u32)]);
        done.store(0);
        (queue.submit(&batch, NOW).unwrap(), input.address())
    };
    settle(&mock);
    assert_eq!(queue.read_index().get(), 1);
    // A submission reclaims whatever it takes to be finished.
    queue.submit(&agent.batch(), NOW).unwrap();
    flag.write(0, &1_u32).unwrap();
    settle(&mock);
    assert_eq!((submission.wait(NOW), out.read::<u32>(0).unwrap()), (Ok(()), 6));
    assert_eq!(mock.mistakes(), []);

    let mut batch = agent.batch();
    record(&mut batch, &spinner(&mock), &[Arg::Address(input)]);
    let stale = queue.submit(&batch, NOW).unwrap();
    settle(&mock);
    assert!(
        failure(stale.wait(NOW)).to_string().contains("has been freed"),
        "finished work must let go"
    );
}

#[test]
fn handles_drop_in_every_order_with_work_in_flight() {
    const HANDLES: usize = 6;
    for mut order in 0..(1..=HANDLES).product::<usize>() {
        let mock = Mock::builder().awkward(order as u64).build().unwrap();
        let agent = mock.agent();
        let queue = agent.queue().build().unwrap();
        let mut batch = agent.batch();
        let kernel = spinner(&mock);
        let flag = agent.allocate(MemoryKind::FineGrained, 4).unwrap();
        let signal = agent.signal(1).unwrap();
        record(&mut batch, &kernel, &[(&flag).into()]).signal(&signal);
        batch.wait_all(&[&signal]);
        let submission = queue.submit(&batch, NOW).unwrap();

        let mut handles: Vec<Box<dyn Any>> = vec![
            Box::new((mock, agent)),
            Box::new(queue),
            Box::new(batch),
            Box::new(kernel),
            Box::new(flag),
            Box::new(signal),
        ];
        for left in (1..=HANDLES).rev() {
            drop(handles.remove(order % left));
            order /= left;
            let has_queue = handles.iter().any(|handle| handle.is::<Queue>());
            let expected =
                if has_queue { WaitError::TimedOut { signal: None } } else { WaitError::Inactive };
            assert_eq!(submission.wait(NOW), Err(expected));
        }
    }
}

#[test]
fn a_host_kernel_may_drop_its_own_queue() {
    let mock = Mock::new();
    let slot = Arc::new(Mutex::new(None::<Queue>));
    let held = Arc::clone(&slot);
    let kernel = mock.kernel(describe("k", &[]), move |_| {
        *held.lock().unwrap() = None;
        Ok(())
    });
    let mut batch = mock.agent().batch();
    record(&mut batch, &kernel, &[]);
    let submission = slot
        .lock()
        .unwrap()
        .insert(mock.agent().queue().build().unwrap())
        .submit(&batch, NOW)
        .unwrap();
    drop((mock, kernel, batch));
    assert_eq!(submission.wait(LONG), Err(WaitError::Inactive));
}

#[test]
fn a_dropped_queue_has_stopped_even_while_its_agent_lists_or_stops_its_queues() {
    for round in 0..300 {
        let mock = Mock::new();
        let agent = mock.agent();
        let runs = agent.signal(0).unwrap();
        let counter = runs.handle();
        let kernel = mock.kernel(describe("k", &[]), move |group| {
            // Gives a drop that does not wait for the kernel the chance to return.
            thread::yield_now();
            group.add_to_signal(counter, 1).and(Err(Interrupt::Yield))
        });
        let mut batch = agent.batch();
        record(&mut batch, &kernel, &[]);
        let queue = agent.queue().build().unwrap();
        queue.submit(&batch, NOW).unwrap();
        runs.wait(Until(Condition::Gte, 1), LONG).unwrap();
        let at_drop = thread::scope(|scope| {
            scope.spawn(|| match round % 2 {
                0 => while !agent.live_queues().is_empty() {},
                _ => agent.shut_down().unwrap(),
            });
            drop(queue);
            runs.load()
        });
        // A queue that was still live would run its kernel in this step, and the shutdown waits for
        // any call that the mock's thread has begun.
        mock.step();
        agent.shut_down().unwrap();
        assert_eq!(runs.load(), at_drop);
    }
}
