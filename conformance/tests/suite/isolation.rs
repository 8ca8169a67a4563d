//! How a run starts its processes, and what becomes of it when one gets a signal.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crate::{aql, aql_after, json, statuses};

/// `BELL-05` would take hours at this scale, and the rules around it do not repeat.
const ENDLESS: &str =
    "conform --format json --iteration-scale 100000 --rule QUEUE-03,BELL-05,FENCE-06";

/// Starts a run, and gives the id of its child once that is well into `BELL-05`.
fn start(command: &mut Command) -> (Child, u32) {
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let parent = format!("\nPPid:\t{}\n", run.id());
    let is_in_the_rule = |id: &u32| {
        let read =
            |file: &str| fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default();
        let mut threads = fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
        read("status").contains(&parent)
            && threads.any(|task| {
                read(&format!("task/{}/comm", task.file_name().display())) == "BELL-05\n"
            })
    };
    loop {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let mut ids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        if let Some(child) = ids.find(is_in_the_rule) {
            return (run, child);
        }
        assert_eq!(run.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(10));
    }
}

fn send(signal: &str, process: u32) {
    let sent = Command::new("sh").args(["-c", &format!("kill -{signal} {process}")]).status();
    assert!(sent.unwrap().success());
}

fn signal_the_rule(signal: &str, command: &mut Command) -> Output {
    let (run, child) = start(command);
    send(signal, child);
    run.wait_with_output().unwrap()
}

fn assert_fails_alone(output: &Output, seen: &str) {
    let report = json(output);
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(statuses(&report), ["QUEUE-03 pass", "BELL-05 fail", "FENCE-06 pass"]);
    let failed = &report["results"][1];
    assert!(failed["detail"].as_str().unwrap().contains(seen), "{failed}");
    assert!(
        failed["repeat"]
            .as_str()
            .unwrap()
            .ends_with("--iteration-scale 100000 --seed 0 --rule BELL-05")
    );
}

#[test]
fn a_crash_fails_its_rule_alone() {
    assert_fails_alone(&signal_the_rule("KILL", &mut aql(ENDLESS)), "SIGKILL");
}

#[test]
fn a_rule_runs_with_core_dumps_off() {
    let (run, child) = start(&mut aql_after(r#"ulimit -Sc "$(ulimit -Hc)""#, ENDLESS));
    let limits = fs::read_to_string(format!("/proc/{child}/limits"));
    send("INT", run.id());
    run.wait_with_output().unwrap();

    let limits = limits.unwrap();
    let core = limits.lines().find_map(|line| line.strip_prefix("Max core file size")).unwrap();
    assert_eq!(core.split_whitespace().next(), Some("0"), "{limits}");
}

#[test]
#[ignore = "slow; CI's test stage runs it"]
fn a_frozen_process_fails_its_rule_alone() {
    let output = signal_the_rule("STOP", aql(ENDLESS).args(["--deadline-scale", "0.5"]));
    assert_fails_alone(&output, "hung");
}

#[test]
fn a_listed_crash_is_a_deviation() {
    let list = tempfile::NamedTempFile::new().unwrap();
    fs::write(&list, r#"{"version": 1, "deviations": [{"id": "BELL-05", "reason": "known"}]}"#)
        .unwrap();
    let output = signal_the_rule("KILL", aql(ENDLESS).arg("--deviations").arg(list.path()));
    assert_eq!(
        (output.status.code(), &*statuses(&json(&output))[1]),
        (Some(0), "BELL-05 deviation")
    );
}

#[test]
fn an_interrupt_leaves_a_whole_report_and_no_process() {
    let (run, child) = start(&mut aql(ENDLESS));
    send("INT", run.id());
    let output = run.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(signal_hook::consts::SIGINT));
    let report = json(&output);
    assert_eq!(statuses(&report), ["QUEUE-03 pass", "BELL-05 skip", "FENCE-06 skip"]);
    assert_eq!(report["stopped"], "the run was interrupted");
    assert!(!fs::exists(format!("/proc/{child}")).unwrap());
}

#[test]
fn a_killed_run_has_written_its_results_and_its_rule_ends() {
    let (mut run, _) = start(&mut aql(ENDLESS));
    run.kill().unwrap();
    // The child shares standard error, so this returns only when the child has ended too.
    let output = run.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(r#""id":"QUEUE-03""#), "{output:?}");
}

#[test]
fn a_run_can_be_started_through_the_dynamic_loader() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let loader = maps.split_whitespace().find(|word| word.contains("/ld-")).unwrap();
    for options in [&[][..], &["--library-path", ""]] {
        let mut command = Command::new(loader);
        command.args(options).arg(env!("CARGO_BIN_EXE_aql"));
        let output =
            command.args(["conform", "--rule=QUEUE-03", "--format=json"]).output().unwrap();
        assert_eq!(statuses(&json(&output)), ["QUEUE-03 pass"]);
    }
}
