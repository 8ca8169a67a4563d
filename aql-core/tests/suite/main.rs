//! Tests of the public interface. CI also runs them on a big-endian target.

mod field_reports;
mod golden;
mod kernarg;
mod properties;
#[cfg(feature = "serde")]
mod serialization;
mod validation;
mod values;

use aql_core::{
    AgentLimits, Decoded, DeviceAddress, Dialect, Geometry, KernelDispatch, KernelObject, Packet,
    SignalHandle,
};

const KERNEL: KernelObject = KernelObject::new(0x0000_7f12_3456_78c0);
const KERNARG: DeviceAddress = DeviceAddress::new(0x0000_7f9a_bcde_f010);
const SIGNAL: SignalHandle = SignalHandle::new(0x0000_7f11_2233_4440);
const DIALECTS: [Dialect; 4] = [Dialect::Gfx8, Dialect::Gfx9, Dialect::Gfx12_5, Dialect::Npu];

fn dispatch() -> KernelDispatch {
    KernelDispatch::new(KERNEL, Geometry::from_work_items([1024, 8, 1], [64, 2, 1]).unwrap())
        .with_kernarg_address(KERNARG)
}

fn decode(packet: impl Into<Packet>) -> Decoded {
    packet.into().decode(Dialect::default())
}

fn limits_of(target: &str) -> AgentLimits {
    AgentLimits::for_target(target.parse().unwrap())
}

fn patched(packet: impl Into<Packet>, offset: usize, bytes: &[u8]) -> Packet {
    let mut all = packet.into().into_bytes();
    all[offset..][..bytes.len()].copy_from_slice(bytes);
    Packet::from_bytes(all)
}

fn messages(packet: impl Into<Packet>, limits: &AgentLimits) -> Vec<String> {
    let findings = packet.into().decode(limits.dialect).validate(limits);
    findings.iter().map(|finding| format!("{}: {finding}", finding.severity())).collect()
}
