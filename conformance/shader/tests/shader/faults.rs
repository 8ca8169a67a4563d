//! Programs of a few words: what stops them, and what they find in fresh memory.

use std::time::Duration;

use aql_core::Status;
use aql_shader::internals::{Image, ImageError, instructions};
use aql_shader::{Execution, Model, Progress};

use crate::program::{END, STORE_V1, prepare, word};

fn fault_of(code: &[u32]) -> (Status, String) {
    let (mut machine, launch) = prepare(code, 1, 128);
    let fault = machine.run(launch).unwrap_err();
    (fault.status(), fault.to_string())
}

#[test]
fn a_fault_names_the_work_item_the_offset_and_the_instruction() {
    let (status, message) = fault_of(&[&STORE_V1[..], &[END]].concat());
    assert_eq!(status, Status::MEMORY_FAULT);
    let start = "work-item [100, 0, 0], offset 0x4 (global_store_dword v3, v1, s[0:1]): 0x";
    assert!(message.starts_with(start) && message.ends_with("is unmapped"), "{message}");
}

#[test]
fn each_fault_says_its_cause() {
    let outside = Status::MEMORY_APERTURE_VIOLATION;
    let illegal = Status::ILLEGAL_INSTRUCTION;
    for (code, expected, text) in [
        (
            &[0xd86c_0000, 0x0100_0000][..],
            outside,
            "[13, 0, 0], offset 0x0 (ds_read_b32 v1, v0): 4 bytes at 0xd are outside the 16 bytes of group memory",
        ),
        (
            &[0xdc50_4010, 0x017f_0000],
            outside,
            "4 bytes at 0x10 are outside the 16 bytes of private memory",
        ),
        (&[0xdd08_8000, 0x0000_0100], outside, "is not aligned to 4 bytes"),
        (&[0x7e10_0280], illegal, "(v_mov_b32_e32 v8, 0): it uses a register beyond"),
        (&[0xd3c4_0000, 0x0402_0100], illegal, "v_mfma_f32_32x32x2_f32 is a matrix instruction"),
        (&[0xf000_0100, 0], illegal, "image_load is an image instruction"),
        (&[0xbf80_0000, 0xffff_ffff], illegal, "offset 0x4: 0xffffffff starts no instruction"),
        (&[0xba00_0801, 1], illegal, "does not support any rounding mode"),
        (&[0xba00_05c1, 1], illegal, "does not support the mode FP16_OVFL"),
        (&[0xba00_0701, 1], illegal, "does not support the mode VSKIP"),
        (&[0xbf82_8000], Status::MEMORY_FAULT, "offset -0x1fffc: "),
    ] {
        let (status, message) = fault_of(code);
        assert!(status == expected && message.contains(text), "{status}: {message}");
    }
}

#[test]
fn what_was_never_written_holds_junk_even_after_another_workgroup_wrote_it() {
    // Each puts something in v1, and then clears it for the next workgroup: v2, s9, group memory
    // and private memory.
    let cases: [(&[u32], &[u32]); 4] = [
        (&[0x7e02_0302], &[0x7e04_0280]),
        (&[0x7e02_0209], &[0xbe89_0080]),
        (&[0xd86c_0000, 0x0100_0000], &[0xd81a_0000, 0]),
        (&[0xdc50_4000, 0x017f_0000], &[0xdc70_4000, 0x007f_0000]),
    ];
    for (read, clear) in cases {
        let (mut machine, launch) = prepare(&[read, &STORE_V1, clear, &[END]].concat(), 2, 1);
        machine.run(launch).unwrap();
        assert_eq!(word(&mut machine, &launch, 0), 0xcdcd_cdcd);
    }
}

#[test]
fn a_kernel_that_never_ends_gives_way_after_its_budget() {
    // `s_branch` to itself; the same after `s_barrier`; the same after `s_sleep 1`.
    for (code, expected) in [
        (&[0xbf82_ffff][..], Progress::Running),
        (&[0xbf8a_0000, 0xbf82_fffe], Progress::Running),
        (&[0xbf8e_0001, 0xbf82_fffe], Progress::Sleeping),
    ] {
        let (mut machine, launch) = prepare(code, 1 << 20, 128);
        let mut execution = Execution::new(launch, &mut machine).unwrap();
        for _ in 0..300 {
            assert_eq!(execution.run(&mut machine, 1000).unwrap(), expected);
        }
    }
}

