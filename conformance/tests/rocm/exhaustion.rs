//! Running out of device memory or of queues is an error, though either can crash ROCr.

use std::{iter, thread};

use aql_core::{BarrierAnd, Status};
use hsa_backend::{Agent, Buffer, MemoryKind};

use crate::process::{Process, variable};
use crate::{dispatch, function, gpu, is_rocr_5, kernargs, kernel, run, run_alone};

const MIB: usize = 1 << 20;

/// A GPU of 128 MiB, in a process whose freed memory holds junk.
fn small_gpu() -> Process {
    Process::new()
        .set("VRAM_MIB", "128")
        .env("GLIBC_TUNABLES", "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0")
}

/// Leaves a destroyed queue in ROCr's list, and its scratch in ROCr's cache.
fn use_and_drop_a_queue(agent: &Agent) {
    let out = agent.allocate(MemoryKind::FineGrained, 4).unwrap();
    let args = kernargs(agent, &[out.address().get(), 0]);
    run_alone(agent, dispatch(&kernel(agent, "scratch_large"), 1, args.address())).unwrap();
}

/// Allocates buffers of one size until that fails.
fn fill(agent: &Agent, len: usize) -> Vec<Buffer> {
    let allocate = || match agent.allocate(MemoryKind::Device, len) {
        Ok(buffer) => Some(buffer),
        Err(error) => {
            assert_eq!(error.status(), Some(Status::OUT_OF_RESOURCES), "{error}");
            None
        }
    };
    iter::from_fn(allocate).collect()
}

fn fill_completely(agent: &Agent) -> Vec<Buffer> {
    [32 * MIB, 3 * MIB, MIB, 64 << 10].into_iter().flat_map(|len| fill(agent, len)).collect()
}

/// Takes every byte of device memory past the library's checks, as another process could.
fn fill_as_other_code(agent: &Agent) {
    type Visit = extern "C" fn(u64, &mut Vec<u64>) -> u32;
    extern "C" fn list(region: u64, regions: &mut Vec<u64>) -> u32 {
        regions.push(region);
        0
    }
    // SAFETY: these are the types of ROCr's functions, and the agent and the region are its own.
    unsafe {
        let iterate: unsafe extern "C" fn(u64, Visit, &mut Vec<u64>) -> u32 =
            function("hsa_agent_iterate_regions");
        let allocate: unsafe extern "C" fn(u64, usize, &mut usize) -> u32 =
            function("hsa_memory_allocate");
        let mut regions = Vec::new();
        assert_eq!(iterate(agent.driver().raw_handle(), list, &mut regions), 0);
        // The GPU's own memory comes first.
        for len in [32 * MIB, 2 * MIB, 4096] {
            while allocate(regions[0], len, &mut 0) == 0 {}
        }
    }
}

fn mebibytes(buffers: &[Buffer]) -> usize {
    buffers.iter().map(Buffer::len).sum::<usize>() / MIB
}

