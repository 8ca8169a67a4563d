//! A log as people really have it gives the same incidents as a clean one.

use aql_core::Status;
use aql_diagnose::crash::{Error, Incident, Log, Options};

use crate::logs::*;
use crate::{incidents, only_incident};

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(number, line)| change(number, line) + "\n").collect()
}

fn conclusions(log: impl AsRef<[u8]>) -> Vec<Vec<String>> {
    incidents(log).into_iter().map(|incident| incident.explanation).collect()
}

#[test]
fn prefixes_escapes_and_encodings_change_nothing() {
    let logs = [
        callback(RING, TRAP) + &dump("_Z4stepPf", RING),
        launch("_Z4stepPf", &[BUFFER], 0, 0)
            + &memory_fault(BUFFER.end)
            + "0x7f3000000000, 0x400000, VRAM\n",
        page_fault("c1", RING, "CPF (0x4)"),
    ];
    for log in logs {
        let json = |text: &str| serde_json::json!({"log": text, "stream": "stderr"}).to_string();
        let variants = [
            each_line(&log, |_, line| format!("> \x1b[31m{line}\x1b[0m\r")),
            each_line(&log, |number, line| format!("{:6}\t{line}", number + 1)),
            each_line(&log, |number, line| {
                format!(
                    "Apr  5 10:11:{number:02} gpu7 llama.cpp[77]: {}",
                    line.replace('\t', "#011")
                )
            }),
            each_line(&log, |_, line| {
                format!("[1,3]<{}>:{line}", if line.starts_with(':') { "stderr" } else { "stdout" })
            }),
            each_line(&log, |_, line| json(&format!("{line}\n"))),
            format!("rank3: {}", json(&log)),
        ];
        for variant in variants {
            assert_eq!(conclusions(&variant), conclusions(&log), "{variant}");
        }
        let utf16: Vec<_> =
            format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(conclusions(utf16), conclusions(&log));
    }
}

#[test]
fn a_dump_may_have_lost_its_line_breaks() {
    let log = dump("_Z4stepPf", RING);
    let incident = only_incident(log.replace('\n', " "));
    assert_eq!(incident.kernel.as_deref(), Some("step(float*)"));
    assert_eq!(incident.explanation, only_incident(log).explanation);
}

#[test]
fn a_wrapped_error_keeps_its_addresses() {
    for log in [memory_fault(BUFFER.end), callback(RING, TRAP)] {
        for width in 70..log.len() {
            let lines: Vec<_> = log.as_bytes().chunks(width).collect();
            let Incident { status, address, explanation, .. } = only_incident(lines.join(&b'\n'));
            let clean = only_incident(&log);
            assert_eq!((status, address), (clean.status, clean.address), "at {width}");
            assert!(status.is_none() || explanation == clean.explanation, "at {width}");
        }
    }
}

#[test]
fn ranks_with_the_same_addresses_stay_apart() {
    let first = dump("first", RING) + &callback(RING, TRAP);
    let second = dump("second", RING) + &callback(RING, TRAP);
    let mixed: String =
        first.lines().zip(second.lines()).map(|(a, b)| format!("0: {a}\n1: {b}\n")).collect();
    let found = incidents(mixed);
    let found: Vec<_> =
        found.iter().map(|incident| (incident.kernel.as_deref(), incident.status)).collect();
    assert_eq!(
        found,
        [(Some("first"), Some(Status::EXCEPTION)), (Some("second"), Some(Status::EXCEPTION))]
    );
}

#[test]
fn line_numbers_that_look_like_ranks_get_a_warning() {
    let is_warned = |log: String| {
        let log = Log::read(log.as_bytes(), &Options::default()).unwrap();
        log.warnings().iter().any(|warning| warning.contains("grep -n"))
    };
    for log in [
        dump("step", RING) + &callback(RING, TRAP),
        launch("step", &[BUFFER], 0, 0) + &memory_fault(BUFFER.end),
    ] {
        assert!(is_warned(each_line(&log, |number, line| format!("{}:{line}", number + 40))));
        assert!(!is_warned(each_line(&log, |_, line| format!("0: {line}\n1: {line}"))));
    }
    let one_line = callback(RING, &format!("{TRAP} [host: gpu7, GPU index: 0, kernel: step]"));
    assert!(!is_warned((0..8).map(|rank| format!("{rank}: {one_line}")).collect()));
}

#[test]
fn text_before_one_line_is_not_taken_for_another_process() {
    let launched = launch("step", &[BUFFER], 0, 0);
    let fault = memory_fault(BUFFER.end) + "0x7f3000000000, 0x400000, VRAM\n";
    let bar = " 45%|####5     | 9/20 [00:03<00:04,  2.5it/s]";
    let passed_on = "[rank0]: RuntimeError: HIP error: an illegal memory access was encountered\n";
    assert_eq!(
        conclusions(format!("{launched}{bar}{fault}")),
        conclusions(format!("{launched}{fault}"))
    );
    assert_eq!(conclusions(fault.clone() + passed_on), conclusions(fault));
}

#[test]
fn a_name_is_quoted_as_plain_text() {
    let incident = only_incident(dump("a\x1b]0;title\x07b\u{202e}c", RING));
    assert_eq!(incident.kernel.as_deref(), Some("ab?c"));
}

#[test]
fn what_passes_a_limit_is_counted() {
    let faults: String = (1..=103).map(|page| memory_fault(page << 12)).collect();
    let log = Log::read((faults + &".".repeat(2 << 20)).as_bytes(), &Options::default()).unwrap();
    assert_eq!(log.incidents().len(), 100);
    let counts: Vec<_> =
        log.warnings().iter().map(|warning| warning.rsplit(' ').next().unwrap()).collect();
    assert_eq!(counts, ["1", "3"]);
}

#[test]
fn what_is_no_log_is_not_called_healthy() {
    let error = |input: &[u8]| Log::read(input, &Options::default()).unwrap_err();
    assert!(matches!(error(b""), Error::Empty));
    assert!(matches!(error(b"\x1f\x8b\x08 compressed"), Error::NotText { .. }));
    assert!(matches!(error(&[0; 64]), Error::NotText { .. }));
    assert_eq!(incidents("\0".repeat(64) + &memory_fault(RING)).len(), 1);
}
