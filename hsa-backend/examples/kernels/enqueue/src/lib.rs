//! Kernels that submit packets from every lane. Each runs in workgroups of 256.

#![no_std]
#![feature(abi_gpu_kernel, core_intrinsics, stdarch_amdgpu)]
#![expect(internal_features)]

use core::arch::amdgpu::{s_sleep, workgroup_id_x, workitem_id_x};
use core::intrinsics::abort;
use core::ops::ControlFlow;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use aql_core::{AmdQueue, DeviceAddress, Geometry, KernelDispatch, KernelObject, Packet};
use aql_queue::{KernelDoorbell, Producer, ReserveError, SharedRing, Standard};

/// The kernargs of `count`.
#[repr(C, align(64))]
pub struct CountArgs {
    counter: *const AtomicU32,
}

/// Each work-item launches `count` on its own counter.
///
/// # Safety
///
/// `queue` must be another queue than this kernel's, shared with kernels. `count` must be that kernel.
/// The arrays must have an element for each work-item, and `kernargs` must be kernarg memory.
#[unsafe(no_mangle)]
pub unsafe extern "gpu-kernel" fn spawn(
    queue: *const AmdQueue,
    count: u64,
    kernargs: *mut CountArgs,
    counters: *const AtomicU32,
) {
    // SAFETY: as the caller promises. The packet's header is released, and with it the kernargs.
    unsafe {
        let args = kernargs.add(global_id());
        args.write(CountArgs { counter: counters.add(global_id()) });
        let packet = KernelDispatch::new(KernelObject::new(count), Geometry::SINGLE)
            .with_kernarg_address(DeviceAddress::new(args.expose_provenance() as u64))
            .build();
        attach(queue).submit(&[packet], nap).unwrap_or_else(|_| abort());
    }
}

/// Adds 1 to a counter.
///
/// # Safety
///
/// The counter must be live.
#[unsafe(no_mangle)]
pub unsafe extern "gpu-kernel" fn count(counter: *const AtomicU32) {
    // SAFETY: as the caller promises.
    unsafe { &*counter }.fetch_add(1, Relaxed);
}

/// Each work-item submits one of `packets` by way of a reservation, and counts those that find no room.
///
/// # Safety
///
/// As for [`spawn`]. There must be a packet for each work-item, and each must be sound to run.
#[unsafe(no_mangle)]
pub unsafe extern "gpu-kernel" fn forward(
    queue: *const AmdQueue,
    packets: *const Packet,
    refused: *const AtomicU32,
) {
    // SAFETY: as the caller promises.
    unsafe {
        match attach(queue).reserve(1, nap) {
            Ok(mut slot) => slot.push(&*packets.add(global_id())).unwrap_or_else(|_| abort()),
            Err(ReserveError::Full) => drop((*refused).fetch_add(1, Relaxed)),
            Err(_) => abort(),
        }
    }
}

/// # Safety
///
/// `queue` must be shared with kernels.
unsafe fn attach(queue: *const AmdQueue) -> Producer<SharedRing<KernelDoorbell>, Standard> {
    // SAFETY: such a queue's producers all claim their slots on the write index.
    unsafe { Producer::standard(SharedRing::in_kernel(queue).unwrap_or_else(|_| abort())) }
}

fn global_id() -> usize {
    (workgroup_id_x() * 256 + workitem_id_x()) as usize
}

fn nap() -> ControlFlow<()> {
    s_sleep::<8>();
    ControlFlow::Continue(())
}

#[panic_handler]
fn trap(_: &core::panic::PanicInfo<'_>) -> ! {
    abort()
}
