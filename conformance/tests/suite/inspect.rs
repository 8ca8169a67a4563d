//! `aql inspect` on processes that have no queues. `.ci/rocr/inspect.sh` inspects those that do.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use rustix::process::{Pid, WaitId, WaitIdOptions, geteuid, waitid};

use crate::{aql, json, stderr};

const NOBODY: u32 = 65534;

/// Starts a shell that lives until its input is closed.
fn start(shell: impl AsRef<Path>) -> Child {
    Command::new(shell.as_ref()).stdin(Stdio::piped()).spawn().unwrap()
}

fn inspect(child: &Child) -> Output {
    aql("inspect --format json").arg(child.id().to_string()).output().unwrap()
}

#[track_caller]
fn assert_unavailable(output: &Output, reason: &str, advice: &str) {
    assert_eq!(output.status.code(), Some(3), "{output:?}");
    assert!(stderr(output).contains(reason) && stderr(output).contains(advice), "{output:?}");
    assert!(output.stdout.is_empty());
}

#[test]
fn a_process_without_queues_is_well() {
    // Under Yama a process may always read itself, but not its sibling.
    let script = r#"exec "$0" inspect --format json $$"#;
    let arguments = ["-c", script, env!("CARGO_BIN_EXE_aql")];
    let output = Command::new("/bin/sh").args(arguments).output().unwrap();
    assert!(output.status.success() && stderr(&output).contains("has no queues"), "{output:?}");
    assert_eq!(json(&output), serde_json::json!({"queues": [], "findings": []}));
}

#[test]
fn a_process_that_never_was_is_unavailable() {
    let output = aql("inspect").arg(u32::MAX.to_string()).output().unwrap();
    assert_unavailable(&output, "no such process", "check the id");
}

#[test]
fn a_process_that_has_exited_is_unavailable() {
    let mut child = start("/bin/sh");
    drop(child.stdin.take());
    let until_zombie = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    waitid(WaitId::Pid(Pid::from_child(&child)), until_zombie).unwrap();
    assert_unavailable(&inspect(&child), "has exited", "check the id");
    child.wait().unwrap();
}

#[test]
fn a_process_that_may_not_be_traced_is_unavailable() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    // Only root may trace a program whose file is not readable, so root runs `aql` as another user.
    let programs = ["-m", "111", "/bin/sh", env!("CARGO_BIN_EXE_aql")];
    assert!(Command::new("install").args(programs).arg(folder.path()).status().unwrap().success());
    let mut child = start(folder.path().join("sh"));
    let mut command = Command::new(folder.path().join("aql"));
    if geteuid().is_root() {
        command.uid(NOBODY);
    }
    let output = command.args(["inspect", &child.id().to_string()]).output().unwrap();
    assert_unavailable(&output, "permission", "ptrace_scope");
    child.wait().unwrap();
}

#[test]
fn a_watch_must_take_time() {
    for seconds in ["0", "-1", "nan", "inf", "soon"] {
        let output = aql(&format!("inspect --watch={seconds} {}", u32::MAX)).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{output:?}");
    }
}
