//! Text as people paste it gives the same packets as clean text, and text that has lost something
//! never gives other ones in silence.

use aql_core::Packet;
use aql_diagnose::dump::Cause;

use crate::forms::{self, Form, all_forms, hex_forms, log_forms};
use crate::packets::{dispatch, patched, ring};
use crate::{Outcome, assert_reads};

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

fn wrap(text: &str, width: usize) -> String {
    each_line(text, |line| {
        let pieces: Vec<_> =
            line.as_bytes().chunks(width).map(|piece| str::from_utf8(piece).unwrap()).collect();
        pieces.join("\n")
    })
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn encodings_and_decorations_change_nothing() {
    for Form { name, text, packets } in all_forms() {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let variants: [(&str, Vec<u8>); _] = [
            ("CRLF and a byte-order mark", marked.clone().into()),
            ("CR", text.replace('\n', "\r").into()),
            ("UTF-16LE", utf16(&marked, u16::to_le_bytes)),
            ("UTF-16BE", utf16(&marked, u16::to_be_bytes)),
            ("UTF-16LE without a mark", utf16(&text, u16::to_le_bytes)),
            ("UTF-16BE without a mark", utf16(&text, u16::to_be_bytes)),
            (
                "Latin-1 around it",
                [&b"\xe9t\xe9\n".repeat(200), text.as_bytes(), b"\xa9\n"].concat(),
            ),
            ("upper case", text.to_uppercase().into()),
            ("quoted", each_line(&text, |line| format!("> > {line}")).into()),
            ("fenced", format!("It hangs:\n\n```c\n{text}```\nAny idea?\n").into()),
            ("in backticks", format!("`{}`", text.trim_end()).into()),
            ("indented and padded", each_line(&text, |line| format!("    {line:300}")).into()),
            ("double-spaced", text.replace('\n', "\n\n").into()),
            ("coloured", each_line(&text, |line| format!("\x1b[1;31m{line}\x1b[0m\x07")).into()),
            ("with a window title", format!("\x1b]0;00 11\x07\x1b(B{text}").into()),
            ("no-break spaces", text.replace(' ', "\u{a0}").into()),
            ("tabs as spaces", text.replace('\t', "        ").into()),
            ("no last newline", text.trim_end().into()),
        ];
        for (variant, input) in variants {
            assert_reads(&format!("{name}, {variant}"), input, &packets);
        }
    }
}

#[test]
fn wrapping_at_any_width_changes_nothing() {
    for Form { name, text, packets } in all_forms() {
        let twice = [&packets[..], &packets].concat();
        let longest = text.lines().map(str::len).max().unwrap();
        for width in 40..longest.min(400) {
            let wrapped = wrap(&text.repeat(2), width);
            assert_reads(&format!("{name} at {width}"), &wrapped, &twice);
            let quoted = each_line(&wrapped, |line| format!("> {}", line.trim_end()));
            assert_reads(&format!("{name} at {width}, quoted"), quoted, &twice);
        }
    }
}

#[test]
fn other_output_is_not_taken_for_a_packet_or_the_end_of_one() {
    let noise = [
        "added 12 layers",
        "2031-04-05 10:11:12 step 3",
        "42",
        "deadbeef",
        "10 20 30 40",
        "da39a3ee5e6b4b0d3255bfef95601890afd80709",
        "  401000: 55 48 89 e5   push %rbp",
        "http header = 0x12",
        ":4:rocblit.cpp :664 : 5120044820 us: Host wait on completion_signal=0x7f3a5bfec000",
    ];
    for Form { name, text, packets } in log_forms() {
        for line in noise {
            assert_reads(name, format!("{line}\n{text}{line}\n"), &packets);
        }
    }
}

#[test]
fn a_launchers_prefix_on_each_line_is_passed_over() {
    let clean = Outcome::of(forms::fault_dump()).packets();
    let prefixes = [
        "[rank3]: ",
        "0: ",
        "(Worker pid=77) ",
        "2031-04-05T10:11:12.1234567Z ",
        "  17 ",
        "Apr 05 10:11:12 gpu7 whisper.cpp[77]: ",
        "main.cpp:12 type=stdout ",
    ];
    for prefix in prefixes {
        let outcome =
            Outcome::of(each_line(&forms::fault_dump(), |line| format!("{prefix}{line}")));
        assert_eq!(outcome.packets(), clean, "{prefix}");
        assert_eq!((outcome.found[0].doubt, outcome.problems), (None, Vec::new()), "{prefix}");
    }
    let remarked = forms::fault_dump().replace("size=1638\n", "size=1638   ← not aligned?\n");
    assert_reads("a remark", remarked, &clean);
    assert_reads("in JSON", serde_json::to_string(&forms::fault_dump()).unwrap(), &clean);
}

#[test]
fn escaped_tabs_and_newlines_are_read_as_what_they_stand_for() {
    let dump = forms::fault_dump();
    let clean = Outcome::of(&dump).packets();
    for (tab, newline) in
        [("#011", "\n"), ("#011", "#012"), (r"\\t", r"\\n"), (r"\x09", r"\x0a"), ("^I", "^M\n")]
    {
        assert_reads(tab, dump.replace('\t', tab).replace('\n', newline), &clean);
    }
    let docker = |line: &str| {
        serde_json::json!({"log": format!("{line}\n"), "stream": "stdout"}).to_string()
    };
    assert_reads("Docker", each_line(&dump, docker), &clean);
}

/// The fault dumps of `ranks` processes, which differ in their private segment, line by line in turn.
fn interleaved(ranks: u8, prefix: impl Fn(u8, usize) -> String) -> String {
    let dump = forms::fault_dump();
    let lines = dump
        .lines()
        .enumerate()
        .flat_map(|(number, line)| (0..ranks).map(move |rank| (rank, number, line)));
    lines
        .map(|(rank, number, line)| {
            prefix(rank, number) + &line.replace("=144", &format!("={rank}")) + "\n"
        })
        .collect()
}

#[test]
fn the_lines_of_several_ranks_may_alternate() {
    let clean = Outcome::of(forms::fault_dump()).packets()[0];
    let expected: Vec<_> = (0..12).map(|rank| patched(clean, 24, &[rank])).collect();
    let prefixes: [fn(u8, usize) -> String; _] = [
        |rank, _| format!("{rank:2}: "),
        |rank, _| format!("[1,{rank}]<stdout>:"),
        |rank, line| {
            format!("2031-04-05 10:11:12,{line:03} (Worker pid={}) ", 4200 + u32::from(rank))
        },
        |rank, line| format!("Apr 05 10:11:{line:02} node-{} app: ", char::from(b'a' + rank)),
    ];
    for prefix in prefixes {
        assert_reads(&prefix(0, 0), interleaved(12, prefix), &expected);
    }
}

#[test]
fn a_rank_does_not_borrow_the_lines_that_it_has_lost() {
    let text = interleaved(2, |rank, _| format!("[rank{rank}]: "));
    let outcome =
        Outcome::of(text.replace("[rank0]: \tprivate_seg_size=0, group_seg_size=1638\n", ""));
    assert_eq!(outcome.found.len(), 1);
    assert_eq!(outcome.packets()[0].as_bytes()[24], 1);
    assert_eq!(outcome.problems[0].cause, Cause::MissingField { field: "private_seg_size" });
}

#[test]
fn text_cut_anywhere_never_gives_a_wrong_packet_in_silence() {
    let hex = hex_forms(&ring()[..2]);
    // A cut in the correlation id or in a decimal handle leaves a record that looks whole.
    let logs = log_forms()
        .into_iter()
        .filter(|form| !form.name.starts_with("profiled") && !form.name.starts_with("AqlPacket"));
    for Form { name, text, packets } in hex.into_iter().chain(logs) {
        for (end, ending) in (0..text.len()).flat_map(|end| [(end, ""), (end, "\n")]) {
            let outcome = Outcome::of(format!("{}{ending}", &text[..end]));
            let is_doubted = outcome.found.iter().any(|found| found.doubt.is_some());
            assert!(
                packets.starts_with(&outcome.packets()) || is_doubted,
                "{name} cut to {:?}",
                &text[..end]
            );
            assert!(!outcome.found.is_empty() || !outcome.problems.is_empty());
        }
    }
}

#[test]
fn the_first_digit_of_a_packet_is_enough_to_miss_the_rest() {
    let with_second = |first_byte| {
        let second = Packet::from_bytes(std::array::from_fn(|i| first_byte + i as u8));
        hex_forms(&[dispatch(), second])
    };
    for (form, other) in with_second(0x10).iter().zip(with_second(0x20)) {
        let first_digit =
            form.text.bytes().zip(other.text.bytes()).position(|(a, b)| a != b).unwrap();
        for end in first_digit + 1..form.text.len() {
            let outcome = Outcome::of(&form.text[..end]);
            assert!(
                outcome.found.len() == 2 || !outcome.problems.is_empty(),
                "{}",
                &form.text[..end]
            );
        }
    }
}

#[test]
fn a_lost_row_is_reported() {
    for Form { name, text, .. } in hex_forms(&ring()[..2]) {
        let lines: Vec<_> = text.lines().collect();
        // With a line for each packet, nothing shows that one has gone.
        for lost in (1..lines.len().saturating_sub(2)).filter(|_| lines.len() > 4) {
            let damaged = [&lines[..lost], &lines[lost + 1..]].concat().join("\n");
            assert!(!Outcome::of(&damaged).problems.is_empty(), "{name}:\n{damaged}");
        }
    }
}
