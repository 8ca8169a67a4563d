//! What a device checks before it runs a kernel.

use aql_core::{BarrierAnd, Decoded, DeviceAddress, Geometry, KernelDispatch, Status};
use aql_queue::{Dispatch, DispatchError, KernelNeeds};

use super::KERNEL;

#[test]
fn a_dispatch_must_give_all_that_its_kernel_needs() {
    let status = |group, private, kernargs, kernarg_alignment| {
        let packet = KernelDispatch::new(KERNEL, Geometry::SINGLE)
            .with_group_segment_size(group)
            .with_private_segment_size(private)
            .with_kernarg_address(DeviceAddress::new(kernargs));
        let needs = KernelNeeds::new()
            .with_group_segment_size(256)
            .with_private_segment_size(8)
            .with_kernarg_alignment(kernarg_alignment);
        Dispatch::new(&Decoded::KernelDispatch(packet))
            .unwrap()
            .check(needs)
            .err()
            .map(Status::from)
    };
    assert_eq!(status(256, 8, 0x40, 64), None);
    assert_eq!(status(255, 8, 0x40, 64), Some(Status::INVALID_ALLOCATION));
    assert_eq!(status(256, 7, 0x40, 64), Some(Status::INVALID_ALLOCATION));
    assert_eq!(status(256, 8, 0x20, 64), Some(Status::INVALID_ARGUMENT));
    assert_eq!(status(256, 8, 0x10, 0), None);
    assert_eq!(status(256, 8, 0x08, 8), Some(Status::INVALID_ARGUMENT));
}

#[test]
fn a_barrier_is_no_dispatch() {
    assert_eq!(
        Dispatch::new(&Decoded::BarrierAnd(BarrierAnd::new())),
        Err(DispatchError::OtherPacket)
    );
}
