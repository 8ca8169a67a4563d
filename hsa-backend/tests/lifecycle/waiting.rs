//! Waits on a thread, and what their errors say.

use std::thread;

use aql_core::Geometry;
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::{Interrupt, Mock};
use hsa_backend::{Agent, Arg, Error, Launch, Signal, Until, WaitError, WaitMode};

use crate::support::*;

/// How often this thread has gone to sleep.
fn times_slept() -> u32 {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    count.unwrap().trim().parse().unwrap()
}

on_each_agent! {
    fn a_waiter_sleeps_until_a_completion_or_a_failure_wakes_it(open) {
        let agent = open();
        for fails in [false, true] {
            let [gate, done, other] = [1; 3].map(|value| agent.signal(value).unwrap());
            let queue = agent.queue().build().unwrap();
            let mut batch = if fails { failing(gated(&gate)) } else { gated(&gate) };
            batch.marker().signal(&done);
            let submission = queue.submit(&batch, LONG).unwrap();
            let either = [(&other, Until::ZERO), (&done, Until::ZERO)];
            let waits: [&(dyn Fn() -> Result<(), WaitError> + Sync); _] = [
                &|| submission.wait(LONG),
                &|| done.wait(Until::ZERO, LONG).map(drop),
                &|| queue.wait(&done, Until::ZERO, LONG).map(drop),
                &|| Signal::wait_any(WaitMode::Sleep, &either, LONG).map(drop),
            ];
            thread::scope(|scope| {
                let threads = waits.map(|wait| scope.spawn(move || (wait(), times_slept())));
                // A waiter that polled, even every 20 ms, would sleep 50 times.
                thread::sleep(std::time::Duration::from_secs(1));
                gate.store(0);
                for thread in threads {
                    let (outcome, sleeps) = thread.join().unwrap();
                    assert_eq!(matches!(outcome, Err(WaitError::Failed(_))), fails, "{outcome:?}");
                    assert!(outcome.is_ok() != fails && sleeps < 25, "{outcome:?} after {sleeps} sleeps");
                }
            });
        }
    }

    fn a_batch_waits_for_another_queues_submission(open) {
        let agent = open();
        let gate = agent.signal(1).unwrap();
        let [first, second] = [(); 2].map(|()| agent.queue().build().unwrap());
        let earlier = first.submit(&gated(&gate), LONG).unwrap();
        let mut batch = agent.batch();
        batch.wait_for(&earlier).unwrap();
        let later = second.submit(&batch, LONG).unwrap();
        assert_eq!(later.wait(SHORT), Err(WaitError::TimedOut { signal: None }));
        assert_eq!(earlier.is_finished(), Ok(false));
        gate.store(0);
        later.wait(LONG).unwrap();
        assert_eq!(earlier.is_finished(), Ok(true));

        // The first queue goes on to other work, and a replay does not take that for the old.
        gate.store(1);
        earlier.wait(NOW).unwrap();
        let abandoned = first.submit(&gated(&gate), LONG).unwrap();
        second.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
        drop(first);
        assert_eq!(batch.wait_for(&abandoned).map(drop), Err(WaitError::Inactive));
        assert!(batch.wait_for(&earlier).is_ok());
    }

    fn failed_work_stops_a_queue_that_waits_for_it_even_if_the_batch_was_patched_since(open) {
        let agent = open();
        let [gate, met] = [1, 0].map(|value| agent.signal(value).unwrap());
        let [first, second] = [(); 2].map(|()| agent.queue().build().unwrap());
        let doomed = first.submit(&gated(&gate), LONG).unwrap();
        let mut batch = agent.batch();
        let step = batch.wait_for(doomed).unwrap().id();
        let follower = second.submit(&batch, LONG).unwrap();
        batch.set_dependency(step, 0, &met).unwrap();
        assert_eq!(second.position().dependencies[0].1, Some(1));

        drop(first);
        assert_eq!(follower.wait(LONG), Err(WaitError::Inactive));
        assert_eq!(second.check(), Err(WaitError::Inactive));
    }

    fn a_timeout_says_where_the_queue_stands(open) {
        let agent = open();
        let [met, unmet] = [0, 3].map(|value| agent.signal(value).unwrap());
        let queue = agent.queue().build().unwrap();
        let mut batch = agent.batch();
        batch.marker();
        batch.wait_all(&[&met, &unmet]);
        let submission = queue.submit(&batch, LONG).unwrap();
        eventually(|| queue.read_index().get() == 1);
        assert_eq!(
            submission.finished(SHORT).block().unwrap_err().to_string(),
            format!(
                "the deadline passed; the queue stands at packet 1 (barrier_and), which waits for signal {:#x} (at 3)",
                unmet.handle().get()
            )
        );
    }

    fn a_wait_for_any_says_which_signal_failed(open) {
        let agent = open();
        let [healthy, doomed] = [1; 2].map(|value| agent.signal(value).unwrap());
        let queue = agent.queue().build().unwrap();
        let mut batch = failing(agent.batch());
        batch.marker().signal(&doomed);
        queue.submit(&batch, LONG).unwrap();
        let failure = Signal::any_reached(&[(&healthy, Until::ZERO), (&doomed, Until::ZERO)], LONG).block().unwrap_err();
        assert_eq!(failure.signal_index, Some(1));
        assert!(failure.to_string().starts_with("signal 1 will not be completed: the queue failed"), "{failure}");
    }
}

