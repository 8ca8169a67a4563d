//! Mistakes that only hardware would punish, each made on purpose to show that the emulator does.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, thread};

use aql_core::{
    BarrierAnd, BarrierValue, Condition, DeviceAddress, FenceScope, KernelObject, SignalHandle,
    Status,
};
use aql_kernels::args::WaitStatus;
use aql_queue::ProducerRing;
use hsa_backend::{Buffer, Capabilities, MemoryKind, QueueError, Until, WaitError};

use crate::process::Process;
use crate::{
    TIMEOUT, dispatch, eventually, failure, gpu, kernargs, kernel, run, run_alone, runtime, submit,
};

const NOT_MAPPED: &str = "is not mapped to this GPU";

/// Host memory that no GPU was granted.
fn ungranted() -> Buffer {
    runtime().agents()[0].allocate(MemoryKind::Kernarg, 4096).unwrap()
}

fn offset(buffer: &Buffer, bytes: u64) -> DeviceAddress {
    buffer.address().checked_add(bytes).unwrap()
}

#[track_caller]
fn assert_faults_at(outcome: Result<(), Arc<QueueError>>, address: DeviceAddress) {
    let error = outcome.unwrap_err();
    assert_eq!((error.status, error.address), (Status::MEMORY_FAULT, Some(address)));
}

fn host_can_read(address: u64) -> bool {
    fs::read_to_string("/proc/self/maps").unwrap().lines().any(|line| {
        let (range, permissions) = line.split_once(' ').unwrap();
        let bounds: Vec<_> =
            range.split('-').map(|bound| u64::from_str_radix(bound, 16).unwrap()).collect();
        (bounds[0]..bounds[1]).contains(&address) && permissions.starts_with('r')
    })
}

