//! The output and the exit status of `aql decode`.

#[expect(dead_code, reason = "the readers' own tests use the rest")]
#[path = "../diagnose/tests/dump/forms.rs"]
mod forms;
#[path = "../diagnose/tests/dump/packets.rs"]
mod packets;

use std::io::Write;
use std::process::{Child, Command, Stdio};

use aql_core::{DeviceAddress, Packet, Pm4IndirectBuffer, pm4::IndirectBuffer};
use serde_json::{Value, json};

use crate::forms::{dispatch_line, fault_dump, log_forms};
use crate::packets::{barrier_value, bytes_of, dispatch};

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

fn spawn(args: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_aql"));
    command
        .arg("decode")
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn decode(args: &[&str], input: impl AsRef<[u8]>) -> Run {
    let mut child = spawn(args);
    child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

fn decode_json(args: &[&str], input: impl AsRef<[u8]>) -> (i32, Vec<Value>) {
    let run = decode(&[&["--format", "json"], args].concat(), input);
    (run.status, run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

#[test]
fn json_has_a_line_for_each_packet() {
    let expected = |line| json!({"bytes": format!("{:x}", dispatch()), "type": "kernel_dispatch", "findings": [], "line": line});
    assert_eq!(decode_json(&[], dispatch_line().repeat(2)), (0, vec![expected(1), expected(2)]));
}

#[test]
fn text_explains_the_fields_and_the_fault() {
    let run = decode(&["--gfx", "gfx942", "-"], dispatch_line().replace("1638", "69632"));
    let expected = "\
packet 0, line 1: kernel dispatch
  header               0x0b02 (kernel dispatch, barrier, acquire agent, release agent)
  setup                3
  grid_size            [40960, 12, 1]
  workgroup_size       [256, 2, 1]
  private_segment_size 144
  group_segment_size   69632
  kernel_object        0x7f3a1c2de6c0
  kernarg_address      0x7f39e4a01280
  completion_signal    0x7f3a5bfec700
  error: group segment size is 69632 bytes, above the limit of 65536
    expect the queue to stop with INVALID_ALLOCATION (0x1003)

1 packet, 1 with errors
";
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (1, expected, ""));
    assert_eq!(decode(&["--gfx", "gfx950"], dispatch_line().replace("1638", "69632")).status, 0);
}

#[test]
fn no_record_of_a_healthy_runtime_is_an_error() {
    let log: String = log_forms().into_iter().map(|form| form.text).collect();
    assert_eq!(decode(&[], log).status, 0);
}

#[test]
fn zero_dimensions_are_a_warning_only_in_a_fault_dump() {
    let severity = |(status, packets): (i32, Vec<Value>)| {
        (status, packets[0]["findings"][0]["severity"].clone())
    };
    assert_eq!(severity(decode_json(&[], fault_dump())), (0, json!("warning")));
    assert_eq!(
        severity(decode_json(&[], dispatch_line().replace("setup=3", "setup=0"))),
        (1, json!("error"))
    );
}

#[test]
fn the_gpu_decides_what_format_3_is() {
    let buffer = IndirectBuffer::new(DeviceAddress::new(0x1000), 8).unwrap();
    let slots = bytes_of(&Pm4IndirectBuffer::new(buffer).to_gfx8());
    let cases: [(&[&str], _, _); _] = [
        (&["--gfx", "gfx803"], 0, "pm4_slot"),
        (&["--gfx", "gfx90a"], 1, "unknown_vendor"),
        (&["--gfx", "gfx1250"], 1, "extended_dispatch"),
        (&["--gfx", "npu"], 0, "unknown_vendor"),
        (&[], 0, "unknown_vendor"),
    ];
    for (args, status, kind) in cases {
        let (actual, packets) = decode_json(args, &slots);
        assert_eq!((actual, &packets[1]["type"]), (status, &json!(kind)), "{args:?}");
    }
    assert!(decode(&[], &slots).stdout.contains("say which with --gfx"));
}

#[test]
fn a_barrier_value_on_an_unconfirmed_gpu_is_a_warning() {
    let run = decode(&["--gfx", "gfx1100"], barrier_value().as_bytes());
    assert_eq!(run.status, 0);
    assert!(run.stdout.contains("warning: gfx1100 is not known to run barrier-value packets"));
}

#[test]
fn unreadable_input_exits_2_and_keeps_the_rest() {
    let run = decode(&["--format", "json"], &bytes_of(&[Packet::from_bytes([0; 64]); 2])[..100]);
    assert_eq!((run.status, run.stdout.lines().count()), (2, 1));
    assert_eq!(
        run.stderr,
        "error: standard input: offset 64: the packet is cut short: it has 36 of its 64 bytes\n"
    );
    assert_eq!(decode(&["--gfx", "navi31"], "").status, 2);
}

#[test]
fn input_that_is_taken_for_another_format_names_the_option_that_reads_it() {
    let line = dispatch_line();
    let wide = format!("\u{3030}\r\n{line}");
    let utf16 = |unit: fn(u16) -> [u8; 2]| wide.encode_utf16().flat_map(unit).collect();
    let ones = Packet::from_bytes([0xff; 64]);
    let cases: [(Vec<u8>, _, _, _); _] = [
        (utf16(u16::to_le_bytes), "--encoding utf-16le", dispatch(), ("line", 2)),
        (utf16(u16::to_be_bytes), "--encoding utf-16be", dispatch(), ("line", 2)),
        (format!("log\0\0\n{line}").into(), "--input-format text", dispatch(), ("line", 2)),
        (ones.as_bytes().into(), "--input-format binary", ones, ("offset", 0)),
    ];
    for (input, option, packet, (key, position)) in cases {
        assert!(decode(&[], &input).stderr.contains(option), "{option}");
        let arguments: Vec<_> = ["--format", "json"].into_iter().chain(option.split(' ')).collect();
        let run = decode(&arguments, &input);
        let found: Value = run.stdout.parse().unwrap();
        assert_eq!(found["bytes"], format!("{packet:x}"), "{option}");
        assert_eq!((&found[key], &*run.stderr), (&json!(position), ""), "{option}");
    }
}

#[test]
fn a_byte_order_mark_overrides_the_encoding() {
    let run = decode(&["--encoding", "utf-16le"], format!("\u{feff}{}", dispatch_line()));
    assert_eq!((run.status, &*run.stderr), (0, ""));
}

#[test]
fn an_encoding_that_cannot_be_used_is_refused() {
    for (arguments, cause) in [
        (&["--encoding", "utf-17"][..], "the name of an encoding"),
        (&["--encoding", "utf-8", "--input-format", "binary"], "--encoding is not for"),
    ] {
        let run = decode(arguments, "");
        assert!(run.status == 2 && run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
fn control_characters_are_not_echoed() {
    let from_input = decode(&[], dispatch_line().replace("40960", "\x1b]0;title\x07\u{9b}2J"));
    let from_name = decode(&["no\x1b[2Jsuch\nfile"], "");
    for Run { status, stdout, stderr } in [from_input, from_name] {
        assert_eq!((status, &*stdout), (2, ""));
        assert!(!stderr.trim_end().contains(char::is_control), "{stderr:?}");
    }
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let mut child = spawn(&[]);
    drop(child.stdout.take());
    let mut stdin = child.stdin.take().unwrap();
    while stdin.write_all(dispatch().as_bytes()).is_ok() {}
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn a_closed_pipe_does_not_hide_a_fault_in_a_stream() {
    let faulty = dispatch_line().replace("setup=3", "setup=0");
    let mut late = spawn(&[]);
    drop(late.stdout.take());
    let log = dispatch_line().repeat(30) + &faulty;
    late.stdin.take().unwrap().write_all(log.as_bytes()).unwrap();
    assert_eq!(late.wait().unwrap().code(), Some(1));

    let mut endless = spawn(&[]);
    drop(endless.stdout.take());
    let mut stdin = endless.stdin.take().unwrap();
    while stdin.write_all(faulty.as_bytes()).is_ok() {}
    assert_eq!(endless.wait().unwrap().code(), Some(1));
}

#[test]
#[cfg(target_os = "linux")]
fn memory_does_not_grow_with_the_input() {
    let mut child = spawn(&[]);
    let mut stdin = child.stdin.take().unwrap();
    let mebibyte = vec![b'.'; 1 << 20];
    (0..64).try_for_each(|_| stdin.write_all(&mebibyte)).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak_kib: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    write!(stdin, "\n{}", dispatch_line()).unwrap();
    drop(stdin);

    let output = child.wait_with_output().unwrap();
    assert!(peak_kib < 32 << 10, "{peak_kib} KiB");
    assert_eq!(output.status.code(), Some(0));
    assert!(output.stderr.starts_with(b"warning: standard input: line 1: skipped a line"));
}
