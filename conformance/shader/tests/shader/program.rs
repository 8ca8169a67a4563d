//! Launches programs of a few words.

use aql_core::{CodeProperties, DeviceAddress, Geometry, KernelDescriptor, KernelObject};
use aql_shader::{Launch, Model};

use crate::machine::Flat;

pub(crate) const END: u32 = 0xbf81_0000;
/// `global_store_dword v3, v1, s[0:1]`, after `v_lshlrev_b32 v3, 2, v0`.
pub(crate) const STORE_V1: [u32; 3] = [0x2406_0082, 0xdc70_8000, 0x0000_0103];
const WORDS: usize = 100;

/// A launch of `code`, with 16 bytes of group and of private memory. It finds the address of
/// `WORDS` zeros in `s[0:1]`, after which nothing is mapped, and its workgroup's id in `s2`.
pub(crate) fn prepare(code: &[u32], workgroups: u32, size: u32) -> (Flat, Launch) {
    let mut descriptor = KernelDescriptor::default();
    descriptor.kernel_code_entry_byte_offset.set(256);
    descriptor.compute_pgm_rsrc2.set(2 << 1 | 1 << 7);
    descriptor
        .kernel_code_properties
        .set(CodeProperties::new().with_kernarg_segment_ptr(true).into());
    descriptor.group_segment_fixed_size.set(16);
    descriptor.private_segment_fixed_size.set(16);
    let mut machine = Flat::default();
    let kernel = KernelObject::new(machine.add(&descriptor.into_bytes()).get());
    machine.add(&code.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
    let geometry = Geometry::from_workgroups([workgroups], [size]).unwrap();
    let mut launch = machine.launch(Model::Gfx942, kernel, geometry, &[]);
    launch.packet = launch.packet.with_kernarg_address(machine.add(&[0; 4 * WORDS]));
    (machine, launch)
}

pub(crate) fn word(machine: &mut Flat, launch: &Launch, index: u64) -> u32 {
    let address = DeviceAddress::new(launch.packet.kernarg_address().get() + 4 * index);
    u32::from_le_bytes(machine.at(address, 4).unwrap().try_into().unwrap())
}
