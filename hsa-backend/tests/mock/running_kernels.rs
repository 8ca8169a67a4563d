//! What kernels share while they run: atomics, signals and queues.

use std::cell::Cell;

use aql_core::{FenceScope, Geometry, KernelDispatch};
use aql_queue::RingMemory;
use hsa_backend::mock::{Interrupt, Mock, Quirks};
use hsa_backend::{Arg, Kernel, MemoryKind, Standard, WaitError};

use crate::support::*;

fn run(mock: &Mock, kernel: &Kernel, args: &[Arg<'_>]) -> Result<(), WaitError> {
    let queue = mock.agent().queue().build().unwrap();
    let mut batch = mock.agent().batch();
    record(&mut batch, kernel, args);
    let submission = queue.submit(&batch, NOW).unwrap();
    settle(mock);
    submission.wait(NOW)
}

#[test]
fn an_update_is_repeated_if_its_word_changes_meanwhile() {
    let (mock, agent) = stepped(Quirks::empty());
    let kernel = mock.kernel(describe("nest", &[POINTER]), |group| {
        let word = group.pointer(0)?;
        let is_first = Cell::new(true);
        let change = |old| {
            if is_first.replace(false) {
                group.update_u32(word, |old| old + 10).unwrap();
            }
            old + 1
        };
        group.update_u32(word, change).map(drop)
    });
    for kind in [MemoryKind::Device, MemoryKind::FineGrained] {
        let buffer = agent.allocate(kind, 8).unwrap();
        run(&mock, &kernel, &[(&buffer).into()]).unwrap();
        assert_eq!(buffer.read::<u32>(0).unwrap(), 11, "{kind}");
        let error = failure(run(&mock, &kernel, &[Arg::BufferAt(&buffer, 1)]));
        assert!(error.to_string().contains("is not aligned for an atomic access"), "{error}");
    }
}

#[test]
fn on_gfx12_a_kernel_reads_its_own_atomic_update() {
    let mock = Mock::builder().stepped().target("gfx1201".parse().unwrap()).build().unwrap();
    let kernel = mock.kernel(describe("count", &[POINTER]), |group| {
        let words = group.pointer(0)?;
        group.load::<u32>(words, 0)?;
        group.update_u32(words, |old| old + 1)?;
        group.store(words, 1, group.load::<u32>(words, 0)?)
    });
    let buffer = mock.agent().allocate(MemoryKind::FineGrained, 8).unwrap();
    run(&mock, &kernel, &[(&buffer).into()]).unwrap();
    assert_eq!(buffer.read::<[u32; 2]>(0).unwrap(), [1, 1]);
}

#[test]
fn a_kernels_signal_orders_work_that_ends_before_the_kernel_does() {
    for waits in [true, false] {
        let (mock, agent) = stepped(Quirks::empty());
        let [data, sum] = [4; 2].map(|len| agent.allocate(MemoryKind::Device, len).unwrap());
        let [ready, may_end] = [1; 2].map(|value| agent.signal(value).unwrap());
        let (ready_handle, end_handle) = (ready.handle(), may_end.handle());
        let producer = mock.kernel(describe("produce", &[POINTER]), move |group| {
            if group.load_signal(ready_handle)? == 1 {
                group.store(group.pointer(0)?, 0, 7_u32)?;
                group.fence();
                group.add_to_signal(ready_handle, -1)?;
            }
            if group.load_signal(end_handle)? == 0 { Ok(()) } else { Err(Interrupt::Yield) }
        });
        let [mut first, mut second] = [agent.batch(), agent.batch()];
        record(&mut first, &producer, &[(&data).into()]);
        if waits {
            second.wait_all(&[&ready]);
        }
        record(&mut second, &adder(&mock), &[(&data).into(), (&sum).into(), Arg::of(&1_u32)]);
        let queues = [(); 2].map(|()| agent.queue().build().unwrap());
        queues[0].submit(&first, NOW).unwrap();
        queues[1].submit(&second, NOW).unwrap();
        settle(&mock);
        may_end.store(0);
        settle(&mock);
        assert_eq!(sum.read::<u32>(0).unwrap(), 8);
        assert_eq!(mock.races().len(), usize::from(!waits), "{:?}", mock.races());
    }
}

#[test]
fn a_fence_orders_two_kernels_only_if_their_atomics_share_a_word() {
    for (second_flag, races) in [(4, 0), (8, 1)] {
        let (mock, agent) = stepped(Quirks::empty());
        let buffer = agent.allocate(MemoryKind::Device, 12).unwrap();
        let kernel = mock.kernel(describe("count", &[POINTER, POINTER]), |group| {
            group.store(group.pointer(0)?, 0, 1_u32)?;
            group.fence();
            group.update_u32(group.pointer(1)?, |old| old + 1).map(drop)
        });
        let mut batch = agent.batch();
        for flag in [4, second_flag] {
            record(&mut batch, &kernel, &[(&buffer).into(), Arg::BufferAt(&buffer, flag)])
                .concurrent();
        }
        let queue = agent.queue().build().unwrap();
        queue.submit(&batch, NOW).unwrap();
        settle(&mock);
        assert_eq!(mock.races().len(), races);
    }
}

#[test]
fn a_packet_that_a_kernel_submits_follows_that_kernel() {
    for memory in [RingMemory::Coherent, RingMemory::WriteCombined] {
        let mock = Mock::builder().target("gfx942".parse().unwrap()).ring_memory(memory);
        let mock = mock.interpreter(aql_shader::Interpreter).build().unwrap();
        let agent = mock.agent();
        let code = include_bytes!("../../examples/kernels/code-objects/enqueue.hsaco");
        // SAFETY: the mock checks every instruction and address.
        let forward = unsafe { agent.load(code) }.unwrap().kernel("forward").unwrap();
        let add = adder(&mock);
        let [a, b, c, refused] = [4; 4].map(|len| agent.allocate(MemoryKind::Device, len).unwrap());
        let kernargs = agent.allocate(MemoryKind::Kernarg, 32).unwrap();
        kernargs.write(0, &[b.address().get(), c.address().get(), 1]).unwrap();
        let child = KernelDispatch::new(add.object(), Geometry::SINGLE)
            .with_kernarg_address(kernargs.address())
            .with_release(FenceScope::System);
        let packet = agent.allocate(MemoryKind::FineGrained, 64).unwrap();
        packet.write(0, &child.build()).unwrap();

        let children = agent.queue().protocol::<Standard>().build().unwrap();
        let shared = Arg::Address(children.share_with_kernels().unwrap());
        let mut batch = agent.batch();
        record(&mut batch, &add, &[(&a).into(), (&b).into(), Arg::of(&1_u32)]);
        record(&mut batch, &forward, &[shared, (&packet).into(), (&refused).into()]);
        let parents = agent.queue().build().unwrap();
        parents.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
        children.submit(&agent.batch(), LONG).unwrap().wait(LONG).unwrap();

        assert_eq!(c.read::<u32>(0).unwrap(), 2);
        assert_eq!((mock.races(), mock.mistakes()), (vec![], vec![]));
    }
}
