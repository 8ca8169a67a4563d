//! What only ROCr can get wrong.

use std::ffi::c_void;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Barrier, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, ptr, thread};

use aql_core::{AgentDispatch, BarrierAnd};
use hsa_backend::{
    Agent, Error, Handlers, MemoryKind, Queue, QueueHandle, StillRunning, Until, WaitMode,
};

use crate::support::*;

/// ROCr's event thread arrives here, and is let go.
static MEETING: Barrier = Barrier::new(2);

/// Keeps every queue's destructor from ending, until the next [`MEETING`].
fn hold_event_thread(agent: &Agent) {
    type Function = extern "C" fn(*mut c_void);
    extern "C" fn hold(_: *mut c_void) {
        MEETING.wait();
        MEETING.wait();
    }
    // SAFETY: the library is ROCr, which is loaded already, and the function has this type.
    unsafe {
        let rocr = libloading::Library::new(agent.info().library.as_ref().unwrap()).unwrap();
        let run: libloading::Symbol<unsafe extern "C" fn(Function, *mut c_void) -> u32> =
            rocr.get("hsa_amd_async_function").unwrap();
        assert_eq!(run(hold, ptr::null_mut()), 0);
    }
    MEETING.wait();
}

/// The processor time that the process has used, in hundredths of a second.
fn cpu_ticks() -> u64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let after_name = stat.rsplit(')').next().unwrap().split_whitespace();
    after_name.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

/// Stops a failing queue at every moment around its failure. `ROUNDS` says how often.
fn stop_while_failing(stop: fn(&Agent, Queue)) {
    let rounds: u64 = env::var("ROUNDS").map_or(200, |rounds| rounds.parse().unwrap());
    for by_trap in [false, true] {
        for round in 0..rounds {
            let agent = gpu();
            let queue = agent.queue().size(64).build().unwrap();
            let batch = if by_trap {
                launching(agent.batch(), &kernel(&agent, "trap"))
            } else {
                failing(agent.batch())
            };
            let submission = queue.submit(&batch, LONG).unwrap();
            let start = Instant::now();
            while start.elapsed() < Duration::from_micros(round * 7 % 400) {
                thread::yield_now();
            }
            stop(&agent, queue);
            assert!(submission.is_finished().is_err());
        }
    }
}

/// The value that was last written to a queue's doorbell register, and where that is.
fn doorbell(queue: &QueueHandle) -> (u64, usize) {
    // SAFETY: the register's address is the second word of the doorbell's `amd_signal_t`, and the
    // emulator's registers are plain memory.
    unsafe {
        let signal = ptr::with_exposed_provenance::<*const u64>(
            queue.descriptor().doorbell_signal.get() as usize,
        );
        let register = signal.add(1).read();
        (register.read_volatile(), register.addr())
    }
}

macro_rules! on_rocr {
    ($($test:item)*) => {$(
        #[test]
        #[ignore = "needs ROCr and the driver emulator"]
        $test
    )*};
}

