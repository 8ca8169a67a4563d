//! Each feature of the backend, working.

use std::thread;
use std::time::Duration;

use aql_core::pm4::{IndirectBuffer, WriteData};
use aql_core::{
    AgentDispatch, BarrierAnd, DeviceAddress, Pm4IndirectBuffer, QueueType, SignalKind, Status,
};
use aql_queue::RingMemory;
use hsa_backend::{
    Access, Agent, Arg, Error, Handlers, Launch, MemoryKind, Signal, Until, WaitError, WaitMode,
};

use crate::process::Process;
use crate::{
    TIMEOUT, eventually, function, gpu, grid, is_rocr_5, kernel, run, run_alone, runtime, submit,
};

fn add_vectors(agent: &Agent, kind: MemoryKind) {
    const COUNT: u32 = 1000;
    let input: Vec<f32> = (0..COUNT).map(|i| i as f32).collect();
    let [a, sum] = [(); 2].map(|()| agent.allocate(kind, size_of_val(&*input)).unwrap());
    a.write(0, &*input).unwrap();

    let queue = agent.queue().build().unwrap();
    let kernel = kernel(agent, "vector_add");
    let args = [Arg::Buffer(&a), Arg::Buffer(&a), Arg::Buffer(&sum), Arg::of(&COUNT)];
    // SAFETY: each buffer has `COUNT` elements.
    unsafe { queue.launch(&Launch::new(&kernel, grid(COUNT), &args), TIMEOUT) }
        .unwrap()
        .wait(TIMEOUT)
        .unwrap();
    let sum: [f32; COUNT as usize] = sum.read(0).unwrap();
    assert!(sum.iter().zip(input).all(|(&sum, a)| sum == a + a), "{kind}");
}

