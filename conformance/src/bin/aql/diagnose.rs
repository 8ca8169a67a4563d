//! `aql diagnose`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use aql_core::GfxTarget;
use aql_diagnose::crash::{Incident, Log, Options};
use aql_diagnose::dump::Encoding;
use hsa_backend::code_object::Bundles;
use serde::Serialize;

use crate::cli::{self, Error, Exit, Format};
use crate::kernels::{self, input::FileBytes};

/// Say why a GPU program died, from its log or from dmesg
///
/// Reads the errors of ROCr, HIP and the amdgpu driver among other text, and ties them to the
/// launches that HIP has logged. Exits with 1 if there is any incident.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The GPU, such as gfx90a; by default the one that the log names
    #[arg(long, value_name = "NAME")]
    gfx: Option<GfxTarget>,
    /// Check launches against the kernels of this program, library or code object; may be repeated
    #[arg(long, value_name = "FILE")]
    code: Vec<PathBuf>,
    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Read the log in this encoding, such as utf-16le, unless it has a byte-order mark; by default utf-8
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// The log; standard input if absent or "-"
    file: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<Exit, Error> {
    let mut options = Options::default();
    if let Some(gfx) = args.gfx {
        cli::warn_of_unknown_gpu(&gfx.to_string(), "its limits are guessed from its number");
        options = options.with_gfx(gfx);
    }
    if let Some(encoding) = args.encoding {
        options = options.with_encoding(encoding);
    }
    // A piped log cannot be read again, so a wrong --code is refused before the log is touched.
    let code: Vec<_> = args.code.iter().map(|path| open_code(path)).collect::<Result<_, _>>()?;

    let input = cli::Input::open(args.file.as_deref())?;
    let mut log =
        Log::read(input.file, &options).map_err(|cause| Error::unreadable(&input.name, cause))?;
    for warning in log.warnings() {
        cli::report("warning", format_args!("{}: {warning}", input.name));
    }
    let mut exit = Exit::Success;
    for (path, bytes) in args.code.iter().zip(code) {
        if let Err(cause) = log.add_code(&bytes) {
            let name = kernels::input::name(path);
            cli::report("error", format_args!("cannot read {name}: {cause}"));
            exit = Exit::BadInput;
        }
    }

    let incidents = log.incidents();
    let mut out = cli::stdout();
    match args.format {
        Format::Text => write_text(&mut out, &incidents)?,
        Format::Json => {
            let incidents = incidents.iter().map(JsonIncident::new).collect();
            cli::write_json_line(&mut out, &JsonReport { incidents })?;
        }
    }
    out.flush()?;
    Ok(if incidents.is_empty() { exit } else { exit.max(Exit::Failed) })
}

/// Checks only that the file is of a kind that holds code, since the log decides which kernels are
/// read.
fn open_code(path: &Path) -> Result<FileBytes, Error> {
    let name = kernels::input::name(path);
    let bytes = kernels::input::read(path).map_err(|cause| Error::unreadable(&name, cause))?;
    Bundles::new(&bytes).map_err(|cause| Error::unreadable(&name, cause))?;
    Ok(bytes)
}

fn write_text(out: &mut impl Write, incidents: &[Incident]) -> io::Result<()> {
    for (number, incident) in (1..).zip(incidents) {
        writeln!(out, "incident {number}, line {}:", incident.line)?;
        for sentence in &incident.explanation {
            writeln!(out, "  {}", cli::escape(sentence))?;
        }
        writeln!(out)?;
    }
    match incidents.len() {
        0 => writeln!(
            out,
            "no incident: the log has no error of ROCr, HIP or the driver that aql knows"
        ),
        1 => writeln!(out, "1 incident"),
        count => writeln!(out, "{count} incidents"),
    }
}

#[derive(Serialize)]
struct JsonReport<'a> {
    incidents: Vec<JsonIncident<'a>>,
}

#[derive(Serialize)]
struct JsonIncident<'a> {
    blame: &'static str,
    status: Option<u32>,
    kernel: Option<&'a str>,
    address: Option<String>,
    explanation: String,
    line: u64,
}

impl<'a> JsonIncident<'a> {
    fn new(incident: &'a Incident) -> Self {
        Self {
            blame: incident.blame.name(),
            status: incident.status.map(|status| status.get()),
            kernel: incident.kernel.as_deref(),
            address: incident.address.map(|address| format!("{:#x}", address.get())),
            explanation: incident.explanation.join(" "),
            line: incident.line,
        }
    }
}
