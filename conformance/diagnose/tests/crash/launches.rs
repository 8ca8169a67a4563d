//! Faults, and the launches that came before them.

use std::ops::Range;

use aql_core::DeviceAddress;
use aql_diagnose::crash::Blame;

use crate::logs::*;
use crate::{assert_says, incidents, only_incident};

#[test]
fn a_healthy_log_has_no_incident() {
    let other_output = "Kernel Name: step\nload aborting with status: 3\nCUDA error: an illegal memory access was encountered\n\
                        hsa_init: HSA_STATUS_ERROR_OUT_OF_RESOURCES\n0x10, 0x20, System\nsee the GPU hang analysis guide\n";
    let newest = launch("step", &[BUFFER], 1, 1).replace("setup=3", "setup=0");
    assert_eq!(incidents(launch("step", &[BUFFER], 0, 0) + &newest + other_output), []);
}

#[test]
fn an_address_is_placed_against_the_arguments() {
    let cases = [
        (BUFFER.end, "the first byte after argument 1, a buffer of 4194304 bytes"),
        (OTHER_BUFFER.start + 0x1000, "0xc00 bytes past the end of argument 0"),
        (BUFFER.start - 0x1000, "0x1000 bytes before argument 1"),
        (BUFFER.start, "inside argument 1"),
    ];
    for (address, words) in cases {
        let incident = only_incident(
            launch("_Z4stepPfS_", &[OTHER_BUFFER, BUFFER], 0, 0) + &memory_fault(address),
        );
        assert_eq!(
            (incident.blame, incident.address),
            (Blame::Kernel, Some(DeviceAddress::new(address)))
        );
        assert_eq!(incident.kernel.as_deref(), Some("step(float*, float*)"));
        assert_says(&incident, words);
    }
}

#[test]
fn a_pointer_that_hip_does_not_know_is_pointed_out() {
    for (pointer, address, words) in
        [("(nil)", 0, "a null pointer"), ("0x55d0c41a2b40", 0x55d0_c41a_2000, "plain host memory")]
    {
        let log = logged(&format!("Arg0: float* to = ptr:{pointer} "))
            + &logged("ShaderName : step")
            + &memory_fault(address);
        assert_says(&only_incident(log), words);
    }
}

#[test]
fn an_address_that_is_near_nothing_blames_nobody() {
    for before in [String::new(), launch("step", &[BUFFER], 0, 0)] {
        assert_eq!(only_incident(before + &memory_fault(0x1234_5000)).blame, Blame::Unknown);
    }
}

#[test]
fn an_address_in_the_ring_or_the_kernargs_is_not_the_kernels_doing() {
    for (address, blame) in [(RING, Blame::Fetcher), (0x7f39_e4a0_1000, Blame::Packet)] {
        assert_eq!(
            only_incident(launch("step", &[BUFFER], 0, 0) + &memory_fault(address)).blame,
            blame
        );
    }
}

#[test]
fn an_address_is_placed_in_the_memory_map() {
    let map = "Nearby memory map:\n0x7f2000000000, 0x1000, System\n0x7f3000000000, 0x400000, VRAM\n0x7f3000404000, 0x1000, System\n";
    let incident = only_incident(memory_fault(BUFFER.end + 0x3000) + map);
    assert_eq!(incident.blame, Blame::Kernel);
    assert_says(
        &incident,
        "0x3000 bytes past the end of the VRAM block at 0x7f3000000000, and 0x1000 bytes before the system block",
    );
}

#[test]
fn a_kernel_is_named_only_if_something_singles_it_out() {
    let first = launch("first", &[BUFFER], 0, 0);
    let second = |buffer, read| launch("second", &[buffer], read, 1);
    let waited = logged("hipDeviceSynchronize: Returned hipSuccess : ");
    let overrun = memory_fault(BUFFER.end);
    let trap = callback(RING, TRAP);
    let nameless_dump = dump("", RING).replace("Kernel Name: \n", "");
    let elsewhere = second(BUFFER, 0).replace("e4c00000", "e4d00000");
    let cases = [
        ([&first, &second(OTHER_BUFFER, 0), &overrun], Some("first")),
        ([&first, &second(BUFFER, 1), &overrun], Some("second")),
        ([&(first.clone() + &waited), &second(BUFFER, 0), &overrun], Some("second")),
        ([&first, &second(BUFFER, 0), &overrun], None),
        ([&first, &launch("later", &[OTHER_BUFFER], 9, 9), &overrun], Some("later")),
        ([&first, &second(BUFFER, 0), &trap], None),
        ([&first, &elsewhere, &trap], Some("first")),
        ([&first, &second(BUFFER, 0), &nameless_dump], Some("second")),
    ];
    for (parts, kernel) in cases {
        let log = parts.map(String::as_str).concat();
        let incident = only_incident(&log);
        assert_eq!(incident.kernel.as_deref(), kernel, "{log}");
        if kernel.is_none() {
            assert_says(&incident, "the latest first: second; first.");
        }
    }
}

/// A launch whose only argument is a struct with this text.
fn launch_with_struct(name: &str, text: &str, id: u64) -> String {
    logged(&format!("Arg0:   = {text}")) + &launch(name, &[], 0, id)
}

