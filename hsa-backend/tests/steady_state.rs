//! A warm stream allocates nothing, however long it runs. `.ci/run rocr` runs this on ROCr too.
#![cfg(target_os = "linux")]

#[path = "common/counting.rs"]
mod counting;

use std::time::Duration;

use aql_core::Geometry;
use hsa_backend::mock::Mock;
use hsa_backend::{Agent, Arg, Launch, MemoryKind, Stream, rocm};

const LONG: Duration = Duration::from_secs(60);

const ROUND: u32 = 500;

/// Warms a stream, and runs that many more `launches`. `let_run` is called after each round of them.
fn check(agent: &Agent, launches: u32, let_run: impl Fn()) {
    let code = aql_kernels::code_object(&agent.info().isa).unwrap();
    // SAFETY: the code object is the suite's own.
    let add = unsafe { agent.load(code) }.unwrap().kernel("vector_add").unwrap();
    let arena = agent.allocate(MemoryKind::Device, 8).unwrap();
    arena.write(0, &1.0_f32).unwrap();
    let mut stream = agent.stream().unwrap();
    let launch = |stream: &mut Stream, count| {
        for _ in 0..count {
            let (one, sum) = (arena.view(0, 4).unwrap(), arena.view(4, 4).unwrap());
            let args = [Arg::Buffer(&one), Arg::Buffer(&sum), Arg::Buffer(&sum), Arg::of(&1_u32)];
            // SAFETY: the kernel stays within one element of each view.
            unsafe {
                stream.label("add").launch(&Launch::new(&add, Geometry::SINGLE, &args), LONG)
            }
            .unwrap();
        }
    };

    // A stream is warm once it has had as much in flight as it ever will, and has used that storage.
    let gate = agent.signal(1).unwrap();
    stream.wait_for(&gate, LONG).unwrap();
    for _ in 0..20 {
        launch(&mut stream, 1);
        stream.record(LONG).unwrap();
    }
    gate.store(0);
    let mut allocations = 0;
    let mut rounds = |count| {
        for _ in 0..count {
            let_run();
            let before = counting::on_this_thread();
            launch(&mut stream, ROUND);
            allocations += counting::on_this_thread() - before;
        }
        (std::mem::take(&mut allocations), counting::live_blocks())
    };
    let (while_cold, blocks_when_warm) = rounds(40);
    let (while_warm, blocks_at_the_end) = rounds(launches / ROUND);
    assert!(while_cold > 0 && while_warm == 0, "{while_cold} and then {while_warm} allocations");
    // The timer's thread and the test harness hold a few at any moment.
    assert!(
        blocks_at_the_end < blocks_when_warm + 50,
        "{blocks_when_warm} and then {blocks_at_the_end}"
    );

    let_run();
    let end = stream.record(LONG).unwrap();
    let_run();
    end.wait(LONG).unwrap();
    assert_eq!(arena.read::<f32>(4).unwrap(), (20 + 40 * ROUND + launches) as f32);
}

#[test]
fn on_the_mock() {
    let mock = Mock::builder().stepped().build().unwrap();
    mock.register("vector_add", |group| {
        let [a, b, sum] = [group.pointer(0)?, group.pointer(1)?, group.pointer(2)?];
        group.store(sum, 0, group.load::<f32>(a, 0)? + group.load::<f32>(b, 0)?)
    });
    check(&mock.agent(), 50_000, || while mock.step() != aql_queue::Activity::Idle {});
    assert_eq!(mock.races(), []);
}

#[test]
#[ignore = "needs ROCr and the driver emulator"]
fn on_rocm() {
    check(&rocm::open(0).unwrap(), 1_000_000, || ());
}
