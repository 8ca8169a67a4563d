//! `aql decode`.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use aql_core::{Decoded, Dialect, Packet, PacketType, Severity};
use aql_diagnose::dump::{self, Agent, Encoding, Event, Found, Position, Remark};
use serde::Serialize;

use crate::cli::{self, Error, Exit, Format, Stdout};

/// Messages after this many are counted but not printed.
const MAX_MESSAGES: u64 = 100;
/// How long a stream, which may never end, is still checked after the output's reader has gone.
const MAX_DRAIN: Duration = Duration::from_secs(2);

/// Explain packets field by field, and say what is wrong with them
///
/// Reads a binary ring dump; hex as plain digits, rows of dwords, or the output of xxd, hexdump or
/// gdb; ROCm's log lines and fault dumps; and the structs that rocprofiler and gdb print, among other
/// text. Lines longer than 1 MiB are skipped with a warning.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The GPU that the packets were meant for, such as gfx90a, or "npu"
    #[arg(long, value_name = "NAME")]
    gfx: Option<Agent>,
    /// How to print; json is one object on a line for each packet
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// How to read the input; by default, it is binary if it has the bytes 00 00 or 01 00
    #[arg(long, value_enum, value_name = "FORMAT")]
    input_format: Option<InputFormat>,
    /// Read text in this encoding, such as utf-16le, unless it has a byte-order mark; by default utf-8
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// The dump or log; standard input if absent or "-"
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum InputFormat {
    /// Slots of 64 bytes
    Binary,
    /// Hex and logs
    Text,
}

impl Args {
    fn dump_format(&self) -> Result<Option<dump::Format>, Error> {
        match (self.input_format, self.encoding) {
            (None, None) => Ok(None),
            (Some(InputFormat::Binary), None) => Ok(Some(dump::Format::Binary)),
            (Some(InputFormat::Binary), Some(_)) => {
                Err(Error::new(Exit::BadInput, "--encoding is not for --input-format binary"))
            }
            (_, encoding) => Ok(Some(dump::Format::Text(encoding.unwrap_or(Encoding::UTF_8)))),
        }
    }
}

pub(crate) fn run(args: &Args) -> Result<Exit, Error> {
    let dump_format = args.dump_format()?;
    if let Some(Agent::Gpu(target)) = args.gfx {
        cli::warn_of_unknown_gpu(&target.to_string(), "its limits are guessed from its number");
    }
    let cli::Input { name, file: input } = cli::Input::open(args.file.as_deref())?;
    let is_stream = !input.metadata().map_err(|cause| Error::unreadable(&name, cause))?.is_file();

    let printer =
        Printer { args, name: &name, is_stream, out: cli::stdout(), tally: Tally::default() };
    let printer = RefCell::new(printer);
    let input = FlushFirst { input, printer: &printer };
    let result = dump::read_as(input, dump_format, |event| printer.borrow_mut().print(&event));
    let Printer { mut out, tally, .. } = printer.into_inner();
    let hint = match result {
        Ok(hint) => hint,
        Err(dump::Error::Handler(error)) if error.kind() == io::ErrorKind::BrokenPipe => None,
        Err(dump::Error::Handler(error)) => return Err(error.into()),
        Err(error) => return Err(Error::unreadable(&name, error)),
    };
    out.flush()?;
    if let Some(hint) = hint {
        cli::report("note", format_args!("{name}: {hint}"));
    }

    if tally.messages > MAX_MESSAGES {
        cli::report(
            "note",
            format_args!("{} more messages are not shown", tally.messages - MAX_MESSAGES),
        );
    }
    if args.format == Format::Text && tally.packets > 0 {
        writeln!(out, "{tally}")?;
        out.flush()?;
    }
    Ok(tally.exit)
}

/// Shows what has been decoded before waiting for more, so that a live log can be followed.
struct FlushFirst<'a, 'b> {
    input: File,
    printer: &'a RefCell<Printer<'b>>,
}

impl Read for FlushFirst<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // What fails to go out stays buffered, and the next write or flush reports the error.
        let _ = self.printer.borrow_mut().out.flush();
        self.input.read(buffer)
    }
}

#[derive(Debug)]
struct Tally {
    packets: u64,
    faulty: u64,
    messages: u64,
    exit: Exit,
}

impl Default for Tally {
    fn default() -> Self {
        Self { packets: 0, faulty: 0, messages: 0, exit: Exit::Success }
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.packets == 1 { "" } else { "s" };
        write!(f, "{} packet{plural}, {} with errors", self.packets, self.faulty)?;
        if self.exit == Exit::BadInput {
            f.write_str("; some of the input could not be read")?;
        }
        Ok(())
    }
}

