//! Statuses, and the dumps of the queues that stopped with them.

use aql_core::Status;
use aql_diagnose::crash::{Blame, Log, Options};

use crate::logs::*;
use crate::{assert_says, incidents, only_incident};

#[test]
fn each_form_of_a_status_is_read_and_blamed() {
    let cases = [
        (callback(RING, TRAP), Status::EXCEPTION, Blame::Kernel),
        (callback(RING, BAD_ALLOCATION), Status::INVALID_ALLOCATION, Blame::Packet),
        (callback(RING, "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION: The"), Status::ILLEGAL_INSTRUCTION, Blame::Kernel),
        (callback(RING, "HSA_STATUS_ERROR_NEW: Who knows. code: 0x77"), Status::new(0x77), Blame::Unknown),
        (callback(RING, "HSA_STATUS_ERROR: A generic error. code: 0x1000"), Status::ERROR, Blame::Unknown),
        (logged("Device::callbackQueue aborting with status: 0x100f"), Status::INVALID_ISA, Blame::Packet),
        (
            "Queue at 0x7f3a5bf00000 inactivated due to async error:\n\tHSA_STATUS_ERROR_INVALID_PACKET_FORMAT: Bad.\n".into(),
            Status::INVALID_PACKET_FORMAT,
            Blame::Packet,
        ),
        ("Warning: Queue error - HSA_STATUS_ERROR_MEMORY_FAULT\n".into(), Status::MEMORY_FAULT, Blame::Kernel),
    ];
    for (log, status, blame) in cases {
        let incident = only_incident(&log);
        assert_eq!(
            (incident.status, incident.blame, &incident.kernel),
            (Some(status), blame, &None),
            "{log}"
        );
    }
}

#[test]
fn a_dump_joins_the_status_of_its_own_queue_in_any_order() {
    let other = RING + 0x10_0000;
    let parts = [
        callback(RING, TRAP),
        callback(other, BAD_ALLOCATION),
        dump("_Z4stepPf", RING),
        dump("tile", other),
    ];
    for order in [[0, 1, 2, 3], [3, 2, 1, 0], [0, 3, 1, 2], [2, 0, 3, 1]] {
        let mut found = incidents(order.map(|part| parts[part].as_str()).concat());
        found.sort_by_key(|incident| incident.kernel.clone());
        let found: Vec<_> =
            found.iter().map(|incident| (incident.kernel.as_deref(), incident.status)).collect();
        assert_eq!(
            found,
            [
                (Some("step(float*)"), Some(Status::EXCEPTION)),
                (Some("tile"), Some(Status::INVALID_ALLOCATION))
            ]
        );
    }
}

#[test]
fn the_newest_dump_is_a_log_line_under_a_banner() {
    let packet = launch("", &[], 7, 9)
        .lines()
        .last()
        .unwrap()
        .split_once("] ")
        .unwrap()
        .1
        .replace("setup=3", "setup=0");
    let status =
        callback(RING, &format!("{TRAP} [host: gpu7, GPU index: 0, kernel: step(int (*) [4])]"));
    let incident = only_incident(format!(
        "*** GPU HANG ANALYSIS - VGPU(0x55d0c41a2b40) Queue(0x7f3a5bf00000)\n{packet}\n{status}"
    ));
    assert_eq!(
        (incident.blame, incident.kernel.as_deref()),
        (Blame::Kernel, Some("step(int (*) [4])"))
    );
    assert_says(&incident, "2 packets were pending");
    assert_says(&incident, "The packet itself is valid");
}

#[test]
fn a_dump_without_a_packet_says_what_hip_saw() {
    for (remark, words) in [
        (". Couldn't find the hang AQL packet!", "only INVALID slots"),
        (" rptr=3, wptr=4. A barrier packet in the queue!", "1 packet was pending"),
        (" rptr=3, wptr=4. Vendor packet (amd_format=1)", "vendor packet of format 1"),
    ] {
        let incident = only_incident(format!("VGPU(0x55d0c41a2b40) Queue(0x7f3a5bf00000){remark}"));
        assert_eq!(incident.blame, Blame::Unknown);
        assert_says(&incident, words);
    }
}

