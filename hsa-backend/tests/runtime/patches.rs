use std::sync::{Arc, Mutex};

use aql_core::Geometry;
use aql_core::kernarg::{self, ArgKind, ArgSpec, LaunchArgs, QueueArgs};
use fastrand::Rng;
use hsa_backend::MemoryKind::{Device, FineGrained};
use hsa_backend::code_object::KernelInfo;
use hsa_backend::mock::Mock;
use hsa_backend::{Arg, Kernel, Launch, LaunchError, Until};

use crate::support::*;

/// What a kernel saw: its grid, its group memory and its kernargs.
type Seen = ([u32; 3], usize, Vec<u8>);

/// `spy(uint value, local char *first, local long *second)`, with every hidden argument but those
/// that would start a service.
fn spy(mock: &Mock) -> (Kernel, Arc<Mutex<Vec<Seen>>>) {
    let mut info = KernelInfo::new("spy");
    info.args = vec![
        ArgSpec::new(0, 4, ArgKind::ByValue),
        ArgSpec::new(4, 4, ArgKind::DynamicSharedPointer),
        ArgSpec::new(8, 4, ArgKind::DynamicSharedPointer).with_pointee_align(8),
    ];
    info.args.extend(ArgSpec::hidden_block_v5(16));
    info.args
        .retain(|arg| !matches!(arg.kind, ArgKind::HiddenHostcallBuffer | ArgKind::HiddenHeapV1));
    (info.kernarg_size, info.group_size, info.max_workgroup_size) = (272, 100, 256);
    let seen = Arc::<Mutex<Vec<Seen>>>::default();
    let log = Arc::clone(&seen);
    let kernel = mock.kernel(info, move |group| {
        if group.place().id() == [0; 3] {
            let entry = (
                group.geometry().grid_size(),
                group.group_memory().len(),
                group.kernargs().to_vec(),
            );
            log.lock().unwrap().push(entry);
        }
        Ok(())
    });
    (kernel, seen)
}

/// What `aql-core` writes for that kernel.
fn expected(
    kernel: &Kernel,
    value: u32,
    launch: &LaunchArgs,
    queue: &hsa_backend::QueueHandle,
) -> Seen {
    let (layout, mut bytes) = (kernel.info().layout().unwrap(), vec![0; 272]);
    let args =
        [kernarg::Arg::of(&value), kernarg::Arg::GroupMemory(3), kernarg::Arg::GroupMemory(16)];
    let group_size = layout.write(&mut bytes, args, launch).unwrap();
    let queue = QueueArgs::new(queue.address(), &queue.driver().amd_queue().unwrap());
    layout.write_queue(&mut bytes, &queue).unwrap();
    (launch.geometry.grid_size(), group_size as usize, bytes)
}

fn random_geometry(rng: &mut Rng) -> Geometry {
    let [x, y] = [(); 2].map(|()| rng.u64(1..20));
    let geometry = match rng.bool() {
        true => Geometry::from_work_items([x], [rng.u32(1..8)]),
        false => Geometry::from_work_items([x, y, 2], [rng.u32(1..8), rng.u32(1..8), 1]),
    };
    geometry.unwrap()
}

/// Replays are left in flight on two queues, so every way that a copy can be stale is met.
#[test]
fn each_replay_has_the_patches_before_it_and_none_after() {
    for seed in 0..32 {
        let mut rng = Rng::with_seed(seed);
        let mock = build(Mock::builder().stepped());
        let (agent, (kernel, seen)) = (mock.agent(), spy(&mock));
        let queues = [(); 2].map(|()| agent.queue().build().unwrap());
        let mut batch = agent.batch();
        let args = [Arg::of(&0_u32), Arg::GroupMemory(3), Arg::GroupMemory(16)];
        let launch = Launch::new(&kernel, Geometry::SINGLE, &args);
        let mut steps = [(); 4].map(|()| {
            // SAFETY: the kernel touches no memory.
            (unsafe { batch.launch(&launch) }.unwrap().id(), 0, LaunchArgs::new(Geometry::SINGLE))
        });

        let (mut wanted, mut queue) = (Vec::new(), &queues[0]);
        for _ in 0..200 {
            let (step, value, launch) = &mut steps[rng.usize(..4)];
            // SAFETY: as above.
            unsafe {
                match rng.u8(..10) {
                    0 | 1 => {
                        *value = rng.u32(..);
                        batch.set_arg(*step, 0, Arg::of(value)).unwrap();
                    }
                    2 | 3 => {
                        launch.geometry = random_geometry(&mut rng);
                        batch.set_geometry(*step, launch.geometry).unwrap();
                    }
                    4 => {
                        launch.dynamic_group_size = rng.u32(..1000);
                        batch.set_dynamic_group_size(*step, launch.dynamic_group_size).unwrap();
                    }
                    5 => {
                        settle(&mock);
                        queue = &queues[rng.usize(..2)];
                    }
                    _ => {
                        queue.submit(&batch, NOW).unwrap();
                        wanted.extend(
                            steps
                                .iter()
                                .map(|(_, value, launch)| expected(&kernel, *value, launch, queue)),
                        );
                    }
                }
            }
        }
        settle(&mock);
        assert!(*seen.lock().unwrap() == wanted, "seed {seed}");
        assert_eq!(mock.mistakes(), []);
    }
}