fn times_are_only_those_of_the_latest_run(agent: &Agent, kernel: &hsa_backend::Kernel) {
    let signal = agent.signal(2).unwrap();
    assert!(matches!(signal.dispatch_time(), Err(Error::NotTimed)));
    for (builder, is_timed) in [(agent.queue().profiling(), true), (agent.queue(), false)] {
        let queue = builder.build().unwrap();
        let mut batch = agent.batch();
        // SAFETY: the kernel touches no memory.
        unsafe { batch.launch(&Launch::new(kernel, Geometry::SINGLE, &[])) }
            .unwrap()
            .signal(&signal);
        queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
        assert_eq!(signal.dispatch_time().is_ok(), is_timed);
    }
}

#[test]
fn a_run_without_profiling_has_no_times_on_the_mock() {
    let mock = Mock::new();
    times_are_only_those_of_the_latest_run(
        &mock.agent(),
        &mock.kernel(KernelInfo::new("k"), |_| Ok(())),
    );
}

#[test]
#[ignore = "needs ROCr and the driver emulator"]
fn a_run_without_profiling_has_no_times_on_rocm() {
    let agent = gpu();
    times_are_only_those_of_the_latest_run(&agent, &kernel(&agent, "nop"));
}

#[test]
fn errors_name_the_kernel() {
    let mock = Mock::new();
    let agent = mock.agent();
    let [spinning, trapping] =
        [("_Z4spinv", Interrupt::Yield), ("_Z4trapv", Interrupt::Trap)].map(|(name, interrupt)| {
            mock.kernel(KernelInfo::new(name), move |_| Err(interrupt.clone()))
        });
    let [first, second] = [(); 2].map(|()| agent.queue().build().unwrap());

    let stuck = first.submit(&launching(agent.batch(), &spinning), LONG).unwrap();
    let message = stuck.finished(NOW).block().unwrap_err().to_string();
    assert!(
        message.ends_with("stands at packet 0 (kernel_dispatch) of the kernel spin()"),
        "{message}"
    );

    let failed = second.submit(&launching(agent.batch(), &trapping), LONG).unwrap();
    let message = failed.wait(LONG).unwrap_err().to_string();
    assert!(message.contains("; at the kernel trap()"), "{message}");

    mock.register("fill", |_| Ok(()));
    let fill = kernel(&agent, "fill");
    let mut batch = agent.batch();
    // SAFETY: it is refused.
    let refused =
        unsafe { batch.launch(&Launch::new(&fill, Geometry::SINGLE, &[Arg::of(&1_u32)])) };
    let message = refused.unwrap_err().about(&fill).to_string();
    assert!(message.starts_with("cannot launch fill: "), "{message}");
    assert!(
        message.contains("it takes (global_buffer of 8 bytes, by_value of 4 bytes, "),
        "{message}"
    );
}

#[test]
fn a_timeout_names_a_kernel_that_the_read_index_has_passed() {
    let mock = Mock::builder().quirks(hsa_backend::mock::Quirks::EARLY_RETIREMENT).build().unwrap();
    let kernel = mock.kernel(KernelInfo::new("spin"), |_| Err(Interrupt::Yield));
    let queue = mock.agent().queue().build().unwrap();
    queue.submit(&launching(mock.agent().batch(), &kernel), LONG).unwrap();
    eventually(|| queue.read_index().get() == 1);
    assert_eq!(
        queue.position().to_string(),
        "the queue stands at packet 1, which is not published; the kernel spin may still be running"
    );
}
