//! What cannot be read gets its place and its cause.

use std::io::{self, Read};

use aql_core::Packet;
use aql_diagnose::dump::{self, Cause, MAX_LINE, Position, Problem};

use crate::Outcome;
use crate::forms::{dispatch_line, fault_dump, hex_forms};
use crate::packets::{barrier, bytes_of, dispatch, ring};

#[track_caller]
fn assert_problem(input: impl AsRef<[u8]>, packets: &[Packet], position: Position, cause: Cause) {
    let outcome = Outcome::of(input);
    assert_eq!(outcome.problems, [Problem { position, cause }]);
    assert_eq!(outcome.packets(), packets);
}

fn lines_of(form: &str, packets: &[Packet]) -> Vec<String> {
    let form = hex_forms(packets).into_iter().find(|candidate| candidate.name == form).unwrap();
    form.text.lines().map(str::to_owned).collect()
}

#[test]
fn input_without_a_packet() {
    assert_problem("", &[], Position::Offset(0), Cause::Empty);
    assert_problem(
        "Memory access fault by GPU node-1\nAborted\n",
        &[],
        Position::Line(2),
        Cause::NoPacket,
    );
    assert_problem("\n02150300\n", &[], Position::Line(2), Cause::CutShort { bytes: 4 });
    assert!(matches!(
        Outcome::of(b"\x7fELF\x02\x01\x01\x40").problems[0].cause,
        Cause::Foreign { .. }
    ));
}

#[test]
fn a_binary_dump_that_is_cut_short_keeps_its_whole_packets() {
    assert_problem(
        &bytes_of(&ring())[..150],
        &ring()[..2],
        Position::Offset(128),
        Cause::CutShort { bytes: 22 },
    );
}

#[test]
fn a_short_row_does_not_shift_the_packets_after_it() {
    for (form, lost, bytes) in
        [("dwords", 9, 60), ("dwords", 1, 60), ("digits", 1, 63), ("digits", 40, 44)]
    {
        let mut lines = lines_of(form, &[barrier(), dispatch(), barrier()]);
        let length = lines[1].len() - lost;
        lines[1].truncate(length);
        assert_problem(
            lines.join("\n"),
            &[barrier(), barrier()],
            Position::Line(2),
            Cause::CutShort { bytes },
        );
    }
}

#[test]
fn rows_of_uneven_length_are_not_pieced_together() {
    let mut lines = lines_of("four dwords", &[dispatch(), barrier()]);
    lines[1].truncate(26);
    assert_problem(lines.join("\n"), &[], Position::Line(1), Cause::RaggedRows);
}

#[test]
fn a_mistyped_word_is_named() {
    let mut lines = lines_of("dwords", &[barrier(), dispatch(), barrier()]);
    lines[1].remove(20);
    assert_problem(
        lines.join("\n"),
        &[barrier(), barrier()],
        Position::Line(2),
        Cause::WordWidth { digits: 7, expected: 8 },
    );
}

#[test]
fn a_missing_row_loses_only_its_own_packet() {
    let mut lines = lines_of("xxd", &[barrier(), dispatch(), barrier()]);
    lines.remove(5);
    let gap = Cause::AddressGap { expected: 0x50, found: 0x60 };
    assert_problem(lines.join("\n"), &[barrier(), barrier()], Position::Line(6), gap);
}

#[test]
fn a_repeat_needs_an_end_within_reach() {
    let lines = lines_of("hexdump -C", &[dispatch(), Packet::INVALID]);
    let open = lines[..lines.len() - 1].join("\n");
    assert_problem(&open, &[dispatch()], Position::Line(7), Cause::Repeat);
    assert_problem(open + "\nfffffff0\n", &[dispatch()], Position::Line(7), Cause::Repeat);
}

#[test]
fn a_byte_order_that_nothing_settles_is_ambiguous() {
    let text = ["9912"; 32].join(" ");
    assert_problem(text, &[], Position::Line(1), Cause::AmbiguousOrder { digits: 4 });
}

