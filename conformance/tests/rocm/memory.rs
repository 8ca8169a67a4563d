//! Registered and borrowed memory, and the lock on device memory.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;
use std::sync::mpsc;
use std::thread;

use aql_core::Status;
use aql_diagnose::inspect;

use crate::process::{Process, variable};
use crate::*;

emulated! {
    fn one_start_is_not_registered_with_two_lengths() {
        static WORDS: [AtomicU32; 4] = [const { AtomicU32::new(0) }; 4];
        Process::new().run(|| {
            let agent = gpu();
            let register = |len| {
                let bytes = NonNull::slice_from_raw_parts(NonNull::from(&WORDS).cast(), len);
                // SAFETY: the memory is static, and made of atomics.
                unsafe { agent.register_memory(bytes, ()) }
            };
            let whole = [register(16).unwrap(), register(16).unwrap()];
            let refusal = register(8).map(drop).unwrap_err().to_string();
            assert!(refusal.contains("16 bytes are registered there"), "{refusal}");
            drop(whole);
            register(8).unwrap();
        });
    }

    /// ROCr 7 reports `hipMallocManaged`'s memory in the same way.
    fn addresses_that_are_only_reserved_cannot_be_borrowed() {
        if variable("ROCR") != "newest" {
            return eprintln!("skipped: older runtimes do not tell them from mapped ones");
        }
        Process::new().run(|| {
            const NO_REGISTER: u64 = 1;
            type Reserve = unsafe extern "C" fn(&mut *mut c_void, usize, u64, u64) -> u32;
            let agent = gpu();
            for flags in [0, NO_REGISTER] {
                let mut start = ptr::null_mut();
                // SAFETY: that is the function's type, and nothing touches the addresses.
                let borrowed = unsafe {
                    assert_eq!(function::<Reserve>("hsa_amd_vmem_address_reserve")(&mut start, 2 << 20, 0, flags), 0);
                    agent.borrow_memory(DeviceAddress::new(start.addr() as u64 + 256), 8, ())
                };
                assert_eq!(borrowed.unwrap_err().status(), Some(Status::INVALID_ALLOCATION));
            }
        });
    }

    fn a_load_that_waits_for_the_gpu_holds_up_neither_an_allocation_nor_a_drop() {
        // No packet runs, as when one kernel fills the GPU.
        Process::new().set("DELAY_US", "3600000000").run(|| {
            let agent = gpu();
            let queue = agent.queue().build().unwrap();
            let loader = thread::spawn(|| kernel(&gpu(), "fill"));
            // The load has begun to wait once ROCr's own queue has a packet.
            eventually(|| {
                let report = inspect::process(std::process::id(), Duration::from_millis(1)).unwrap();
                report.queues.iter().any(|queue| !queue.packets.is_empty())
            });
            let (sender, finished) = mpsc::channel();
            thread::spawn(move || {
                drop(agent.allocate_uninit(MemoryKind::Device, 4).unwrap());
                drop(queue);
                sender.send(()).unwrap();
            });
            finished.recv_timeout(TIMEOUT).unwrap();
            assert!(!loader.is_finished());
        });
    }
}