#[test]
fn a_trimmed_dump_is_checked_as_far_as_it_goes() {
    let whole = dump("step", RING);
    let (cut, _) = whole.split_once("\tprivate").unwrap();
    let incident = only_incident(cut);
    assert_eq!(incident.blame, Blame::Unknown);
    assert_says(
        &incident,
        "incomplete in the log, which gives only header 0xb02, grid_size [4096, 1, 1], workgroup_size [256, 1, 1].",
    );
    assert_eq!(only_incident(cut.replace("[256", "[2048")).blame, Blame::Packet);
    assert_says(
        &only_incident("GPU HANG ANALYSIS\n grid=[64, 1, 1], group_seg_size=16\n"),
        "group_segment_size 16",
    );
}

#[test]
fn a_dump_cut_anywhere_does_not_make_its_packet_look_wrong() {
    let log = callback(RING, TRAP) + &dump("step", RING);
    for end in callback(RING, TRAP).len()..log.len() {
        let blames: Vec<_> = incidents(&log[..end]).iter().map(|incident| incident.blame).collect();
        assert!(
            blames.contains(&Blame::Kernel) && !blames.contains(&Blame::Packet),
            "{}",
            &log[..end]
        );
    }
}

#[test]
fn the_gpu_decides_how_much_group_memory_is_too_much() {
    let large = launch("tile", &[], 0, 0).replace("=512", "=98304");
    let on = |version: &str| logged(&format!("Gfx Major/Minor/Stepping: {version}"));
    assert_eq!(incidents(&large), []);
    assert_eq!(incidents(on("9/5/0") + &large), []);
    assert_eq!(incidents(on("9/5/0") + &on("10/3/6") + &large), []);
    for log in [on("9/0/10") + &large, large.clone() + &callback(RING, BAD_ALLOCATION)] {
        let incident = only_incident(log);
        assert_eq!((incident.blame, incident.kernel.as_deref()), (Blame::Packet, Some("tile")));
        assert_says(&incident, "98304 bytes, above the limit of 65536");
    }
    let options = Options::default().with_gfx("gfx950".parse().unwrap());
    assert_eq!(Log::read((on("9/0/10") + &large).as_bytes(), &options).unwrap().incidents(), []);
}

#[test]
fn an_ecc_error_is_not_blamed_on_the_kernel_that_met_it() {
    let fault = memory_fault(BUFFER.end)
        .replace("Page not present or supervisor privilege", "DRAM ECC failure");
    let incident = only_incident(launch("step", &[BUFFER], 0, 0) + &fault);
    assert_eq!(incident.blame, Blame::Unknown);
    assert_says(&incident, "a fault of the hardware");
    assert_says(&incident, "Neither the packet nor the kernel");
}

#[test]
fn a_fault_that_has_no_address_is_not_taken_for_a_null_pointer() {
    let launched = logged("Arg0: float* bias = ptr:(nil) ") + &logged("ShaderName : step");
    for (reason, words) in [
        ("SRAM ECC failure", "had an ECC error,"),
        ("Generic hang recovery", "hung or was reset"),
        ("Unknown", "a memory fault (Unknown)"),
    ] {
        let incident = only_incident(format!(
            "{launched}Memory access fault by GPU node-4 (Agent handle: 0x5591c0a01230) on address \
             (nil)(may not be exact address). Reason: {reason}.\n"
        ));
        assert_eq!((incident.blame, incident.address), (Blame::Unknown, None), "{reason}");
        assert_says(&incident, words);
        let explanation = incident.explanation.concat();
        assert!(
            !explanation.contains("null") && !explanation.contains("HIP_SKIP"),
            "{explanation}"
        );
    }
}
