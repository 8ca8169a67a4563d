//! Kernels that are linked with AMD's device libraries. `KERNELS` names the folder that they were built in.

use std::path::PathBuf;

use aql_core::Geometry;
use hsa_backend::{
    Agent, Arg, Capabilities, Error, Launch, MemoryKind, Module, Services, SubmitError,
};

use crate::support::{LONG, Printed, assert_says, gpu, interpreting_mock, mock};

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("KERNELS").expect("KERNELS is set")).join(name)
}

fn load(agent: &Agent, name: &str) -> Result<Module, Error> {
    // SAFETY: clang has just built it.
    unsafe { agent.load_file(path(name)) }
}

fn run(
    module: &Module,
    name: &str,
    [groups, items]: [u32; 2],
    args: &[Arg<'_>],
) -> Result<(), SubmitError> {
    let kernel = module.kernel(name)?;
    let launch = Launch::new(&kernel, Geometry::from_workgroups([groups], [items]).unwrap(), args);
    let mut stream = kernel.agent().stream()?;
    // SAFETY: the tests give each kernel the buffers that it needs.
    unsafe { stream.launch(&launch, LONG) }?;
    Ok(stream.synchronize(LONG)?)
}

fn prints(agent: &Agent, file: &str) {
    let (printed, module) = (Printed::by(agent, Services::new()), load(agent, file).unwrap());
    run(&module, "formats", [1, 1], &[]).unwrap();
    let expected = std::fs::read(path("formats.txt")).unwrap();
    let expected = String::from_utf8_lossy(&expected);
    // OpenCL lacks the last line's conversions.
    let lines = expected.split_inclusive('\n');
    let count = lines.clone().count() - usize::from(file == "opencl");
    assert_eq!(printed.take(), String::from_iter(lines.take(count)), "{file}");

    run(&module, "lanes", [3, 100], &[]).unwrap();
    let mut expected: Vec<_> = (0..300)
        .filter(|id| id % 3 != 1)
        .map(|id| format!("{}.{} here", id / 100, id % 100))
        .collect();
    let mut lines: Vec<_> = printed.take().lines().map(String::from).collect();
    expected.sort();
    lines.sort();
    assert_eq!(lines, expected, "{file}");
}

fn buffered_printf(agent: &Agent) {
    prints(agent, "buffered");
    prints(agent, "opencl");
    let printed = Printed::by(agent, Services::new());
    run(&load(agent, "opencl").unwrap(), "vectors", [1, 1], &[]).unwrap();
    assert_eq!(printed.take(), "-1,2 1.0,2.0,3.0 1,2,fe,ff 0.5,1e+100\n");
}

fn asserts(agent: &Agent, file: &str) {
    let (printed, module) = (Printed::by(agent, Services::new()), load(agent, file).unwrap());
    run(&module, "check", [1, 64], &[Arg::of(&64_u32)]).unwrap();
    let error = run(&module, "check", [1, 64], &[Arg::of(&62_u32)]).unwrap_err();
    assert_says(error, &["printf.hip:12", "Device-side assertion `threadIdx.x < limit' failed."]);
    assert_eq!(printed.take().matches("stderr: ").count(), 2);
}

/// Each launch has a queue of its own, and they share the heap.
fn allocates(agent: &Agent, file: &str) {
    let module = load(agent, file).unwrap();
    let blocks = agent.allocate(MemoryKind::Device, 8 * 96).unwrap();
    let addresses = || blocks.read::<[u64; 96]>(0).unwrap();
    // The large blocks of all rounds would not fit, unless each round gave its own back.
    agent.set_services(Services::new().heap_limit(40 << 20));
    for _ in 0..4 {
        run(&module, "allocate", [1, 96], &[(&blocks).into()]).unwrap();
        assert_eq!(
            std::collections::HashSet::from(addresses()).into_iter().filter(|&at| at != 0).count(),
            96
        );
        run(&module, "release", [1, 96], &[(&blocks).into()]).unwrap();
    }
    agent.set_services(Services::new().heap_limit(0));
    run(&module, "allocate", [1, 8], &[(&blocks).into()]).unwrap();
    assert_eq!(addresses()[7], 0);
}

fn has_globals(agent: &Agent) {
    let (printed, module) = (Printed::by(agent, Services::new()), load(agent, "globals").unwrap());
    assert_eq!(printed.take(), "constructor\n");
    let [sum, factors, odd, shared] =
        ["totals::sum", "factors", "odd", "shared"].map(|name| module.variable(name).unwrap());
    assert_eq!((sum.read::<i32>(0).unwrap(), factors.len(), odd.len()), (100, 6, 3));
    assert_eq!(module.variable("_ZN6totals3sumE").unwrap().address(), sum.address());
    assert_says(module.variable("sum").unwrap_err(), &["no variable named \"sum\"", "totals::sum"]);
    factors.write(2, &20_i16).unwrap();
    odd.write(2, &50_u8).unwrap();

    let out = agent.allocate(MemoryKind::Device, 8).unwrap().view(4, 4).unwrap();
    run(&module, "accumulate", [1, 1], &[(&out).into()]).unwrap();
    assert_eq!([&out, &sum, &shared].map(|it| it.read::<i32>(0).unwrap()), [181, 181, 42]);

    drop((module, factors, odd));
    sum.write(0, &5_i32).unwrap();
    assert_eq!(printed.take(), "");
    drop(sum);
    let text =
        hsa_backend::driver::poll(LONG, || Some(printed.take()).filter(|text| !text.is_empty()));
    assert_eq!(text.unwrap(), "destructor sees 5\n");

    assert_says(
        load(agent, "failing").unwrap_err(),
        &["constructors failed", "`constructed == 1' failed"],
    );
    assert!(!printed.take().contains("destructor"));
}

fn everything(mut open: impl FnMut() -> Agent) {
    for file in ["hostcall", "unoptimised", "version-4"] {
        prints(&open(), file);
        asserts(&open(), file);
        allocates(&open(), file);
    }
    buffered_printf(&open());
    has_globals(&open());
}

#[test]
#[ignore = "needs clang and AMD's device libraries"]
fn on_the_mock() {
    let mut mocks = Vec::new();
    everything(|| mocks.push_mut(interpreting_mock()).agent());
    for mock in mocks {
        assert_eq!((mock.races(), mock.mistakes()), (vec![], vec![]));
    }
}

#[test]
#[ignore = "needs clang, AMD's device libraries, ROCr and the driver emulator"]
fn on_rocm() {
    everything(gpu);
}

#[test]
#[ignore = "needs the same, with an emulated link that has no atomics"]
fn without_atomics() {
    let agent = gpu();
    assert!(!agent.info().capabilities.contains(Capabilities::HOST_ATOMICS));
    buffered_printf(&agent);
    // A kernel that only declares hostcall runs, and one that uses it is told what it lacked.
    let module = load(&agent, "hostcall").unwrap();
    run(&module, "check", [1, 64], &[Arg::of(&64_u32)]).unwrap();
    assert_says(
        run(&module, "lanes", [1, 1], &[]).unwrap_err(),
        &["a kernel had no hostcall buffer", "atomics"],
    );
}

#[test]
#[ignore = "needs clang and AMD's device libraries"]
fn a_mock_that_runs_no_machine_code_loads_code_with_constructors() {
    let target = mock().info().isa.parse().unwrap();
    let agent = hsa_backend::mock::Mock::builder().target(target).build().unwrap().agent();
    assert_says(load(&agent, "globals").unwrap().variable("odd").unwrap_err(), &["interpreter"]);
}