emulated! {
    fn buffers_run_out_and_freed_ones_can_be_had_again() {
        small_gpu().run(|| {
            let agent = gpu();
            use_and_drop_a_queue(&agent);
            for len in [8 * MIB, MIB] {
                let mut buffers = fill(&agent, len);
                assert!(mebibytes(&buffers) >= 64, "{} MiB", mebibytes(&buffers));
                let freed = buffers.drain(buffers.len() / 2..).count();
                // The last may have shared its block with one that is still in use.
                let again = fill(&agent, len).len();
                assert!(again + 1 >= freed, "{again} of {freed}");
            }
        });
    }

    fn racing_allocations_run_out_while_queues_come_and_go() {
        small_gpu().run(|| {
            let agent = gpu();
            use_and_drop_a_queue(&agent);
            thread::scope(|scope| {
                for len in [40 * MIB, 40 * MIB, 30 * MIB, 30 * MIB] {
                    let agent = gpu();
                    scope.spawn(move || (0..10).for_each(|_| drop(fill(&agent, len))));
                }
                (0..20).for_each(|_| run_alone(&agent, BarrierAnd::new()).unwrap());
            });
        });
    }

    fn code_runs_out() {
        small_gpu().run(|| {
            let agent = gpu();
            use_and_drop_a_queue(&agent);
            let _buffers = fill_completely(&agent);
            let code = aql_kernels::code_object(&agent.info().isa).unwrap();
            let mut modules = Vec::new();
            let error = loop {
                // SAFETY: the code object is the suite's own.
                match unsafe { agent.load(code) } {
                    Ok(module) => modules.push(module),
                    Err(error) => break error,
                }
            };
            assert_eq!(error.status(), Some(Status::OUT_OF_RESOURCES), "{error}");
        });
    }

    fn rings_in_device_memory_run_out() {
        if is_rocr_5() {
            return eprintln!("skipped: ROCr 5 has no such rings");
        }
        small_gpu().set("BAR", "large").env("HSA_ALLOCATE_QUEUE_DEV_MEM", "1").run(|| {
            let agent = gpu();
            use_and_drop_a_queue(&agent);
            let mut queues = Vec::new();
            let error = loop {
                match agent.queue().size(agent.info().max_queue_size).build() {
                    Ok(queue) => queues.push(queue),
                    Err(error) => break error,
                }
            };
            assert_eq!(error.status(), Some(Status::OUT_OF_RESOURCES), "{error}");
            run(&queues[0], BarrierAnd::new()).unwrap();
        });
    }

    fn rings_in_device_memory_need_a_large_bar() {
        Process::new().env("HSA_ALLOCATE_QUEUE_DEV_MEM", "1").run(|| match gpu().queue().build() {
            Ok(_) => assert!(is_rocr_5()),
            Err(error) => assert!(!is_rocr_5() && error.to_string().contains("large BAR"), "{error}"),
        });
    }

    fn queues_run_out_and_dropped_ones_can_be_had_again() {
        for model in ["gfx906", "gfx942"].into_iter().filter(|&it| it == "gfx906" || !is_rocr_5()) {
            Process::new().set("GFX", model).run(|| {
                let agent = gpu();
                let mut streams = Vec::new();
                let error = loop {
                    match agent.stream() {
                        Ok(stream) => streams.push(stream),
                        Err(error) => break error,
                    }
                };
                assert_eq!(error.status(), Some(Status::OUT_OF_RESOURCES), "{error}");
                assert!((96..255).contains(&streams.len()), "{}", streams.len());
                // ROCr now needs a queue of its own, and an older one may have none left.
                let copied = agent.allocate(MemoryKind::Device, 4);
                assert!(copied.is_ok() || variable("ROCR") != "newest", "{copied:?}");
                streams.pop();
                run_alone(&agent, BarrierAnd::new()).unwrap();
            });
        }
    }

    fn a_gpu_that_other_code_has_filled_refuses_queues_and_copies() {
        small_gpu().run(|| {
            let agent = gpu();
            let buffer = agent.allocate_uninit(MemoryKind::Device, 4).unwrap();
            fill_as_other_code(&agent);
            let queue = agent.queue().build().unwrap_err();
            assert_eq!(queue.status(), Some(Status::OUT_OF_RESOURCES), "{queue}");
            let copy = buffer.write(0, &7_u32).unwrap_err();
            assert_eq!(copy.status(), Some(Status::OUT_OF_RESOURCES), "{copy}");
        });
    }

    fn no_hint_of_private_memory_is_too_large() {
        small_gpu().run(|| {
            for bytes in [0, 1, 4096, 200_000, u32::MAX - 1] {
                let queue = gpu().queue().private_size_hint(bytes).build().unwrap();
                run(&queue, BarrierAnd::new()).unwrap();
            }
        });
    }

    fn a_full_gpu_still_copies_and_takes_new_queues() {
        small_gpu().run(|| {
            let agent = gpu();
            use_and_drop_a_queue(&agent);
            let buffers = fill_completely(&agent);
            buffers[0].write(0, &7_u32).unwrap();
            assert_eq!(buffers[0].read::<u32>(0).unwrap(), 7);
            let largest = agent.queue().size(agent.info().max_queue_size).build().unwrap();
            run(&largest, BarrierAnd::new()).unwrap();
        });
    }

    fn until_a_queue_is_dropped_the_runtime_empties_its_caches() {
        small_gpu().run(|| {
            let agent = gpu();
            let mut small = fill(&agent, MIB);
            // ROCr keeps the blocks of the other half for later small buffers.
            small.truncate(small.len() / 2);
            agent.allocate(MemoryKind::Device, 40 * MIB).unwrap();
        });
    }
}
