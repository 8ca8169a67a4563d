//! The steady state allocates nothing, and the mock does not grow.
//!
//! The mocks are stepped, so all of their work is on the test's thread and is counted there.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};

use aql_benches::{Launcher, TIMEOUT};
use aql_core::BarrierAnd;
use aql_queue::Activity;
use hsa_backend::mock::Mock;
use hsa_backend::{Ordered, Protocol, Single, Standard};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes to `System`, and the counters do not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size().cast_signed());
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size().cast_signed());
        // SAFETY: the caller's promise is passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn stepped() -> Mock {
    Mock::builder().stepped().build().unwrap()
}

fn allocations<T>(body: impl FnOnce() -> T) -> (usize, T) {
    let before = ALLOCATIONS.get();
    let value = body();
    (ALLOCATIONS.get() - before, value)
}

fn settle(mock: &Mock) {
    while mock.step() != Activity::Idle {}
}

/// How often `submit` allocates in each of 100 rounds of 8 calls, not counting the agent's work.
fn rounds<T>(mock: &Mock, submit: impl Fn() -> T) -> [usize; 100] {
    [(); _].map(|()| {
        let (count, ()) = allocations(|| (0..8).for_each(|_| drop(submit())));
        settle(mock);
        count
    })
}

#[test]
fn the_counter_sees_an_allocation() {
    assert_eq!(allocations(|| std::hint::black_box(Box::new(1))).0, 1);
}

#[test]
fn submitting_packets_never_allocates() {
    fn check<P: Protocol>() {
        let mock = stepped();
        let queue = mock.agent().queue().protocol::<P>().build().unwrap();
        // SAFETY: the packets hold no address.
        let submit =
            || unsafe { queue.submit_packets(&[BarrierAnd::new().build(); 3], TIMEOUT) }.unwrap();
        assert_eq!(rounds(&mock, submit), [0; 100]);
        assert_eq!(queue.read_index().get(), 2400);
    }
    check::<Ordered>();
    check::<Single>();
    check::<Standard>();
}

#[test]
fn a_replay_allocates_only_while_it_warms_up() {
    let mock = stepped();
    let launcher = Launcher::new(&mock).unwrap();
    let mut batch = launcher.record(4).unwrap();
    let done = mock.agent().signal(800).unwrap();
    batch.marker().signal(&done);
    assert_eq!(rounds(&mock, || launcher.queue.submit(&batch, TIMEOUT).unwrap())[2..], [0; 98]);
    assert_eq!(done.load(), 0);
}

#[test]
fn a_plan_for_one_queue_allocates_only_while_it_warms_up() {
    let mock = stepped();
    let launcher = Launcher::new(&mock).unwrap();
    let plan = RefCell::new(
        launcher.graph(8, |index| [index % 4..index % 4 + 1, 4..5]).unwrap().plan().unwrap(),
    );
    let replay = || plan.borrow_mut().submit(&[&launcher.queue], TIMEOUT).unwrap();
    assert_eq!(rounds(&mock, replay)[2..], [0; 98]);
}

#[test]
fn the_mock_holds_no_more_memory_after_four_times_the_queues() {
    let mock = stepped();
    let launcher = Launcher::new(&mock).unwrap();
    let batch = launcher.record(1).unwrap();
    let live_after = |queues: usize| {
        for _ in 0..queues {
            let queue = mock.agent().queue().size(4).build().unwrap();
            let submission = queue.submit(&batch, TIMEOUT).unwrap();
            settle(&mock);
            submission.wait(TIMEOUT).unwrap();
        }
        LIVE_BYTES.get()
    };
    // The mock's log of kernels has 8 bytes for each. A race detector that kept each queue would
    // have hundreds.
    let early = live_after(300);
    let late = live_after(900);
    assert!(late - early < 900 * 32, "it grew from {early} to {late} bytes");
}

#[test]
fn a_launch_allocates_only_while_it_warms_up() {
    let mock = stepped();
    let launcher = Launcher::new(&mock).unwrap();
    assert_eq!(rounds(&mock, || launcher.launch().unwrap())[2..], [0; 98]);

    let submission = launcher.launch().unwrap();
    settle(&mock);
    assert_eq!(allocations(|| submission.wait(TIMEOUT).is_ok()), (0, true));
}

#[test]
fn the_mock_holds_no_more_memory_after_four_times_the_packets() {
    let mock = stepped();
    let launcher = Launcher::new(&mock).unwrap();
    let live_after = |launches: usize| {
        for _ in 0..launches {
            // Each round also makes and drops a signal, which the mock's tables must forget.
            let mut batch = launcher.record(1).unwrap();
            let done = mock.agent().signal(1).unwrap();
            batch.marker().signal(&done);
            let submission = launcher.queue.submit(&batch, TIMEOUT).unwrap();
            settle(&mock);
            submission.wait(TIMEOUT).unwrap();
        }
        LIVE_BYTES.get()
    };
    // The mock remembers the last 4,096 signals that were destroyed.
    let early = live_after(5000);
    let late = live_after(15_000);
    assert!(late <= early, "it grew from {early} to {late} bytes");
    assert_eq!(mock.mistakes(), []);
}