emulated! {
    fn memory_without_a_grant_faults() {
        Process::new().reporting(NOT_MAPPED).run(|| {
            let copy = kernel(&gpu(), "copy");
            let args = ungranted();
            assert_faults_at(run_alone(&gpu(), dispatch(&copy, 1, args.address())), args.address());
        });
        Process::new().reporting(NOT_MAPPED).run(|| {
            let signal = ungranted();
            let gate = BarrierAnd::new().with_dependencies([SignalHandle::new(signal.address().get())]);
            assert_faults_at(run_alone(&gpu(), gate), offset(&signal, 8));
        });
        Process::new().reporting(NOT_MAPPED).run(|| {
            let copy = kernel(&gpu(), "copy");
            let data = ungranted();
            let args = kernargs(&gpu(), &[data.address().get(), data.address().get(), 1]);
            assert_faults_at(run_alone(&gpu(), dispatch(&copy, 1, args.address())), data.address());
        });
    }

    fn grants_and_code_belong_to_one_gpu() {
        Process::new().set("GFX", "gfx906,gfx1030").reporting("page fault on GPU 1").run(|| {
            let second = runtime().gpu(1).unwrap();
            let copy = kernel(&second, "copy");
            let args = kernargs(&gpu(), &[]);
            assert_faults_at(run_alone(&second, dispatch(&copy, 1, args.address())), args.address());
        });
        Process::new().set("GFX", "gfx906,gfx1030").reporting("page fault on GPU 1").run(|| {
            let nop = kernel(&gpu(), "nop");
            let outcome = run_alone(&runtime().gpu(1).unwrap(), dispatch(&nop, 1, DeviceAddress::NULL));
            assert_faults_at(outcome, DeviceAddress::new(nop.object().get()));
        });
    }

    fn kernargs_must_be_aligned_and_whole() {
        let cases = [
            (8, Status::INVALID_ARGUMENT, "are not aligned to 16 bytes"),
            (4080, Status::MEMORY_FAULT, NOT_MAPPED),
        ];
        for (start, status, message) in cases {
            Process::new().reporting(message).run(|| {
                let copy = kernel(&gpu(), "copy");
                let args = gpu().allocate(MemoryKind::Kernarg, 4096).unwrap();
                assert_eq!(run_alone(&gpu(), dispatch(&copy, 1, offset(&args, start))).unwrap_err().status, status);
            });
        }
    }

    fn coarse_grained_memory_needs_system_fences() {
        Process::new().run(|| {
            let agent = gpu();
            let queue = agent.queue().build().unwrap();
            let copy = kernel(&agent, "copy");
            let [to, from] = [(); 2].map(|()| agent.allocate(MemoryKind::CoarseGrained, 4).unwrap());
            let args = kernargs(&agent, &[to.address().get(), from.address().get(), 1]);
            let pass = |value: u32, acquire, release| {
                from.write(0, &value).unwrap();
                run(&queue, dispatch(&copy, 1, args.address()).with_acquire(acquire).with_release(release)).unwrap();
                to.read::<u32>(0).unwrap()
            };
            assert_eq!(pass(1, FenceScope::System, FenceScope::System), 1);
            assert_eq!(pass(2, FenceScope::Agent, FenceScope::System), 1, "the kernel read its cache");
            assert_eq!(pass(3, FenceScope::System, FenceScope::Agent), 1, "the kernel's write is held back");
            run(&queue, BarrierAnd::new()).unwrap();
            assert_eq!(to.read::<u32>(0).unwrap(), 3);
        });
    }

    fn a_running_kernel_sees_only_a_fine_grained_flag_and_blocks_nobody() {
        for (case, kind) in [("fine", MemoryKind::FineGrained), ("coarse", MemoryKind::CoarseGrained)] {
            Process::new().env("CASE", case).run(|| {
                let agent = gpu();
                let queue = agent.queue().build().unwrap();
                let spin = kernel(&agent, "spin");
                let [flag, status] = [kind, MemoryKind::FineGrained].map(|kind| agent.allocate(kind, 4).unwrap());
                let args = kernargs(&agent, &[flag.address().get(), status.address().get(), 1_000_000]);
                let is = |wanted: WaitStatus| status.read::<u32>(0).unwrap() == wanted as u32;
                submit(&queue, dispatch(&spin, 1, args.address()));
                eventually(|| is(WaitStatus::Waiting));

                // Each of these gives the kernel a turn, and leaves the cache alone.
                let overtake = || run(&queue, BarrierAnd::new().with_acquire(FenceScope::None)).unwrap();
                overtake();
                flag.write(0, &1_u32).unwrap();
                overtake();
                overtake();
                assert_eq!(is(WaitStatus::Released), kind == MemoryKind::FineGrained);
                drop(queue);
            });
        }
    }

    fn the_host_cannot_read_code_behind_a_small_bar() {
        Process::new().run(|| assert!(!host_can_read(kernel(&gpu(), "nop").object().get())));
        Process::new().set("BAR", "large").run(|| assert!(host_can_read(kernel(&gpu(), "nop").object().get())));
    }

    fn new_device_memory_holds_junk() {
        Process::new().run(|| {
            let agent = gpu();
            // The backend clears only what was asked for, and the rest of the page is mapped too.
            let device = agent.allocate(MemoryKind::Device, 4).unwrap();
            let copy = kernel(&agent, "copy");
            let args = kernargs(&agent, &[device.address().get(), offset(&device, 4).get(), 1]);
            run_alone(&agent, dispatch(&copy, 1, args.address())).unwrap();
            assert_eq!(device.read::<u32>(0).unwrap(), 0xA5A5_A5A5);
        });
    }

    fn an_entry_point_outside_live_code_faults() {
        Process::new().reporting(NOT_MAPPED).run(|| {
            let agent = gpu();
            let descriptor = agent.allocate(MemoryKind::Executable, 64).unwrap();
            descriptor.write(16, &0x100_u64.wrapping_sub(descriptor.address().get())).unwrap();
            let packet = dispatch(&kernel(&agent, "nop"), 1, DeviceAddress::NULL);
            let outcome = run_alone(&agent, packet.with_kernel_object(KernelObject::new(descriptor.address().get())));
            assert_faults_at(outcome, DeviceAddress::new(0x100));
        });
    }

    fn segments_smaller_than_the_kernels_are_refused() {
        for (name, message) in [("lds", "its group segment has 0 bytes"), ("scratch_small", "its private segment has 0 bytes")] {
            Process::new().reporting(message).run(|| {
                let kernel = kernel(&gpu(), name);
                let args = kernargs(&gpu(), &[]);
                let packet = dispatch(&kernel, 1, args.address()).with_group_segment_size(0).with_private_segment_size(0);
                assert_eq!(run_alone(&gpu(), packet).unwrap_err().status, Status::INVALID_ALLOCATION);
            });
        }
    }

    fn scratch_is_requested_from_the_runtime() {
        for (model, lanes) in [("gfx906", 64), ("gfx1030", 32)] {
            Process::new().set("GFX", model).set("READ_LAG_US", "1000").run(|| {
                let agent = gpu();
                let queue = agent.queue().build().unwrap();
                let out = agent.allocate(MemoryKind::FineGrained, 4).unwrap();
                let args = kernargs(&agent, &[out.address().get(), 0]);
                for (name, words) in [("scratch_small", 64), ("scratch_large", 1024)] {
                    let kernel = kernel(&agent, name);
                    run(&queue, dispatch(&kernel, 1, args.address())).unwrap();
                    assert_eq!(out.read::<u32>(0).unwrap(), words);
                    // ROCr sizes scratch by the form of the request, and rounds a wave's share up to 1 KiB.
                    let per_wave = 64 * queue.driver().amd_queue().unwrap().scratch_wave64_lane_byte_size.get();
                    assert_eq!(per_wave, (lanes * kernel.info().private_size).next_multiple_of(1024));
                }
            });
        }
    }

    fn a_link_without_atomics_loses_updates() {
        Process::new().set("ATOMICS", "off").run(|| {
            let agent = gpu();
            assert!(!agent.info().capabilities.contains(Capabilities::HOST_ATOMICS));
            let queue = agent.queue().build().unwrap();
            let shared = agent.signal(0).unwrap();
            eventually(|| {
                let done = AtomicBool::new(false);
                let mut added = 0;
                shared.store(1);
                thread::scope(|scope| {
                    scope.spawn(|| {
                        submit(&queue, BarrierAnd::new().with_completion_signal(shared.handle()));
                        run(&queue, BarrierAnd::new()).unwrap();
                        done.store(true, Relaxed);
                    });
                    while !done.load(Relaxed) {
                        shared.add(1);
                        added += 1;
                    }
                });
                shared.load() < added
            });
        });
    }

    fn barrier_value_runs_only_where_amd_uses_it() {
        let packet = BarrierValue::new(SignalHandle::NULL, Condition::Eq, 0);
        Process::new().set("GFX", "gfx90a").run(|| run_alone(&gpu(), packet).unwrap());
        Process::new().reporting("stopped its queue").run(|| {
            assert_eq!(run_alone(&gpu(), packet).unwrap_err().status, Status::INVALID_PACKET_FORMAT);
        });
    }

    fn work_can_be_delayed_and_the_read_index_can_trail() {
        const AN_HOUR: &str = "3600000000";
        Process::new().set("READ_LAG_US", AN_HOUR).run(|| {
            let queue = gpu().queue().build().unwrap();
            (0..2).for_each(|_| run(&queue, BarrierAnd::new()).unwrap());
            assert_eq!(queue.read_index().get(), 0);
        });
        Process::new().set("DELAY_US", AN_HOUR).run(|| {
            let queue = gpu().queue().build().unwrap();
            let done = gpu().signal(1).unwrap();
            submit(&queue, BarrierAnd::new().with_completion_signal(done.handle()));
            assert_eq!(done.wait(Until::ZERO, Duration::from_millis(100)), Err(WaitError::TimedOut { signal: Some(1) }));
            drop(queue);
        });
        Process::new().set("DELAY_US", "2000").set("READ_LAG_US", "2000").set("POLL_US", "1000").run(|| {
            let queue = gpu().queue().build().unwrap();
            run(&queue, BarrierAnd::new()).unwrap();
            eventually(|| queue.read_index().get() == 1);
        });
    }

    fn a_packet_waits_for_its_doorbell() {
        Process::new().run(|| {
            let agent = gpu();
            let done = agent.signal(1).unwrap();
            let queue = agent.queue().build_raw().unwrap();
            let view = queue.view();
            let marker = BarrierAnd::new().with_completion_signal(done.handle()).build();
            let id = queue.read_index();
            // SAFETY: the slot is free and ours, and the signal outlives the queue.
            unsafe {
                view.ring().set_write_index(id.wrapping_add(1));
                view.write_body(id, &marker);
                view.publish(id, &marker);
                run_alone(&agent, BarrierAnd::new()).unwrap();
                assert_eq!(done.load(), 1);
                view.ring().ring_doorbell(id);
            }
            done.wait(Until::ZERO, TIMEOUT).unwrap();
        });
    }

    fn freeing_what_a_pending_packet_names_faults() {
        Process::new().reporting("was freed while a queue still needs it").run(|| {
            let agent = gpu();
            let copy = kernel(&agent, "copy");
            let gate = agent.signal(1).unwrap();
            let args = kernargs(&agent, &[]);
            let queue = agent.queue().build().unwrap();
            let address = args.address();
            submit(&queue, BarrierAnd::new().with_dependencies([gate.handle()]));
            submit(&queue, dispatch(&copy, 1, address));
            drop(args);
            assert_faults_at(Err(failure(queue.wait(&gate, Until::ZERO, TIMEOUT).unwrap_err())), address);
        });
    }
}
