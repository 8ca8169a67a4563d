//! Files that were stored with a release open whole. `v1` is the first release's, and never changes.
//!
//! Its reports are checked beside their writers, in `src/bin/aql/conform/report/golden.rs`.

use std::process::Command;

use aql_conformance::{Deviations, Failure, Outcome, Rule};
use serde_json::Value;

#[test]
fn a_deviation_list_excuses_what_it_did() {
    let known = Deviations::from_json(include_str!("v1/deviations.json")).unwrap();
    let reason = |id, runtime, seen| {
        let failed = Outcome::Fail(Failure::new("anything", seen));
        match known.excuse(Rule::find(id).unwrap(), runtime, failed) {
            Outcome::Deviation { reason, .. } => Some(reason),
            _ => None,
        }
    };
    assert_eq!(reason("BAR-03", "any", "any").unwrap(), "barrier-OR is not built yet");
    assert_eq!(reason("SIG-01", "my-sim 2", "it fell to 0").unwrap(), "stores 0");
    assert_eq!(reason("SIG-01", "ROCr", "it fell to 0"), None);
    assert_eq!(reason("SIG-01", "my-sim 2", "it is 1"), None);
}

/// `trace.txt` is what the emulator recorded, and `trace.jsonl` what `aql decode` made of it.
#[test]
fn a_packet_trace_decodes_as_it_did() {
    let trace = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/v1/trace.txt");
    let mut aql = Command::new(env!("CARGO_BIN_EXE_aql"));
    let output = aql.args(["decode", "--format", "json", trace]).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");

    let parse = |text: &str| text.lines().map(|line| line.parse().unwrap()).collect::<Vec<Value>>();
    let today = parse(str::from_utf8(&output.stdout).unwrap());
    let stored = parse(include_str!("v1/trace.jsonl"));
    assert_eq!(today.len(), stored.len());
    for (today, stored) in today.iter().zip(&stored) {
        for (key, value) in stored.as_object().unwrap() {
            assert_eq!(&today[key], value, "{key}");
        }
    }
}
