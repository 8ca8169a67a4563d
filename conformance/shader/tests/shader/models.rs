//! What differs between GPUs, and so has no one counterpart in C.

use aql_core::{CodeProperties, DeviceAddress, Geometry, KernelDispatch, PacketId};
use aql_shader::{Launch, Model};

use crate::program::{END, STORE_V1, prepare, word};

/// What `code` leaves in `v1`.
fn result_of(code: &[u32], change: impl FnOnce(&mut Launch)) -> u32 {
    let (mut machine, mut launch) = prepare(&[code, &STORE_V1, &[END]].concat(), 1, 1);
    change(&mut launch);
    machine.run(launch).unwrap();
    word(&mut machine, &launch, 0)
}

#[test]
fn scalar_registers_start_as_llvm_documents_them() {
    // `v_mov_b32 v2, 0`, and then for each register: `v_mov_b32 v1, sN` and
    // `global_store_dword v2, v1, s[8:9] offset:4*N`.
    let stores = (0..20).flat_map(|n| [0x7e02_0200 | n, 0xdc70_8000 | (4 * n), 0x0008_0102]);
    let code: Vec<_> = [0x7e04_0280].into_iter().chain(stores).chain([END]).collect();
    let everything = CodeProperties::new()
        .with_private_segment_buffer(true)
        .with_dispatch_ptr(true)
        .with_queue_ptr(true)
        .with_kernarg_segment_ptr(true)
        .with_dispatch_id(true)
        .with_flat_scratch_init(true)
        .with_private_segment_size(true);
    for &model in Model::ALL {
        let (mut machine, mut launch) = prepare(&code, 1, 1);
        let kernargs = launch.packet.kernarg_address();
        let grid = Geometry::from_workgroups([2, 3, 4], [1, 1, 1]).unwrap();
        launch.model = model;
        launch.packet = KernelDispatch::new(launch.packet.kernel_object(), grid)
            .with_kernarg_address(kernargs)
            .with_private_segment_size(13);
        launch.packet_address = DeviceAddress::new(11 << 32 | 10);
        launch.queue_address = DeviceAddress::new(21 << 32 | 20);
        launch.packet_id = PacketId::new(31 << 32 | 30);
        launch.descriptor.kernel_code_properties.set(everything.into());
        // A private segment, 15 user registers, all three workgroup ids and the workgroup's info.
        launch.descriptor.compute_pgm_rsrc2.set(1 | 15 << 1 | 0b1111 << 7);
        machine.run(launch).unwrap();

        // The first four describe private memory, and every test of spills depends on them.
        let found: Vec<_> = (4..20).map(|n| word(&mut machine, &launch, n)).collect();
        let [low, high] = [kernargs.get() as u32, (kernargs.get() >> 32) as u32];
        let scratch_offset = if model == Model::Gfx942 { 0xcdcd_cdcd } else { 0 };
        assert_eq!(found[..11], [10, 11, 20, 21, low, high, 30, 31, 0, 0, 16], "{model}");
        assert_eq!(found[11..], [1, 2, 3, 1 << 31 | 1, scratch_offset], "{model}");
    }
}

#[test]
fn a_load_into_half_a_register_clears_the_other_half_under_sram_ecc() {
    // `global_load_short_d16 v1, v0, s[0:1]`, and its `_hi` form. Memory holds zeros.
    for (load, kept) in [(0xdc90_8000, 0xcdcd_0000), (0xdc94_8000, 0x0000_cdcd)] {
        let loaded = |sramecc| result_of(&[load, 0x0100_0000], |launch| launch.sramecc = sramecc);
        assert_eq!([false, true].map(loaded), [kept, 0]);
    }
}

#[test]
fn only_gfx90a_flushes_the_denormal_halves_of_a_dot_product() {
    // The least denormal in `v2`, 1.0 in `v3`, and 0 in `v1`.
    let operands = [0x7e04_0281, 0x7e06_02ff, 0x3c00, 0x7e02_0280];
    let product = |model, instruction: &[u32]| {
        let code = [&operands, instruction].concat();
        f32::from_bits(result_of(&code, |launch| launch.model = model))
    };
    let least = half::f16::MIN_POSITIVE_SUBNORMAL.to_f32();
    // `v_dot2_f32_f16 v1, v2, v3, 0` and `v_dot2c_f32_f16 v1, v2, v3`.
    let (dot2, dot2c) = ([0xd3a3_4001, 0x1a02_0702], [0x6e02_0702]);
    assert_eq!(product(Model::Gfx906, &dot2), least);
    for instruction in [&dot2[..], &dot2c] {
        assert_eq!(product(Model::Gfx90a, instruction), 0.0);
        assert_eq!(product(Model::Gfx942, instruction), least);
    }
}
