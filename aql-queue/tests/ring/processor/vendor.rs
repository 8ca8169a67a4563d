//! A device's own formats, and results in the slot.

use aql_core::{Packet, Status, VendorFormat};
use aql_queue::Activity::{Blocked, Idle, Running};
use aql_queue::{LaunchOutcome, Retirement};

use super::rig::Event::{Completed, Launched};
use super::rig::Rig;
use super::{gates, kernel, work};

#[test]
fn a_device_takes_one_of_amds_formats_only_if_it_asks_to_be_first_and_claims_it() {
    let barrier_value = gates()[2];
    for (first, format, expected) in [
        (true, VendorFormat::BARRIER_VALUE, (Running, vec![Launched(0)])),
        (true, VendorFormat::PM4_INDIRECT_BUFFER, (Blocked, vec![])),
        (false, VendorFormat::BARRIER_VALUE, (Blocked, vec![])),
    ] {
        let mut rig = Rig::new(&[barrier_value]);
        (rig.device.own_formats_first, rig.device.overridden) = (first, Some(format));
        assert_eq!(rig.settle(), expected);
    }
}

#[test]
fn a_claimed_format_is_not_held_to_amds_rules() {
    let mut dwords = work()[3].dwords();
    dwords[1..14].fill(!0);
    let packet = Packet::from_dwords(dwords);
    assert!(Rig::new(&[packet]).poll().is_err());

    let mut rig = Rig::new(&[packet]);
    rig.device.own_formats_first = true;
    rig.device.overridden = Some(VendorFormat::PM4_INDIRECT_BUFFER);
    rig.finish(0);
    assert_eq!(rig.settle(), (Idle, vec![Launched(0), Completed(0)]));
}

#[test]
fn a_result_is_in_the_slot_before_the_signal_that_the_packet_named_at_its_launch() {
    for outcome in [LaunchOutcome::Done, LaunchOutcome::Running(0)] {
        let mut rig = Rig::new(&[kernel()]);
        rig.device.answers.insert(0, Ok(outcome));
        rig.device.results.insert(0, Packet::from_dwords([7; 16]));
        rig.finish(0);
        assert_eq!(rig.settle(), (Idle, vec![Launched(0), Completed(0)]));
        assert_eq!(rig.fixture.contents()[0].dwords()[1..], [7; 15]);
    }
}

#[test]
fn a_result_for_a_retired_slot_stops_the_queue() {
    let mut rig = Rig::retiring(Retirement::AtLaunch, &[kernel()]);
    rig.settle();
    rig.device.results.insert(0, Packet::from_dwords([7; 16]));
    rig.finish(0);
    assert_eq!(rig.poll().unwrap_err().status, Status::INVALID_INDEX);
    assert_eq!(rig.fixture.contents()[0].dwords()[1..], kernel().dwords()[1..]);
}
