//! The `compare` command. No time is asserted.

use std::process::Command;

use serde_json::Value;

fn compare(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_compare"));
    command.args(["--quick", "--format", "json"]).args(arguments);
    command
}

fn rows(command: &mut Command) -> Vec<Value> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn is_measured(row: &Value) -> bool {
    row["ours_ns"].is_f64() && row["peer_ns"].is_f64() && row["peer"].is_string()
}

fn needs_hip(row: &Value) -> bool {
    matches!(row["case"].as_str(), Some("launch" | "replay" | "replay-patched"))
}

#[test]
fn every_case_is_measured_or_says_why_not() {
    let rows = rows(&mut compare(&[]));
    assert_eq!(rows.len(), 14);
    for row in rows {
        let needs_agent = row["case"].as_str().unwrap().starts_with("rocm-") || needs_hip(&row);
        assert!(is_measured(&row) || needs_agent && row["skipped"].is_string(), "{row}");
    }
}

#[test]
fn an_unknown_case_is_bad_usage() {
    let output = compare(&["--case", "flor"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("floor"));
}

#[test]
#[ignore = "needs ROCr, a C compiler and the driver emulator in AQL_EMULATOR"]
fn with_an_agent_only_the_cases_against_hip_may_be_skipped() {
    let emulator = std::env::var_os("AQL_EMULATOR").expect("AQL_EMULATOR is not set");
    for row in rows(compare(&[]).env("LD_PRELOAD", emulator)) {
        assert!(is_measured(&row) || needs_hip(&row) && row["skipped"].is_string(), "{row}");
    }
}
