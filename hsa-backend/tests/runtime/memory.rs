//! Memory that exists already, memory that is not zeroed, and how much is left.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use aql_core::DeviceAddress;
use hsa_backend::MemoryKind::{CoarseGrained, Device, FineGrained};
use hsa_backend::mock::Mock;
use hsa_backend::{Error, ErrorKind};

use crate::support::*;

on_each_agent! {
    fn a_kernel_works_in_registered_memory(open) {
        let agent = open();
        let (buffer, memory) = registered(&agent, 3);
        let memory = memory.upgrade().unwrap();
        assert_eq!((buffer.kind(), buffer.as_ptr()), (CoarseGrained, Some(NonNull::from(&memory[0]).cast())));
        let mut stream = agent.stream().unwrap();
        for value in [1.0_f32, 2.0] {
            memory[2].store(value.to_bits(), Relaxed);
            Adder::new(&agent).launch(&mut stream, [&buffer; 3]);
            stream.synchronize(LONG).unwrap();
            assert_eq!(f32::from_bits(memory[2].load(Relaxed)), 2.0 * value);
        }
        drop(buffer);
        eventually(|| Arc::strong_count(&memory) == 1);
    }

    fn memory_to_register_must_be_whole_words(open) {
        let agent = open();
        let mut words = [0_u32; 4];
        let start = NonNull::from(&mut words).cast::<u8>();
        for (offset, len) in [(1, 4), (0, 6), (0, 0)] {
            // SAFETY: the bytes are within `words`, which outlives any buffer.
            let refused = unsafe { agent.register_memory(NonNull::slice_from_raw_parts(start.add(offset), len), ()) };
            assert_says(refused.unwrap_err(), &["multiples of 4", &format!("not {len} bytes")]);
        }
    }

    fn memory_that_is_registered_twice_still_overlaps_itself(open) {
        let agent = open();
        let (first, memory) = registered(&agent, 4);
        let tail = NonNull::slice_from_raw_parts(first.view(4, 12).unwrap().as_ptr().unwrap(), 12);
        // SAFETY: the memory lives as long as its owner, and is made of atomics.
        let second = unsafe { agent.register_memory(tail, memory.upgrade()) }.unwrap();
        assert_says(agent.copy(&second, &first.view(0, 12).unwrap(), &[]).unwrap_err(), &["overlaps"]);
    }

    fn a_part_of_what_other_code_allocated_can_be_borrowed(open) {
        let agent = open();
        for kind in [Device, FineGrained] {
            let theirs = floats(&agent, kind, &[1.0, 2.0, 3.0, 4.0]);
            let (start, owner) = (theirs.view(4, 8).unwrap().address(), Arc::new(theirs.clone()));
            // SAFETY: the owner keeps the memory alive.
            let borrow = |address, len| unsafe { agent.borrow_memory(address, len, Arc::clone(&owner)) };
            assert_says(borrow(start, 1 << 30).unwrap_err(), &[&start.to_string()]);
            assert_says(borrow(DeviceAddress::new(0x1000), 4).unwrap_err(), &["1000"]);

            let ours = borrow(start, 8).unwrap();
            assert_eq!((ours.address(), ours.kind() == Device), (start, kind == Device));
            ours.write(4, &30.0_f32).unwrap();
            let mut stream = agent.stream().unwrap();
            Adder::new(&agent).launch(&mut stream, [&ours; 3]);
            drop(ours);
            stream.synchronize(LONG).unwrap();
            eventually(|| Arc::strong_count(&owner) == 1);
            assert_eq!(read_floats(&theirs), [1.0, 4.0, 60.0, 4.0]);
        }
    }
}

#[test]
fn on_the_mock_memory_that_is_not_zeroed_is_junk() {
    for kind in [Device, FineGrained] {
        assert!(!read_bytes(&mock().allocate_uninit(kind, 64).unwrap()).contains(&0));
    }
}

#[test]
fn the_mock_counts_its_device_memory() {
    let agent = build(Mock::builder().device_memory(4096)).agent();
    let taken = [Device, FineGrained].map(|kind| agent.allocate(kind, 1024).unwrap());
    assert_eq!(agent.available_memory().unwrap(), 3072);
    assert_eq!(agent.allocate(Device, 3073).unwrap_err().kind(), ErrorKind::OutOfResources);
    drop(taken);
    assert_eq!(agent.available_memory().unwrap(), 4096);
}

#[test]
fn a_copy_has_let_go_of_its_buffers_when_it_is_seen_to_end() {
    let agent = build(Mock::builder().device_memory(8)).agent();
    let kept = agent.allocate(Device, 4).unwrap();
    (0..300).for_each(|_| kept.copy_from(0, &agent.allocate(Device, 4).unwrap()).unwrap());
}

#[test]
#[ignore = "needs ROCr and the driver emulator"]
fn rocm_counts_its_device_memory() {
    const GIB: u64 = 1 << 30;
    let agent = gpu();
    if std::env::var("ROCR").unwrap() == "5" {
        return assert!(matches!(agent.available_memory(), Err(Error::Unsupported(_))));
    }
    // The other tests take far less than half of the difference.
    let before = agent.available_memory().unwrap();
    let _taken = agent.allocate_uninit(Device, GIB as usize).unwrap();
    let after = agent.available_memory().unwrap();
    assert!((before - after).abs_diff(GIB) < GIB / 2, "{before} and then {after}");
}
