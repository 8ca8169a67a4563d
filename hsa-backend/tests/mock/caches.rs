//! A missing fence gives stale data.

use aql_core::FenceScope::{self, Agent, None, System};
use aql_core::{Geometry, KernelDispatch};
use hsa_backend::mock::{Mock, Quirks};
use hsa_backend::{Arg, MemoryKind};

use crate::support::*;

/// Adds 1 twice, with `between` as the scope of the fences between the two kernels.
fn chain(between: FenceScope, kind: MemoryKind) -> u32 {
    let (mock, agent) = stepped(Quirks::empty());
    let [a, b, c] = [4; 3].map(|len| agent.allocate(kind, len).unwrap());
    let queue = agent.queue().build().unwrap();
    let mut batch = agent.batch();
    let add = adder(&mock);
    record(&mut batch, &add, &[(&a).into(), (&b).into(), Arg::of(&1_u32)]).release(between);
    record(&mut batch, &add, &[(&b).into(), (&c).into(), Arg::of(&1_u32)]).acquire(between);
    queue.submit(&batch, NOW).unwrap();
    settle(&mock);
    c.read(0).unwrap()
}

#[test]
fn kernels_need_agent_scope_between_them_unless_memory_is_fine_grained() {
    assert_eq!([None, Agent, System].map(|scope| chain(scope, MemoryKind::Device)), [1, 2, 2]);
    assert_eq!(chain(None, MemoryKind::FineGrained), 2);
}

#[test]
fn the_hosts_writes_need_a_system_acquire() {
    for (scope, expected) in [(Agent, 1), (System, 2)] {
        let (mock, agent) = stepped(Quirks::empty());
        let [from, to] = [4; 2].map(|len| agent.allocate(MemoryKind::CoarseGrained, len).unwrap());
        let queue = agent.queue().build().unwrap();
        let mut batch = agent.batch();
        record(&mut batch, &adder(&mock), &[(&from).into(), (&to).into(), Arg::of(&0_u32)])
            .acquire(scope);
        for value in [1_u32, 2] {
            from.write(0, &value).unwrap();
            queue.submit(&batch, NOW).unwrap();
            settle(&mock);
        }
        assert_eq!(to.read::<u32>(0).unwrap(), expected);
    }
}

/// What a kernel with this `acquire` reads from fine-grained memory, after the host has replaced the 1
/// that it read before by 2. Only a raw packet can lack a system acquire on gfx12.
fn second_read(target: &str, acquire: FenceScope) -> u32 {
    let mock = Mock::builder().stepped().target(target.parse().unwrap()).build().unwrap();
    let agent = mock.agent();
    let [from, to] = [4; 2].map(|len| agent.allocate(MemoryKind::FineGrained, len).unwrap());
    let kernargs = agent.allocate(MemoryKind::Kernarg, 32).unwrap();
    kernargs.write(0, &[from.address().get(), to.address().get(), 0]).unwrap();
    let add = adder(&mock);
    let packet = KernelDispatch::new(add.object(), Geometry::SINGLE)
        .with_kernarg_address(kernargs.address())
        .with_acquire(acquire);
    let queue = agent.queue().build().unwrap();
    for value in [1_u32, 2] {
        from.write(0, &value).unwrap();
        // SAFETY: the mock checks every address.
        unsafe { queue.submit_packets(&[packet.build()], NOW) }.unwrap();
        settle(&mock);
    }
    to.read(0).unwrap()
}

#[test]
fn on_gfx12_even_fine_grained_memory_needs_a_system_acquire() {
    for (target, expected) in
        [("gfx1100", [2, 2, 2]), ("gfx1200", [1, 1, 2]), ("gfx1201", [1, 1, 2])]
    {
        assert_eq!(
            [None, Agent, System].map(|scope| second_read(target, scope)),
            expected,
            "{target}"
        );
    }
}

#[test]
fn on_gfx12_a_waiting_kernel_still_sees_its_flag() {
    let mock = Mock::builder().stepped().target("gfx1201".parse().unwrap()).build().unwrap();
    let agent = mock.agent();
    let flag = agent.allocate(MemoryKind::FineGrained, 4).unwrap();
    let mut batch = agent.batch();
    record(&mut batch, &spinner(&mock), &[(&flag).into()]);
    let queue = agent.queue().build().unwrap();
    let submission = queue.submit(&batch, NOW).unwrap();
    settle(&mock);
    submission.wait(NOW).unwrap_err();
    flag.write(0, &1_u32).unwrap();
    settle(&mock);
    submission.wait(NOW).unwrap();
}

#[test]
fn a_write_back_touches_only_the_bytes_written() {
    let (mock, agent) = stepped(Quirks::empty());
    let buffer = agent.allocate(MemoryKind::CoarseGrained, 200).unwrap();
    let host = buffer.clone();
    let kernel = mock.kernel(describe("patch", &[POINTER]), move |group| {
        let start = group.pointer(0)?;
        group.load::<[u8; 150]>(start, 0)?;
        host.write(0, &[7_u8; 200]).unwrap();
        group.store(start, 0, [9_u8; 131])
    });
    let queue = agent.queue().build().unwrap();
    let mut batch = agent.batch();
    record(&mut batch, &kernel, &[Arg::BufferAt(&buffer, 3)]);
    queue.submit(&batch, NOW).unwrap();
    settle(&mock);
    let expected = std::array::from_fn(|at| if (3..134).contains(&at) { 9 } else { 7 });
    assert_eq!(buffer.read::<[u8; 200]>(0).unwrap(), expected);
}