#[test]
fn workgroups_can_wait_for_each_other() {
    // Adds 1 to the first word, and loads it until it is 50.
    let code =
        [0x7e02_0281, 0xdd08_8000, 0x0000_0100, 0xc002_0100, 0, 0xbf06_b204, 0xbf84_fffc, END];
    let (mut machine, launch) = prepare(&code, 50, 1);
    machine.run(launch).unwrap();
    assert_eq!(word(&mut machine, &launch, 0), 50);
}

/// Gives the opcodes that it ran.
pub(crate) fn check_clocks_interrupts_and_traps() -> Vec<&'static str> {
    let code = [
        &[0xbf92_0003][..],          // s_trap 3
        &[0xc094_0100, 0],           // s_memrealtime s[4:5]
        &[0xbefc_0004, 0xbf90_0001], // s_mov_b32 m0, s4; s_sendmsg 1
        &[0xc090_0100, 0],           // s_memtime s[4:5]
        &[0xbefc_0004, 0xbf90_0001], // the same again
        &[0xbf92_0002],              // s_trap 2
    ];
    let (mut machine, launch) = prepare(&code.concat(), 1, 1);
    machine.time = Duration::from_micros(3);
    let mut execution = Execution::new(launch, &mut machine).unwrap();
    let fault = execution.run(&mut machine, 100).unwrap_err();
    assert_eq!(fault.status(), Status::EXCEPTION);
    assert_eq!(fault.place(), "work-item [0, 0, 0], offset 0x24 (s_trap 0x2)");
    assert_eq!(machine.interrupts, [300, 4500]);
    instructions(&execution).map(|instruction| instruction.name()).collect()
}

#[test]
fn clocks_count_interrupts_reach_the_machine_and_only_a_real_trap_stops() {
    check_clocks_interrupts_and_traps();
}

#[test]
fn random_words_give_a_result_or_a_fault() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut opcodes = std::collections::HashSet::new();
    for round in 0..60_000 {
        // Sparse words mostly name low registers, which the kernel has.
        let mut sparse = || random.u32(..) & random.u32(..) & random.u32(..);
        let [low, second] = [sparse() & 0xffff, sparse()];
        let (mut machine, mut launch) = prepare(&[low | random.u32(..) << 16, second, END], 1, 64);
        launch.model = Model::ALL[round % 3];
        launch.descriptor.compute_pgm_rsrc1.set(31);
        let mut execution = Execution::new(launch, &mut machine).unwrap();
        if let Err(fault) = execution.run(&mut machine, 20) {
            assert!(fault.to_string().starts_with("work-item ["));
        }
        opcodes.extend(instructions(&execution).map(|instruction| instruction.name()));
    }
    assert!(opcodes.len() > 500, "only {} opcodes were reached", opcodes.len());
}

#[test]
fn a_damaged_code_object_is_an_error() {
    let file = aql_kernels::code_object("gfx942").unwrap();
    assert!(matches!(Image::parse(&file[..file.len() / 2]), Err(ImageError::Malformed(_))));
    let mut huge = file.to_vec();
    // The size in memory of the first segment that is loaded.
    huge[64 + 56 + 40..][..8].copy_from_slice(&(1_u64 << 40).to_le_bytes());
    assert_eq!(Image::parse(&huge).unwrap_err(), ImageError::TooLarge(1 << 40));
}

#[test]
fn relocations_that_many_sections_share_are_refused() {
    const SECTION_HEADER: usize = 64;
    // `R_AMDGPU_RELATIVE64` at offset 0.
    let relocations = [0_u64, 13, 0].map(u64::to_le_bytes).as_flattened().repeat(100);
    let with_sections = |count: u16| {
        let mut file = aql_kernels::code_object("gfx942").unwrap().to_vec();
        // The section headers end the file, so new ones can follow them.
        let start = file.len() + SECTION_HEADER * usize::from(count);
        // `SHT_RELA` and `SHF_ALLOC`.
        let header = [4 << 32, 2, 0, start as u64, relocations.len() as u64, 0, 8, 24];
        file.extend(header.map(u64::to_le_bytes).as_flattened().repeat(count.into()));
        file.extend(&relocations);
        let total = u16::from_le_bytes([file[60], file[61]]) + count;
        file[60..62].copy_from_slice(&total.to_le_bytes());
        Image::parse(&file)
    };
    with_sections(1).unwrap();
    assert!(with_sections(100).unwrap_err().to_string().ends_with("relocations overlap"));
}
