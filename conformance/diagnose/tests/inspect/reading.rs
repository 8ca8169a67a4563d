//! Finding and reading queues in memory that may hold anything.

use std::mem::offset_of;

use aql_core::{AmdSignal, HsaQueue, KernelObject, Packet, SignalHandle};
use aql_diagnose::inspect::FindingKind::{OrphanSignal, RunningKernel, StalledQueue};
use aql_diagnose::inspect::{Memory, QueueState};

use crate::process::{ANONYMOUS, GPU_BUFFER, PAGE, Process, READ_INDEX, SLOTS, WRITE_INDEX};
use crate::{NONE, assert_findings, barrier};

fn addresses(process: &Process) -> Vec<u64> {
    process.inspect().queues.iter().map(|queue| queue.address.get()).collect()
}

#[test]
fn descriptors_are_found_wherever_the_kernel_has_merged_them() {
    const LEN: u64 = 8 << 20;
    let mut process = Process::on_hardware();
    let in_driver_memory = process.map(GPU_BUFFER, PAGE);
    let merged = process.map(ANONYMOUS, LEN);
    let descriptors = [in_driver_memory, merged + LEN - PAGE, merged + LEN / 2, merged + 64];
    for descriptor in descriptors {
        process.queue_at(descriptor, &[]);
    }
    assert_eq!(addresses(&process), descriptors);
}

#[test]
fn large_buffers_are_hardly_read() {
    let mut process = Process::on_hardware();
    process.map(ANONYMOUS, 1 << 40);
    let device_memory = process.map(GPU_BUFFER, 2 << 20);
    let queue = process.queue(&[]);
    assert_eq!(addresses(&process), [queue.descriptor]);
    assert!(process.reads.borrow().len() < 1000);
    assert!(!process.reads.borrow().contains(&device_memory));
}

#[test]
fn copies_of_a_descriptor_and_proxy_queues_are_left_out() {
    let mut process = Process::emulated();
    let real = process.queue(&[]).descriptor;
    let mut bytes = [0; 256];
    process.read(real, &mut bytes).unwrap();
    let [copy, proxy] = [PAGE; 2].map(|len| process.map(ANONYMOUS, len));
    process.write(copy, &bytes);
    process.write(proxy, &bytes);
    let doorbell = process.signal(0).get();
    process.store(doorbell + offset_of!(AmdSignal, queue_ptr) as u64, proxy);
    process.store(proxy + offset_of!(HsaQueue, doorbell_signal) as u64, doorbell);
    assert_eq!(addresses(&process), [real]);
}

#[test]
fn pending_packets_are_listed_across_the_wrap_with_their_kernels() {
    let mut process = Process::emulated();
    let (fill, copy) = (process.launch("fill"), process.launch("copy"));
    let inside_copy = KernelObject::new(copy.kernel_object().get() + 8);
    let launches = [fill, copy, copy.with_kernel_object(inside_copy)];
    process.queue(&launches.map(|launch| launch.build()));
    let report = process.inspect();
    let packets = &report.queues[0].packets;
    let listed: Vec<_> = packets.iter().map(|it| (it.id.get(), it.kernel.as_deref())).collect();
    assert_eq!(listed, [(63, Some("fill")), (64, Some("copy")), (65, None)]);
}

#[test]
fn a_ring_that_claims_to_be_huge_is_read_as_far_as_it_goes() {
    let mut process = Process::emulated();
    let descriptor = process.queue(&[]).descriptor;
    process.store(descriptor + offset_of!(HsaQueue, size) as u64, 1 << 31);
    process.store(descriptor + READ_INDEX, 0);
    process.store(descriptor + WRITE_INDEX, 1 << 62);
    let queue = &process.inspect().queues[0];
    assert_eq!((queue.packets.len(), queue.unread_packets), (64, (1 << 31) - 64));
}

#[test]
fn indices_may_be_anything() {
    for (read, write, state, pending) in [
        (9, 5, QueueState::Idle, 0),
        (0, 1 << 62, QueueState::Stuck, SLOTS as usize),
        (u64::MAX, 1, QueueState::Stuck, 2),
    ] {
        let mut process = Process::emulated();
        let descriptor = process.queue(&[]).descriptor;
        process.store(descriptor + READ_INDEX, read);
        process.store(descriptor + WRITE_INDEX, write);
        let queue = &process.inspect().queues[0];
        assert_eq!((queue.state, queue.packets.len()), (state, pending));
    }
}

/// The process panics at a read of a register, or of what is not mapped.
#[test]
fn pointers_to_registers_or_to_nothing_are_not_followed() {
    let register = Process::on_hardware().register;
    for pointer in [register, register + 2 * PAGE - 8, register - 8, 64, u64::MAX] {
        let mut process = Process::on_hardware();
        let launch = process.launch("nop").with_kernel_object(KernelObject::new(pointer));
        process.queue(&[launch.build()]);
        let lost = process.queue(&[Packet::INVALID]);
        process.store(lost.descriptor + offset_of!(HsaQueue, base_address) as u64, pointer);
        process.store(lost.descriptor + READ_INDEX, 0);
        process.queue(&[barrier(SignalHandle::new(pointer), NONE)]);
        let expected = [
            (RunningKernel, "(kernel at 0x"),
            (StalledQueue, "cannot be read"),
            (OrphanSignal, "Some pending packets were not read"),
        ];
        assert_findings(&process, &expected);
    }
}
