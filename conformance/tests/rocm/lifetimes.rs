//! Errors are values, and handles can be dropped at any time.

use std::any::Any;
use std::sync::mpsc;
use std::{fs, thread};

use aql_core::{BarrierAnd, DeviceAddress, KernelObject, Packet, PacketId, Status};
use hsa_backend::{Agent, Arg, Handlers, Launch, MemoryKind, SubmitError, Until, WaitError};

use crate::process::Process;
use crate::{
    TIMEOUT, dispatch, eventually, failure, gpu, grid, kernargs, kernel, run, run_alone, submit,
};

const ROUTES: [&str; 2] = ["signal", "exception"];

fn undefined_packet() -> Packet {
    let mut bytes = [0; 64];
    bytes[0] = 0xFF;
    Packet::from_bytes(bytes)
}

/// Every order of `0..N`.
fn orders<const N: usize>() -> impl Iterator<Item = [usize; N]> {
    (0..(1..=N).product()).map(|mut number: usize| {
        let mut left: Vec<_> = (0..N).collect();
        std::array::from_fn(|_| {
            let choice = number % left.len();
            number /= left.len();
            left.remove(choice)
        })
    })
}

/// Resident kibibytes, mappings, threads and open descriptors.
fn usage() -> [usize; 4] {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap();
    let count = |folder| fs::read_dir(folder).unwrap().count();
    let mappings = fs::read_to_string("/proc/self/maps").unwrap().lines().count();
    [resident.parse().unwrap(), mappings, count("/proc/self/task"), count("/proc/self/fd")]
}

fn create_use_and_drop(agent: &Agent, round: usize) {
    let queue = agent.queue().size(64).build().unwrap();
    let done = agent.signal(1).unwrap();
    let kinds = &agent.info().memory_kinds;
    let buffer = agent.allocate(kinds[round % kinds.len()], 4).unwrap();
    let mut batch = agent.batch();
    batch.marker().signal(&done).retain(&buffer);
    // Loading code takes ROCr far longer than all the rest.
    if round.is_multiple_of(10) {
        // SAFETY: the kernel does nothing.
        unsafe { batch.launch(&Launch::new(&kernel(agent, "nop"), grid(1), &[])) }.unwrap();
        drop(agent.queue().size(4).serve(Handlers::new()).build().unwrap());
    }
    queue.submit(&batch, TIMEOUT).unwrap().wait(TIMEOUT).unwrap();
}