struct Printer<'a> {
    args: &'a Args,
    name: &'a str,
    is_stream: bool,
    out: Stdout,
    tally: Tally,
}

impl Printer<'_> {
    fn print(&mut self, event: &Event) -> io::Result<()> {
        match event {
            Event::Packet(found) => self.packet(found)?,
            Event::Problem(problem) => {
                if problem.severity() == Severity::Error {
                    self.tally.exit = Exit::BadInput;
                }
                self.tally.messages += 1;
                if self.tally.messages <= MAX_MESSAGES {
                    self.out.flush()?;
                    cli::report(
                        &problem.severity().to_string(),
                        format_args!("{}: {problem}", self.name),
                    );
                }
            }
        }
        match self.out.get_ref().closed_at() {
            Some(time) if self.is_stream && time.elapsed() > MAX_DRAIN => {
                Err(io::ErrorKind::BrokenPipe.into())
            }
            _ => Ok(()),
        }
    }

    fn packet(&mut self, found: &Found) -> io::Result<()> {
        let (decoded, remarks) = dump::examine(found, self.args.gfx);
        let index = self.tally.packets;
        self.tally.packets += 1;
        if remarks.iter().any(|remark| remark.severity == Severity::Error) {
            self.tally.faulty += 1;
            self.tally.exit = self.tally.exit.max(Exit::Failed);
        }

        if self.out.get_ref().closed_at().is_some() {
            return Ok(());
        }
        if self.args.format == Format::Json {
            return cli::write_json_line(
                &mut self.out,
                &JsonPacket::new(found, &decoded, &remarks),
            );
        }
        write!(self.out, "packet {index}, {}: ", found.position)?;
        if found.packet == Packet::INVALID {
            return writeln!(self.out, "invalid (free)");
        }
        writeln!(self.out, "{decoded:#}")?;
        if let Some(dispatch) = former_dispatch(&decoded) {
            writeln!(self.out, "  its body reads as that of a {dispatch}")?;
        }
        if found.is_fault_dump {
            writeln!(
                self.out,
                "  HIP dumps a packet only after a crash; aql diagnose explains it"
            )?;
        }
        for Remark { severity, message, status, .. } in &remarks {
            writeln!(self.out, "  {severity}: {message}")?;
            if let Some(status) = status {
                writeln!(
                    self.out,
                    "    expect the queue to stop with {status:?} ({:#x})",
                    status.get()
                )?;
            }
        }
        writeln!(self.out)
    }
}

/// What a free slot held or is about to hold, if it looks like a kernel dispatch. The first 32 bits
/// are not known, so they are made up.
fn former_dispatch(slot: &Decoded) -> Option<String> {
    let Decoded::Invalid(packet) = slot else {
        return None;
    };
    let mut dwords = packet.dwords();
    dwords[0] = 3 << 16 | u32::from(PacketType::KernelDispatch.into_bits());
    let Decoded::KernelDispatch(dispatch) = Packet::from_dwords(dwords).decode(Dialect::default())
    else {
        return None;
    };
    let geometry = dispatch.geometry().ok()?;
    let kernel = dispatch.kernel_object();
    let kernargs = dispatch.kernarg_address();
    let signal = dispatch.completion_signal();
    Some(format!(
        "kernel dispatch: {geometry}, kernel_object {kernel}, kernarg_address {kernargs}, completion_signal {signal}"
    ))
}

#[derive(Serialize)]
struct JsonPacket<'a> {
    bytes: String,
    r#type: &'static str,
    findings: Vec<JsonFinding<'a>>,
    #[serde(flatten)]
    position: JsonPosition,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum JsonPosition {
    Line(u64),
    Offset(u64),
}

#[derive(Serialize)]
struct JsonFinding<'a> {
    severity: String,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'static str>,
}

impl<'a> JsonPacket<'a> {
    fn new(found: &Found, decoded: &Decoded, remarks: &'a [Remark]) -> Self {
        let finding = |remark: &'a Remark| JsonFinding {
            severity: remark.severity.to_string(),
            message: &remark.message,
            status: remark.status.and_then(|status| status.name()),
        };
        Self {
            bytes: format!("{:x}", found.packet),
            r#type: decoded.name(),
            findings: remarks.iter().map(finding).collect(),
            position: match found.position {
                Position::Line(line) => JsonPosition::Line(line),
                Position::Offset(offset) => JsonPosition::Offset(offset),
            },
        }
    }
}
