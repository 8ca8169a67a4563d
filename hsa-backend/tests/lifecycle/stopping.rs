//! What a queue does when it fails, or is inactivated or dropped.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use aql_core::{BarrierAnd, Condition};
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::{Interrupt, Mock};
use hsa_backend::{ErrorKind, Queue, Until, WaitError};

use crate::support::*;

on_each_agent! {
    fn work_behind_a_barrier_never_runs_once_its_queue_is_inactive(open) {
        let agent = open();
        let [gate, done] = [1; 2].map(|value| agent.signal(value).unwrap());
        let queue = agent.queue().build().unwrap();
        let mut batch = gated(&gate);
        batch.marker().signal(&done);
        let submission = queue.submit(&batch, LONG).unwrap();
        queue.inactivate().unwrap();
        gate.store(0);
        agent.queue().build().unwrap().submit(&agent.batch(), LONG).unwrap().wait(LONG).unwrap();
        assert_eq!((done.load(), submission.is_finished()), (1, Err(WaitError::Inactive)));
    }

    fn a_queue_whose_raw_packets_have_completed_can_be_shut_down(open) {
        let agent = open();
        let done = agent.signal(1).unwrap();
        let queue = agent.queue().build().unwrap();
        let marker = BarrierAnd::new().with_completion_signal(done.handle()).build();
        // SAFETY: the signal outlives the queue.
        unsafe { queue.submit_packets(&[marker], LONG) }.unwrap();
        queue.wait(&done, Until::ZERO, LONG).unwrap();
        agent.shut_down().unwrap();
        queue.close().unwrap();
    }

    fn a_signal_that_was_reset_is_not_failed_by_its_old_queue(open) {
        let agent = open();
        let resets: [fn(&hsa_backend::Signal); _] =
            [|signal| signal.store(1), |signal| signal.add(1), |signal| signal.compare_exchange(0, 1).unwrap()];
        for reset in resets {
            let [signal, gate] = [1; 2].map(|value| agent.signal(value).unwrap());
            let old = agent.queue().build().unwrap();
            let mut batch = agent.batch();
            batch.marker().signal(&signal);
            batch.wait_all(&[&gate]);
            old.submit(&batch, LONG).unwrap();
            signal.wait(Until::ZERO, LONG).unwrap();
            reset(&signal);
            drop(old);
            assert_eq!(signal.wait(Until::ZERO, NOW), Err(WaitError::TimedOut { signal: Some(1) }));
        }
    }

    /// The old queue cannot know whether it had done its part.
    fn a_shared_count_fails_only_when_no_running_queue_can_still_lower_it(open) {
        let agent = open();
        for (old_does_its_part, expected) in [(true, Ok(0)), (false, Err(WaitError::Inactive))] {
            let [count, never, gate] = [2, 1, 1].map(|value| agent.signal(value).unwrap());
            let [old, new] = [(); 2].map(|()| agent.queue().build().unwrap());
            let mut batch = if old_does_its_part { agent.batch() } else { gated(&never) };
            batch.marker().signal(&count);
            batch.wait_all(&[&never]);
            old.submit(&batch, LONG).unwrap();
            let left = 2 - i64::from(old_does_its_part);
            eventually(|| count.load() == left);
            let mut batch = gated(&gate);
            batch.marker().signal(&count);
            new.submit(&batch, LONG).unwrap();

            drop(old);
            assert_eq!(count.wait(Until::ZERO, NOW), Err(WaitError::TimedOut { signal: Some(left) }));
            gate.store(0);
            assert_eq!(count.wait(Until::ZERO, LONG), expected);
        }
    }

    fn a_callback_for_which_no_thread_can_start_still_runs_and_blocks_no_other_report(open) {
        in_own_process(|| {
            let agent = open();
            let gate = agent.signal(1).unwrap();
            let other = agent.queue().build().unwrap();
            let cell = Arc::new(Mutex::new(None::<Queue>));
            let held = Arc::clone(&cell);
            let (report, reported) = mpsc::channel();
            let queue = agent.queue().on_error(move |error| {
                drop(held);
                report.send(error).unwrap();
            });
            let bad = failing(gated(&gate));
            cell.lock().unwrap().insert(queue.build().unwrap()).submit(&bad, LONG).unwrap();
            drop(cell);

            without_new_threads(|| {
                gate.store(0);
                reported.recv_timeout(LONG).unwrap();
            });
            assert_eq!(other.submit(&bad, LONG).unwrap().wait(LONG).unwrap_err().kind(), ErrorKind::Failed);
        });
    }
}

