//! Whole input gives its packets, in any form.

use aql_core::{Header, Packet};

use crate::assert_reads;
use crate::forms::{all_forms, hex_forms, words};
use crate::packets::{bytes_of, dispatch, patched, ring};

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
