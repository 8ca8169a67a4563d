//! `aql inspect`.

use std::io::{self, Write};
use std::time::Duration;

use aql_core::Decoded;
use aql_diagnose::inspect::{self, Finding, PendingPacket, Queue, QueueState, Report};
use serde::Serialize;

use crate::cli::{self, Error, Exit, Format};

/// The most packets of a queue that the text lists.
const MAX_LISTED: usize = 8;

/// Find the queues of a running ROCm process, and say why they are stuck
///
/// The process is only read: it is not stopped, and needs no symbols. Exits with 1 if a cause of a
/// hang is found.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How long a queue must make no progress to count as stuck; make it longer than any kernel
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = parse_watch)]
    watch: Duration,
    /// How to print; json lists every pending packet
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The id of the process
    pid: u32,
}

fn parse_watch(seconds: &str) -> Result<Duration, &'static str> {
    let watch = seconds.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    watch.filter(|watch| !watch.is_zero()).ok_or("expected a number of seconds above 0")
}

pub(crate) fn run(&Args { watch, format, pid }: &Args) -> Result<Exit, Error> {
    let report = inspect::process(pid, watch).map_err(|error| unavailable(pid, &error))?;
    if let Some(note) = where_else_to_look(&report, pid) {
        cli::report("note", note);
    }
    let mut out = cli::stdout();
    match format {
        Format::Text => write_text(&mut out, &report)?,
        Format::Json => cli::write_json_line(&mut out, &JsonReport::new(&report))?,
    }
    out.flush()?;
    Ok(if report.findings.is_empty() { Exit::Success } else { Exit::Failed })
}

/// The next step, if the process has given the GPU no work that could hang.
fn where_else_to_look(report: &Report, pid: u32) -> Option<String> {
    if report.queues.is_empty() {
        return Some(format!(
            "process {pid} has no queues: it has not used a GPU yet, or a child process does the \
             work; pgrep -aP {pid} lists its children"
        ));
    }
    report.queues.iter().all(|queue| queue.state == QueueState::Idle).then(|| {
        format!(
            "every queue is idle, so if the program hangs, it waits for something else; \
             gdb -p {pid} -batch -ex 'thread apply all bt' shows where"
        )
    })
}

fn unavailable(pid: u32, error: &inspect::Error) -> Error {
    let advice: &[&str] = match error {
        inspect::Error::PermissionDenied => &[
            "run aql as the process's user, or with sudo",
            "if the sysctl kernel.yama.ptrace_scope is 1 or 2, use sudo or set it to 0",
            "in a container, add the capability SYS_PTRACE, or run aql on the host",
        ],
        inspect::Error::NotFound | inspect::Error::Exited => {
            &["check the id with ps; a process has another id inside a container than outside"]
        }
        _ => &[],
    };
    let text = format!("cannot inspect process {pid}: {error}");
    let items = advice.iter().map(ToString::to_string).collect();
    Error::new(Exit::Unavailable, cli::Message { text, items })
}

fn write_text(out: &mut impl Write, report: &Report) -> io::Result<()> {
    for queue in &report.queues {
        write_queue(out, queue)?;
    }
    if !report.queues.is_empty() {
        writeln!(out)?;
    }
    if report.findings.is_empty() {
        writeln!(out, "no hang found in the GPU's queues")?;
    }
    write_findings(out, &report.findings)
}

/// Findings that are alike come together and share their advice, as those of a collective's queues do.
fn write_findings(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let mut findings = Vec::from_iter(findings);
    findings.sort_by_key(|finding| (finding.kind.name(), &finding.advice));
    for alike in findings.chunk_by(|left, right| left.advice == right.advice) {
        for Finding { kind, message, .. } in alike {
            writeln!(out, "{}: {}", kind.name(), cli::escape(message))?;
        }
        writeln!(out, "  {}", alike[0].advice)?;
    }
    Ok(())
}

fn write_queue(out: &mut impl Write, queue: &Queue) -> io::Result<()> {
    let Queue { address, size, read_index, write_index, packets, unread_packets, .. } = queue;
    let state = queue.state.name();
    writeln!(
        out,
        "queue {address}: {state}, read index {read_index}, write index {write_index}, {size} slots"
    )?;
    // A GPU's read index can trail by many finished slots, which must not crowd out the packets.
    let runs = packets.chunk_by(|left, right| is_invalid(left) && is_invalid(right));
    let mut listed = 0;
    for run in runs.take(MAX_LISTED) {
        write_packets(out, run)?;
        listed += run.len();
    }
    if listed < packets.len() {
        writeln!(out, "  and {} more, which --format json lists", packets.len() - listed)?;
    }
    if *unread_packets > 0 {
        writeln!(out, "  and {unread_packets} that were not read")?;
    }
    Ok(())
}

fn is_invalid(pending: &PendingPacket) -> bool {
    matches!(pending.packet, Decoded::Invalid(_))
}

/// Writes one packet, or a run of invalid slots.
fn write_packets(out: &mut impl Write, run: &[PendingPacket]) -> io::Result<()> {
    match run {
        [] => Ok(()),
        [first, .., last] => writeln!(out, "  packets {} to {}: invalid", first.id, last.id),
        [slot] if is_invalid(slot) => writeln!(out, "  packet {}: invalid", slot.id),
        [PendingPacket { id, packet, kernel: Some(name), .. }] => {
            writeln!(out, "  packet {id}: {}, {packet}", cli::escape(name))
        }
        [PendingPacket { id, packet, .. }] => writeln!(out, "  packet {id}: {packet}"),
    }
}

#[derive(Serialize)]
struct JsonReport<'a> {
    queues: Vec<JsonQueue<'a>>,
    findings: Vec<JsonFinding<'a>>,
}

#[derive(Serialize)]
struct JsonQueue<'a> {
    address: String,
    size: u32,
    read_index: u64,
    write_index: u64,
    state: &'static str,
    packets: Vec<JsonPacket<'a>>,
    unread_packets: u32,
}

#[derive(Serialize)]
struct JsonPacket<'a> {
    id: u64,
    r#type: &'static str,
    kernel: Option<&'a str>,
    bytes: String,
}

#[derive(Serialize)]
struct JsonFinding<'a> {
    kind: &'static str,
    message: &'a str,
    advice: &'a str,
}

impl<'a> JsonReport<'a> {
    fn new(report: &'a Report) -> Self {
        let packet = |pending: &'a PendingPacket| JsonPacket {
            id: pending.id.get(),
            r#type: pending.packet.name(),
            kernel: pending.kernel.as_deref(),
            bytes: format!("{:x}", pending.packet.encode()),
        };
        let queue = |queue: &'a Queue| JsonQueue {
            address: queue.address.to_string(),
            size: queue.size.get(),
            read_index: queue.read_index.get(),
            write_index: queue.write_index.get(),
            state: queue.state.name(),
            packets: queue.packets.iter().map(packet).collect(),
            unread_packets: queue.unread_packets,
        };
        let finding = |finding: &'a Finding| JsonFinding {
            kind: finding.kind.name(),
            message: &finding.message,
            advice: &finding.advice,
        };
        Self {
            queues: report.queues.iter().map(queue).collect(),
            findings: report.findings.iter().map(finding).collect(),
        }
    }
}