#[test]
fn a_patch_beyond_the_limits_names_them_and_changes_nothing() {
    let mock = build(Mock::builder());
    let (agent, (kernel, seen)) = (mock.agent(), spy(&mock));
    let (queue, signal, mut batch) =
        (agent.queue().build().unwrap(), agent.signal(1).unwrap(), agent.batch());
    let args = [Arg::of(&7_u32), Arg::GroupMemory(3), Arg::GroupMemory(16)];
    let marker = batch.marker().id();
    // SAFETY: the kernel touches no memory.
    unsafe {
        let step = batch.launch(&Launch::new(&kernel, Geometry::SINGLE, &args)).unwrap().id();
        let wide = Geometry::from_work_items([512], [512]).unwrap();
        assert_says(batch.set_geometry(step, wide).unwrap_err(), &["512", "256"]);
        assert_says(batch.set_dynamic_group_size(step, 70_000).unwrap_err(), &["70120", "65536"]);
        assert_says(batch.set_dynamic_group_size(step, u32::MAX).unwrap_err(), &["4294967295"]);
        assert_says(batch.set_arg(step, 0, Arg::of(&0_u64)).unwrap_err(), &["4 bytes", "given 8"]);
        assert_says(batch.set_arg(step, 1, Arg::GroupMemory(9)).unwrap_err(), &["group memory"]);
        assert_says(batch.set_signal(step, 0, &signal).unwrap_err(), &["signal 0", "has 0"]);
        assert_eq!(batch.set_geometry(marker, Geometry::SINGLE), Err(LaunchError::NotALaunch));
        assert_eq!(agent.batch().set_signal(step, 0, &signal), Err(LaunchError::NoSuchStep));
    }
    queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
    assert_eq!(
        *seen.lock().unwrap(),
        [expected(&kernel, 7, &LaunchArgs::new(Geometry::SINGLE), &queue)]
    );
}

#[test]
fn packed_arguments_get_the_hidden_ones_that_follow_from_the_launch() {
    let mock = build(Mock::builder());
    let (agent, (kernel, seen)) = (mock.agent(), spy(&mock));
    let mut stream = agent.stream().unwrap();
    let geometry = Geometry::from_work_items([10], [4]).unwrap();
    let (grid, _, mut wanted) = expected(&kernel, 9, &LaunchArgs::new(geometry), &stream);
    let mut launch = |bytes: &[u8]| {
        // SAFETY: the kernel touches no memory.
        unsafe { stream.launch(&Launch::packed(&kernel, geometry, bytes), LONG) }?;
        stream.synchronize(LONG)?;
        Ok::<_, hsa_backend::SubmitError>(seen.lock().unwrap().pop().unwrap())
    };
    assert_eq!(launch(&wanted[..12]).unwrap(), (grid, 100, wanted.clone()));
    assert_says(launch(&wanted[..11]).unwrap_err(), &["11 bytes", "from 12 to 272"]);
    assert_says(launch(&[0; 273]).unwrap_err(), &["273 bytes"]);

    // The pointer to the printf buffer is the caller's, and the block count is not.
    wanted[16 + 72] = 0xAB;
    let mut given = wanted.clone();
    given[16] = 0xFF;
    assert_eq!(launch(&given).unwrap().2, wanted);
}