emulated! {
    fn eight_threads_put_a_million_packets_through_64_slots() {
        const THREADS: usize = 8;
        const SIGNALS_EACH: usize = 125;
        const LAPS: i64 = 1000;
        for (case, access) in [("runtime", Access::Runtime), ("direct", Access::Direct)] {
            Process::new().env("CASE", case).run(|| {
                let agent = gpu();
                let queue = agent.queue().size(64).access(access).build().unwrap();
                assert_eq!(queue.size().get(), 64);
                // A lost packet leaves its signal above 0, and a repeated one takes its signal below.
                // They could cancel only within one signal, whose packets are 125 apart: two laps.
                let signals: Vec<_> = (0..THREADS * SIGNALS_EACH).map(|_| agent.signal(LAPS).unwrap()).collect();
                thread::scope(|scope| {
                    for own in signals.chunks(SIGNALS_EACH) {
                        let markers = (0..LAPS).flat_map(move |_| own).map(|signal| BarrierAnd::new().with_completion_signal(signal.handle()));
                        scope.spawn(|| markers.for_each(|marker| submit(&queue, marker)));
                    }
                });
                eventually(|| queue.read_index() == queue.write_index());
                assert_eq!(queue.read_index().get(), 1_000_000);
                assert!(signals.iter().all(|signal| signal.load() == 0));
            });
        }
    }

    fn a_kernel_runs_on_every_model_and_kind_of_memory() {
        let newer: &[_] = if is_rocr_5() { &[] } else { &["gfx942", "gfx1100"] };
        for model in ["gfx906", "gfx90a", "gfx1030"].iter().chain(newer) {
            Process::new().set("GFX", model).run(|| {
                for kind in [MemoryKind::FineGrained, MemoryKind::CoarseGrained, MemoryKind::Device] {
                    add_vectors(&gpu(), kind);
                }
            });
        }
    }

    fn a_kernel_runs_on_the_second_gpu() {
        for bar in ["small", "large"] {
            Process::new().set("GFX", "gfx906,gfx1030").set("BAR", bar).run(|| {
                add_vectors(&runtime().gpu(1).unwrap(), MemoryKind::Device);
                add_vectors(&runtime().gpu(1).unwrap(), MemoryKind::CoarseGrained);
            });
        }
    }

    fn a_kernel_runs_without_interrupts() {
        Process::new().env("HSA_ENABLE_INTERRUPT", "0").run(|| add_vectors(&gpu(), MemoryKind::Device));
    }

    fn device_memory_is_cleared_and_copied_at_any_alignment() {
        Process::new().run(|| {
            let mut expected = vec![0_u8; (9 << 20) + 3];
            let buffer = gpu().allocate(MemoryKind::Device, expected.len()).unwrap();
            for (offset, len) in [(1, 5 << 20), (8, 100), (6 << 20, 1), (4099, 0)] {
                let bytes: Vec<_> = (0..len).map(|i| (i % 251 + 1) as u8).collect();
                buffer.write(offset, &*bytes).unwrap();
                expected[offset..][..len].copy_from_slice(&bytes);
            }
            let mut seen = vec![0xFF_u8; expected.len() - 2];
            buffer.read_into(2, &mut *seen).unwrap();
            assert!(seen == expected[2..]);
        });
    }

    fn refusals_are_errors_that_say_what_was_asked() {
        Process::new().run(|| {
            let agent = gpu();
            let error = agent.queue().size(100).build().unwrap_err();
            assert_eq!(error.status(), Some(Status::INVALID_ARGUMENT));
            assert!(error.to_string().contains("100 slots"), "{error}");
            let cooperative = agent.queue().queue_type(QueueType::COOPERATIVE).build();
            assert!(matches!(cooperative, Err(Error::Unsupported(_))));
            for &kind in &agent.info().memory_kinds {
                assert!(agent.allocate(kind, usize::MAX).unwrap_err().status().is_some());
            }
        });
    }

    fn a_wait_for_any_signal_that_times_out_is_an_error() {
        Process::new().run(|| {
            let agent = gpu();
            let signals = [(); 3].map(|()| agent.signal(1).unwrap());
            let waits = signals.each_ref().map(|signal| (signal, Until::ZERO));
            for (mode, count) in [(WaitMode::Sleep, 1), (WaitMode::Sleep, 3), (WaitMode::Spin, 3)] {
                assert_eq!(Signal::wait_any(mode, &waits[..count], Duration::from_millis(30)), Err(WaitError::TimedOut { signal: None }));
            }
        });
    }

    fn a_completion_wakes_a_sleeper_on_any_of_several_signals() {
        Process::new().run(|| {
            let agent = gpu();
            let [never, done] = [1, 1].map(|value| agent.signal(value).unwrap());
            let waits = [(&never, Until::ZERO), (&done, Until::ZERO)];

            let queue = agent.queue().build().unwrap();
            thread::scope(|scope| {
                // The driver's own wait has no slices, so only an interrupt ends it.
                let sleeper = scope.spawn(|| done.driver().wait(Until::ZERO, Duration::from_secs(3600), WaitMode::Sleep));
                scope.spawn(|| {
                    thread::sleep(Duration::from_millis(50));
                    submit(&queue, BarrierAnd::new().with_completion_signal(done.handle()));
                });
                assert_eq!(Signal::wait_any(WaitMode::Sleep, &waits, TIMEOUT), Ok((1, 0)));
                let woken = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| eventually(|| sleeper.is_finished())));
                done.store(0);
                woken.unwrap();
            });
        });
    }

    fn only_a_profiled_dispatch_has_timestamps() {
        Process::new().run(|| {
            let agent = gpu();
            let nop = kernel(&agent, "nop");
            let times = [agent.queue(), agent.queue().profiling(), agent.queue().profiling()].map(|queue| {
                let queue = queue.build().unwrap();
                let done = agent.signal(1).unwrap();
                let mut batch = agent.batch();
                // SAFETY: the kernel does nothing.
                unsafe { batch.launch(&Launch::new(&nop, grid(1), &[])) }.unwrap().signal(&done);
                queue.submit(&batch, TIMEOUT).unwrap().wait(TIMEOUT).unwrap();
                done.dispatch_time().ok()
            });
            let [None, Some(first), Some(second)] = &times else { panic!("{times:?}") };
            assert!([Duration::ZERO, first.start, first.end, second.start, second.end].is_sorted(), "{times:?}");
        });
    }

    fn pm4_commands_run() {
        Process::new().run(|| {
            let agent = gpu();
            let [commands, out] = [MemoryKind::Executable, MemoryKind::FineGrained].map(|kind| agent.allocate(kind, 64).unwrap());
            commands.write(0, &aql_core::pm4::NOP).unwrap();
            commands.write(4, &WriteData::encode(out.address(), 42).unwrap()).unwrap();
            run_alone(&agent, Pm4IndirectBuffer::new(IndirectBuffer::new(commands.address(), 6).unwrap())).unwrap();
            assert_eq!(out.read::<u32>(0).unwrap(), 42);
        });
    }

    fn a_soft_queue_is_served_and_has_no_direct_doorbell() {
        Process::new().run(|| {
            for agent in runtime().agents() {
                let handlers = || Handlers::new().on(7, |[a, b, ..]| Ok(a + b));
                let queue = agent.queue().size(4).serve(handlers()).build().unwrap();
                let out = agent.allocate(MemoryKind::FineGrained, 8).unwrap();
                run(&queue, AgentDispatch::new(7).with_args([2, 3, 0, 0]).with_return_address(out.address())).unwrap();
                assert_eq!(out.read::<u64>(0).unwrap(), 5);

                assert_eq!(queue.driver().doorbell_kind(), SignalKind::USER);
                let direct = agent.queue().size(4).serve(handlers()).access(Access::Direct).build();
                assert!(matches!(direct, Err(Error::Unsupported(_))));
            }
        });
    }

    fn a_ring_in_host_memory_is_not_fenced() {
        Process::new().run(|| {
            let queue = gpu().queue().build().unwrap();
            assert_eq!((queue.driver().memory(), queue.driver().doorbell_kind()), (RingMemory::Coherent, SignalKind::DOORBELL));
        });
    }

    fn a_ring_in_device_memory_is_fenced() {
        type Visit = extern "C" fn(u64, &mut Vec<u64>) -> u32;
        extern "C" fn push(region: u64, regions: &mut Vec<u64>) -> u32 {
            regions.push(region);
            0
        }
        // These runtimes put only a soft queue's ring there. A GPU's first region is its memory.
        Process::new().set("BAR", "large").run(|| {
            let agent = gpu();
            let mut regions = Vec::new();
            let mut queue = 0;
            let doorbell = agent.signal(0).unwrap();
            // SAFETY: these are the functions' signatures, and the queue is never destroyed.
            let view = unsafe {
                let list = function::<unsafe extern "C" fn(u64, Visit, &mut Vec<u64>) -> u32>("hsa_agent_iterate_regions");
                let create = function::<unsafe extern "C" fn(u64, u32, u32, u32, u64, &mut u64) -> u32>("hsa_soft_queue_create");
                assert_eq!(list(agent.driver().raw_handle(), push, &mut regions), 0);
                assert_eq!(create(regions[0], 64, 0, 1, doorbell.handle().get(), &mut queue), 0);
                agent.borrow_queue(DeviceAddress::new(queue)).unwrap()
            };
            assert_eq!(view.driver().memory(), RingMemory::WriteCombined);
        });
    }

    fn borrowed_handles_outlive_their_views() {
        Process::new().run(|| {
            let owner = gpu();
            let guest = gpu();
            let queue = owner.queue().protocol::<hsa_backend::Standard>().build().unwrap();
            let signal = owner.signal(2).unwrap();
            for left in [1, 0] {
                // SAFETY: the originals outlive the views, and follow the standard protocol.
                let (view, done) = unsafe { (guest.borrow_queue(queue.address()).unwrap(), guest.borrow_signal(signal.handle()).unwrap()) };
                let mut batch = guest.batch();
                batch.marker().signal(&done);
                view.submit(&batch, TIMEOUT).unwrap().wait(TIMEOUT).unwrap();
                drop((view, batch, done));
                assert_eq!(signal.load(), left);
            }
        });
    }

    fn extension_tables_are_looked_up() {
        const AMD_LOADER: u16 = 0x201;
        Process::new().run(|| {
            let table = runtime().extension_table::<64>(AMD_LOADER, 1).unwrap();
            assert!(!table[0].is_null() && table[63].is_null());
            assert!(runtime().extension_table::<1>(0x7777, 1).is_err());
        });
    }

    fn a_mask_reaches_the_runtime() {
        Process::new().run(|| {
            let queue = gpu().queue().compute_units([0, 1, 3]).build().unwrap();
            // ROCr 7.2 passes a mask on to the driver, but forgets it and reports the first one.
            let reported: &[u32] = if crate::process::variable("ROCR") == "newest" { &[0b1011, 0b1111] } else { &[0b1011] };
            let mut mask = [0_u32; 2];
            // SAFETY: this is the function's signature, the queue is live, and the mask has 64 bits.
            let status = unsafe {
                let get: unsafe extern "C" fn(u64, u32, *mut u32) -> u32 = function("hsa_amd_queue_cu_get_mask");
                get(queue.address().get(), 64, mask.as_mut_ptr())
            };
            assert!(status == 0 && reported.contains(&mask[0]) && mask[1] == 0, "{status} {mask:?}");
        });
    }
}
