//! The files that `aql conform` reads and writes, whatever kind they are.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::{Pid, Signal, kill_process};

use crate::{aql, aql_after, json, statuses, stderr};

fn make_fifo(path: &Path) {
    mkfifoat(CWD, path, Mode::RWXU).unwrap();
}

fn read_report(path: &Path) -> Vec<String> {
    statuses(&serde_json::from_slice(&fs::read(path).unwrap()).unwrap())
}

/// A script's background job ignores `SIGINT`, and its children inherit that.
fn heeding_sigint(command: &mut Command) -> &mut Command {
    // SAFETY: `signal` is safe to call between a fork and an exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    }
}

/// Signals a run once it is asleep, and gives its status. One that lives on is killed.
fn interrupt(mut run: Child, signal: Signal) -> ExitStatus {
    let stat = format!("/proc/{}/stat", run.id());
    while !fs::read_to_string(&stat).unwrap().contains(") S ") {
        assert_eq!(run.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(10));
    }
    kill_process(Pid::from_child(&run), signal).unwrap();
    let give_up = Instant::now() + Duration::from_secs(20);
    while run.try_wait().unwrap().is_none() && Instant::now() < give_up {
        thread::sleep(Duration::from_millis(10));
    }
    run.kill().unwrap();
    run.wait().unwrap()
}

#[test]
fn a_signal_ends_the_wait_for_a_fifo() {
    let folder = tempfile::tempdir().unwrap();
    make_fifo(&folder.path().join("fifo"));
    for (option, signal) in [
        ("--deviations", Signal::INT),
        ("--deviations", Signal::TERM),
        ("--output", Signal::INT),
        ("--output", Signal::TERM),
        ("--agent rocm --hsa-library", Signal::INT),
        ("--in-process --agent rocm --hsa-library", Signal::TERM),
    ] {
        let mut command = aql(&format!("conform {option} ./fifo"));
        let run = heeding_sigint(&mut command).current_dir(&folder).spawn().unwrap();
        assert_eq!(interrupt(run, signal).signal(), Some(signal.as_raw()), "{option}");
    }
}

#[test]
fn a_signal_ends_the_wait_for_a_reader_that_has_stalled() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    // The report starts with the environment, which is more than the pipe holds.
    let variables = (0..12).map(|index| (format!("HSA_{index}"), "x".repeat(100_000)));
    let run = aql("conform --rule QUEUE-03").envs(variables).stdout(writer).spawn().unwrap();
    reader.read_exact(&mut [0]).unwrap();
    assert_eq!(interrupt(run, Signal::TERM).signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn an_endless_list_of_deviations_is_refused() {
    let output = aql_after("ulimit -v 1000000", "conform --deviations /dev/zero").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(stderr(&output).contains("limit of 16 MiB"), "{output:?}");
}

#[test]
fn deviations_are_read_as_editors_save_them() {
    let run = |list: &[u8]| {
        let mut command = aql("conform --rule QUEUE-03 --deviations /dev/stdin");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut run = command.spawn().unwrap();
        run.stdin.take().unwrap().write_all(list).unwrap();
        run.wait_with_output().unwrap()
    };
    let list = |id| {
        format!("{{\"version\": 1,\r\n\"deviations\": [{{\"id\": \"{id}\", \"reason\": \"é\"}}]}}")
    };
    let encodings: [fn(&str) -> Vec<u8>; _] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let run_marked = |id| run(&encode(&format!("\u{feff}{}", list(id))));
        let sound = run_marked("BAR-01");
        assert!(sound.status.success(), "{sound:?}");
        let unknown = run_marked("BÄR-01");
        assert!(stderr(&unknown).contains("there is no rule \"BÄR-01\""), "{unknown:?}");
    }

    let latin1 = list("BAR-01").chars().map(|c| u8::try_from(c).unwrap()).collect();
    for unmarked in [latin1, encodings[1](&list("BAR-01").replace('é', "e"))] {
        let output = run(&unmarked);
        assert_eq!(output.status.code(), Some(2));
        assert!(stderr(&output).contains("save it as UTF-8"), "{output:?}");
    }
}

#[test]
fn a_failed_write_leaves_the_last_whole_report() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = "conform --in-process --rule BAR --format json --output report";
    let mut command = aql_after("trap '' XFSZ; ulimit -f 2", arguments);
    let output = command.env_clear().current_dir(&folder).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(stderr(&output).contains("cannot write the report to report: File too large"));
    assert_eq!(read_report(&folder.path().join("report"))[0], "BAR-01 pass");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_report_keeps_its_link_and_its_permissions() {
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report");
    let link = folder.path().join("link");
    symlink("report", &link).unwrap();
    let mode_after_run = || {
        let mut command = aql_after("umask 027", "conform --rule QUEUE-03 --format json --output");
        assert!(command.arg(&link).output().unwrap().status.success());
        assert!(link.is_symlink());
        assert_eq!(read_report(&report), ["QUEUE-03 pass"]);
        report.metadata().unwrap().permissions().mode() & 0o777
    };
    assert_eq!(mode_after_run(), 0o640);
    fs::set_permissions(&report, Permissions::from_mode(0o664)).unwrap();
    assert_eq!(mode_after_run(), 0o664);
}

#[test]
fn a_fifo_or_a_descriptor_gets_the_report_once() {
    let conform = || aql("conform --rule QUEUE-03 --format json --output");
    let piped = conform().arg("/dev/stdout").output().unwrap();
    assert_eq!(statuses(&json(&piped)), ["QUEUE-03 pass"]);

    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    fs::write(&log, "earlier\n").unwrap();
    let appended = File::options().append(true).open(&log).unwrap();
    conform().arg("/dev/stdout").stdout(appended).output().unwrap();
    assert!(fs::read_to_string(&log).unwrap().starts_with("earlier\n{\"version\":1"));

    let fifo = folder.path().join("fifo");
    make_fifo(&fifo);
    let reader = Command::new("cat").arg(&fifo).stdout(Stdio::piped()).spawn().unwrap();
    assert!(conform().arg(&fifo).output().unwrap().status.success());
    assert_eq!(statuses(&json(&reader.wait_with_output().unwrap())), ["QUEUE-03 pass"]);
    assert!(fifo.metadata().unwrap().file_type().is_fifo());
}
