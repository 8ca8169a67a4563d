//! The meaning of packets.

mod barriers;
mod dispatches;
mod faults;
mod launches;
mod rig;
mod scheduling;
mod suspension;
mod vendor;

use aql_core::{
    AgentDispatch, BarrierAnd, BarrierOr, BarrierValue, Condition, DeviceAddress, ExtendedDispatch,
    FenceScope, Geometry, KernelDispatch, KernelObject, Packet, Pm4IndirectBuffer, UnknownVendor,
    pm4::IndirectBuffer,
};

use self::rig::{OWN_FORMAT, signal};

const KERNEL: KernelObject = KernelObject::new(0x1000);

/// Without fences, and with signal 0 as its completion signal.
fn plain(packet: impl Into<Packet>) -> Packet {
    let packet = packet.into();
    let header = packet.header().with_acquire(FenceScope::None).with_release(FenceScope::None);
    packet.with_header(header).with_completion_signal(signal(0))
}

fn fenced(packet: Packet, acquire: FenceScope, release: FenceScope) -> Packet {
    packet.with_header(packet.header().with_acquire(acquire).with_release(release))
}

fn with_barrier_bit(packet: Packet) -> Packet {
    packet.with_header(packet.header().with_barrier(true))
}

fn kernel() -> Packet {
    plain(KernelDispatch::new(KERNEL, Geometry::SINGLE))
}

fn extended() -> ExtendedDispatch {
    ExtendedDispatch::new(KERNEL, Geometry::SINGLE, [1; 3]).unwrap()
}

fn pm4_buffer() -> IndirectBuffer {
    IndirectBuffer::new(DeviceAddress::new(0x2000), 8).unwrap()
}

/// One of each kind of packet that the device launches.
fn work() -> [Packet; 5] {
    [
        kernel(),
        plain(extended()),
        plain(AgentDispatch::new(7)),
        plain(Pm4IndirectBuffer::new(pm4_buffer())),
        plain(UnknownVendor::new(OWN_FORMAT)),
    ]
}

/// One of each kind of barrier packet, each waiting for signal 1 to be 0.
fn gates() -> [Packet; 3] {
    [
        plain(BarrierAnd::new().with_dependencies([signal(1)])),
        plain(BarrierOr::new().with_dependencies([signal(1)])),
        plain(BarrierValue::new(signal(1), Condition::Eq, 0)),
    ]
}
