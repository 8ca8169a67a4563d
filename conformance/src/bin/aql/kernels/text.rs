//! The listing for people.

use std::collections::BTreeMap;
use std::io::{self, Write};

use hsa_backend::code_object::{KernelInfo, Metadata, Target};

use super::listing::{Kernel, Listing, Origin, Totals};
use crate::cli::escape;

pub(super) struct Text<W> {
    out: W,
    names_files: bool,
}

impl<W: Write> Text<W> {
    pub(super) fn new(out: W, names_files: bool) -> Self {
        Self { out, names_files }
    }

    fn heading(&mut self, file: &str, target: &Target) -> io::Result<()> {
        if self.names_files {
            write!(self.out, "{}: ", escape(file))?;
        }
        write!(self.out, "{}: ", escape(target.as_str()))
    }
}

impl<W: Write> Listing for Text<W> {
    fn kernels(
        &mut self,
        origin: Origin<'_>,
        code: &Metadata,
        kernels: &[Kernel<'_>],
    ) -> io::Result<()> {
        self.heading(origin.file, &code.target)?;
        let out = &mut self.out;
        write!(out, "code object version {}, ", code.version)?;
        if kernels.len() < code.kernels.len() {
            write!(out, "{} of ", kernels.len())?;
        }
        writeln!(out, "{}", counted(code.kernels.len(), "kernel"))?;
        for kernel in kernels {
            writeln!(out, "\n{}", escape(kernel.demangled_name()))?;
            if kernel.demangled_name() != kernel.info.name {
                writeln!(out, "  mangled    {}", escape(&kernel.info.name))?;
            }
            write_details(out, kernel.info)?;
        }
        writeln!(out)
    }

    fn targets(&mut self, file: &str, targets: &BTreeMap<Target, Totals>) -> io::Result<()> {
        targets.iter().try_for_each(|(target, totals)| {
            self.heading(file, target)?;
            let kernels = counted(totals.kernels, "kernel");
            writeln!(self.out, "{kernels} in {}", counted(totals.code_objects, "code object"))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn write_details(out: &mut impl Write, kernel: &KernelInfo) -> io::Result<()> {
    match kernel.code_size {
        0 => write!(out, "  code       size unknown")?,
        size => write!(out, "  code       {size} bytes")?,
    }
    writeln!(out, ", in wavefronts of {}", kernel.wavefront_size)?;
    match kernel.required_workgroup_size {
        Some([x, y, z]) => write!(out, "  workgroup  {x} x {y} x {z} work-items")?,
        None => write!(out, "  workgroup  up to {} work-items", kernel.max_workgroup_size)?,
    }
    writeln!(out, "{}", if kernel.uniform_workgroups { ", never partial" } else { "" })?;
    if let Some([x, y, z]) = kernel.cluster_dims {
        writeln!(out, "  cluster    {x} x {y} x {z} workgroups")?;
    }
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
    write!(out, "  kernargs   {} bytes, aligned to {}", kernel.kernarg_size, kernel.kernarg_align)?;
    match kernel.layout().map(|layout| layout.segment_size()) {
        Ok(size) if size == kernel.kernarg_size => writeln!(out)?,
        Ok(size) => writeln!(out, "; the arguments need {size}, which a launch gives them")?,
        Err(error) => writeln!(out, "; it cannot be launched: {error}")?,
    }
    for arg in &kernel.args {
        writeln!(out, "    at {:>4}  {:>3} bytes  {}", arg.offset, arg.size, arg.kind)?;
    }
    Ok(())
}