on_rocr! {
    fn a_failing_queue_can_be_inactivated() {
        stop_while_failing(|_, queue| queue.inactivate().unwrap());
    }

    fn a_failing_queue_can_be_shut_down() {
        stop_while_failing(|agent, _queue| agent.shut_down().unwrap());
    }

    fn a_failing_queue_can_be_dropped() {
        stop_while_failing(|_, queue| queue.close().unwrap());
    }

    fn a_queue_with_a_kernel_to_come_says_that_it_has_not_stopped() {
        let agent = gpu();
        let gate = agent.signal(1).unwrap();
        let queue = agent.queue().build().unwrap();
        queue.submit(&launching(gated(&gate), &kernel(&agent, "nop")), LONG).unwrap();
        assert!(matches!(queue.inactivate(), Err(Error::StillRunning(StillRunning::Work))));
        // The queue has kept the kernel and its arguments, so it can still run.
        gate.store(0);
        queue.inactivate().unwrap();
    }

    fn an_inactive_queue_rings_no_other_queues_doorbell() {
        let agent = gpu();
        for reserves_first in [true, false] {
            let old = agent.queue().size(64).build().unwrap();
            let early = reserves_first.then(|| old.reserve(40, LONG).unwrap());
            old.inactivate().unwrap();
            let new = agent.queue().size(64).build().unwrap();
            new.submit(&agent.batch(), LONG).unwrap().wait(LONG).unwrap();
            let (before, register) = doorbell(&new);
            // The driver gets the register back only if no producer can be about to write to it.
            assert_eq!(doorbell(&old).1 == register, !reserves_first);
            drop(early.or_else(|| old.producer().try_reserve(40).ok()));
            assert_eq!((doorbell(&new).0, old.write_index().get()), (before, 0));
        }
    }

    fn a_queue_can_be_made_after_many_signals_and_can_complete_any_of_them() {
        in_own_process(|| {
            let agent = gpu();
            let signals: Vec<_> = (0..5000).map(|_| agent.signal(1).unwrap()).collect();
            let queue = agent.queue().build().unwrap();
            let mut batch = agent.batch();
            batch.marker().signal(&signals[0]).signal(&signals[4999]);
            queue.submit(&batch, LONG).unwrap();
            assert_eq!([0, 4999].map(|at| signals[at].wait(Until::ZERO, LONG)), [Ok(0), Ok(0)]);
        });
    }

    fn a_handlers_result_can_go_to_any_address() {
        let agent = gpu();
        let queue = agent.queue().serve(Handlers::new().on(0, |_| Ok(u64::MAX))).build().unwrap();
        for offset in 0..=8 {
            let buffer = agent.allocate(MemoryKind::FineGrained, 16).unwrap();
            let mut batch = agent.batch();
            let call = AgentDispatch::new(0).with_return_address(buffer.address().checked_add(offset).unwrap());
            // SAFETY: the buffer outlives the submission.
            unsafe { batch.packet(call) }.unwrap();
            queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
            assert_eq!(buffer.read::<u128>(0).unwrap(), u128::from(u64::MAX) << (8 * offset));
        }
    }

    fn after_a_destroy_that_hangs_the_agent_frees_nothing_that_the_queue_may_touch() {
        in_own_process(|| {
            let agent = gpu();
            let [gate, done] = [1; 2].map(|value| agent.signal(value).unwrap());
            let queue = agent.queue().build().unwrap();
            let barrier = BarrierAnd::new().with_dependencies([gate.handle()]).with_completion_signal(done.handle());
            // SAFETY: the signals are the agent's, and are dropped only after the queue.
            unsafe { queue.submit_packets(&[barrier.build()], LONG) }.unwrap();

            hold_event_thread(&agent);
            assert!(matches!(queue.close(), Err(Error::StillRunning(StillRunning::RuntimeHung))));

            // The queue still runs. Had its signal been freed, a new one would take its place.
            let handle = done.handle();
            drop(done);
            let new: Vec<_> = (0..8).map(|_| agent.signal(1).unwrap()).collect();
            assert!(new.iter().all(|signal| signal.handle() != handle));
            gate.store(0);
            // SAFETY: the signal was never freed.
            let done = unsafe { agent.borrow_signal(handle) }.unwrap();
            eventually(|| done.load() == 0);
            MEETING.wait();
        });
    }

    fn a_shutdown_does_not_vouch_for_a_queue_that_is_being_dropped() {
        in_own_process(|| {
            let agent = gpu();
            let gate = agent.signal(1).unwrap();
            let queue = agent.queue().build().unwrap();
            let submission = queue.submit(&launching(gated(&gate), &kernel(&agent, "nop")), LONG).unwrap();
            hold_event_thread(&agent);
            let dropping = thread::spawn(|| drop(queue));
            assert!(submission.wait(LONG).is_err());
            assert!(matches!(agent.shut_down(), Err(Error::StillRunning(_))));
            dropping.join().unwrap();
            MEETING.wait();
        });
    }

    fn inactivating_succeeds_once_the_raw_packets_have_ended() {
        // With 64, the ring has no room for a marker at first.
        for count in [1, 64] {
            let agent = gpu();
            let gate = agent.signal(1).unwrap();
            let queue = agent.queue().size(64).build().unwrap();
            let packets = vec![BarrierAnd::new().with_dependencies([gate.handle()]).build(); count];
            // SAFETY: the signal is dropped only after the queue.
            unsafe { queue.submit_packets(&packets, LONG) }.unwrap();
            for _ in 0..2 {
                assert!(matches!(queue.inactivate(), Err(Error::StillRunning(StillRunning::Work))));
            }
            gate.store(0);
            eventually(|| queue.inactivate().is_ok());
        }
    }

    fn a_slow_handler_leaves_other_queues_their_time_to_stop() {
        let agent = gpu();
        let (started, has_started) = mpsc::channel();
        let handlers = Handlers::new().on(0, move |_| {
            started.send(()).unwrap();
            thread::sleep(Duration::from_millis(1200));
            Ok(0)
        });
        let served = agent.queue().serve(handlers).build().unwrap();
        let raw = agent.queue().build().unwrap();
        // SAFETY: neither packet names anything.
        unsafe {
            raw.submit_packets(&[BarrierAnd::new().build()], LONG).unwrap();
            served.submit_packets(&[AgentDispatch::new(0).build()], LONG).unwrap();
        }
        has_started.recv().unwrap();
        agent.shut_down().unwrap();
    }

    fn waiting_for_a_signal_that_has_fired_before_keeps_no_thread_busy() {
        in_own_process(|| {
            let agent = gpu();
            let _queue = agent.queue().build().unwrap();
            let signal = agent.signal(1).unwrap();
            let start = cpu_ticks();
            for _ in 0..4 {
                assert!(signal.wait(Until::ZERO, Duration::from_millis(500)).is_err());
                signal.add(1);
            }
            let used = cpu_ticks() - start;
            assert!(used < 40, "{used} of 200 ticks");
        });
    }

    fn a_wait_that_begins_beside_another_sleeps_once_that_has_ended() {
        in_own_process(|| {
            let signal = gpu().signal(1).unwrap();
            let start = cpu_ticks();
            for _ in 0..4 {
                thread::scope(|scope| {
                    let brief = Duration::from_millis(30);
                    let driver = signal.driver();
                    scope.spawn(move || driver.wait(Until::ZERO, brief, WaitMode::Sleep));
                    thread::sleep(brief / 3);
                    assert!(signal.wait(Until::ZERO, Duration::from_millis(500)).is_err());
                });
                signal.add(1);
            }
            let used = cpu_ticks() - start;
            assert!(used < 80, "{used} of 200 ticks");
        });
    }

    fn a_write_with_no_interrupt_is_seen_before_the_deadline() {
        in_own_process(|| {
            let signal = gpu().signal(1).unwrap();
            let value = ptr::with_exposed_provenance::<AtomicI64>(signal.handle().get() as usize + 8);
            // SAFETY: that is where an `amd_signal_t` has its value, and the signal outlives the use.
            let value = unsafe { &*value };
            let deadline = Instant::now() + LONG;
            thread::scope(|scope| {
                scope.spawn(|| {
                    thread::sleep(SHORT);
                    value.store(0, Ordering::Release);
                });
                assert_eq!(signal.wait(Until::ZERO, deadline), Ok(0));
            });
            assert!(Instant::now() < deadline);
        });
    }
}