emulated! {
    fn handles_drop_in_any_order_with_work_in_flight() {
        // The emulator would report a fault if anything were freed too early.
        Process::new().run(|| {
            for order in orders::<5>() {
                let agent = gpu();
                let queue = agent.queue().size(64).build().unwrap();
                let spin = kernel(&agent, "spin");
                let words = agent.allocate(MemoryKind::FineGrained, 8).unwrap();
                let gate = agent.signal(1).unwrap();
                let args = [Arg::Buffer(&words), Arg::BufferAt(&words, 4), Arg::of(&1_000_000_u32)];
                let mut batch = agent.batch();
                // SAFETY: the kernel uses only these two words.
                unsafe { batch.launch(&Launch::new(&spin, grid(1), &args)) }.unwrap();
                batch.wait_all(&[&gate]);
                let submissions = [(); 2].map(|()| queue.submit(&batch, TIMEOUT).unwrap());
                drop(batch);
                eventually(|| words.read::<u32>(4).unwrap() != 0);

                let handles: [Box<dyn Any>; 5] = [Box::new(agent), Box::new(queue), Box::new(spin), Box::new(words), Box::new(gate)];
                let mut handles = handles.map(Some);
                order.into_iter().for_each(|handle| handles[handle] = None);
                assert_eq!(submissions.map(|submission| submission.wait(TIMEOUT)), [const { Err(WaitError::Inactive) }; 2]);
            }
            run_alone(&gpu(), BarrierAnd::new()).unwrap();
        });
    }

    fn a_queue_can_be_dropped_as_it_fails() {
        for route in ROUTES {
            Process::new().set("ERROR_ROUTE", route).reporting("packet 1 stopped").run(|| {
                let agent = gpu();
                for spins in 0..300 {
                    let queue = agent.queue().size(64).build().unwrap();
                    submit(&queue, undefined_packet());
                    (0..spins % 30).for_each(|_| thread::yield_now());
                }
                let queue = agent.queue().build().unwrap();
                run(&queue, BarrierAnd::new()).unwrap();
                run(&queue, undefined_packet()).unwrap_err();
            });
        }
    }

    fn a_queue_error_releases_blocked_producers() {
        for route in ROUTES {
            Process::new().set("ERROR_ROUTE", route).reporting("packet 1 stopped its queue").run(|| {
                let agent = gpu();
                let (report, reported) = mpsc::channel();
                let queue = agent.queue().size(64).on_error(move |error| report.send(error).unwrap()).build().unwrap();
                let gate = agent.signal(1).unwrap();
                submit(&queue, BarrierAnd::new().with_dependencies([gate.handle()]));
                submit(&queue, undefined_packet());
                thread::scope(|scope| {
                    let produce = || loop {
                        // SAFETY: the packet holds no address.
                        if let Err(error) = unsafe { queue.submit_packets(&[BarrierAnd::new().build()], TIMEOUT) } {
                            break error;
                        }
                    };
                    let producers = [(); 4].map(|()| scope.spawn(produce));
                    eventually(|| queue.write_index().get() == 64);
                    gate.store(0);
                    for producer in producers {
                        let SubmitError::Wait(error) = producer.join().unwrap() else { panic!() };
                        let error = failure(error);
                        assert_eq!(error.status, Status::INVALID_PACKET_FORMAT);
                        assert_eq!(error.packet, Some((PacketId::new(1), undefined_packet())));
                    }
                });
                assert_eq!(reported.recv_timeout(TIMEOUT).unwrap().status, Status::INVALID_PACKET_FORMAT);
                run_alone(&agent, BarrierAnd::new()).unwrap();
            });
        }
    }

    fn each_bad_dispatch_gets_its_status() {
        for route in ROUTES {
            Process::new().set("ERROR_ROUTE", route).reporting("its kernel trapped").run(|| {
                let agent = gpu();
                let trap = kernel(&agent, "trap");
                let args = kernargs(&agent, &[]);
                let good = dispatch(&trap, 1, args.address());
                let with_u16 = |offset: usize, value: u16| {
                    let mut bytes = good.build().into_bytes();
                    bytes[offset..][..2].copy_from_slice(&value.to_le_bytes());
                    Packet::from_bytes(bytes)
                };
                for (packet, status) in [
                    (with_u16(2, 0), Status::INCOMPATIBLE_ARGUMENTS),
                    (with_u16(4, u16::MAX), Status::INVALID_ARGUMENT),
                    (good.with_group_segment_size(u32::MAX).build(), Status::INVALID_ALLOCATION),
                    (good.with_private_segment_size(1 << 24).build(), Status::OUT_OF_RESOURCES),
                    (good.with_kernel_object(KernelObject::NULL).build(), Status::INVALID_CODE_OBJECT),
                    (good.build(), Status::EXCEPTION),
                ] {
                    assert_eq!(run_alone(&agent, packet).unwrap_err().status, status);
                }
            });
        }
    }

    fn a_memory_fault_ends_every_wait_and_later_work() {
        for route in ROUTES {
            Process::new().set("ERROR_ROUTE", route).reporting("page fault on GPU 0: 0x1230").run(|| {
                let agent = gpu();
                let bystander = agent.queue().build().unwrap();
                let gate = agent.signal(1).unwrap();
                let copy = kernel(&agent, "copy");
                let device = agent.allocate(MemoryKind::Device, 4).unwrap();
                let args = kernargs(&agent, &[0x1230, device.address().get(), 1]);
                let error = thread::scope(|scope| {
                    let waiter = scope.spawn(|| bystander.wait(&gate, Until::ZERO, TIMEOUT));
                    let copier = scope.spawn(|| std::iter::repeat_with(|| device.read::<u32>(0)).find_map(Result::err));
                    let error = run_alone(&agent, dispatch(&copy, 1, args.address())).unwrap_err();
                    assert_eq!(failure(waiter.join().unwrap().unwrap_err()).status, Status::MEMORY_FAULT);
                    assert_eq!(copier.join().unwrap().unwrap().status(), Some(Status::MEMORY_FAULT));
                    error
                });
                assert_eq!((error.status, error.address), (Status::MEMORY_FAULT, Some(DeviceAddress::new(0x1230))));

                assert_eq!(agent.queue().build().unwrap_err().status(), Some(Status::MEMORY_FAULT));
                let code = aql_kernels::code_object(&agent.info().isa).unwrap();
                // SAFETY: the code object is the suite's own.
                let loaded = unsafe { agent.load(code) };
                assert_eq!(loaded.unwrap_err().status(), Some(Status::MEMORY_FAULT));
            });
        }
    }

    fn ten_thousand_rounds_leak_nothing() {
        Process::new().run(|| {
            (0..100).for_each(|round| create_use_and_drop(&gpu(), round));
            let before = usage();
            (0..10_000).for_each(|round| create_use_and_drop(&gpu(), round));
            let after = usage();
            eprintln!("KiB, mappings, threads and descriptors: {before:?}, then {after:?}");
            assert!(after[0] < before[0] + 1024, "memory");
            assert!(after[1] < before[1] + 20, "mappings");
            // A thread stays listed for a moment after it has been joined.
            eventually(|| usage()[2] <= before[2]);
            assert_eq!(after[3], before[3], "descriptors");
        });
    }
}
