//! `aql kernels`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use aql_core::kernarg::{ArgKind, ArgSpec};
use hsa_backend::code_object::{CodeObject, CodeObjectError, KernelInfo};
use serde::Serialize;

use crate::cli::{self, Error, Exit, Format};

/// List the kernels of a code object or offload bundle, with their arguments and sizes
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Show only the code that runs on this GPU, such as gfx90a or gfx942:xnack-
    #[arg(long, value_name = "NAME")]
    gfx: Option<String>,
    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The output of clang for amdgcn-amd-amdhsa, or of hipcc --genco
    file: PathBuf,
}

pub(crate) fn run(args: &Args) -> Result<Exit, Error> {
    let name = args.file.to_string_lossy();
    let name = cli::escape(&name);
    let bytes = read(&args.file)
        .map_err(|cause| Error::new(Exit::BadInput, format_args!("cannot read {name}: {cause}")))?;
    let objects = match &args.gfx {
        Some(isa) => CodeObject::select(&bytes, isa).map(|code| vec![code]),
        None => CodeObject::parse(&bytes),
    };
    let objects =
        objects.map_err(|cause| Error::new(Exit::BadInput, format_args!("{name}: {cause}")))?;

    let mut out = cli::stdout();
    if args.format == Format::Json {
        let kernels = objects
            .iter()
            .flat_map(|code| code.kernels().iter().map(move |kernel| Json::new(code, kernel)));
        cli::write_json(&mut out, &kernels.collect::<Vec<_>>())?;
    } else {
        objects.iter().try_for_each(|code| write_text(&mut out, code))?;
    }
    out.flush()?;
    Ok(Exit::Success)
}

/// Stops early in a file of another kind, which may be a huge one or an endless device.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&mut file).take(64).read_to_end(&mut bytes)?;
    if !matches!(CodeObject::parse(&bytes), Err(CodeObjectError::UnknownFormat)) {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn write_text(out: &mut impl Write, code: &CodeObject) -> io::Result<()> {
    let (target, count) = (cli::escape(code.target().as_str()), code.kernels().len());
    let plural = if count == 1 { "" } else { "s" };
    writeln!(out, "{target}: code object version {}, {count} kernel{plural}", code.version())?;
    for kernel in code.kernels() {
        writeln!(out, "\n{}", cli::escape(&kernel.name))?;
        writeln!(
            out,
            "  code       {} bytes, in wavefronts of {}",
            kernel.code_size, kernel.wavefront_size
        )?;
        match kernel.required_workgroup_size {
            Some([x, y, z]) => write!(out, "  workgroup  {x} x {y} x {z} work-items")?,
            None => write!(out, "  workgroup  up to {} work-items", kernel.max_workgroup_size)?,
        }
        writeln!(out, "{}", if kernel.uniform_workgroups { ", never partial" } else { "" })?;
        writeln!(out, "  group      {} bytes", kernel.group_size)?;
        let stack = if kernel.dynamic_stack { ", and a dynamic stack" } else { "" };
        writeln!(out, "  private    {} bytes{stack}", kernel.private_size)?;
        writeln!(
            out,
            "  registers  {} scalar ({} spilled), {} vector ({} spilled), {} accumulation",
            kernel.sgpr_count,
            kernel.sgpr_spill_count,
            kernel.vgpr_count,
            kernel.vgpr_spill_count,
            kernel.agpr_count
        )?;
        writeln!(
            out,
            "  kernargs   {} bytes, aligned to {}",
            kernel.kernarg_size, kernel.kernarg_align
        )?;
        for arg in &kernel.args {
            writeln!(out, "    at {:>4}  {:>3} bytes  {}", arg.offset, arg.size, arg.kind)?;
        }
    }
    writeln!(out)
}

#[derive(Serialize)]
struct Json<'a> {
    name: &'a str,
    symbol: &'a str,
    target: &'a str,
    version: u32,
    kernarg_size: u32,
    kernarg_align: u32,
    group_size: u32,
    private_size: u32,
    dynamic_stack: bool,
    sgpr_count: u32,
    vgpr_count: u32,
    agpr_count: u32,
    sgpr_spill_count: u32,
    vgpr_spill_count: u32,
    code_size: u64,
    wavefront_size: u32,
    max_workgroup_size: u32,
    required_workgroup_size: Option<[u32; 3]>,
    uniform_workgroups: bool,
    args: Vec<JsonArg>,
}

#[derive(Serialize)]
struct JsonArg {
    offset: u32,
    size: u32,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pointee_align: Option<u32>,
}

impl<'a> Json<'a> {
    fn new(code: &'a CodeObject, kernel: &'a KernelInfo) -> Self {
        let arg = |arg: &ArgSpec| JsonArg {
            offset: arg.offset,
            size: arg.size,
            kind: arg.kind.name(),
            pointee_align: (arg.kind == ArgKind::DynamicSharedPointer).then_some(arg.pointee_align),
        };
        Self {
            name: &kernel.name,
            symbol: &kernel.symbol,
            target: code.target().as_str(),
            version: code.version().number(),
            kernarg_size: kernel.kernarg_size,
            kernarg_align: kernel.kernarg_align,
            group_size: kernel.group_size,
            private_size: kernel.private_size,
            dynamic_stack: kernel.dynamic_stack,
            sgpr_count: kernel.sgpr_count,
            vgpr_count: kernel.vgpr_count,
            agpr_count: kernel.agpr_count,
            sgpr_spill_count: kernel.sgpr_spill_count,
            vgpr_spill_count: kernel.vgpr_spill_count,
            code_size: kernel.code_size,
            wavefront_size: kernel.wavefront_size,
            max_workgroup_size: kernel.max_workgroup_size,
            required_workgroup_size: kernel.required_workgroup_size,
            uniform_workgroups: kernel.uniform_workgroups,
            args: kernel.args.iter().map(arg).collect(),
        }
    }
}
