//! Whole input gives its packets, in any form.

use aql_core::{Header, Packet, Severity};
use aql_diagnose::dump;

use crate::forms::{all_forms, dispatch_line, fault_dump, hex_forms, words};
use crate::packets::{bytes_of, dispatch, patched, ring};
use crate::{Outcome, assert_reads};

#[test]
fn every_form_gives_its_packets() {
    assert_reads("binary", bytes_of(&ring()), &ring());
    for form in all_forms() {
        assert_reads(form.name, &form.text, &form.packets);
    }
}

#[test]
fn every_form_can_follow_every_other() {
    let forms = all_forms();
    for (first, second) in
        forms.iter().flat_map(|first| forms.iter().map(move |second| (first, second)))
    {
        let what = format!("{} and then {}", first.name, second.name);
        assert_reads(
            &what,
            format!("{}\n{}", first.text, second.text),
            &[&first.packets[..], &second.packets].concat(),
        );
    }
}

#[test]
fn malformed_packets_are_read_as_they_stand() {
    let packets = [
        patched(dispatch(), 0, &[0x99]),
        Packet::from_bytes([0; 64]),
        Packet::from_bytes([0xff; 64]),
    ];
    assert_reads("binary", bytes_of(&packets), &packets);
    // These two look alike, so only a packet that makes sense tells them apart.
    for form in
        hex_forms(&packets).iter().filter(|form| !["xxd -g4", "xxd -e"].contains(&form.name))
    {
        assert_reads(form.name, &form.text, &packets);
    }
}

#[test]
fn a_free_slot_full_of_text_is_still_binary() {
    let packet = Packet::from_bytes([b'A'; 64]).with_header(Header::INVALID);
    assert_reads("binary", packet.as_bytes(), &[packet]);
}

#[test]
fn a_packet_may_stand_behind_a_label() {
    let bytes = dispatch().into_bytes();
    assert_reads("digits", format!("slot 7 holds {:x}.", dispatch()), &[dispatch()]);
    assert_reads(
        "dwords",
        format!("[  12.5] ring: {} (stuck)", words(&bytes, 4, "", " ")),
        &[dispatch()],
    );
}

#[test]
fn a_field_that_has_no_place_in_the_packet_is_named() {
    let line = dispatch_line();
    let cases = [
        (line.replace("kernel_obj", "wave_limit=3, kernel_obj"), "wave_limit,"),
        (line.replace("grid=", "a=[1, 2], b = fast, grid="), "a, b,"),
        (line.replace('\n', ", rptr=1, wptr=1, tile=2\n"), "tile,"),
        (line.replace("kernel_obj", "mask=0x1, kernel_obj"), "mask,"),
        (fault_dump().replace("\tkernel_obj", "\ttile=2\n\tkernel_obj"), "tile,"),
    ];
    for (text, names) in cases {
        let doubt = Outcome::of(&text).found[0].doubt.expect(&text).to_string();
        assert!(doubt.contains(&format!("gives {names} which")), "{doubt}");
    }
    for form in all_forms() {
        assert!(
            Outcome::of(&form.text).found.iter().all(|found| found.doubt.is_none()),
            "{}",
            form.name
        );
    }
}

#[test]
fn only_the_newest_logs_excuse_a_setup_of_zero() {
    let is_excused = |ending: &str| {
        let line = dispatch_line().replace("setup=3", "setup=0").replace('\n', ending);
        let (_, remarks) = dump::examine(&Outcome::of(line).found[0], None);
        remarks[0].severity == Severity::Warning
    };
    assert!(is_excused(", rptr=1, wptr=1"));
    assert!(!is_excused(", correlation_id=0, rptr=1, wptr=1"));
}

#[test]
fn preloaded_arguments_are_no_packet() {
    let dwords = words(dispatch().as_bytes(), 4, "0x", " ");
    let metadata = format!(
        "Metadata Packet [wptr=1]: kernarg_preload=[length=16, offset=0, dwords=[{dwords}]]"
    );
    assert_reads("metadata", dispatch_line() + &metadata, &[dispatch()]);
}

#[test]
fn bytes_that_spell_an_escape_are_only_bytes() {
    let packets =
        [patched(Packet::INVALID, 16, b"#01200000000: 00"), patched(Packet::INVALID, 29, b"\\n*")];
    for form in hex_forms(&packets).iter().filter(|form| ["xxd", "hexdump -C"].contains(&form.name))
    {
        assert_reads(form.name, &form.text, &packets);
    }
}
