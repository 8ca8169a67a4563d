//! The output and the exit status of `aql diagnose`.

#[expect(dead_code, reason = "the library's own tests use the rest")]
#[path = "../diagnose/tests/crash/logs.rs"]
mod logs;

use std::fs;
use std::io::{self, Read, Write};
use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::logs::{BUFFER, RING, TRAP, callback, dump, launch, memory_fault};

/// Runs in a folder that has the suite's kernels for gfx942 as `kernels`.
fn diagnose(args: &[&str], log: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("log"), log).unwrap();
    fs::write(folder.path().join("kernels"), aql_kernels::code_object("gfx942").unwrap()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_aql"));
    command.current_dir(&folder).arg("diagnose").args(args).arg("log").output().unwrap()
}

fn incidents(args: &[&str], log: &str) -> (i32, Value) {
    let output = diagnose(&[args, &["--format", "json"]].concat(), log);
    let mut report: Value = serde_json::from_slice(&output.stdout).unwrap();
    (output.status.code().unwrap(), report["incidents"].take())
}

#[test]
fn a_healthy_log_exits_with_0() {
    assert_eq!(incidents(&[], &launch("step", &[BUFFER], 0, 0)), (0, json!([])));
}

#[test]
fn json_has_null_for_what_is_not_known() {
    let log = memory_fault(0x7f00_0000) + &callback(RING, TRAP) + &dump("_Z4stepPf", RING);
    let (exit, found) = incidents(&[], &log);
    let facts = |index: usize| {
        json!(["blame", "status", "kernel", "address"].map(|key| found[index].get(key).unwrap()))
    };
    assert_eq!(exit, 1);
    assert_eq!(facts(0), json!(["unknown", null, null, "0x7f000000"]));
    assert_eq!(facts(1), json!(["kernel", 0x1016, "step(float*)", null]));
}

#[test]
fn text_gives_each_incident_its_line() {
    let output = diagnose(&[], &format!("starting\n{}", callback(RING, TRAP)));
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        text.starts_with(
            "incident 1, line 2:\n  The GPU stopped queue 0x7f39e4c00000 with EXCEPTION"
        ),
        "{text}"
    );
    assert!(text.ends_with("\n\n1 incident\n"), "{text}");
}

#[test]
fn a_launch_is_checked_against_its_kernel() {
    let sound = dump("copy", RING) + &callback(RING, TRAP);
    let cases = [
        (sound.clone(), "gfx942", "kernel", "fits the kernel"),
        (sound.replace("0x0x7f39e4a01280", "0x(nil)"), "gfx942", "packet", "it has no kernargs"),
        (sound.replace("copy", "absent"), "gfx942", "kernel", "does not have this kernel"),
        (sound.clone(), "gfx1100", "kernel", "and not for gfx1100"),
    ];
    for (log, gfx, blame, words) in cases {
        let (_, found) = incidents(&["--code", "kernels", "--gfx", gfx], &log);
        assert_eq!(found[0]["blame"], blame);
        assert!(found[0]["explanation"].as_str().unwrap().contains(words), "{found}");
    }
}

#[test]
fn unreadable_input_is_named_and_exits_with_2() {
    let cases: [(&[&str], _, _); _] = [
        (&[], "", "cannot read log: it is empty"),
        (&["--code", "absent"], "fine", "cannot read absent: "),
        (&["--code", "log"], "fine", "cannot read log: "),
    ];
    for (args, log, message) in cases {
        let output = diagnose(args, log);
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains(message));
    }
}

#[test]
fn a_wrong_code_file_is_refused_before_a_piped_log_is_used_up() {
    let log = callback(RING, TRAP);
    for code in ["absent", "Cargo.toml"] {
        let (mut reader, mut writer) = io::pipe().unwrap();
        writer.write_all(log.as_bytes()).unwrap();
        drop(writer);
        let mut command = Command::new(env!("CARGO_BIN_EXE_aql"));
        command.args(["diagnose", "--code", code]).stdin(reader.try_clone().unwrap());
        assert_eq!(command.output().unwrap().status.code(), Some(2));
        let mut unread = String::new();
        reader.read_to_string(&mut unread).unwrap();
        assert_eq!(unread, log);
    }
}

#[test]
fn a_damaged_code_file_does_not_cost_the_diagnosis() {
    let code = aql_kernels::code_object("gfx942").unwrap();
    let mut damaged = code.to_vec();
    let metadata = code.windows(14).position(|bytes| bytes == b"amdhsa.kernels").unwrap();
    damaged[metadata..][..64].fill(0xc1);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, damaged).unwrap();
    let (exit, found) =
        incidents(&["--code", file.path().to_str().unwrap()], &callback(RING, TRAP));
    assert_eq!((exit, &found[0]["blame"]), (2, &json!("kernel")));
}
