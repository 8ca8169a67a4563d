//! What holds for the output of every subcommand.

use std::{fs, io};

use crate::agent::FakeAgent;
use crate::{aql, json, stderr};

const FOREIGN: &str =
    "a\x1b[2J\x7f\u{85}\u{9b}\u{61c}\u{200f}\u{2028}\u{202e}\u{2066}\nerror: forged";

#[track_caller]
fn assert_is_text(output: &[u8]) {
    let text = str::from_utf8(output).unwrap();
    assert!(text.contains("forged"), "{text:?}");
    assert!(text.chars().all(|c| matches!(c, '\n' | ' '..='~')), "{text:?}");
    assert!(!text.lines().any(|line| line.trim().starts_with("error: forged")), "{text:?}");
}

#[test]
fn a_closed_pipe_does_not_change_the_exit_status() {
    let folder = tempfile::tempdir().unwrap();
    let free_slot = [&[1][..], &[0; 63]].concat();
    let late_fault = [free_slot.repeat(10_000), vec![0xff; 64]].concat();
    fs::write(folder.path().join("ring"), late_fault).unwrap();
    fs::write(folder.path().join("code"), aql_kernels::code_object("gfx90a").unwrap()).unwrap();
    // It runs no packet, so the rule fails.
    let agent = FakeAgent::new();
    let window = agent.file.path().display();
    let failing = format!("conform --rule BAR-01 --deadline-scale 0.001 --agent window:{window}");
    let cases = [
        (&*failing, 1),
        (&format!("{failing} --format json"), 1),
        (&format!("{failing} --format junit"), 1),
        ("conform --rule QUEUE-03", 0),
        ("decode ring", 1),
        ("decode ring --format json", 1),
        ("kernels code ring", 2),
        ("kernels code ring --format json", 2),
        ("kernels code", 0),
        ("rules", 0),
        ("agents", 0),
        ("completions bash", 0),
    ];
    let status = |arguments| {
        let (_, closed) = io::pipe().unwrap();
        aql(arguments).current_dir(&folder).stdout(closed).output().unwrap().status.code().unwrap()
    };
    assert_eq!(cases.map(|(arguments, _)| (arguments, status(arguments))), cases);
}

#[test]
fn an_argument_stays_text_in_an_error() {
    for (arguments, prefix) in [
        ("", ""),
        ("conform --deviations", ""),
        ("conform --kernels", ""),
        ("conform --output", "absent/"),
        ("conform --rule", ""),
        ("conform --seed", ""),
        ("conform --agent", "window:"),
        ("conform --agent rocm --hsa-library", "./"),
        ("agents --hsa-library", "./"),
        ("decode", ""),
        ("decode", "--"),
        ("decode --gfx", ""),
        ("inspect", ""),
        ("kernels", ""),
        ("rules", ""),
        ("completions", ""),
    ] {
        for foreign in [FOREIGN, "\n  error: forged"] {
            let output = aql(arguments).arg(format!("{prefix}{foreign}")).output().unwrap();
            assert!(!output.status.success(), "{arguments}");
            assert_is_text(&output.stderr);
        }
    }
}

#[test]
fn each_library_that_was_tried_has_a_line() {
    for command in ["agents", "conform --agent rocm"] {
        let output = aql(command).args(["--hsa-library", "./absent.so"]).output().unwrap();
        assert!(stderr(&output).contains("Tried:\n  ./absent.so: "), "{output:?}");
    }
}

#[test]
fn a_variable_stays_text_in_a_report() {
    let report = |format| {
        aql("conform --rule QUEUE-03 --format").arg(format).env("HSA_X", FOREIGN).output().unwrap()
    };
    for format in ["text", "json", "junit"] {
        assert_is_text(&report(format).stdout);
    }
    assert_eq!(json(&report("json"))["environment"]["HSA_X"], FOREIGN);
}

#[test]
fn a_files_name_stays_text_in_a_listing() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(FOREIGN), aql_kernels::code_object("gfx90a").unwrap()).unwrap();
    let list = |arguments| aql(arguments).args([FOREIGN; 2]).current_dir(&folder).output().unwrap();
    for arguments in ["kernels", "kernels --format json", "kernels --targets --format json"] {
        assert_is_text(&list(arguments).stdout);
    }
    assert_eq!(json(&list("kernels --format json"))[0]["file"], FOREIGN);
}