/// Leaves the process too little address space for a thread's stack.
fn without_new_threads(body: impl FnOnce()) {
    let limit = |bytes| {
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the structure is valid.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    };
    // A thread's start allocates, so those that the queues have started get time to do so.
    thread::sleep(SHORT);
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:")?.strip_suffix("kB"));
    limit(size.unwrap().trim().parse::<u64>().unwrap() * 1024 + (1 << 20));
    assert!(thread::Builder::new().spawn(|| {}).is_err());
    body();
    limit(libc::RLIM_INFINITY);
}

#[test]
fn a_wait_can_release_a_kernel_that_owns_its_queue() {
    let mock = Mock::builder().stepped().build().unwrap();
    let queue = Arc::new(mock.agent().queue().build().unwrap());
    let held = Arc::clone(&queue);
    let kernel =
        mock.kernel(KernelInfo::new("k"), move |_| held.check().map_err(|_| Interrupt::Trap));
    let submission = queue.submit(&launching(mock.agent().batch(), &kernel), NOW).unwrap();
    drop((kernel, queue));
    eventually(|| {
        mock.step();
        submission.is_finished().unwrap()
    });
    assert_eq!(submission.wait(NOW), Ok(()));
    eventually(|| mock.agent().live_queues().is_empty());
}

#[test]
fn finished_work_is_freed_with_no_further_call() {
    let mock = Mock::new();
    let agent = mock.agent();
    let queue = agent.queue().build().unwrap();
    let [gate, flag] = [1; 2].map(|value| agent.signal(value).unwrap());
    // Gives a reference that shows whether the queue still holds the batch.
    let submit = |mut batch: hsa_backend::Batch, is_concurrent: bool| {
        let token = Arc::new(flag.clone());
        let seen = Arc::downgrade(&token);
        let kernel = mock.kernel(KernelInfo::new("k"), move |_| match token.load() {
            1 if !is_concurrent => Err(Interrupt::Yield),
            _ => Ok(()),
        });
        let launch = hsa_backend::Launch::new(&kernel, aql_core::Geometry::SINGLE, &[]);
        // SAFETY: the kernel touches no memory.
        let step = unsafe { batch.launch(&launch) }.unwrap();
        if is_concurrent {
            step.concurrent();
        }
        queue.submit(&batch, LONG).unwrap();
        seen
    };
    let slow = submit(gated(&gate), false);
    let overtaker = submit(agent.batch(), true);
    gate.store(0);
    eventually(|| overtaker.strong_count() == 0);
    assert_eq!(slow.strong_count(), 1);
    flag.store(0);
    eventually(|| slow.strong_count() == 0);
}

#[test]
fn a_batch_that_overtook_stays_finished_when_its_queue_is_dropped() {
    let mock = Mock::new();
    let agent = mock.agent();
    let queue = agent.queue().build().unwrap();
    let endless = mock.kernel(KernelInfo::new("endless"), |_| Err(Interrupt::Yield));
    let slow = queue.submit(&launching(agent.batch(), &endless), LONG).unwrap();
    let mut batch = agent.batch();
    batch.marker().concurrent();
    let overtaker = queue.submit(&batch, LONG).unwrap();
    overtaker.wait(LONG).unwrap();
    drop(queue);
    assert_eq!((slow.is_finished(), overtaker.is_finished()), (Err(WaitError::Inactive), Ok(true)));
}

#[test]
fn signals_that_shared_steps_do_not_keep_each_other_alive() {
    let agent = Mock::new().agent();
    let queue = agent.queue().build().unwrap();
    let first = agent.signal(2).unwrap();
    let mut previous = first.clone();
    for _ in 0..30_000 {
        let next = agent.signal(2).unwrap();
        let mut batch = agent.batch();
        batch.marker().signal(&next).signal(&previous);
        queue.submit(&batch, LONG).unwrap();
        previous = next;
    }
    assert_eq!(previous.wait(Until(Condition::Eq, 1), LONG), Ok(1));
    drop(queue);
    // Dropping a chain of them would overflow the stack.
    drop(first);
}