fn allocation(buffer: Range<u64>) -> String {
    logged(&format!("hipMalloc ( 0x7ffe10, {} )", buffer.end - buffer.start))
        + &logged(&format!("hipMalloc: Returned hipSuccess : {:#x}: duration: 9 us", buffer.start))
}

#[test]
fn a_pointer_in_a_struct_counts_as_an_argument() {
    let forms = [
        "val:0x7f3000000040 (size:0x8)",
        "0x07 00 00 00 00 00 00 00 40 00 00 00 30 7f 00 00  (size:0x10)",
    ];
    for text in forms {
        let next_buffer = BUFFER.end + 0x1000..BUFFER.end + 0x2000;
        let launches =
            launch("neighbour", &[next_buffer], 0, 0) + &launch_with_struct("guilty", text, 1);
        let incident = only_incident(allocation(BUFFER) + &launches + &memory_fault(BUFFER.end));
        assert_eq!((incident.kernel.as_deref(), incident.blame), (Some("guilty"), Blame::Kernel));
        assert_says(
            &incident,
            "after a buffer of 4194304 bytes at 0x7f3000000000, to which argument 0 holds",
        );
    }
}

#[test]
fn a_kernel_stays_a_suspect_if_the_log_cuts_its_struct_short() {
    for (end, kernel) in [(" (size:0x40)", Some("plain")), ("... (size:0x80)", None)] {
        let text = format!("0x{}{end}", "00 ".repeat(64));
        let launches = launch("plain", &[BUFFER], 0, 0) + &launch_with_struct("other", &text, 1);
        let incident = only_incident(launches + &memory_fault(BUFFER.end));
        assert_eq!(incident.kernel.as_deref(), kernel);
        if kernel.is_none() {
            assert_says(&incident, "run again with AMD_SERIALIZE_KERNEL=3 as well");
        }
    }
}

#[test]
fn a_use_after_free_is_traced_to_the_free() {
    let freed = allocation(BUFFER) + &logged("hipFree ( 0x7f3000000000 )");
    let fault = launch_with_struct("step", "val:0x7f3000000000 (size:0x8)", 0)
        + &memory_fault(BUFFER.start);
    let as_pointer = fault.replace("val:0x7f3000000000 (size:0x8)", "ptr:0x7f3000000000");
    for fault in [fault, as_pointer] {
        assert_says(&only_incident(freed.clone() + &fault), "freed before the launch, at line 3");
        let reused = only_incident(freed.clone() + &allocation(BUFFER) + &fault);
        assert!(!reused.explanation.concat().contains("at line"), "{reused:#?}");
    }
}

#[test]
fn code_for_another_gpu_is_one_incident_with_or_without_the_refusal() {
    let error = logged("No compatible code objects found for: gfx1201, value of X: 0");
    let refusal = logged("hipLaunchKernel: Returned hipErrorInvalidDeviceFunction : ");
    for log in [error.clone(), error.repeat(2) + &refusal] {
        let incident = only_incident(log);
        assert_says(&incident, "has no code for gfx1201.");
        assert_says(&incident, "aql kernels --targets");
    }
}

#[test]
fn waiting_for_one_gpu_does_not_clear_the_launches_of_another() {
    let on = |device: u32| logged(&format!("hipSetDevice ( {device} )"));
    let kernel_after_waiting_for = |device| {
        let log = [
            on(1),
            launch("first", &[BUFFER], 0, 0).replace("e4c00000", "e4d00000"),
            on(device),
            logged("hipDeviceSynchronize: Returned hipSuccess : "),
            launch("second", &[OTHER_BUFFER], 0, 0),
            memory_fault(BUFFER.end),
        ];
        only_incident(log.concat()).kernel.unwrap()
    };
    assert_eq!([0, 1].map(kernel_after_waiting_for), ["first", "second"]);
}

#[test]
fn the_launches_of_two_threads_stay_apart() {
    let ours = launch("ours", &[BUFFER], 0, 0);
    let theirs = launch("theirs", &[OTHER_BUFFER], 0, 1).replace("d1e8c0", "d1f9c0");
    let mixed: String =
        ours.lines().zip(theirs.lines()).map(|(a, b)| format!("{a}\n{b}\n")).collect();
    assert_eq!(only_incident(mixed + &memory_fault(BUFFER.end)).kernel.as_deref(), Some("ours"));
}

#[test]
fn a_launch_that_hip_refused_is_held_against_the_limits() {
    let cases = [
        (
            "hipLaunchKernel ( 0x5610, {1,1,1}, {64,1,1}, 0x7ffe10, 70000, stream:0x2 )",
            Blame::Packet,
            "too much group memory",
        ),
        (
            "hipModuleLaunchKernel ( 0x5610, 1, 1, 1, 64, 32, 1, 0, stream:0x2, 0x7ffe10 )",
            Blame::Packet,
            "at most 1024 work-items",
        ),
        (
            "hipLaunchKernel ( 0x5610, {1,1,1}, {64,1,1}, 0x7ffe10, 0, stream:0x2 )",
            Blame::Unknown,
            "launch bounds",
        ),
    ];
    for (call, blame, words) in cases {
        let (name, _) = call.split_once(' ').unwrap();
        let incident = only_incident(
            logged(call) + &logged(&format!("{name}: Returned hipErrorInvalidValue : ")),
        );
        assert_eq!(incident.blame, blame);
        assert_says(&incident, words);
    }
}