on_each_agent! {
    fn a_patched_grid_runs_that_many_work_items(open) {
        let agent = open();
        let (queue, mut batch) = (agent.queue().build().unwrap(), agent.batch());
        let (ones, sums) = (floats(&agent, Device, &[1.0; 4]), floats(&agent, Device, &[0.0; 4]));
        let step = Adder::new(&agent).record(&mut batch, [&ones, &sums, &sums]).id();
        for count in 1..=4 {
            // SAFETY: the kernel stays within its count.
            unsafe { batch.set_geometry(step, Geometry::from_workgroups([count], [1]).unwrap()) }.unwrap();
            queue.submit(&batch, LONG).unwrap();
        }
        queue.submit(&agent.batch(), LONG).unwrap().wait(LONG).unwrap();
        assert_eq!(read_floats(&sums), [4.0, 3.0, 2.0, 1.0]);
    }

    fn a_packed_launch_retains_its_buffers_and_can_be_patched(open) {
        let agent = open();
        let (add, queue, mut batch) = (kernel(&agent, "vector_add"), agent.queue().build().unwrap(), agent.batch());
        let ((input, memory), sum) = (registered(&agent, 1), floats(&agent, FineGrained, &[0.0]));
        input.write(0, &2.5_f32).unwrap();
        let packed = [input.address().get(), input.address().get(), 0, 1].map(u64::to_le_bytes);
        // SAFETY: the kernel stays within one element of each buffer.
        unsafe {
            let retained = [&input];
            let launch = Launch::packed(&add, Geometry::SINGLE, &packed.as_flattened()[..28]).retaining(&retained);
            let step = batch.launch(&launch).unwrap().id();
            batch.set_arg(step, 2, Arg::Buffer(&sum)).unwrap();
        }
        drop(input);
        queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
        assert_eq!((read_floats(&sum), memory.strong_count()), (vec![5.0], 1));
    }

    fn a_replaced_buffer_lives_as_long_as_a_replay_needs_it(open) {
        let agent = open();
        let (queue, gate, mut batch) = (agent.queue().build().unwrap(), agent.signal(0).unwrap(), agent.batch());
        let [(first, first_memory), (second, second_memory)] = [(); 2].map(|()| registered(&agent, 1));
        let other = floats(&agent, Device, &[0.0]);
        batch.wait_all(&[&gate]);
        let step = Adder::new(&agent).record(&mut batch, [&first, &other, &other]).id();
        queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();
        // SAFETY: the kernel stays within one element of each buffer.
        unsafe { batch.set_arg(step, 0, Arg::Buffer(&second)) }.unwrap();
        drop((first, second));
        eventually(|| first_memory.strong_count() == 0);

        gate.store(1);
        let replay = queue.submit(&batch, LONG).unwrap();
        // SAFETY: as above.
        unsafe { batch.set_arg(step, 0, Arg::Buffer(&other)) }.unwrap();
        assert_eq!(second_memory.strong_count(), 1);
        gate.store(0);
        replay.wait(LONG).unwrap();
        eventually(|| second_memory.strong_count() == 0);
    }

    fn very_many_patches_can_pile_up_behind_one_replay(open) {
        let agent = open();
        let (queue, gate, mut batch) = (agent.queue().build().unwrap(), agent.signal(1).unwrap(), agent.batch());
        let ((first, memory), other) = (registered(&agent, 1), agent.signal(0).unwrap());
        let step = batch.wait_all(&[&gate]).retain(&first).id();
        let replay = queue.submit(&batch, LONG).unwrap();
        (0..200_000).for_each(|_| batch.set_dependency(step, 0, &other).unwrap());
        drop((batch, first));
        gate.store(0);
        replay.wait(LONG).unwrap();
        eventually(|| memory.strong_count() == 0);
    }

    fn signals_can_be_replaced(open) {
        let agent = open();
        let (queue, mut batch) = (agent.queue().build().unwrap(), agent.batch());
        let [open_gate, closed, kept, old, new] = [0, 1, 2, 2, 1].map(|value| agent.signal(value).unwrap());
        batch.marker().signal(&agent.signal(2).unwrap());
        let step = batch.wait_all(&[&open_gate, &open_gate]).signal(&kept).signal(&old).id();
        queue.submit(&batch, LONG).unwrap().wait(LONG).unwrap();

        batch.set_signal(step, 1, &new).unwrap();
        batch.set_dependency(step, 1, &closed).unwrap();
        let replay = queue.submit(&batch, LONG).unwrap();
        assert!(new.wait(Until::ZERO, SHORT).is_err());
        closed.store(0);
        replay.wait(LONG).unwrap();
        assert_eq!([kept.load(), old.load(), new.load()], [0, 1, 0]);

        // A failure reaches the new signal, and not the old.
        closed.store(1);
        new.store(1);
        queue.submit(&batch, LONG).unwrap();
        queue.inactivate().unwrap();
        let kinds = [&new, &old].map(|signal| signal.wait(Until::ZERO, NOW).unwrap_err().kind());
        assert_eq!(kinds, [hsa_backend::ErrorKind::Stopped, hsa_backend::ErrorKind::TimedOut]);
    }
}
