//! The packets that the tests print and read back.

use aql_core::{
    BarrierAnd, BarrierValue, Condition, DeviceAddress, ExtendedDispatch, FenceScope, Geometry,
    KernelDispatch, KernelObject, Packet, SignalHandle,
};

pub(crate) const KERNEL: KernelObject = KernelObject::new(0x7f3a_1c2d_e6c0);
pub(crate) const KERNARG: DeviceAddress = DeviceAddress::new(0x7f39_e4a0_1280);
pub(crate) const DONE: SignalHandle = SignalHandle::new(0x7f3a_5bfe_c700);
pub(crate) const READY: SignalHandle = SignalHandle::new(0x7f3a_5bfe_ca80);

pub(crate) fn dispatch() -> Packet {
    KernelDispatch::new(KERNEL, Geometry::from_work_items([40960, 12, 1], [256, 2, 1]).unwrap())
        .with_barrier(true)
        .with_acquire(FenceScope::Agent)
        .with_release(FenceScope::Agent)
        .with_private_segment_size(144)
        .with_group_segment_size(1638)
        .with_kernarg_address(KERNARG)
        .with_completion_signal(DONE)
        .build()
}

pub(crate) fn barrier() -> Packet {
    BarrierAnd::new()
        .with_barrier(true)
        .with_dependencies([READY, DONE])
        .with_completion_signal(DONE)
        .build()
}

pub(crate) fn barrier_value() -> Packet {
    BarrierValue::new(READY, Condition::Lt, 0x1c)
        .with_mask(i64::MAX)
        .with_barrier(true)
        .with_completion_signal(DONE)
        .build()
}

pub(crate) fn extended() -> Packet {
    ExtendedDispatch::new(
        KERNEL,
        Geometry::from_workgroups([24, 3, 1], [128, 1, 1]).unwrap(),
        [2, 1, 1],
    )
    .unwrap()
    .with_barrier(true)
    .with_group_segment_size(98304)
    .with_kernarg_address(KERNARG)
    .with_dependency(READY)
    .build()
}

pub(crate) fn patched(packet: Packet, offset: usize, bytes: &[u8]) -> Packet {
    let mut all = packet.into_bytes();
    all[offset..][..bytes.len()].copy_from_slice(bytes);
    Packet::from_bytes(all)
}

pub(crate) fn ring() -> Vec<Packet> {
    let text = patched(Packet::INVALID, 16, b"0123 4567 89ab cdef0123456789abc");
    vec![dispatch(), barrier(), BarrierAnd::new().build(), text, barrier_value(), Packet::INVALID]
}

pub(crate) fn bytes_of(packets: &[Packet]) -> Vec<u8> {
    packets.iter().flat_map(|packet| packet.into_bytes()).collect()
}