#[test]
fn damaged_log_lines() {
    let line = dispatch_line();
    let cases = [
        (line.replace(" workgroup=[256, 2, 1],", ""), Cause::MissingField { field: "workgroup" }),
        (line.replace("e6c0", "…"), Cause::BadValue { field: "kernel_obj" }),
        (line.replace("e6c0", "..."), Cause::BadValue { field: "kernel_obj" }),
        (line.replace("[40960, 12, 1]", "[40960, 12]"), Cause::BadValue { field: "grid" }),
        (line.replace("bfec700", "bfec7"), Cause::BadValue { field: "completion_signal" }),
        (line.replace("bfec700", "b step 3"), Cause::BadValue { field: "completion_signal" }),
        (
            line.replace("40960", "4294967296"),
            Cause::OutOfRange { field: "grid", value: 1 << 32, bits: 32 },
        ),
        (
            line.replace("0x7f3a5bfec700", "0x1000\n40"),
            Cause::AmbiguousWrap { field: "completion_signal" },
        ),
        (
            line.replace("acquire=1", "acquire=2"),
            Cause::Contradiction { field: "acquire", stated: 2, header: 0xb02, actual: 1 },
        ),
    ];
    for (damaged, cause) in cases {
        assert_problem(
            format!("starting\n{damaged}{line}"),
            &[dispatch()],
            Position::Line(2),
            cause,
        );
    }
}

#[test]
fn a_record_does_not_borrow_from_the_lines_after_it() {
    let missing = Cause::MissingField { field: "completion_signal" };
    let dump = fault_dump();
    let (cut, _) = dump.split_once("\tcompletion").unwrap();
    assert_problem(
        format!("{cut}Host wait on completion_signal=0x7f3a5bfec000\n"),
        &[],
        Position::Line(3),
        missing,
    );
    assert_problem(format!("{cut}{}", dispatch_line()), &[dispatch()], Position::Line(3), missing);
}

#[test]
fn a_line_past_the_limit_is_skipped_with_a_warning() {
    let line = dispatch_line();
    let padded = |length: usize| format!("{}{line}{line}", ".".repeat(length + 1 - line.len()));
    assert_eq!(Outcome::of(padded(MAX_LINE)).packets(), [dispatch(); 2]);
    assert_problem(padded(MAX_LINE + 1), &[dispatch()], Position::Line(1), Cause::LineTooLong);
}

#[test]
fn a_failure_to_read_is_not_taken_for_the_end() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("disk on fire"))
        }
    }
    for input in [dispatch_line().into_bytes().repeat(40), bytes_of(&[dispatch(); 100])] {
        assert!(matches!(
            dump::read(input.as_slice().chain(Broken), |_| Ok(())),
            Err(dump::Error::Input(_))
        ));
    }
}

#[test]
fn a_dump_without_its_first_row_is_read_from_the_next_slot() {
    let rows = bytes_of(&[dispatch(), barrier()]);
    let row = |(number, bytes): (usize, &[u8])| {
        let words =
            bytes.as_chunks().0.iter().map(|word| format!("\t{:#010x}", u32::from_le_bytes(*word)));
        format!("{:#x}:{}\n", 0x7000 + 16 * number, words.collect::<String>())
    };
    let text: String = rows.chunks(16).enumerate().skip(1).map(row).collect();
    assert_problem(text, &[barrier()], Position::Line(1), Cause::MidSlot { address: 0x7010 });
}

#[test]
fn all_repeats_together_stand_for_one_ring_of_the_largest_size() {
    const RING: usize = 8 << 20;
    let row =
        |address: usize| format!("{address:08x}  03 15{}  |................|\n", " 00".repeat(14));
    let rings: String = (0..3).map(|index| row(index * RING) + "*\n").collect();
    let outcome = Outcome::of(rings + &format!("{:08x}\n", 3 * RING));
    assert_eq!(outcome.found.len(), RING / Packet::SIZE);
    let problems = outcome.problems.iter().map(|problem| (problem.position, problem.cause));
    let refused = [4, 6].map(|line| (Position::Line(line), Cause::Repeat));
    assert_eq!(problems.collect::<Vec<_>>(), refused);
}
