//! The kernel driver's log.

use aql_core::DeviceAddress;
use aql_diagnose::crash::Blame;

use crate::logs::*;
use crate::{assert_says, incidents, only_incident};

#[test]
fn the_client_decides_the_blame() {
    let cases = [
        ("TCP (0x8)", Blame::Kernel),
        ("SQC (data) (0xa)", Blame::Kernel),
        ("CPF (0x4)", Blame::Fetcher),
        ("CPC (0x5)", Blame::Fetcher),
        ("SDMA0 (0x119)", Blame::Unknown),
        ("CB (0x0)", Blame::Unknown),
    ];
    for (client, blame) in cases {
        let incident = only_incident(page_fault("c1", RING, client));
        assert_eq!((incident.blame, incident.address), (blame, Some(DeviceAddress::new(RING))));
        assert_says(&incident, "solver (pid 4242)");
    }
}

#[test]
fn the_status_register_stands_in_for_a_trimmed_client() {
    let blame = |status| {
        only_incident(dmesg("c1", &[&format!("GCVM_L2_PROTECTION_FAULT_STATUS:{status}")])).blame
    };
    assert_eq!(
        ["0x00300830", "0x00301031", "0xFFFFFFFF"].map(blame),
        [Blame::Fetcher, Blame::Kernel, Blame::Unknown]
    );
}

#[test]
fn gfx8_gives_the_number_of_the_page() {
    let incident = only_incident(dmesg(
        "02",
        &[
            "GPU fault detected: 146 0x0ab8040c",
            "VM fault (0x0c, vmid 8, pasid 7) at page 4096, write from 'TC3' (0x54433300) (196)",
        ],
    ));
    assert_eq!(
        (incident.blame, incident.address),
        (Blame::Kernel, Some(DeviceAddress::new(1 << 24)))
    );
    assert_says(&incident, "The write came from");
}

#[test]
fn a_flood_of_faults_is_one_incident_for_each_gpu_and_process() {
    let flood = |device| {
        (0..200)
            .map(move |page| page_fault(device, BUFFER.end + page * 4096, "TCP (0x8)"))
            .collect::<String>()
    };
    let (first, second) = (flood("c1"), flood("c5").replace("0x00007f30", "0x00007e30"));
    let mixed: String =
        first.lines().zip(second.lines()).map(|(a, b)| format!("{a}\n{b}\n")).collect();
    let found = incidents(mixed + &page_fault("c1", RING, "CPF (0x4)").replace("4242", "5151"));
    let addresses: Vec<_> = found.iter().map(|incident| incident.address.unwrap().get()).collect();
    assert_eq!(addresses, [BUFFER.end, BUFFER.end - (1 << 40), RING]);
}

#[test]
fn a_hang_lasts_until_the_reset_has_succeeded() {
    let hang = dmesg(
        "c1",
        &[
            "MES failed to respond to msg=REMOVE_QUEUE",
            "GPU reset begin!",
            "GPU reset(1) succeeded!",
        ],
    );
    let found = incidents(hang.repeat(2));
    assert_eq!(
        found.iter().map(|incident| (incident.line, incident.blame)).collect::<Vec<_>>(),
        [(1, Blame::Unknown), (4, Blame::Unknown)]
    );
    assert_says(&found[0], "(MES) stopped answering");
    assert_eq!(incidents(dmesg("c1", &["ring comp_1.0.0 uses VM inv eng 1 on hub 0"])), []);
}

#[test]
fn the_drivers_report_joins_the_programs_by_the_page() {
    let incident = only_incident(memory_fault(RING) + &page_fault("c1", RING, "CPF (0x4)"));
    assert_eq!(incident.blame, Blame::Fetcher);
}
