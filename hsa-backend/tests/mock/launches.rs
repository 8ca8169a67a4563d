//! What a kernel is given, and which launches are refused.

use aql_core::kernarg::{ArgKind, WriteError};
use aql_core::{Axis, Finding, Geometry};
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::{Mock, Quirks};
use hsa_backend::{Arg, Launch, LaunchError, MemoryKind};

use crate::support::*;

#[test]
fn hidden_arguments_and_segments_follow_the_launch() {
    let (mock, agent) = stepped(Quirks::empty());
    let hidden = [
        ArgKind::HiddenBlockCount(Axis::X),
        ArgKind::HiddenRemainder(Axis::X),
        ArgKind::HiddenGridDims,
        ArgKind::HiddenGlobalOffset(Axis::Y),
        ArgKind::HiddenQueuePtr,
    ];
    let kinds: Vec<_> =
        [POINTER].into_iter().chain(hidden.map(|kind| (kind, kind.size().unwrap()))).collect();
    let mut info = describe("echo", &kinds);
    info.group_size = 100;
    info.private_size = 8;
    info.dynamic_stack = true;
    let kernel = mock.kernel(info, |group| {
        let out = group.pointer(0)?;
        let sizes = [group.group_memory().len() as u32, group.private_memory(0).len() as u32];
        group.write(out, &group.kernargs()[8..])?;
        group.store(out, 3, sizes)
    });

    let queue = agent.queue().build().unwrap();
    let out = agent.allocate(MemoryKind::Device, 32).unwrap();
    let args = [(&out).into()];
    let launch = Launch::new(&kernel, Geometry::from_work_items([100, 2], [64, 1]).unwrap(), &args)
        .with_dynamic_group_size(28)
        .with_global_offset([0, 7, 0]);
    // SAFETY: the mock checks every address.
    unsafe { queue.launch(&launch, NOW) }.unwrap();
    settle(&mock);
    assert_eq!(out.read::<u32>(0).unwrap(), 1);
    assert_eq!(out.read::<[u16; 2]>(4).unwrap(), [36, 2]);
    assert_eq!(out.read::<[u64; 2]>(8).unwrap(), [7, queue.address().get()]);
    assert_eq!(out.read::<[u32; 2]>(24).unwrap(), [128, 8 + 1024]);
}

#[test]
fn a_grid_too_large_for_one_poll_runs_each_item_once() {
    const ITEMS: usize = 40_001;
    let mock = Mock::new();
    let agent = mock.agent();
    let cells = agent.allocate(MemoryKind::FineGrained, 4 * (ITEMS + 1)).unwrap();
    let kernel = adder(&mock);
    let args = [(&cells).into(), (&cells).into(), Arg::of(&1_u32)];
    let launch =
        Launch::new(&kernel, Geometry::from_work_items([ITEMS as u64], [256]).unwrap(), &args);
    let queue = agent.queue().build().unwrap();
    // SAFETY: the mock checks every address.
    unsafe { queue.launch(&launch, NOW) }.unwrap().wait(LONG).unwrap();
    let mut seen = vec![0_u32; ITEMS + 1];
    cells.read_into(0, seen.as_mut_slice()).unwrap();
    assert_eq!(seen.pop(), Some(0));
    assert!(seen.iter().all(|&count| count == 1));
}

#[test]
fn a_bad_launch_is_refused_and_leaves_the_batch_alone() {
    let (mock, agent) = stepped(Quirks::empty());
    let buffer = agent.allocate(MemoryKind::Device, 16).unwrap();
    let refusal = |edit: fn(&mut KernelInfo), args: &[Arg<'_>]| {
        let mut info = describe("k", &[POINTER]);
        edit(&mut info);
        let kernel = mock.kernel(info, |_| Ok(()));
        let mut batch = agent.batch();
        let launch = Launch::new(&kernel, Geometry::from_work_items([100], [64]).unwrap(), args);
        // SAFETY: the kernel does nothing.
        let error = unsafe { batch.launch(&launch) }.unwrap_err();
        assert!(batch.is_empty());
        error
    };
    let good = [(&buffer).into()];
    assert_eq!(refusal(|_| (), &[]), WriteError::Count { expected: 1, given: 0 }.into());
    assert!(matches!(
        refusal(|_| (), &[Arg::of(&0_u64)]),
        LaunchError::Arguments(WriteError::Kind { index: 0, .. })
    ));
    assert_eq!(
        refusal(|_| (), &[Arg::BufferAt(&buffer, 17)]),
        LaunchError::BufferOffset { index: 0, offset: 17, len: 16 }
    );
    assert_eq!(
        refusal(|k| k.max_workgroup_size = 63, &good),
        LaunchError::WorkgroupTooLarge { size: 64, limit: 63 }
    );
    assert!(matches!(
        refusal(|k| k.required_workgroup_size = Some([8, 8, 1]), &good),
        LaunchError::WorkgroupNotAsRequired { .. }
    ));
    assert!(matches!(
        refusal(|k| k.uniform_workgroups = true, &good),
        LaunchError::PartialWorkgroup { .. }
    ));
    assert_eq!(
        refusal(|k| k.group_size = 65537, &good),
        Finding::GroupSegment { size: 65537, limit: 65536 }.into()
    );
    assert!(matches!(
        refusal(|k| k.kernarg_size = u32::MAX, &good),
        LaunchError::KernargsTooLarge { .. }
    ));
    assert!(matches!(
        refusal(|k| k.kernarg_align = u32::MAX, &good),
        LaunchError::KernargsTooLarge { .. }
    ));
}

#[test]
fn timestamps_follow_the_barrier_bit() {
    let (mock, agent) = stepped(Quirks::all());
    let queue = agent.queue().profiling().build().unwrap();
    let mut batch = agent.batch();
    let kernel = mock.kernel(describe("k", &[]), |_| Ok(()));
    let signals = [1; 2].map(|value| agent.signal(value).unwrap());
    for signal in &signals {
        record(&mut batch, &kernel, &[]).signal(signal);
    }
    queue.submit(&batch, NOW).unwrap();
    settle(&mock);
    let [first, second] = signals.map(|signal| signal.dispatch_time().unwrap());
    assert!(
        [NOW, first.start, first.end, second.start, second.end].is_sorted()
            && !first.start.is_zero()
    );
}

#[test]
fn a_seed_decides_the_order_of_completion() {
    let order = |seed| {
        let mock =
            Mock::builder().stepped().quirks(Quirks::OUT_OF_ORDER).seed(seed).build().unwrap();
        let (sender, receiver) = std::sync::mpsc::channel();
        let kernel = mock.kernel(describe("k", &[]), move |group| {
            sender.send(group.packet_id().get()).unwrap();
            Ok(())
        });
        let queue = mock.agent().queue().build().unwrap();
        let mut batch = mock.agent().batch();
        for _ in 0..16 {
            record(&mut batch, &kernel, &[]).concurrent();
        }
        queue.submit(&batch, NOW).unwrap();
        settle(&mock);
        receiver.try_iter().collect::<Vec<_>>()
    };
    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
    assert!(order(1).len() == 16 && !order(1).is_sorted());
}
