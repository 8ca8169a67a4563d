//! The mock gives back all that it takes. The counts are the process's, so this is its only test.
#![cfg(target_os = "linux")]

#[path = "common/counting.rs"]
mod counting;

use std::time::{Duration, Instant};
use std::{fs, thread};

use aql_core::Geometry;
use aql_core::kernarg::ArgSpec;
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::Mock;
use hsa_backend::{Handlers, Launch, MemoryKind};

const LONG: Duration = Duration::from_secs(60);

fn create_use_and_drop(seed: u64) {
    let mock = Mock::builder().awkward(seed).build().unwrap();
    let agent = mock.agent();
    let kernel = mock.kernel(KernelInfo::new("k"), |_| Ok(()));
    let queue = agent.queue().size(4).build().unwrap();
    let mut batch = agent.batch();
    let _soft = agent.queue().size(4).serve(Handlers::new()).build().unwrap();
    let buffer = agent.allocate(MemoryKind::Device, 64).unwrap();
    let done = agent.signal(1).unwrap();
    // SAFETY: the kernel does nothing.
    unsafe { batch.launch(&Launch::new(&kernel, Geometry::SINGLE, &[])) }
        .unwrap()
        .retain(&buffer)
        .signal(&done);
    queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
    // This one is dropped in flight.
    queue.submit(&batch, LONG).unwrap();
}

fn entries(folder: &str) -> usize {
    fs::read_dir(folder).unwrap().count()
}

/// The state and the counts of context switches of the mock's thread, once it has one.
fn mock_thread() -> Option<String> {
    let statuses = fs::read_dir("/proc/self/task")
        .unwrap()
        .filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
    let status = statuses.into_iter().find(|status| status.contains("hsa-mock"))?;
    Some(
        status
            .lines()
            .filter(|line| line.starts_with("State") || line.contains("ctxt_switches"))
            .collect(),
    )
}

fn service_threads() -> usize {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let names = tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("comm")).ok());
    names.filter(|name| ["hsa-hostcall", "hsa-printf"].contains(&name.trim())).count()
}

fn services_have_threads_only_from_their_first_launch_to_their_queues_drop() {
    let mock = Mock::new();
    let queue = mock.agent().queue().build().unwrap();
    let mut info = KernelInfo::new("k");
    let plain = mock.kernel(info.clone(), |_| Ok(()));
    info.args.extend(ArgSpec::hidden_block_v5(0));
    (info.kernarg_size, info.printf_formats) = (256, [c"1:0:".into()].into());
    for (kernel, threads) in [(plain, 0), (mock.kernel(info, |_| Ok(())), 2)] {
        // SAFETY: the kernel does nothing.
        unsafe { queue.launch(&Launch::new(&kernel, Geometry::SINGLE, &[]), LONG) }
            .unwrap()
            .wait(LONG)
            .unwrap();
        eventually("the count of service threads is wrong", || service_threads() == threads);
    }
    drop(queue);
    eventually("a service thread is left", || service_threads() == 0);
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < LONG, "{what}");
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn nothing_leaks_and_an_idle_mock_sleeps() {
    let threads = entries("/proc/self/task");
    let descriptors = entries("/proc/self/fd");
    // Locks make their global tables when first contended.
    (0..100).for_each(create_use_and_drop);
    let blocks = counting::live_blocks();
    (0..10_000).for_each(create_use_and_drop);
    // Those tables may yet grow, once for each doubling of the threads alive at one time.
    assert!(counting::live_blocks() <= blocks + 4);
    assert_eq!(entries("/proc/self/fd"), descriptors);
    // The kernel lists a thread for a moment after it has been joined.
    eventually("a thread is left", || entries("/proc/self/task") == threads);

    services_have_threads_only_from_their_first_launch_to_their_queues_drop();

    let agent = Mock::new().agent();
    let queue = agent.queue().build().unwrap();
    let closed = agent.signal(1).unwrap();
    let mut batch = agent.batch();
    batch.wait_all(&[&closed]);
    queue.submit(&batch, LONG).unwrap();
    eventually("the mock's thread keeps running", || {
        let before = mock_thread();
        thread::sleep(Duration::from_millis(200));
        before.as_ref().is_some_and(|status| status.contains("sleeping")) && mock_thread() == before
    });
}
