//! The suite's real kernels on the mock, in the interpreter of `aql-shader`.

use std::sync::Arc;
use std::time::Duration;

use aql_conformance::register_twins;
use aql_core::{Geometry, KernelDispatch, Status};
use aql_kernels::args::{Echoed, WaitStatus};
use aql_shader::{Interpreter, Model};
use hsa_backend::mock::{Interrupt, Mock, MockBuilder};
use hsa_backend::{
    Agent, Arg, Buffer, Error, Kernel, Launch, MemoryKind, QueueError, Until, WaitError,
};
use zerocopy::{FromBytes, IntoBytes};

const TIMEOUT: Duration = Duration::from_secs(60);
const WORDS: usize = 700;

fn interpreting(target: impl ToString) -> MockBuilder {
    Mock::builder().target(target.to_string().parse().unwrap()).interpreter(Interpreter)
}

fn kernel(agent: &Agent, name: &str) -> Result<Kernel, Error> {
    // SAFETY: the mock checks every address.
    unsafe { agent.load(aql_kernels::code_object(&agent.info().isa).unwrap()) }?.kernel(name)
}

fn run(agent: &Agent, name: &str, grid: Geometry, args: &[Arg<'_>]) -> Result<(), Arc<QueueError>> {
    let (kernel, queue) = (kernel(agent, name).unwrap(), agent.queue().build().unwrap());
    // SAFETY: the mock checks every address.
    let submission = unsafe { queue.launch(&Launch::new(&kernel, grid, args), TIMEOUT) }.unwrap();
    submission.wait(TIMEOUT).map_err(|error| match error {
        WaitError::Failed(error) => error,
        other => panic!("{other}"),
    })
}

fn line(items: u32, workgroup: u32) -> Geometry {
    Geometry::from_work_items([items.into()], [workgroup]).unwrap()
}

/// Runs each kernel that computes something on inputs from `seed`, and gives what it left.
fn outputs(agent: &Agent, seed: u64) -> Vec<(&'static str, Vec<u32>)> {
    let mut random = fastrand::Rng::with_seed(seed);
    // No word is a NaN, whose sums may differ.
    let [out, a, b] = [(); 3].map(|()| {
        let buffer = agent.allocate(MemoryKind::Device, 4 * WORDS).unwrap();
        buffer.write(0, &[(); WORDS].map(|()| random.u32(..) & !(1 << 23))).unwrap();
        buffer
    });
    let (count, salt, amount) = (random.u32(..WORDS as u32), random.u32(..), random.i64(..));
    let wide = line(random.u32(1..WORDS as u32), random.u32(1..300));
    let narrow = line(random.u32(1..100), random.u32(1..=64));
    let size = [(); 3].map(|()| random.u32(1..9));
    let block =
        Geometry::from_work_items(size.map(u64::from), [(); 3].map(|()| random.u32(1..7))).unwrap();
    let signal = agent.signal(0).unwrap();
    let (handle, plane) = (signal.handle().get(), size[0] * size[1]);
    let to = || Arg::from(&out);
    let cases: [(_, _, &[Arg<'_>]); 9] = [
        ("fill", block, &[to(), Arg::of(&(WORDS as u32)), Arg::of(&size[0]), Arg::of(&plane)]),
        ("copy", wide, &[to(), (&a).into(), Arg::of(&count)]),
        ("vector_add", wide, &[(&a).into(), (&b).into(), to(), Arg::of(&count)]),
        ("lds", wide, &[to(), Arg::GroupMemory(4 * count + 4), Arg::of(&count), Arg::of(&salt)]),
        ("scratch_small", narrow, &[to(), Arg::of(&salt)]),
        ("scratch_large", narrow, &[to(), Arg::of(&salt)]),
        ("signal_add", narrow, &[Arg::of(&handle), Arg::of(&amount)]),
        ("spin", wide, &[(&a).into(), to(), Arg::of(&0_u32)]),
        (
            "echo",
            block,
            &[to(), Arg::of(&seed), Arg::of(&amount), Arg::of(&3_u64), Arg::of(&4_u64)],
        ),
    ];
    let output = |&(name, grid, args): &(&'static str, _, _)| {
        run(agent, name, grid, args).unwrap();
        let mut words: [u32; WORDS] = out.read(0).unwrap();
        if name == "echo" {
            // The rest of the packet is addresses.
            Echoed::mut_from_prefix(words.as_mut_bytes()).unwrap().0.packet[32..].fill(0);
        }
        (name, [&words[..], &[signal.load() as u32]].concat())
    };
    cases.iter().map(output).collect()
}

#[test]
fn twins_and_real_kernels_agree_on_random_inputs() {
    for model in Model::ALL {
        let [real, twins] = [(); 2].map(|()| interpreting(model).build().unwrap());
        register_twins(&twins);
        for seed in 0..12 {
            for (real, twin) in
                outputs(&real.agent(), seed).iter().zip(outputs(&twins.agent(), seed))
            {
                assert_eq!(*real, twin, "{model}, seed {seed}");
            }
        }
    }
}

#[test]
fn a_host_function_wins_over_the_code() {
    let mock = interpreting("gfx942").build().unwrap();
    mock.register("nop", |_| Err(Interrupt::Trap));
    let error = run(&mock.agent(), "nop", Geometry::SINGLE, &[]).unwrap_err();
    assert_eq!(error.status, Status::EXCEPTION);
}

#[test]
fn a_fault_names_the_kernel_the_work_item_the_offset_and_the_buffer() {
    let agent = interpreting("gfx942").build().unwrap().agent();
    let [long, short] = [1000, 400].map(|len| agent.allocate(MemoryKind::Device, len).unwrap());
    let view = long.view(40, 400).unwrap();
    let fault = |from: &Buffer| {
        let to = agent.allocate(MemoryKind::Device, 1000).unwrap();
        run(&agent, "copy", line(250, 64), &[(&to).into(), from.into(), Arg::of(&250_u32)])
            .unwrap_err()
    };
    for from in [&short, &view] {
        let error = fault(from);
        assert_eq!(
            (error.status, error.address),
            (Status::MEMORY_FAULT, from.address().checked_add(400))
        );
        let detail = error.detail.as_deref().unwrap();
        let end = format!("argument 1, of 400 bytes at {}", from.address());
        assert!(detail.starts_with("kernel copy, work-item [100, 0, 0], offset 0x"), "{detail}");
        assert!(detail.contains("(global_load_dword v") && detail.ends_with(&end), "{detail}");
    }
}

#[test]
fn a_kernel_that_waits_for_long_holds_up_no_other_and_can_be_stopped() {
    let agent = interpreting("gfx90a").build().unwrap().agent();
    let [flag, status] = [(); 2].map(|()| agent.allocate(MemoryKind::FineGrained, 4).unwrap());
    let (spin, queue) = (kernel(&agent, "spin").unwrap(), agent.queue().build().unwrap());
    let args = [(&flag).into(), (&status).into(), Arg::of(&u32::MAX)];
    // SAFETY: the mock checks every address.
    let waiting = unsafe { queue.launch(&Launch::new(&spin, Geometry::SINGLE, &args), TIMEOUT) };
    run(&agent, "nop", Geometry::SINGLE, &[]).unwrap();
    queue.inactivate().unwrap();
    assert!(!matches!(waiting.unwrap().wait(TIMEOUT), Ok(()) | Err(WaitError::TimedOut { .. })));
}

#[test]
fn an_atomic_load_sees_what_another_kernel_released_to_device_memory() {
    for model in Model::ALL {
        let mock = interpreting(model).stepped().build().unwrap();
        let agent = mock.agent();
        let [flag, status] = [MemoryKind::Device, MemoryKind::FineGrained]
            .map(|kind| agent.allocate(kind, 4).unwrap());
        let [spin, fill] = ["spin", "fill"].map(|name| kernel(&agent, name).unwrap());
        let queues = [(); 2].map(|()| agent.queue().build().unwrap());
        let start = |queue: usize, kernel, args: &[Arg<'_>], until: WaitStatus| {
            let launch = Launch::new(kernel, Geometry::SINGLE, args);
            // SAFETY: the mock checks every address.
            let _running = unsafe { queues[queue].launch(&launch, TIMEOUT) }.unwrap();
            while status.read::<u32>(0).unwrap() < until as u32 {
                let _ = mock.step();
            }
            // By now the waiting kernel's cache holds the flag.
            let _ = mock.step();
            assert_eq!(status.read::<u32>(0).unwrap(), until as u32);
        };
        let one = Arg::of(&1_u32);
        start(
            0,
            &spin,
            &[(&flag).into(), (&status).into(), Arg::of(&60_000_u32)],
            WaitStatus::Waiting,
        );
        start(1, &fill, &[(&flag).into(), one, one, one], WaitStatus::Released);
    }
}

#[test]
fn data_right_behind_the_kernargs_is_read_as_it_is() {
    let agent = interpreting("gfx942").build().unwrap().agent();
    let (copy, queue) = (kernel(&agent, "copy").unwrap(), agent.queue().build().unwrap());
    let end = copy.info().kernarg_size as usize;
    let block = agent.allocate(MemoryKind::Kernarg, end + 4).unwrap();
    let to = agent.allocate(MemoryKind::FineGrained, 4).unwrap();
    block.write(0, &[to.address().get(), block.address().get() + end as u64, 1]).unwrap();
    block.write(end, &7_u32).unwrap();
    let done = agent.signal(1).unwrap();
    let packet = KernelDispatch::new(copy.object(), Geometry::SINGLE)
        .with_kernarg_address(block.address())
        .with_completion_signal(done.handle());
    // SAFETY: the mock checks every address.
    unsafe { queue.submit_packets(&[packet.build()], TIMEOUT) }.unwrap();
    queue.wait(&done, Until::ZERO, TIMEOUT).unwrap();
    assert_eq!(to.read::<u32>(0).unwrap(), 7);
}

#[test]
fn another_model_is_refused_by_name() {
    let error = kernel(&interpreting("gfx1100").build().unwrap().agent(), "nop").unwrap_err();
    assert!(error.to_string().contains("interpreting gfx1100"), "{error}");
}
